//! The primitives that rearrange and screen dense matrices.

use super::{Batch, Buffers, Dtype, Form};

/// `count` matrices of `rows` by `cols` entries, all at least 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extents {
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub dtype: Dtype,
}

impl From<Batch> for Extents {
    fn from(Batch { count, order, dtype }: Batch) -> Self {
        Self { count, rows: order, cols: order, dtype }
    }
}

impl Extents {
    /// Those of a real number for each column.
    pub fn real_row(self) -> Self {
        Self { rows: 1, dtype: self.dtype.real(), ..self }
    }
}

/// One term of a [collage](DenseEngine::collage). Each pair is of rows and columns.
pub(crate) struct Piece<'a, B> {
    pub matrices: &'a B,
    pub form: Form,
    pub weight: f64,
    /// As it enters.
    pub extents: [usize; 2],
    /// What lies outside the result is cut off.
    pub corner: [isize; 2],
    pub reversed: [bool; 2],
}

impl<'a, B> Piece<'a, B> {
    pub fn new(matrices: &'a B, form: Form, extents: impl Into<Extents>) -> Self {
        let Extents { rows, cols, .. } = extents.into();
        Self {
            matrices,
            form,
            weight: 1.0,
            extents: [rows, cols],
            corner: [0; 2],
            reversed: [false; 2],
        }
    }

    pub fn negated(self) -> Self {
        Self { weight: -self.weight, ..self }
    }

    /// Moved by so many times its own height and width.
    pub fn moved(self, down: isize, right: isize) -> Self {
        let [rows, cols] = self.extents.map(usize::cast_signed);
        Self { corner: [down * rows, right * cols], ..self }
    }
}

/// An integer for each row or column, and the factor of 1, 0 or −1 that it is taken with.
pub(crate) type Exponents<'a, B> = (&'a B, i32);

pub(crate) trait DenseEngine: Buffers {
    /// Complex matrices from their parts.
    fn join(
        &self,
        extents: Extents,
        re: &Self::Buffer<'_>,
        im: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The real and imaginary parts.
    fn split(&self, extents: Extents, complex: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 2];

    /// The sum of up to three `pieces`, and of an identity that starts at row `identity`.
    fn collage(
        &self,
        extents: Extents,
        identity: Option<usize>,
        pieces: &[Piece<Self::Buffer<'_>>],
    ) -> Self::Buffer<'static>;

    /// `Xᵢⱼ·2^(rᵢ + cⱼ)`, for these exponents of the rows and of the columns. `X` enters in its `form`.
    fn rescale(
        &self,
        extents: Extents,
        form: Form,
        x: &Self::Buffer<'_>,
        exponents: [Exponents<Self::Buffer<'_>>; 2],
    ) -> Self::Buffer<'static>;

    /// Each matrix is `groups` groups of rows. The result has the first row of each group, then the second of each,
    /// and so on. So read in rows that are `groups` times as long, it holds the groups side by side.
    fn interleave_rows(
        &self,
        extents: Extents,
        x: &Self::Buffer<'_>,
        groups: usize,
    ) -> Self::Buffer<'static>;

    /// The 2-norm of each column.
    fn column_norms(&self, extents: Extents, x: &Self::Buffer<'_>) -> Self::Buffer<'static>;

    /// Results and their codes, with a failure added for each that has an entry beyond `largest_value`.
    /// Every result that failed becomes NaN. Without `codes`, none has failed so far.
    fn screen_results(
        &self,
        extents: Extents,
        x: Self::Buffer<'static>,
        codes: Option<&Self::Buffer<'_>>,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// Gradients, with zero in the place of each whose code is a failure.
    fn zero_failed(
        &self,
        extents: Extents,
        x: Self::Buffer<'static>,
        codes: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;
}
