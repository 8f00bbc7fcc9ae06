//! The entrywise steps of backward passes.

use num_complex::Complex64;
use rayon::prelude::*;

use super::dense::column_norms;
use super::grid::Wide;
use super::{Scalar, least_share};
use crate::engine::Batch;
use crate::engine::ties::Gaps;
use crate::types::status;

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

pub(super) fn scale_columns<T: Scalar>(batch: Batch, a: &[T], factors: &[T::Part]) -> Vec<T> {
    tabulate(batch, |index| {
        let (a, factor) =
            (matrix_at(a, index, batch.order), vector_at(factors, index, batch.order));
        move |row, col| a(row, col) * factor(col)
    })
}

/// `(A + Aᴴ)/2`, or zero for a failed matrix.
pub(super) fn hermitian_part<T: Scalar>(batch: Batch, a: &[T], codes: &[i32]) -> Vec<T> {
    tabulate(batch, |index| {
        let a = matrix_at(a, index, batch.order);
        move |row, col| match codes[index] {
            status::OK => (a(row, col) + a(col, row).conj()) / 2.0,
            _ => Complex64::ZERO,
        }
    })
}

pub(super) fn pin_phases<T: Scalar>(batch: Batch, k: &[T], vectors: &[T]) -> Vec<T> {
    let n = batch.order;
    tabulate(batch, |index| {
        let (k, v) = (matrix_at(k, index, n), matrix_at(vectors, index, n));
        // A column's pivot is real and the largest in modulus, so it has the largest real part.
        let pivot_row = |col| {
            (0..n).fold(0, |best, row| if v(row, col).re > v(best, col).re { row } else { best })
        };
        let pivot_rows: Vec<_> = (0..n).map(pivot_row).collect();
        move |row, col| {
            let m = pivot_rows[col];
            k(row, col) - v(m, row).conj() * Complex64::new(0.0, k(col, col).im / v(m, col).re)
        }
    })
}

pub(super) fn divide_by_gaps<T: Scalar>(
    batch: Batch,
    k: &[T],
    values_grads_and_scales: [&[T::Part]; 3],
    Gaps { ties, tie_tolerance }: Gaps,
) -> Vec<T> {
    let n = batch.order;
    let levels = column_norms(batch.into(), k);
    tabulate(batch, |index| {
        let (k, level) = (matrix_at(k, index, n), vector_at(&levels, index, n));
        let [w, gw, scale] = values_grads_and_scales.map(|lines| vector_at(lines, index, n));
        let tied = tie_tolerance * w(0).abs().max(w(n - 1).abs());
        move |row, col| {
            let larger = |of: &dyn Fn(usize) -> f64| of(row).abs().max(of(col).abs());
            let (skew, gap) = ((k(row, col) - k(col, row).conj()) / 2.0, w(col) - w(row));
            let is_dropped = gap.abs() <= tied
                || ties.is_tie(gap.abs(), larger(&scale), larger(&w))
                || ties.is_noise(gap.abs(), larger(&scale), skew.larger_part(), larger(&level));
            match is_dropped {
                _ if row == col => gw(row).into(),
                true => Complex64::ZERO,
                false => skew / gap,
            }
        }
    })
}
