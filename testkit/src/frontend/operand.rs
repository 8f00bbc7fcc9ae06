//! Real and complex tensors under one type, so that a test need not be generic over which it has.

use eigencube::Complex;

use crate::dense::Dtype;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    F16,
    Bf16,
    F32,
    F64,
}

impl From<Dtype> for Float {
    fn from(dtype: Dtype) -> Self {
        if dtype.is_double() { Self::F64 } else { Self::F32 }
    }
}

/// Real matrices, or complex ones if there is an `im`.
#[derive(Clone)]
pub struct Operand<T> {
    pub re: T,
    pub im: Option<T>,
}

impl<T> Operand<T> {
    pub fn real(re: T) -> Self {
        Self { re, im: None }
    }

    pub fn map<U>(&self, part: impl Fn(&T) -> U) -> Operand<U> {
        Operand { re: part(&self.re), im: self.im.as_ref().map(part) }
    }

    pub fn parts(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.re).chain(&self.im)
    }

    /// None if it is real.
    pub fn to_complex(&self) -> Option<Complex<T>>
    where
        T: Clone,
    {
        Some(Complex::new(self.re.clone(), self.im.clone()?))
    }
}

impl<T> From<Complex<T>> for Operand<T> {
    fn from(Complex { re, im }: Complex<T>) -> Self {
        Self { re, im: Some(im) }
    }
}

/// A factorisation of real or of complex matrices.
pub enum Factored<R, C> {
    Real(R),
    Complex(C),
}
