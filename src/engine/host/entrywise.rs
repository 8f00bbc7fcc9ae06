//! Reading and making dense batches an entry at a time.

use eigencube_base::Batch;
use num_complex::Complex64;
use rayon::prelude::*;

use super::parallel::least_share;
use super::scalar::Scalar;

/// A dense batch, from a function that is given a matrix's index and returns its entries by row and column.
pub(super) fn tabulate<T: Scalar, Entry>(
    batch: Batch,
    matrix: impl Fn(usize) -> Entry + Sync,
) -> Vec<T>
where
    Entry: Fn(usize, usize) -> Complex64,
{
    let n = batch.order;
    let mut output = vec![T::zeroed(); batch.count * n * n];
    output.par_chunks_mut(n * n).with_min_len(least_share(n * n)).enumerate().for_each(
        |(index, entries)| {
            let entry = matrix(index);
            for (row, entries) in entries.chunks_mut(n).enumerate() {
                for (col, slot) in entries.iter_mut().enumerate() {
                    *slot = T::narrow(entry(row, col));
                }
            }
        },
    );
    output
}

pub(super) fn matrix_at<T: Scalar>(
    entries: &[T],
    index: usize,
    n: usize,
) -> impl Fn(usize, usize) -> Complex64 + Copy {
    move |row, col| entries[(index * n + row) * n + col].widen()
}

pub(super) fn vector_at<T: Scalar>(
    entries: &[T],
    index: usize,
    n: usize,
) -> impl Fn(usize) -> f64 + Copy {
    move |i| entries[index * n + i].widen().re
}

/// The row of an eigenvector's pivot. That entry is real and the largest in modulus, so it has the largest real part.
pub(super) fn pivot_row(v: impl Fn(usize, usize) -> Complex64, n: usize, col: usize) -> usize {
    (0..n).fold(0, |best, row| if v(row, col).re > v(best, col).re { row } else { best })
}
