//! The primitives that ops are written over. They run below fusion and autodiff, on buffers.

pub(crate) mod dense;
#[cfg(feature = "kernels")]
pub(crate) mod gpu;
pub(crate) mod host;
pub(crate) mod ldl;
pub(crate) mod pencil;
pub(crate) mod schur;
pub(crate) mod ties;
pub(crate) mod triangular;

use self::ties::Gaps;
use crate::{MatrixFn, Uplo};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    pub const fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON as f64,
            Self::Double => f64::EPSILON,
        }
    }

    pub fn largest(self) -> f64 {
        match self {
            Self::Single => f32::MAX.into(),
            Self::Double => f64::MAX,
        }
    }
}

/// The type of an entry. A complex one is its real part followed by its imaginary part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dtype {
    pub precision: Precision,
    pub complex: bool,
}

impl Dtype {
    /// Scalars per entry.
    pub fn parts(self) -> usize {
        1 + usize::from(self.complex)
    }

    pub fn real(self) -> Self {
        Self { complex: false, ..self }
    }
}

/// `count` square matrices of one `order`, both at least 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batch {
    pub count: usize,
    pub order: usize,
    pub dtype: Dtype,
}

impl Batch {
    pub fn product(self, left: Form, right: Form) -> Product {
        let Self { count, order, dtype } = self;
        Product { count, rows: order, cols: order, depth: order, dtype, left, right }
    }
}

/// How an operand enters a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    Adjoint,
}

impl Form {
    /// The rows and columns in memory of an operand that enters as `rows` by `cols`.
    pub fn stored(self, rows: usize, cols: usize) -> (usize, usize) {
        match self {
            Self::Plain => (rows, cols),
            Self::Adjoint => (cols, rows),
        }
    }
}

/// `count` products of a `rows` by `depth` operand and a `depth` by `cols` one, all at least 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub dtype: Dtype,
    pub left: Form,
    pub right: Form,
}

/// Hermitian matrices to decompose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EighProblem {
    pub batch: Batch,
    pub uplo: Uplo,
    pub with_vectors: bool,
    /// The largest finite number of the dtype that the caller will round the eigenvalues to.
    pub largest_value: f64,
}

/// Ascending eigenvalues, eigenvectors in columns, and a status code per matrix.
pub(crate) struct Decomposition<B> {
    pub values: B,
    pub vectors: Option<B>,
    pub codes: B,
}

/// The middle factor of a [congruence](Engine::congruence).
pub(crate) enum Core<B> {
    /// Real diagonals.
    Diagonal(B),
    /// Dense Hermitian matrices.
    Full(B),
}

/// Raises each eigenvalue to `max(absolute, relative·max|w|)`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Floor {
    pub absolute: f64,
    pub relative: f64,
}

/// How far below and above zero an eigenvalue counts as zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ZeroBand {
    pub below: f64,
    pub above: f64,
    /// Whether these are relative to `max|w|`, and not to the eigenvalue's own [scale](Engine::eigenvalue_scales).
    pub is_uniform: bool,
    /// Over `max|w|`: how far it reaches below zero, however small the scale.
    pub least_below: f64,
}

/// What is applied to the eigenvalues of Hermitian matrices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    pub named: MatrixFn,
    pub floor: Option<Floor>,
    pub zero_band: ZeroBand,
    /// The largest finite number of the dtype that the caller will round the result to.
    pub largest_value: f64,
}

impl Function {
    /// Whether it must tell the small eigenvalues from zero.
    pub fn has_pole(&self) -> bool {
        let is_floored = self.floor.is_some_and(|floor| floor.absolute.max(floor.relative) > 0.0);
        !is_floored && matches!(self.named, MatrixFn::Log | MatrixFn::Sign | MatrixFn::Pow(..0.0))
    }
}

/// Where divided differences come from.
pub(crate) enum Slopes<B> {
    Named(Function),
    /// A function and its derivative at each of the [arguments](Engine::arguments).
    Sampled {
        floor: Option<Floor>,
        images: B,
        derivatives: B,
        /// Of the eigenvalues.
        scales: B,
    },
}

impl<B> Slopes<B> {
    pub fn floor(&self) -> Option<Floor> {
        match *self {
            Self::Named(Function { floor, .. }) | Self::Sampled { floor, .. } => floor,
        }
    }
}

/// The memory of an [`Engine`].
pub(crate) trait Buffers {
    /// Matrices, real vectors or integers, which may be borrowed from a tensor for `'a`.
    type Buffer<'a>;

    /// A result, to be used beside borrowed buffers.
    fn shortened<'r, 'a>(buffer: &'r Self::Buffer<'static>) -> &'r Self::Buffer<'a>;
}

/// A place to compute. Results are dense and row-major, and operands are never overwritten.
pub(crate) trait Engine:
    dense::DenseEngine
    + ldl::LdlEngine
    + pencil::PencilEngine
    + schur::SchurEngine
    + triangular::TriangularEngine
{
    /// Each eigenvalue errs by about ε times its [scale](Self::eigenvalue_scales).
    fn eigh(
        &self,
        problem: EighProblem,
        a: &Self::Buffer<'_>,
    ) -> Decomposition<Self::Buffer<'static>>;

    fn matmul(
        &self,
        product: Product,
        left: &Self::Buffer<'_>,
        right: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// `V·C·Vᴴ`, exactly Hermitian, and exactly zero for each matrix whose code is a failure.
    fn congruence(
        &self,
        batch: Batch,
        v: &Self::Buffer<'_>,
        core: Core<Self::Buffer<'_>>,
        codes: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// `Kᵢⱼ − i·Im(Kⱼⱼ)·conj(Vₘᵢ)/Vₘⱼ`, where `Vₘⱼ` is the largest entry of column `j`.
    fn pin_phases(
        &self,
        batch: Batch,
        k: Self::Buffer<'static>,
        vectors: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The *scale* of each eigenvalue: rounding the matrix moves it by about ε times that. It is the largest of the
    /// real `values` unless the matrix is graded, and follows the rows that its orthonormal vector lies in if it is.
    fn eigenvalue_scales(
        &self,
        batch: Batch,
        vectors: &Self::Buffer<'_>,
        values: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The value gradients on the diagonal and `(K − Kᴴ)ᵢⱼ / 2(wⱼ − wᵢ)` off it, or zero at a tie and where the
    /// numerator is rounding error. The scales may have either sign.
    fn divide_by_gaps(
        &self,
        batch: Batch,
        k: &Self::Buffer<'static>,
        values_grads_and_scales: [&Self::Buffer<'_>; 3],
        gaps: Gaps,
    ) -> Self::Buffer<'static>;

    /// The whole backward pass of `eigh` in one step, if the engine has one for these matrices.
    fn fused_eigh_gradient(
        &self,
        _batch: Batch,
        _vectors_and_grads: [&Self::Buffer<'_>; 2],
        _values_and_grads: [&Self::Buffer<'_>; 2],
        _codes: &Self::Buffer<'_>,
        _gaps: Gaps,
    ) -> Option<Self::Buffer<'static>> {
        None
    }

    /// `exp(A)` and the codes. An entry beyond `largest_value` counts as overflow.
    fn expm(
        &self,
        batch: Batch,
        a: &Self::Buffer<'_>,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// The derivative of `exp` at `Aᴴ` along `grads`, or zero for each matrix whose code is a failure.
    fn expm_gradient(
        &self,
        batch: Batch,
        a: &Self::Buffer<'_>,
        codes: &Self::Buffer<'_>,
        grads: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// `V f(w) Vᴴ`, and the decomposition that it came from, with codes that cover the function too. If the problem
    /// asks for vectors, eigenvalues that the gradient of a fractional power takes for zero are exactly zero.
    fn apply(
        &self,
        problem: EighProblem,
        function: &Function,
        a: &Self::Buffer<'_>,
    ) -> (Self::Buffer<'static>, Decomposition<Self::Buffer<'static>>);

    /// The eigenvalues on their floor, or ones for a failed matrix.
    fn arguments(
        &self,
        batch: Batch,
        floor: Option<Floor>,
        values: &Self::Buffer<'_>,
        codes: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The arguments and the codes again, given the images of the first. A matrix with an image beyond `largest_value`
    /// fails, and all its arguments become the one with the least finite image, or else 1.
    fn safe_arguments(
        &self,
        batch: Batch,
        arguments_images_and_codes: [&Self::Buffer<'_>; 3],
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// `V diag(images) Vᴴ`, and the codes with a failure added where an image is beyond `largest_value`.
    fn assemble(
        &self,
        batch: Batch,
        vectors: &Self::Buffer<'_>,
        images: &Self::Buffer<'_>,
        codes: &Self::Buffer<'_>,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// The Hermitian part of `conj(Γ) ∘ K`, for the divided differences `Γ` of a function on its floor.
    /// A floor that follows the widest eigenvalue adds its own gradient to that one's entry.
    fn weigh(
        &self,
        batch: Batch,
        k: Self::Buffer<'static>,
        values: &Self::Buffer<'_>,
        slopes: Slopes<&Self::Buffer<'_>>,
    ) -> Self::Buffer<'static>;

    /// `Re Kᵢᵢ`, or zero for a failed matrix.
    fn real_diagonal(
        &self,
        batch: Batch,
        k: &Self::Buffer<'static>,
        codes: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;
}
