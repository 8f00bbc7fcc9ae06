//! What tests need from a framework, so that each is written once for all.

#[cfg(feature = "burn")]
pub mod burn;
#[cfg(feature = "candle")]
pub mod candle;
#[cfg(any(feature = "burn", feature = "candle"))]
mod dispatch;
mod equation;
mod factor_op;
mod operand;
mod options;
#[cfg(feature = "kernels")]
pub mod profile;
mod svd_op;

use std::fmt::Debug;

use eigencube::{Complex, Error, Failure, MatrixFn, Region, Uplo};
use faer::c64;

pub use self::equation::{Equation, VectorSolver};
pub use self::factor_op::{FactorOp, Via};
pub use self::operand::{Factored, Float, Operand};
pub use self::options::{ComplexOp, EigRequest, Request, View};
pub use self::svd_op::SvdOp;
use crate::dense::{Dense, Dtype, entries, matrices};
use crate::symmetry::Symmetry;

pub struct Outputs<F: Frontend> {
    pub values: F::Values,
    pub vectors: Option<Operand<F::Tensor>>,
    pub status: F::Status,
}

pub struct Outcome<F: Frontend> {
    pub value: Operand<F::Tensor>,
    pub status: F::Status,
}

pub struct Results<F: Frontend> {
    /// Each has a matrix for each of the batch.
    pub outputs: Vec<Operand<F::Tensor>>,
    pub status: F::Status,
}

pub struct FormOf<F: Frontend> {
    pub t: Operand<F::Tensor>,
    pub z: Operand<F::Tensor>,
    pub status: F::Status,
}

pub struct EigOf<F: Frontend> {
    pub values: Complex<F::Values>,
    pub vectors: Option<Operand<F::Tensor>>,
    pub status: F::Status,
}

impl<F: Frontend> EigOf<F> {
    /// `[count, 1, n]`.
    pub fn rows(&self) -> Operand<F::Tensor> {
        Complex::new(F::as_rows(&self.values.re), F::as_rows(&self.values.im)).into()
    }
}

/// Factors in LAPACK's layout. Integers are flattened.
pub struct Packed<F: Frontend> {
    pub factors: Operand<F::Tensor>,
    pub ipiv: Vec<i64>,
}

pub struct PanelOf<F: Frontend> {
    pub packed: Packed<F>,
    pub kb: Vec<i64>,
    pub info: Vec<i64>,
    pub status: F::Status,
}

/// The message of a misuse, whether the framework panics with it or returns it.
pub type Refusal = String;

/// A framework on one device, with every public op. Tensors have rank 3, and arithmetic broadcasts.
pub trait Frontend: Debug + Sized {
    type Tensor: Clone;
    /// Rank 2.
    type Values: Clone;
    type Status;
    type Ldl;

    fn is_gpu(&self) -> bool;
    fn stores(&self, float: Float) -> bool;
    fn synchronise(&self);
    /// The bytes of a GPU's memory that are taken, after synchronising.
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

    /// Reordered, if some eigenvalues are `chosen`.
    fn schur(a: &Operand<Self::Tensor>, chosen: Option<&[bool]>) -> Result<FormOf<Self>, Refusal>;
    fn eig(a: &Operand<Self::Tensor>, request: EigRequest) -> Result<EigOf<Self>, Refusal>;
    fn sampled(a: &Operand<Self::Tensor>, f: fn(c64) -> c64) -> Result<Outcome<Self>, Refusal>;
    /// Without `b` it is Lyapunov's equation.
    fn sylvester(
        a: &Operand<Self::Tensor>,
        b: Option<&Operand<Self::Tensor>>,
        c: &Operand<Self::Tensor>,
    ) -> Result<Outcome<Self>, Refusal>;
    fn complex_funm(
        a: &Operand<Self::Tensor>,
        f: impl FnOnce(Self::Tensor) -> Complex<Self::Tensor> + Clone,
        df: impl FnOnce(Self::Tensor) -> Complex<Self::Tensor>,
    ) -> Result<Outcome<Self>, Refusal>;
    /// With the count of each matrix.
    fn sorted_schur(
        a: &Operand<Self::Tensor>,
        region: Region,
    ) -> Result<(FormOf<Self>, Vec<i64>), Refusal>;
    /// The values as rows, the right vectors and the left ones.
    fn eig_with_left(a: &Operand<Self::Tensor>) -> Result<Results<Self>, Refusal>;
    fn equation(
        equation: Equation,
        operands: &[Operand<Self::Tensor>],
    ) -> Result<Outcome<Self>, Refusal>;
    /// `b` and the solution are `[count, n, 1]`, and vectors during the call.
    fn solve_vector(
        solver: VectorSolver,
        a: &Operand<Self::Tensor>,
        b: &Operand<Self::Tensor>,
    ) -> Result<Outcome<Self>, Refusal>;

    /// With `ipiv`, `a` holds LAPACK's factors.
    fn ldl(
        a: &Operand<Self::Tensor>,
        symmetry: Symmetry,
        ipiv: Option<&[i64]>,
    ) -> Result<Self::Ldl, Refusal>;
    fn lasyf(a: &Operand<Self::Tensor>, uplo: Uplo, nb: usize) -> Result<PanelOf<Self>, Refusal>;
    fn ldl_status(ldl: &Self::Ldl) -> Self::Status;
    fn solve(ldl: &Self::Ldl, b: &Operand<Self::Tensor>) -> Result<Operand<Self::Tensor>, Refusal>;
    fn solve_with_status(ldl: &Self::Ldl, b: &Operand<Self::Tensor>) -> Outcome<Self>;
    fn slogdet(ldl: &Self::Ldl) -> (Operand<Self::Tensor>, Self::Tensor);
    fn inertia(ldl: &Self::Ldl, tolerance: f64) -> Result<Vec<i64>, Refusal>;
    /// `L`, `D` and the permutations.
    fn unpack(ldl: &Self::Ldl) -> ([Operand<Self::Tensor>; 2], Vec<i64>);
    fn to_lapack(ldl: &Self::Ldl) -> Packed<Self>;

    fn factor(
        op: FactorOp,
        a: &Operand<Self::Tensor>,
        b: &Operand<Self::Tensor>,
    ) -> Result<Results<Self>, Refusal>;
    fn svd(
        op: SvdOp,
        a: &Operand<Self::Tensor>,
        b: &Operand<Self::Tensor>,
    ) -> Result<Results<Self>, Refusal>;
    fn precise_matmul(
        a: &Operand<Self::Tensor>,
        b: &Operand<Self::Tensor>,
    ) -> Result<Operand<Self::Tensor>, Refusal>;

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

    fn adjoint(&self, a: &Operand<Self::Tensor>) -> Operand<Self::Tensor> {
        let minus = self.constant(vec![-1.0], [1; 3], Self::float(&a.re));
        Operand {
            re: Self::transpose(&a.re),
            im: a.im.as_ref().map(|im| Self::transpose(&Self::mul(im, &minus))),
        }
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
