//! Products, sums and other steps on dense matrices of any shape.

use eigencube_base::solve::{Triangle, Weights};
use eigencube_base::{Batch, GemmShape, Shape};
use serde::{Deserialize, Serialize};

use super::Buffers;
use crate::types::view::Uplo;

/// How an operand enters a product or a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Form {
    Plain,
    Adjoint,
}

/// The form in which the triangle that is read is the lower one.
impl From<Uplo> for Form {
    fn from(uplo: Uplo) -> Self {
        if uplo == Uplo::Lower { Self::Plain } else { Self::Adjoint }
    }
}

impl Form {
    pub fn adjoint(self) -> Self {
        match self {
            Self::Plain => Self::Adjoint,
            Self::Adjoint => Self::Plain,
        }
    }

    /// The shape in memory of an operand that enters with this `shape`.
    pub fn stored(self, shape: Shape) -> Shape {
        match self {
            Self::Plain => shape,
            Self::Adjoint => shape.transposed(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lines {
    Rows,
    Columns,
}

/// One term of a [`geam`](Blas::geam). Each pair is of a row and a column.
pub(crate) struct Term<'a, B> {
    pub matrices: &'a B,
    pub form: Form,
    pub weight: f64,
    /// As it enters.
    pub shape: Shape,
    /// What lies outside the result is cut off.
    pub corner: [isize; 2],
    pub reversed: [bool; 2],
}

impl<'a, B> Term<'a, B> {
    pub fn new(matrices: &'a B, form: Form, shape: impl Into<Shape>) -> Self {
        Self {
            matrices,
            form,
            weight: 1.0,
            shape: shape.into(),
            corner: [0; 2],
            reversed: [false; 2],
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { weight: factor * self.weight, ..self }
    }

    pub fn negated(self) -> Self {
        self.times(-1.0)
    }

    /// Without its first columns.
    pub fn cut_left(self, cols: usize) -> Self {
        Self { corner: [0, -cols.cast_signed()], ..self }
    }

    /// Moved by so many times its own height and width.
    pub fn moved(self, down: isize, right: isize) -> Self {
        let [rows, cols] = [self.shape.rows, self.shape.cols].map(usize::cast_signed);
        Self { corner: [down * rows, right * cols], ..self }
    }
}

/// An integer for each row or column, and the factor of 1, 0 or −1 that it is taken with.
pub(crate) type Exponents<'a, B> = (&'a B, i32);

/// The middle factor of a [congruence](Blas::congruence).
pub(crate) enum Core<B> {
    /// Real diagonals.
    Diagonal(B),
    /// Dense Hermitian matrices.
    Full(B),
}

pub(crate) trait Blas: Buffers {
    /// `A·B`, where each enters in its form.
    fn gemm(
        &self,
        shape: GemmShape,
        forms: [Form; 2],
        a: &Self::Buffer<'_>,
        b: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The sum of up to three `terms`, and of an identity that starts at row `identity`.
    fn geam(
        &self,
        shape: Shape,
        identity: Option<usize>,
        terms: &[Term<Self::Buffer<'_>>],
    ) -> Self::Buffer<'static>;

    /// A weighted sum of the triangles of `X`, which enters in its `form`, and of its adjoint. An entry whose weight is zero
    /// is not read.
    fn combine_triangles(
        &self,
        shape: Shape,
        form: Form,
        x: &Self::Buffer<'_>,
        weights: Weights,
    ) -> Self::Buffer<'static>;

    /// `A⁻¹B` of this `shape`, where each enters in its form and `A` is then this `triangle`. Where the diagonal is zero, so
    /// is that row of the solution.
    fn trsm(
        &self,
        shape: Shape,
        triangle: Triangle,
        forms: [Form; 2],
        a: &Self::Buffer<'_>,
        b: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// Sends each row to its place in `origins`. It gives zero for each matrix whose status is a failure.
    fn unpermute_rows(
        &self,
        shape: Shape,
        x: &Self::Buffer<'_>,
        origins: &Self::Buffer<'_>,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// `V·C·Vᴴ`, exactly Hermitian, and exactly zero for each matrix whose status is a failure.
    fn congruence(
        &self,
        batch: Batch,
        v: &Self::Buffer<'_>,
        core: Core<Self::Buffer<'_>>,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// `X`, with each row or each column times its real factor.
    fn dgmm(
        &self,
        shape: Shape,
        x: &Self::Buffer<'_>,
        lines: Lines,
        factors: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// Pseudo-random real numbers of variance 1, from the `first` of a fixed sequence on. Each matrix gets the same.
    fn larnv(&self, shape: Shape, first: u32) -> Self::Buffer<'static>;

    /// The 2-norm of each column of `X`, which enters in its `form`.
    fn column_norms(&self, shape: Shape, form: Form, x: &Self::Buffer<'_>)
    -> Self::Buffer<'static>;

    /// `Xᵢⱼ·2^(rᵢ + cⱼ)`, for these exponents of the rows and of the columns. `X` enters in its `form`.
    fn rescale(
        &self,
        shape: Shape,
        form: Form,
        x: &Self::Buffer<'_>,
        exponents: [Exponents<Self::Buffer<'_>>; 2],
    ) -> Self::Buffer<'static>;

    /// Each matrix is `groups` groups of rows. The result has the first row of each group, then the second of each,
    /// and so on. So read in rows that are `groups` times as long, it holds the groups side by side.
    fn interleave_rows(
        &self,
        shape: Shape,
        x: &Self::Buffer<'_>,
        groups: usize,
    ) -> Self::Buffer<'static>;

    /// Complex matrices of this `shape` from their parts.
    fn join(
        &self,
        shape: Shape,
        re: &Self::Buffer<'_>,
        im: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The real and imaginary parts.
    fn split(&self, shape: Shape, complex: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 2];

    /// Results and their status, with a failure added for each that has an entry beyond `largest_value`.
    /// Every result that failed becomes NaN. Without a `status`, none has failed so far.
    fn check_output(
        &self,
        shape: Shape,
        x: Self::Buffer<'static>,
        status: Option<&Self::Buffer<'_>>,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// Gradients, with zero in the place of each whose status is a failure.
    fn zero_failed(
        &self,
        shape: Shape,
        x: Self::Buffer<'static>,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// Dense real matrices as the host's numbers, if all are finite. A GPU synchronises for them.
    fn download(&self, shape: Shape, x: &Self::Buffer<'static>) -> Option<Vec<f64>>;

    /// False only if none of `count` matrices has failed. A GPU synchronises to tell.
    fn may_have_failed(&self, count: usize, status: &Self::Buffer<'static>) -> bool;

    /// The `first` results, with the `second` in the place of each whose status is a failure. Integers count as real f32.
    fn replace_failed(
        &self,
        shape: Shape,
        first_and_second: [&Self::Buffer<'static>; 2],
        status: &Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;
}
