//! What tests need from a framework, so that each is written once for all.

#[cfg(feature = "burn")]
pub mod burn;
#[cfg(feature = "candle")]
pub mod candle;
#[cfg(feature = "kernels")]
pub mod imitation;
pub mod ldl;
pub mod schur;

use std::fmt::Debug;

use eigencube::{Complex, Error, Failure, MatrixFn, Uplo};
use faer::c64;

use super::dense::{Dense, Dtype, entries, matrices};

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
}

impl<T> From<Complex<T>> for Operand<T> {
    fn from(Complex { re, im }: Complex<T>) -> Self {
        Self { re, im: Some(im) }
    }
}

/// Evaluates `$call`, an outcome of the crate, with `$matrix` as the real or complex `$operand`.
macro_rules! on_either {
    ($operand:expr, $matrix:ident => $call:expr) => {
        match $operand.clone() {
            Operand { re: $matrix, im: None } => {
                let outcome = $call;
                super::Outcome { value: Operand::real(outcome.value), status: outcome.status }
            }
            Operand { re, im: Some(im) } => {
                let $matrix = Complex { re, im };
                let outcome = $call;
                super::Outcome { value: outcome.value.into(), status: outcome.status }
            }
        }
    };
}
use on_either;

/// Evaluates `$body` with `$matrix` as what makes an operand like `$a` the crate's own, and `$operand` as the
/// way back.
macro_rules! on_kind {
    ($a:expr, $tensor:ty, |$matrix:ident, $operand:pat_param| $body:expr) => {
        if $a.im.is_some() {
            let $matrix = |x: &Operand<$tensor>| Complex::new(x.re.clone(), x.im.clone().unwrap());
            let $operand = <Operand<$tensor> as From<Complex<$tensor>>>::from;
            $body
        } else {
            let ($matrix, $operand) =
                (|x: &Operand<$tensor>| x.re.clone(), Operand::<$tensor>::real);
            $body
        }
    };
}
use on_kind;

/// How a Hermitian op is called.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub uplo: Uplo,
    pub tie_tolerance: Option<f64>,
    pub with_vectors: bool,
}

impl Request {
    pub const EIGH: Self = Self { uplo: Uplo::Lower, tie_tolerance: None, with_vectors: true };
    pub const EIGVALSH: Self = Self { with_vectors: false, ..Self::EIGH };
}

pub struct Outputs<F: Frontend> {
    pub values: F::Values,
    pub vectors: Option<Operand<F::Tensor>>,
    pub status: F::Status,
}

/// The view that a Hermitian function is called on.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub uplo: Uplo,
    /// Absolute and relative.
    pub floor: Option<(f64, f64)>,
    pub zero_tolerance: Option<f64>,
}

impl View {
    pub const LOWER: Self = Self { uplo: Uplo::Lower, floor: None, zero_tolerance: None };
}

pub struct Outcome<F: Frontend> {
    pub value: Operand<F::Tensor>,
    pub status: F::Status,
}

#[derive(Clone, Copy, Debug)]
pub enum ComplexOp {
    Matmul,
    Add,
    Sub,
    Mul,
    /// These three ignore the second operand. `Abs` keeps the first one's imaginary part.
    Adjoint,
    Conj,
    Abs,
}

/// The message of a misuse, whether the framework panics with it or returns it.
pub type Refusal = String;

/// A framework on one device. Tensors have rank 3, and arithmetic broadcasts.
pub trait Frontend: Debug + Sized {
    type Tensor: Clone;
    /// Rank 2.
    type Values: Clone;
    type Status;

    fn is_gpu(&self) -> bool;
    fn stores(&self, float: Float) -> bool;
    fn wait(&self);
    /// The bytes of a GPU's memory that are taken, after a wait.
    #[cfg_attr(
        not(any(feature = "cuda", feature = "rocm", feature = "candle-cuda")),
        allow(dead_code)
    )]
    fn memory(&self) -> usize;

    fn constant(&self, scalars: Vec<f64>, dims: [usize; 3], float: Float) -> Self::Tensor;
    /// A leaf of the graph with the same contents.
    fn variable(tensor: &Self::Tensor) -> Self::Tensor;
    fn scalars(tensor: &Self::Tensor) -> Vec<f64>;
    fn dims(tensor: &Self::Tensor) -> [usize; 3];
    fn float(tensor: &Self::Tensor) -> Float;
    /// `[count, 1, n]`.
    fn as_rows(values: &Self::Values) -> Self::Tensor;

    fn add(left: &Self::Tensor, right: &Self::Tensor) -> Self::Tensor;
    fn mul(left: &Self::Tensor, right: &Self::Tensor) -> Self::Tensor;
    fn plus(tensor: &Self::Tensor, addend: f64) -> Self::Tensor;
    fn exp(tensor: &Self::Tensor) -> Self::Tensor;
    fn log(tensor: &Self::Tensor) -> Self::Tensor;
    fn transpose(tensor: &Self::Tensor) -> Self::Tensor;
    fn narrow(tensor: &Self::Tensor, dim: usize, start: usize, len: usize) -> Self::Tensor;
    fn broadcast(tensor: &Self::Tensor, dims: [usize; 3]) -> Self::Tensor;
    /// The gradients of the sum of all entries of `terms`.
    fn gradients(terms: &[Self::Tensor], leaves: &[&Self::Tensor]) -> Vec<Self::Tensor>;

    fn try_eigh(a: &Operand<Self::Tensor>, request: Request) -> Result<Outputs<Self>, Refusal>;
    fn eigh_generalized(
        a: &Operand<Self::Tensor>,
        b: &Operand<Self::Tensor>,
        uplo: Uplo,
    ) -> Result<Outputs<Self>, Refusal>;
    fn general(a: &Operand<Self::Tensor>, function: MatrixFn) -> Result<Outcome<Self>, Refusal>;
    fn hermitian(
        a: &Operand<Self::Tensor>,
        view: View,
        function: MatrixFn,
    ) -> Result<Outcome<Self>, Refusal>;
    fn funm(
        a: &Operand<Self::Tensor>,
        view: View,
        f: impl FnOnce(Self::Tensor) -> Self::Tensor + Clone,
        df: impl FnOnce(Self::Tensor) -> Self::Tensor,
    ) -> Result<Outcome<Self>, Refusal>;
    fn complex(
        op: ComplexOp,
        a: &Complex<Self::Tensor>,
        b: &Complex<Self::Tensor>,
    ) -> Result<Complex<Self::Tensor>, Refusal>;
    fn failures(status: &Self::Status) -> Vec<Option<Failure>>;
    fn check(status: &Self::Status) -> Result<(), Error>;
    /// The mask, as ones and zeros.
    fn ok(status: &Self::Status) -> Self::Tensor;
    fn select(
        status: &Self::Status,
        output: &Operand<Self::Tensor>,
        fallback: &Operand<Self::Tensor>,
    ) -> Result<Operand<Self::Tensor>, Refusal>;

    fn eigh(a: &Operand<Self::Tensor>, request: Request) -> Outputs<Self> {
        Self::try_eigh(a, request).unwrap()
    }

    fn zeros(&self, dims: [usize; 3]) -> Self::Tensor {
        self.constant(vec![0.0; dims.iter().product()], dims, Float::F32)
    }

    fn upload(&self, batch: &[Dense], dtype: Dtype) -> Operand<Self::Tensor> {
        let dims = [batch.len(), batch[0].nrows(), batch[0].ncols()];
        let part = |part: fn(c64) -> f64| {
            self.constant(batch.iter().flat_map(entries).map(part).collect(), dims, dtype.into())
        };
        Operand { re: part(|x| x.re), im: dtype.is_complex().then(|| part(|x| x.im)) }
    }

    fn download(a: &Operand<Self::Tensor>) -> Vec<Dense> {
        let mut entries: Vec<c64> = Self::scalars(&a.re).into_iter().map(c64::from).collect();
        for (entry, im) in entries.iter_mut().zip(a.im.iter().flat_map(Self::scalars)) {
            entry.im = im;
        }
        let [_, rows, cols] = Self::dims(&a.re);
        matrices(&entries, rows, cols)
    }

    /// The terms of `Re tr(Gᴴ value)`.
    fn weighted(
        &self,
        value: &Operand<Self::Tensor>,
        cotangents: &[Dense],
        dtype: Dtype,
    ) -> Vec<Self::Tensor> {
        let weights = self.upload(cotangents, dtype);
        value.parts().zip(weights.parts()).map(|(part, weights)| Self::mul(part, weights)).collect()
    }

    /// The gradient of `Re tr(Gᴴ function(A))`.
    fn pull_back(
        &self,
        dtype: Dtype,
        batch: &[Dense],
        cotangents: &[Dense],
        function: impl FnOnce(&Operand<Self::Tensor>) -> Operand<Self::Tensor>,
    ) -> Vec<Dense> {
        let leaf = self.upload(batch, dtype).map(Self::variable);
        Self::gradient(&self.weighted(&function(&leaf), cotangents, dtype), &leaf)
    }

    /// The gradient of the sum of all entries of `terms`, with respect to the parts of `leaf`.
    fn gradient(terms: &[Self::Tensor], leaf: &Operand<Self::Tensor>) -> Vec<Dense> {
        let mut grads = Self::gradients(terms, &leaf.parts().collect::<Vec<_>>()).into_iter();
        Self::download(&Operand { re: grads.next().unwrap(), im: grads.next() })
    }
}
