//! The sizes of batches of matrices. An engine is only handed sizes of at least 1.

use serde::{Deserialize, Serialize};

use crate::{Dtype, Precision};

/// The most entries in one batch on a GPU. Kernels index with 32 bits, and padded workspace needs the rest.
pub const MAX_ENTRIES: usize = 1 << 31;

/// `count` square matrices of one `order`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub count: usize,
    pub order: usize,
    pub dtype: Dtype,
}

impl Batch {
    pub fn shape(self) -> Shape {
        let Self { count, order, dtype } = self;
        Shape { count, rows: order, cols: order, dtype }
    }

    pub fn entries(self) -> usize {
        self.shape().entries()
    }

    pub fn scalars(self) -> usize {
        self.shape().scalars()
    }

    /// The rows of all the matrices together, which is also the number of their columns and of their eigenvalues.
    pub fn total_rows(self) -> usize {
        self.count * self.order
    }

    pub fn is_empty(self) -> bool {
        self.entries() == 0
    }
}

/// `count` matrices of `rows` by `cols` entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub dtype: Dtype,
}

impl From<Batch> for Shape {
    fn from(batch: Batch) -> Self {
        batch.shape()
    }
}

impl Shape {
    pub fn entries(self) -> usize {
        self.count * self.rows * self.cols
    }

    pub fn scalars(self) -> usize {
        self.entries() * self.dtype.parts()
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, ..self }
    }

    pub fn in_precision(self, precision: Precision) -> Self {
        Self { dtype: Dtype { precision, ..self.dtype }, ..self }
    }

    /// That of the real parts.
    pub fn real(self) -> Self {
        Self { dtype: self.dtype.real(), ..self }
    }

    /// That of a real number for each column.
    pub fn real_row(self) -> Self {
        Self { rows: 1, ..self.real() }
    }

    /// The product that has this shape, and whose inner dimension is `depth`.
    pub fn product(self, depth: usize) -> GemmShape {
        let Self { count, rows, cols, dtype } = self;
        GemmShape { count, rows, cols, depth, dtype }
    }
}

/// `count` products of a `rows` by `depth` matrix and a `depth` by `cols` one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GemmShape {
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub dtype: Dtype,
}

impl GemmShape {
    pub fn square(batch: Batch) -> Self {
        batch.shape().product(batch.order)
    }

    pub fn is_empty(self) -> bool {
        [self.count, self.rows, self.cols, self.depth].contains(&0)
    }

    /// Those of the largest of its three batches.
    pub fn largest_entries(self) -> usize {
        self.result().entries().max(self.left().entries()).max(self.right().entries())
    }

    pub fn left(self) -> Shape {
        Shape { cols: self.depth, ..self.result() }
    }

    pub fn right(self) -> Shape {
        Shape { rows: self.depth, ..self.result() }
    }

    pub fn result(self) -> Shape {
        let Self { count, rows, cols, dtype, .. } = self;
        Shape { count, rows, cols, dtype }
    }
}
