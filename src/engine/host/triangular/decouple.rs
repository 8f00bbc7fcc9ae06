//! Separates the eigenvalues of a complex triangle only as far as a gradient needs. The kernels' module of this name
//! explains the method.

use eigencube_base::Batch;
use eigencube_base::ties::Ties;
use num_complex::Complex64;

use super::recurrence::subtract;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::entrywise::vector_at;
use crate::engine::host::grid::Grid;
use crate::engine::host::per_matrix::each_matrix;
use crate::engine::host::scalar::{Scalar, Wide};

pub(super) fn decouple<T: Scalar>(
    Batch { count, order: n, .. }: Batch,
    [t, value_grads]: [&[T]; 2],
    scales_and_levels: [&[T::Part]; 2],
    ties: Ties,
) -> [Buffer<'static>; 3] {
    let (outputs, _) = each_matrix(count, [n * n; 3], |index| {
        let (t, grads) = (Grid::<Complex64>::read(t, index, n, n), &value_grads[index * n..][..n]);
        let [scale, level] = scales_and_levels.map(|all| vector_at(all, index, n));
        let (mut x, mut s) = (
            Grid::<Complex64>::identity(n),
            t.map(|i, j, t| if i == j { t } else { Complex64::ZERO }),
        );
        for j in 0..n {
            // Column `j` of `T X − X S`, from the entries that are known so far.
            let mut rest = t.column(j)[..j].to_vec();
            for i in (0..j).rev() {
                let (upper, lower) = (t[(i, i)], t[(j, j)]);
                if grads[i] == grads[j] && level(i) + level(j) == 0.0 {
                    s[(i, j)] = rest[i];
                    subtract(&mut rest[..i], x.column(i), s[(i, j)]);
                } else if !ties.is_tie(
                    (lower - upper).norm(),
                    scale(i).max(scale(j)),
                    lower.norm().max(upper.norm()),
                ) {
                    x[(i, j)] = rest[i].over(lower - upper);
                    subtract(&mut rest[..i], t.column(i), -x[(i, j)]);
                }
            }
        }
        let scaled = x.map(|_, j, x| x * grads[j].widen().conj());
        Ok([x, s, scaled].map(|m| m.narrowed::<T>()))
    });
    outputs
}

pub(super) fn resolve_rows<T: Scalar>(
    Batch { count, order: n, .. }: Batch,
    s_and_c: [&[T]; 2],
    scales_levels_and_lengths: [&[T::Part]; 3],
    ties: Ties,
) -> Buffer<'static> {
    let ([y], _) = each_matrix(count, [n * n], |index| {
        let [s, mut y] = s_and_c.map(|m| Grid::<Complex64>::read(m, index, n, n));
        let [scale, level, length] = scales_levels_and_lengths.map(|all| vector_at(all, index, n));
        for j in 0..n {
            let mut rest = y.column(j).to_vec();
            (0..j)
                .filter(|&k| s[(k, j)] != Complex64::ZERO)
                .for_each(|k| subtract(&mut rest, y.column(k), -s[(k, j)]));
            for (i, rest) in rest.into_iter().enumerate() {
                let (own, other) = (s[(i, i)], s[(j, j)]);
                let (gap, scale) = ((own - other).norm(), scale(i).max(scale(j)));
                let is_dropped = ties.is_tie(gap, scale, own.norm().max(other.norm()))
                    || ties.is_noise(gap, scale, rest.larger_part(), level(i) * length(j));
                y[(i, j)] = if is_dropped { Complex64::ZERO } else { rest.over(own - other) };
            }
        }
        Ok([y.narrowed::<T>()])
    });
    y
}
