//! Scales the columns, reduces them, and makes the diagonal of `R` not negative.

use eigencube_base::Shape;
use rayon::prelude::*;

use super::reflectors::{expand, reduce};
use crate::Failure;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::exponent::two_to;
use crate::engine::host::parallel::{least_share, parallelism, with_simd};
use crate::engine::host::reductions::{are_within, maximum_of};
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::host::transpose::transpose;
use crate::engine::host::vectors::{fill_transposed, normal_exponent};
use crate::types::status::OK;

/// `Q` with `depth` columns, `R` and the status.
pub fn factor<T: Scalar>(
    shape: Shape,
    a: &[T],
    depth: usize,
    largest_value: f64,
) -> [Buffer<'static>; 3] {
    let ([q, r], status) = parts(shape, a, depth, true, largest_value);
    [T::buffer(q), T::buffer(r), Buffer::Integers(status.into())]
}

/// The same. Unless it is `with_q`, that holds one unused entry for each matrix.
pub fn parts<T: Scalar>(
    shape: Shape,
    a: &[T],
    depth: usize,
    with_q: bool,
    largest_value: f64,
) -> ([Vec<T>; 2], Vec<i32>) {
    let Shape { count, rows, cols, .. } = shape;
    let (steps, par) = (rows.min(cols), parallelism(count, rows.min(cols)));
    let q_len = if with_q { rows * depth } else { 1 };
    let (mut q, mut r) =
        (vec![T::zeroed(); count * q_len], vec![T::zeroed(); count * depth * cols]);
    let mut status = vec![OK; count];
    let workspace =
        || ([rows * cols, q_len, steps].map(|len| vec![T::zeroed(); len]), vec![0.0; cols]);
    (
        a.par_chunks(rows * cols),
        q.par_chunks_mut(q_len),
        r.par_chunks_mut(depth * cols),
        &mut status,
    )
        .into_par_iter()
        .with_min_len(least_share(rows * cols))
        .for_each_init(workspace, |([work, basis, taus], scales), (a, q, r, word)| {
            transpose(work, a, rows);
            let is_finite = with_simd(
                #[inline(always)]
                || normalise(work, rows, scales),
            );
            if is_finite {
                reduce(work, rows, 0, taus, par);
            }
            let sign = |k: usize| {
                if k < steps && work[k * rows + k].widen().re < 0.0 { -1.0 } else { 1.0 }
            };
            fill_transposed(r, cols, |i, j| {
                // Adding zero leaves no −0.
                if i <= j {
                    T::rounded(work[j * rows + i].wide() * (sign(i) * scales[j])) + T::zeroed()
                } else {
                    T::zeroed()
                }
            });
            if !is_finite || !are_within(r, largest_value) {
                *word = Failure::NonFinite as i32;
                q.fill(T::nan());
                return r.fill(T::nan());
            }
            if !with_q {
                return;
            }
            basis.fill(T::zeroed());
            (0..depth).for_each(|k| basis[k * rows + k] = T::narrow(sign(k).into()));
            expand(work, rows, taus, basis, par);
            transpose(q, basis, depth);
        });
    ([q, r], status)
}

/// Gives each column a scale of its own, or a small one would count as negligible. Returns whether all are finite.
#[inline(always)]
fn normalise<T: Scalar>(columns: &mut [T], rows: usize, scales: &mut [f64]) -> bool {
    for (column, scale) in columns.chunks_exact_mut(rows).zip(scales) {
        let exponent = normal_exponent(maximum_of(column, |x| x.wide().larger_part()));
        *scale = two_to(exponent);
        column.iter_mut().for_each(|x| *x = T::rounded(x.wide() * two_to(-exponent)));
    }
    are_within(columns, f64::MAX)
}
