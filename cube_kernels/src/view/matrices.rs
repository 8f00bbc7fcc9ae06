//! A buffer read as a batch of matrices.

use std::ops::Range;

use cubecl::prelude::*;
use eigencube_base::{Batch, MAX_ENTRIES, Shape};

use super::layout::{Dims, DimsLaunch, OperandLaunch, ViewLaunch};
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;

/// Distances, in entries, to the next matrix, row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    pub matrix: usize,
    pub row: usize,
    pub col: usize,
}

impl Strides {
    /// Those of row-major matrices without gaps.
    pub fn dense(Shape { rows, cols, .. }: Shape) -> Self {
        Self { matrix: rows * cols, row: cols, col: 1 }
    }
}

/// Matrices that are known to lie within their buffer, so a kernel may index them unchecked. Transposing, conjugating
/// and cropping copy nothing.
#[derive(Clone, Debug)]
pub struct Matrices {
    buffer: Buffer,
    shape: Shape,
    strides: Strides,
    offset: usize,
    conjugate: bool,
}

impl Matrices {
    /// Panics unless the buffer holds them all.
    pub fn strided(buffer: Buffer, shape: impl Into<Shape>, strides: Strides) -> Self {
        let shape @ Shape { count, rows, cols, dtype } = shape.into();
        assert!(shape.entries() > 0, "kernels need at least one entry");
        let Strides { matrix, row, col } = strides;
        let last = (count - 1) * matrix + (rows - 1) * row + (cols - 1) * col;
        let held = buffer.len::<u8>() / dtype.entry_bytes();
        assert!(
            last < held.min(u32::MAX as usize),
            "{count} matrices of {rows}x{cols} with {strides:?} overrun {held} entries"
        );
        Self { buffer, shape, strides, offset: 0, conjugate: false }
    }

    /// Row-major matrices without gaps.
    pub fn dense(buffer: Buffer, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        Self::strided(buffer, shape, Strides::dense(shape))
    }

    /// Dense, and uninitialised.
    pub(crate) fn alloc(gpu: &Gpu, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        Self::dense(gpu.alloc::<u8>(shape.entries() * shape.dtype.entry_bytes()), shape)
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Panics unless the matrices are square, and leave room to index a padded workspace.
    pub fn batch(&self) -> Batch {
        let Shape { count, rows, cols, dtype } = self.shape;
        assert!(
            rows == cols && self.shape.entries() <= MAX_ENTRIES,
            "{:?} is no batch",
            self.shape
        );
        Batch { count, order: rows, dtype }
    }

    pub(crate) fn strides(&self) -> Strides {
        self.strides
    }

    /// The entries in row-major order. Panics unless the matrices are dense.
    pub fn buffer(&self) -> &Buffer {
        let is_dense = self.strides == Strides::dense(self.shape) && self.offset == 0;
        assert!(is_dense && !self.conjugate, "{self:?} are not dense");
        &self.buffer
    }

    /// As [`buffer`](Self::buffer).
    pub fn into_buffer(self) -> Buffer {
        self.buffer().clone()
    }

    pub fn transposed(&self) -> Self {
        let strides = Strides { row: self.strides.col, col: self.strides.row, ..self.strides };
        Self { shape: self.shape.transposed(), strides, ..self.clone() }
    }

    /// Of squares, as a column.
    pub fn diagonal(&self) -> Self {
        let strides = Strides { row: self.strides.row + self.strides.col, ..self.strides };
        Self { shape: Shape { cols: 1, ..self.batch().shape() }, strides, ..self.clone() }
    }

    pub fn conjugated(&self) -> Self {
        Self { conjugate: !self.conjugate, ..self.clone() }
    }

    pub fn adjoint(&self) -> Self {
        Self { conjugate: !self.conjugate, ..self.transposed() }
    }

    /// Those that have these numbers. Panics unless they are within the batch, and not empty.
    pub fn items(&self, items: Range<usize>) -> Self {
        assert!(
            !items.is_empty() && items.end <= self.shape.count,
            "{items:?} is not within {:?}",
            self.shape
        );
        Self {
            offset: self.offset + items.start * self.strides.matrix,
            shape: Shape { count: items.len(), ..self.shape },
            ..self.clone()
        }
    }

    /// These rows and columns of each matrix. Panics unless they are within it, and not empty.
    pub(crate) fn block(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let fits = |range: &Range<usize>, len| !range.is_empty() && range.end <= len;
        assert!(
            fits(&rows, self.shape.rows) && fits(&cols, self.shape.cols),
            "{rows:?} by {cols:?} is not within {:?}",
            self.shape
        );
        Self {
            offset: self.offset + rows.start * self.strides.row + cols.start * self.strides.col,
            shape: Shape { rows: rows.len(), cols: cols.len(), ..self.shape },
            ..self.clone()
        }
    }

    /// As the argument of a kernel whose `N` is [`parts`](eigencube_base::Dtype::parts).
    pub(crate) fn arg<F: Real, N: Size>(&self) -> OperandLaunch<F, N> {
        let Shape { count, rows, cols, dtype } = self.shape;
        assert_eq!(size_of::<F>(), dtype.scalar_bytes(), "a kernel got {dtype:?}");
        let Strides { matrix, row, col } = self.strides;
        let view = ViewLaunch::new(self.offset, matrix, row, col, u32::from(self.conjugate));
        OperandLaunch::new(self.buffer.arg::<F>(), view, count, rows, cols)
    }
}

impl Dims {
    pub(crate) fn of(batch: Batch) -> DimsLaunch {
        DimsLaunch::new(batch.count, batch.order)
    }
}
