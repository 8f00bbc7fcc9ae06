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
