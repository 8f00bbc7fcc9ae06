//! Between the stored form and the matrices that callers see.

use eigencube_base::ldl::{Kind, Part, Pivot, Spec};
use num_complex::Complex64;
use rayon::prelude::*;

use super::form::{Stored, star};
use crate::Failure;
use crate::engine::host::entrywise::{matrix_at, tabulate};
use crate::engine::host::scalar::Scalar;

pub(super) fn export<T: Scalar>(
    spec: Spec,
    entries: &[T],
    pivots: &[u32],
    status: &[i32],
    part: Part,
) -> Vec<T> {
    let mut output = tabulate(spec.batch, |index| {
        let stored = Stored::at(spec, entries, pivots, index);
        move |row, col| {
            let (row, col) = (spec.reindex(row), spec.reindex(col));
            let (i, j) = (row.max(col), row.min(col));
            match part {
                _ if status[index] == Failure::NonFinite as i32 => T::nan().widen(),
                Part::L if row == col => Complex64::ONE,
                Part::L if row > col && !stored.is_in_d(i, j) => stored.get(i, j),
                Part::D if row < col && stored.is_in_d(i, j) => star(spec, stored.get(i, j)),
                Part::D if stored.is_in_d(i, j) => stored.get(i, j),
                Part::Lapack if row >= col => stored.get(i, j),
                _ => Complex64::ZERO,
            }
        }
    });
    if part == Part::Lapack {
        let n = spec.batch.order;
        interchange(
            &mut output,
            pivots,
            n,
            |i, j| spec.reindex(i) * n + spec.reindex(j),
            |step| n - 1 - step,
        );
    }
    output
}

pub(super) fn import<T: Scalar>(spec: Spec, input: &[T], pivots: &[u32], part: Part) -> Vec<T> {
    let n = spec.batch.order;
    let mut output = tabulate(spec.batch, |index| {
        let (blocks, given) = (Stored::at(spec, input, pivots, index), matrix_at(input, index, n));
        let given = move |i, j| given(spec.reindex(i), spec.reindex(j));
        move |row, col| {
            let (i, j) = (row.max(col), row.min(col));
            match part {
                _ if blocks.couples_pair(i, j) != (row > col) => Complex64::ZERO,
                Part::L if blocks.is_in_d(i, j) => Complex64::ZERO,
                Part::D if !blocks.is_in_d(i, j) => Complex64::ZERO,
                Part::D if i != j => given(i, j) + star(spec, given(j, i)),
                _ => given(i, j),
            }
        }
    });
    if part == Part::Lapack {
        interchange(&mut output, pivots, n, |i, j| j * n + i, |step| step);
    }
    output
}

/// Applies each row's interchange, in the order of `row_at`, to the columns of `L` that were eliminated
/// before it. `at` says where an entry of `L` lies.
fn interchange<T: Scalar>(
    matrices: &mut [T],
    pivots: &[u32],
    n: usize,
    at: impl Fn(usize, usize) -> usize + Sync,
    row_at: impl Fn(usize) -> usize + Sync,
) {
    matrices.par_chunks_mut(n * n).zip(pivots.par_chunks(n)).for_each(|(l, pivots)| {
        for k in (0..n).map(&row_at) {
            let Pivot { partner, kind } = Pivot::from_word(pivots[k]);
            let before = k - usize::from(kind == Kind::SecondOfPair);
            (0..before).for_each(|j| l.swap(at(k, j), at(partner, j)));
        }
    });
}
