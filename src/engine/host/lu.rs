//! Gaussian elimination with partial pivoting, into the [stored form](eigencube_base::lu).
//!
//! It halves the columns, so that most of the work is faer's products: Toledo, "Locality of reference in LU decomposition
//! with partial pivoting", SIMAX 18 (1997). faer's own LU multiplies by each pivot's reciprocal, so it has no factors
//! for a singular matrix.

use eigencube_base::Shape;
use eigencube_base::lu::{Pivoting, indices_len, max_growth, origins_start};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::{Complex64, ComplexFloat};
use rayon::prelude::*;

use super::buffers::Buffer;
use super::exponent::two_to;
use super::parallel::{least_share, parallelism, with_simd};
use super::reductions::{are_within, first_largest, maximum_of};
use super::scalar::{Scalar, Wide};
use super::vectors::{axpy, divide, fill_transposed, normal_exponent};
use crate::Failure;
use crate::types::status::OK;

/// The most columns that are eliminated without halving.
const LEAF: usize = 16;

/// The entries, the indices and the status.
pub(super) fn factor<T: Scalar>(shape: Shape, a: &[T], pivoting: Pivoting) -> [Buffer<'static>; 3] {
    let Shape { count, rows, cols, .. } = shape;
    let (len, side, par) = (rows * cols, rows.max(cols), parallelism(count, rows.min(cols)));
    let mut entries = vec![T::zeroed(); a.len()];
    let (mut indices, mut status) = (vec![0; count * indices_len(side)], vec![OK; count]);
    (
        a.par_chunks(len),
        entries.par_chunks_mut(len),
        indices.par_chunks_mut(indices_len(side)),
        &mut status,
    )
        .into_par_iter()
        .with_min_len(least_share(len))
        .for_each_init(
            || vec![0; rows.min(cols)],
            |pivots, (a, lu, indices, word)| {
                *word = factor_one(Matrix { a, lu, rows, cols }, indices, pivots, pivoting, par)
            },
        );
    [T::buffer(entries), Buffer::Integers(indices.into()), Buffer::Integers(status.into())]
}

/// `L`, `U`, the origins of their rows and the status.
pub(super) fn parts<T: Scalar>(shape: Shape, a: &[T]) -> [Buffer<'static>; 4] {
    let Shape { count, rows, cols, .. } = shape;
    let [entries, indices, status] = factor(shape, a, Pivoting::Plain);
    let (steps, side) = (rows.min(cols), rows.max(cols));
    let (mut l, mut u, mut origins) =
        (vec![T::nan(); count * rows * steps], vec![T::nan(); count * steps * cols], vec![]);
    for (index, indices) in indices.as_slice::<i32>().chunks(indices_len(side)).enumerate() {
        origins.extend(&indices[..rows]);
        if status.as_slice::<i32>()[index] != Failure::NonFinite as i32 {
            let (lu, exponents) = (
                &entries.as_slice::<T>()[index * rows * cols..],
                &indices[origins_start(side, 1) + side..],
            );
            fill_transposed(&mut l[index * rows * steps..][..rows * steps], steps, |i, j| {
                if i > j { lu[j * rows + i] } else { T::narrow(f64::from(i == j).into()) }
            });
            fill_transposed(&mut u[index * steps * cols..][..steps * cols], cols, |i, j| {
                if i > j {
                    T::zeroed()
                } else {
                    T::rounded(lu[j * rows + i].wide().shifted(exponents[j]))
                }
            });
        }
    }
    [T::buffer(l), T::buffer(u), Buffer::Integers(origins.into()), status]
}

/// `a` is row-major, and `lu` column-major.
struct Matrix<'a, T> {
    a: &'a [T],
    lu: &'a mut [T],
    rows: usize,
    cols: usize,
}

fn factor_one<T: Scalar>(
    matrix: Matrix<T>,
    indices: &mut [i32],
    pivots: &mut [usize],
    pivoting: Pivoting,
    par: Par,
) -> i32 {
    let Matrix { a, lu, rows, cols } = matrix;
    let side = rows.max(cols);
    let (of_rows, rest) = indices.split_at_mut(origins_start(side, 1));
    let (of_cols, parity) = rest.split_at_mut(2 * side);
    let ((row_origins, row_exponents), (col_origins, col_exponents)) =
        (of_rows.split_at_mut(side), of_cols.split_at_mut(side));
    with_simd(
        #[inline(always)]
        || find_exponents(a, row_exponents, &mut col_exponents[..cols], pivoting),
    );

    let mut attempt = |is_reversed: bool| {
        for (j, origin) in col_origins[..cols].iter_mut().enumerate() {
            *origin = if is_reversed { cols - 1 - j } else { j } as i32;
        }
        fill_transposed(lu, rows, |j, i| {
            let origin = col_origins[j] as usize;
            // Only zeros have a power that is out of range.
            let power = (-row_exponents[i] - col_exponents[origin])
                .clamp(f64::MIN_EXP - 1, 1 - f64::MIN_EXP);
            T::rounded(a[i * cols + origin].wide() * two_to(power))
        });
        eliminate(lu, rows, 0, pivots, par);
        with_simd(
            #[inline(always)]
            || are_within(lu, max_growth(rows)),
        )
    };
    let is_calm = attempt(false);
    let is_reversed = !is_calm && pivoting == Pivoting::Equilibrated;
    if is_reversed {
        attempt(true);
    }

    row_origins.iter_mut().zip(0..).for_each(|(origin, i)| *origin = i);
    pivots.iter().enumerate().for_each(|(k, &partner)| row_origins.swap(k, partner));
    let interchanges = pivots.iter().enumerate().filter(|&(k, &partner)| k != partner).count();
    parity[0] = ((interchanges + usize::from(is_reversed) * (cols / 2)) % 2) as i32;
    if !is_calm && !are_within(lu, f64::MAX) {
        Failure::NonFinite as i32
    } else if (0..pivots.len()).any(|k| lu[k * rows + k] == T::zeroed()) {
        Failure::Singular as i32
    } else {
        OK
    }
}

#[inline(always)]
fn find_exponents<T: Scalar>(
    a: &[T],
    of_rows: &mut [i32],
    of_cols: &mut [i32],
    pivoting: Pivoting,
) {
    of_cols.fill(i32::MIN);
    for (row, own) in a.chunks_exact(of_cols.len()).zip(of_rows) {
        if pivoting == Pivoting::Equilibrated {
            *own = normal_exponent(maximum_of(row, |x| x.wide().larger_part()));
        }
        for (x, largest) in row.iter().zip(&mut *of_cols) {
            let size = x.wide().larger_part();
            *largest =
                (*largest).max(if size == 0.0 { i32::MIN } else { normal_exponent(size) - *own });
        }
    }
    of_cols.iter_mut().filter(|exponent| **exponent == i32::MIN).for_each(|exponent| *exponent = 0);
}

/// Takes a step for each of the `pivots`, from row `top` on, in `columns` of `rows` entries.
fn eliminate<T: Scalar>(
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
