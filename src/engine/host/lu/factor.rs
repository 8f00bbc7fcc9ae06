//! Scales each matrix, eliminates it, and tries again if its pivots grew.

use eigencube_base::Shape;
use eigencube_base::lu::{Pivoting, indices_len, max_growth, origins_start};
use faer::Par;
use rayon::prelude::*;

use super::eliminate::eliminate;
use super::equilibrate::{find_exponents, scaled};
use crate::Failure;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::parallel::{least_share, parallelism, with_simd};
use crate::engine::host::reductions::{are_within, largest_magnitude};
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::host::transpose::transpose;
use crate::engine::host::vectors::fill_transposed;
use crate::types::status::OK;

/// The entries, the indices and the status.
pub fn factor<T: Scalar>(shape: Shape, a: &[T], pivoting: Pivoting) -> [Buffer<'static>; 3] {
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
pub fn parts<T: Scalar>(shape: Shape, a: &[T]) -> [Buffer<'static>; 4] {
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
        || find_exponents(a, &mut row_exponents[..rows], &mut col_exponents[..cols], pivoting),
    );

    let mut attempt = |is_reversed: bool| {
        for (j, origin) in col_origins[..cols].iter_mut().enumerate() {
            *origin = if is_reversed { cols - 1 - j } else { j } as i32;
        }
        transpose(lu, a, rows);
        with_simd(
            #[inline(always)]
            || {
                for (column, own) in lu.chunks_exact_mut(rows).zip(&*col_exponents) {
                    for (x, of_row) in column.iter_mut().zip(&*row_exponents) {
                        *x = T::rounded(scaled(*x, of_row + own));
                    }
                }
            },
        );
        if is_reversed {
            lu.reverse();
            lu.chunks_exact_mut(rows).for_each(<[T]>::reverse);
        }
        eliminate(lu, rows, 0, pivots, par);
        with_simd(
            #[inline(always)]
            || largest_magnitude(lu) <= T::narrow(max_growth(rows).into()).magnitude(),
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
