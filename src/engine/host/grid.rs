//! One matrix, for the algorithms that work entry by entry.

use std::ops::{Index, IndexMut, Range};

use faer::{MatMut, MatRef};
use num_complex::Complex64;

use super::reductions::maximum;
use super::scalar::{Scalar, Wide};

/// Rows or columns that are transposed together, so that their entries stay in the cache.
pub(super) const BAND: usize = 16;

/// The transpose of a matrix that is stored in runs of `len` entries, with `convert` applied to each entry.
pub(super) fn transposed<S: Copy, T: Scalar>(
    entries: &[S],
    len: usize,
    convert: impl Fn(S) -> T,
) -> Vec<T> {
    let mut crossed = vec![T::zeroed(); entries.len()];
    let Some(runs) = entries.len().checked_div(len) else { return crossed };
    for (first, band) in (0..).step_by(BAND).zip(entries.chunks(BAND * len)) {
        for (i, across) in crossed.chunks_exact_mut(runs).enumerate() {
            let slots = across[first..].iter_mut().zip(band[i..].iter().step_by(len));
            slots.for_each(|(slot, &x)| *slot = convert(x));
        }
    }
    crossed
}

/// Column by column.
#[derive(Clone)]
pub(super) struct Grid<S> {
    pub rows: usize,
    pub cols: usize,
    entries: Vec<S>,
}

impl<S: Scalar> Grid<S> {
    pub fn from_fn(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> S) -> Self {
        let mut entries = Vec::with_capacity(rows * cols);
        (0..cols).for_each(|j| entries.extend((0..rows).map(|i| entry(i, j))));
        Self { rows, cols, entries }
    }

    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| S::narrow(f64::from(i == j).into()))
    }

    /// Matrix `index` of a dense batch.
    pub fn read<T: Scalar>(batch: &[T], index: usize, rows: usize, cols: usize) -> Self {
        let matrix = &batch[index * rows * cols..][..rows * cols];
        Self { rows, cols, entries: transposed(matrix, cols, |x| S::narrow(x.widen())) }
    }

    /// In row-major order.
    pub fn narrowed<T: Scalar>(&self) -> Vec<T> {
        transposed(&self.entries, self.rows, |x| T::narrow(x.widen()))
    }

    pub fn map(&self, entry: impl Fn(usize, usize, S) -> S) -> Self {
        Self::from_fn(self.rows, self.cols, |i, j| entry(i, j, self[(i, j)]))
    }

    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| S::narrow(self[(j, i)].widen().conj()))
    }

    /// Times `2^power`, in another precision.
    pub fn converted<T: Scalar>(&self, power: i32) -> Grid<T> {
        let entries = self.entries.iter().map(|x| T::narrow(x.wide().shifted(power).widen()));
        Grid { rows: self.rows, cols: self.cols, entries: entries.collect() }
    }

    pub fn entries(&self) -> &[S] {
        &self.entries
    }

    pub fn column(&self, j: usize) -> &[S] {
        &self.entries[j * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, j: usize) -> &mut [S] {
        &mut self.entries[j * self.rows..][..self.rows]
    }

    /// There are none if the matrix has no rows.
    pub fn columns_mut(&mut self, cols: Range<usize>) -> impl Iterator<Item = &mut [S]> {
        // Exact chunks would cost a division.
        self.entries[cols.start * self.rows..cols.end * self.rows].chunks_mut(self.rows.max(1))
    }

    /// A copy of the principal submatrix with these `indices`.
    pub fn square(&self, indices: Range<usize>) -> Self {
        let columns: Vec<_> = indices.clone().map(|j| &self.column(j)[indices.clone()]).collect();
        Self { rows: indices.len(), cols: indices.len(), entries: columns.concat() }
    }

    /// The largest part of any entry.
    pub fn largest_part(&self) -> f64 {
        maximum(self.entries.iter().map(|x| x.wide().larger_part()))
    }

    pub fn view(&self) -> MatRef<'_, S> {
        MatRef::from_column_major_slice(&self.entries, self.rows, self.cols)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, S> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.rows, self.cols)
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::from_fn(self.rows, other.cols, |_, _| S::zeroed());
        faer::linalg::matmul::matmul(
            product.view_mut(),
            faer::Accum::Replace,
            self.view(),
            other.view(),
            S::narrow(Complex64::ONE),
            faer::Par::Seq,
        );
        product
    }
}

impl<S> Index<(usize, usize)> for Grid<S> {
    type Output = S;

    fn index(&self, (i, j): (usize, usize)) -> &S {
        &self.entries[j * self.rows + i]
    }
}

impl<S> IndexMut<(usize, usize)> for Grid<S> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut S {
        &mut self.entries[j * self.rows + i]
    }
}
