//! Halves the columns, so that most of the work is faer's products: Toledo, "Locality of reference in LU decomposition with
//! partial pivoting", SIMAX 18 (1997).

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::{Complex64, ComplexFloat};

use crate::engine::host::parallel::with_simd;
use crate::engine::host::reductions::first_largest;
use crate::engine::host::scalar::Scalar;
use crate::engine::host::vectors::{axpy, divide};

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

#[inline(always)]
fn eliminate_leaf<T: Scalar>(columns: &mut [T], rows: usize, top: usize, pivots: &mut [usize]) {
    for (col, partner) in pivots.iter_mut().enumerate() {
        let k = top + col;
        *partner = k + first_largest(&columns[col * rows..][k..rows], |x| x.wide().l1_norm());
        if *partner != k {
            columns.chunks_exact_mut(rows).for_each(|column| column.swap(k, *partner));
        }
        let (own, later) = columns[col * rows..].split_at_mut(rows);
        let pivot = own[k];
        divide(&mut own[k + 1..], pivot);
        for column in later.chunks_exact_mut(rows) {
            let weight = -column[k];
            axpy(&mut column[k + 1..], weight, &own[k + 1..]);
        }
    }
}
