//! Real and complex matrices, as callers hold them and as the ops take them.

use eigencube_base::Dtype;
use num_complex::Complex;

use super::sealed::Sealed;
use super::status::Status;

/// A batch of matrices, `[..., n, n]`: a float tensor, or a [`Complex`](crate::Complex) of two.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// # use eigencube::{Matrix, Status};
/// fn status_of<M: Matrix>(outcome: Outcome<M>) -> Status<M::Codes> { outcome.status }
/// let a = Tensor::<2>::from_data([[-4.0]], &Device::flex());
/// assert!(status_of(a.clone().matrix_fn(MatrixFn::Sqrt)).check().is_err());
/// assert!(status_of(Complex::new(a.clone(), a).matrix_fn(MatrixFn::Sqrt)).check().is_ok());
/// # }
/// ```
pub trait Matrix: Sealed + Clone {
    /// The integer tensor behind the [`Status`] of an op on these matrices.
    type Codes: Clone + std::fmt::Debug;
    /// The framework's tensor of any rank and dtype.
    #[doc(hidden)]
    type Raw: Clone + std::fmt::Debug;

    #[doc(hidden)]
    fn into_operand(self) -> Operand<Self::Raw>;

    #[doc(hidden)]
    fn from_operand(operand: Operand<Self::Raw>) -> Self;

    #[doc(hidden)]
    fn integers_from_raw(raw: Self::Raw) -> Self::Codes;

    #[doc(hidden)]
    fn status_from_raw(op: &'static str, words: Self::Raw) -> Status<Self::Codes> {
        Status { op, words: Self::integers_from_raw(words) }
    }
}

/// Real matrices, or complex ones if there is an `im`.
#[derive(Clone, Debug)]
pub struct Operand<T> {
    pub(crate) re: T,
    pub(crate) im: Option<T>,
}

impl<T> Operand<T> {
    pub(crate) fn real(re: T) -> Self {
        Self { re, im: None }
    }

    pub(crate) fn complex(re: T, im: T) -> Self {
        Self { re, im: Some(im) }
    }

    /// With one tensor for each part of a `dtype`, which serves where there are no entries.
    pub(crate) fn repeated(part: T, dtype: Dtype) -> Self
    where
        T: Clone,
    {
        Self { im: dtype.complex.then(|| part.clone()), re: part }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.re).chain(&self.im)
    }

    pub(crate) fn into_complex(self) -> Complex<T> {
        Complex { re: self.re, im: self.im.expect("the op gives a complex result here") }
    }

    pub(crate) fn try_map<E>(self, part: impl Fn(T) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self { re: part(self.re)?, im: self.im.map(part).transpose()? })
    }
}

/// What the closures of a Hermitian `funm` of matrices `M` may return: a real tensor, or a [`Complex`](crate::Complex) of two.
pub trait FunctionValues<M: Matrix>: Matrix<Raw = M::Raw> {
    /// The function of the matrices, which is complex if they are or if its values are.
    type Output: Matrix<Raw = M::Raw>;
    #[doc(hidden)]
    const IS_COMPLEX: bool;
}
