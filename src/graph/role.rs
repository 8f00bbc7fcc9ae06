//! How the buffers of an op appear as tensors.

use eigencube_base::{Dtype, Shape};

/// What a buffer holds for each item of the batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A matrix. As an input it may have any strides. A complex one is `[..., rows, 2·cols]`, with each real part before
    /// its imaginary part.
    Matrices { rows: usize, cols: usize, dtype: Dtype },
    /// This many real numbers.
    Values(usize),
    /// The same, as one row, so that its tensor keeps the rank of the matrices.
    Row(usize),
    /// A row of this many integers.
    Integers(usize),
    /// A status word.
    Status,
    /// An input that is never read, and is there to receive a gradient: the matrices that some factors came from, say.
    Source,
}

impl Role {
    pub fn matrices(shape: impl Into<Shape>) -> Self {
        let Shape { rows, cols, dtype, .. } = shape.into();
        Self::Matrices { rows, cols, dtype }
    }

    /// The shape of its tensor, in an op whose first input has the shape `first`.
    pub fn dims(self, first: &[usize]) -> Vec<usize> {
        let own: &[usize] = match self {
            Self::Matrices { rows, cols, dtype } => &[rows, cols * dtype.parts()],
            Self::Values(len) => &[len],
            Self::Row(len) | Self::Integers(len) => &[1, len],
            Self::Status => &[1, 1],
            Self::Source => unreachable!("a source is no output"),
        };
        [&first[..first.len() - 2], own].concat()
    }

    #[cfg(any(feature = "burn-methods", feature = "candle-cuda"))]
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integers(_) | Self::Status)
    }
}
