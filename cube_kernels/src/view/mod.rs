//! How batches of matrices lie in buffers.

use cubecl::prelude::*;

use crate::Buffer;
use crate::scalar::{Entry, Real, conj, real_part};

/// The most entries in one batch. Kernels index with 32 bits, and padded workspace needs the rest.
pub const MAX_ENTRIES: usize = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

/// Calls a function that is generic over [`Real`] with the type of a [`Precision`].
macro_rules! with_precision {
    ($precision:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $precision {
            $crate::Precision::Single => $function::<f32>($($argument),*),
            $crate::Precision::Double => $function::<f64>($($argument),*),
        }
    };
}
pub(crate) use with_precision;

/// The type of an entry. A complex one is its real part followed by its imaginary part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    pub precision: Precision,
    pub complex: bool,
}

impl Dtype {
    /// Scalars per entry.
    pub fn parts(self) -> usize {
        1 + usize::from(self.complex)
    }

    pub fn scalar_bytes(self) -> usize {
        match self.precision {
            Precision::Single => size_of::<f32>(),
            Precision::Double => size_of::<f64>(),
        }
    }

    pub fn entry_bytes(self) -> usize {
        self.parts() * self.scalar_bytes()
    }

    pub(crate) fn real(self) -> Self {
        Self { complex: false, ..self }
    }
}

/// `count` square matrices of one `order`, both at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    pub count: usize,
    pub order: usize,
    pub dtype: Dtype,
}

impl Batch {
    /// For buffers that a kernel binds, but is told not to touch.
    pub(crate) fn placeholder(self) -> Self {
        Self { count: 1, order: 1, ..self }
    }

    pub(crate) fn entries(self) -> usize {
        self.count * self.order * self.order
    }

    /// Rows, or columns, in the whole batch.
    pub(crate) fn lines(self) -> usize {
        self.count * self.order
    }

    pub(crate) fn scalars(self) -> usize {
        self.entries() * self.dtype.parts()
    }
}

/// Distances, in entries, to the next matrix, row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    pub matrix: usize,
    pub row: usize,
    pub col: usize,
}

/// A buffer read as a batch of matrices. Transposing, conjugating and cropping copy nothing.
#[derive(Clone, Debug)]
pub struct Matrices {
    pub(crate) buffer: Buffer,
    pub(crate) strides: Strides,
    offset: usize,
    conjugate: bool,
}

impl Matrices {
    pub fn strided(buffer: Buffer, strides: Strides) -> Self {
        Self { buffer, strides, offset: 0, conjugate: false }
    }

    /// Row-major matrices without gaps.
    pub fn dense(buffer: Buffer, rows: usize, cols: usize) -> Self {
        Self::strided(buffer, Strides { matrix: rows * cols, row: cols, col: 1 })
    }

    pub fn transposed(mut self) -> Self {
        std::mem::swap(&mut self.strides.row, &mut self.strides.col);
        self
    }

    pub fn conjugated(mut self) -> Self {
        self.conjugate = !self.conjugate;
        self
    }

    pub fn adjoint(self) -> Self {
        self.transposed().conjugated()
    }

    /// The part of each matrix from `row` down and from `col` rightwards.
    pub(crate) fn starting_at(mut self, row: usize, col: usize) -> Self {
        self.offset += row * self.strides.row + col * self.strides.col;
        self
    }

    /// Panics unless the buffer holds `count` matrices of `rows` by `cols` entries.
    pub(crate) fn assert_covers(&self, count: usize, rows: usize, cols: usize, dtype: Dtype) {
        assert!(count > 0 && rows > 0 && cols > 0, "kernels need at least one entry");
        let Strides { matrix, row, col } = self.strides;
        let last = self.offset + (count - 1) * matrix + (rows - 1) * row + (cols - 1) * col;
        let held = self.buffer.len::<u8>() / dtype.entry_bytes();
        assert!(
            last < held.min(u32::MAX as usize),
            "{count} matrices of {rows}x{cols} with {:?} overrun {held} entries",
            self.strides
        );
    }

    pub(crate) fn assert_covers_batch(&self, batch: Batch) {
        assert!(batch.entries() <= MAX_ENTRIES, "{batch:?} is too large to index");
        self.assert_covers(batch.count, batch.order, batch.order, batch.dtype);
    }

    pub(crate) fn view(&self) -> ViewLaunch {
        let Strides { matrix, row, col } = self.strides;
        ViewLaunch::new(self.offset, matrix, row, col, u32::from(self.conjugate))
    }
}

/// The kernels' side of [`Matrices`].
#[derive(CubeType, CubeLaunch)]
pub struct View {
    pub offset: usize,
    pub matrix_stride: usize,
    pub row_stride: usize,
    pub col_stride: usize,
    pub conjugate: u32,
}

#[cube]
impl View {
    /// One row-major matrix that starts at `offset`.
    pub fn row_major(offset: usize, row_stride: usize) -> View {
        View { offset, matrix_stride: 0, row_stride, col_stride: 1, conjugate: 0 }
    }

    /// The view that starts at another matrix of the batch.
    pub fn matrix(&self, matrix: usize) -> View {
        View {
            offset: self.offset + matrix * self.matrix_stride,
            matrix_stride: self.matrix_stride,
            row_stride: self.row_stride,
            col_stride: self.col_stride,
            conjugate: self.conjugate,
        }
    }

    pub fn transposed(&self) -> View {
        View {
            offset: self.offset,
            matrix_stride: self.matrix_stride,
            row_stride: self.col_stride,
            col_stride: self.row_stride,
            conjugate: self.conjugate,
        }
    }

    pub fn index(&self, row: usize, col: usize) -> usize {
        self.offset + row * self.row_stride + col * self.col_stride
    }

    pub fn read<F: Real, N: Size>(
        &self,
        buffer: &[Entry<F, N>],
        row: usize,
        col: usize,
    ) -> Entry<F, N> {
        let stored = buffer[self.index(row, col)];
        select(self.conjugate != 0, conj(stored), stored)
    }

    /// An entry of a Hermitian matrix's lower triangle. Its diagonal is real by definition.
    pub fn read_lower<F: Real, N: Size>(
        &self,
        buffer: &[Entry<F, N>],
        row: usize,
        col: usize,
    ) -> Entry<F, N> {
        let entry = self.read(buffer, row, col);
        select(row == col, real_part(entry), entry)
    }

    /// Any entry of the Hermitian matrix that the lower triangle defines.
    pub fn read_hermitian<F: Real, N: Size>(
        &self,
        buffer: &[Entry<F, N>],
        row: usize,
        col: usize,
    ) -> Entry<F, N> {
        let lower = self.read_lower(buffer, max(row, col), min(row, col));
        select(row < col, conj(lower), lower)
    }
}

/// The matrix, row and column of the entry at `position` in a dense batch of order `n`.
#[cube]
pub(crate) fn locate(position: usize, n: usize) -> (usize, usize, usize) {
    locate_in(position, n, n)
}

/// The same, for matrices of `rows` by `cols`.
#[cube]
pub(crate) fn locate_in(position: usize, rows: usize, cols: usize) -> (usize, usize, usize) {
    let line = position / cols;
    let matrix = line / rows;
    (matrix, line - matrix * rows, position - line * cols)
}
