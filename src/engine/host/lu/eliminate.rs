//! Halves the columns, so that most of the work is faer's products: Toledo, "Locality of reference in LU decomposition with
//! partial pivoting", SIMAX 18 (1997).

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::{Complex64, ComplexFloat};

use crate::engine::host::parallel::with_simd;
use crate::engine::host::scalar::Scalar;
use crate::engine::host::vectors::{divide, subtract_product};

/// The most columns that are eliminated without halving.
const LEAF: usize = 16;

/// Takes a step for each of the `pivots`, from row `top` on, in `columns` of `rows` entries.
pub(super) fn eliminate<T: Scalar>(
    columns: &mut [T],
    rows: usize,
    top: usize,
    pivots: &mut [usize],
    par: Par,
) {
    if pivots.len() <= LEAF {
        return with_simd(
            #[inline(always)]
            || eliminate_leaf(columns, rows, top, pivots),
        );
    }
    let half = (pivots.len() / 2).next_multiple_of(LEAF / 2);
    let ((left, right), (first, second)) =
        (columns.split_at_mut(half * rows), pivots.split_at_mut(half));
    eliminate(left, rows, top, first, par);
    interchange(right, rows, top, first);
    let (diagonal, below) =
        MatRef::from_column_major_slice(left, rows, half).get(top.., ..).split_at_row(half);
    let width = right.len() / rows;
    let (mut beside, rest) = MatMut::from_column_major_slice_mut(right, rows, width)
        .get_mut(top.., ..)
        .split_at_row_mut(half);
    // Threads would take longer to start than a narrow product does.
    let own = if half * width < 64 * 64 { Par::Seq } else { par };
    solve_unit_lower_triangular_in_place(diagonal, beside.rb_mut(), own);
    matmul(rest, Accum::Add, below, beside.rb(), T::narrow(-Complex64::ONE), own);
    eliminate(right, rows, top + half, second, par);
    interchange(left, rows, top + half, second);
}

fn interchange<T>(columns: &mut [T], rows: usize, top: usize, pivots: &[usize]) {
    for column in columns.chunks_exact_mut(rows) {
        (top..).zip(pivots).for_each(|(k, &partner)| column.swap(k, partner));
    }
}

/// Each column takes the updates of all those before it in one pass, so it is stored only once.
#[inline(always)]
fn eliminate_leaf<T: Scalar>(columns: &mut [T], rows: usize, top: usize, pivots: &mut [usize]) {
    for col in 0..columns.len() / rows {
        // A wide matrix has columns beyond its last pivot.
        let steps = col.min(pivots.len());
        let (k, (done, rest)) = (top + steps, columns.split_at_mut(col * rows));
        let (above, below) = rest[top..rows].split_at_mut(steps);
        for (j, column) in done.chunks_exact(rows).take(steps).enumerate() {
            let weight = above[j];
            (j + 1..steps).for_each(|i| above[i] -= column[top + i] * weight);
        }
        subtract_product(
            below.as_chunks_mut::<1>().0,
            |j| &done[j * rows..][k..rows],
            above.as_chunks().0,
        );
        let Some(partner) = pivots.get_mut(col) else { continue };
        *partner = k + pivot_of(below);
        if *partner != k {
            columns.chunks_exact_mut(rows).for_each(|column| column.swap(k, *partner));
        }
        let (pivot, multipliers) = columns[col * rows..][k..rows].split_at_mut(1);
        divide(multipliers, pivot[0]);
    }
}

/// The place of the first entry with the largest `|re| + |im|`.
#[inline(always)]
fn pivot_of<T: Scalar>(column: &[T]) -> usize {
    const RUN: usize = 16;
    // Magnitudes narrow the search down in whole vectors, but do not tell all doubles apart.
    let largest = column.iter().fold(0, |largest, x| largest.max(x.l1_magnitude()));
    let (mut place, mut best) = (0, -1.0);
    let mut search = |first: usize, run: &[T]| {
        for (at, x) in (first..).zip(run) {
            if x.l1_magnitude() == largest && x.wide().l1_norm() > best {
                (place, best) = (at, x.wide().l1_norm());
            }
        }
    };
    let (runs, rest) = column.as_chunks::<RUN>();
    for (index, run) in runs.iter().enumerate() {
        if run.iter().fold(false, |found, x| found | (x.l1_magnitude() == largest)) {
            search(index * RUN, run);
        }
    }
    search(runs.len() * RUN, rest);
    place
}
