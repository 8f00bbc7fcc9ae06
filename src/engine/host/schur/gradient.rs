//! The entrywise steps in the backward passes of `schur` and `eig`.

use eigencube_base::Batch;
use eigencube_base::ties::Ties;
use num_complex::Complex64;

use super::blocks::Rotation;
use crate::engine::fused::schur::Skew;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::entrywise::{matrix_at, tabulate, vector_at};
use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::first_largest;
use crate::engine::host::scalar::{Scalar, Wide};

pub(super) fn eigenvalues<T: Scalar>(
    Batch { count, order: n, .. }: Batch,
    t: &[T],
) -> Vec<Complex64> {
    (0..count).flat_map(|index| Rotation::of(&Grid::<T>::read(t, index, n, n)).values).collect()
}

pub(super) fn moduli<T: Scalar>(batch: Batch, t: &[T]) -> Vec<T::Part> {
    eigenvalues(batch, t).into_iter().map(|value| Scalar::narrow(value.norm().into())).collect()
}

pub(super) fn null_diagonal<T: Scalar>(batch: Batch, t: &[T]) -> Vec<T> {
    tabulate(batch, |index| {
        let values = Rotation::of(&Grid::<T>::read(t, index, batch.order, batch.order)).values;
        move |i, j| f64::from(i == j && values[i] == Complex64::ZERO).into()
    })
}

pub(super) fn skew<T: Scalar>(
    batch: Batch,
    [t, c]: [&[T]; 2],
    scales: &[T::Part],
    ties: Ties,
    step: &Skew<Buffer>,
) -> Vec<T> {
    let n = batch.order;
    tabulate(batch, |index| {
        let rotation = Rotation::of(&Grid::<T>::read(t, index, n, n));
        let ([t, c], scale) = ([t, c].map(|m| matrix_at(m, index, n)), vector_at(scales, index, n));
        move |row, col| {
            let other = rotation.partner(row);
            let in_pair = t(row, other).re + t(other, row).re;
            let Skew::WithoutNoise { levels } = step else {
                let is_rotated = row == col
                    && other != row
                    && !ties.is_tie(in_pair.abs(), scale(row).max(scale(other)), 0.0);
                return if is_rotated { c(row, other) / (-2.0 * in_pair) } else { Complex64::ZERO };
            };
            let (own, across) = (rotation.values[row], rotation.values[col]);
            let gap = match batch.dtype.complex {
                true => (own - across).norm(),
                false if col == other => in_pair.abs(),
                false => (own - across).norm().min((own - across.conj()).norm()),
            };
            let (difference, level) = (
                c(col, row).conj() - c(row, col),
                vector_at::<T::Part>(levels.as_slice(), index, n),
            );
            let is_noise = ties.is_noise(
                gap,
                scale(row).max(scale(col)),
                difference.larger_part() / 2.0,
                level(row).max(level(col)),
            );
            if is_noise { Complex64::ZERO } else { difference }
        }
    })
}

pub(super) fn project_vector_grads<T: Scalar>(
    batch: Batch,
    vectors_and_grads: [&[T]; 2],
) -> Vec<T> {
    let n = batch.order;
    tabulate(batch, |index| {
        let [v, grads] = vectors_and_grads.map(|m| Grid::<Complex64>::read(m, index, n, n));
        let of_column = |j| {
            let overlap: Complex64 =
                v.column(j).iter().zip(grads.column(j)).map(|(v, g)| v.conj() * g).sum();
            // The pivot is real and the largest in modulus, so it has the largest real part.
            (overlap, first_largest(v.column(j), |x| x.re))
        };
        let columns: Vec<_> = (0..n).map(of_column).collect();
        move |i, j| {
            let (overlap, pivot) = columns[j];
            let phase_grad = if i == pivot { overlap.im / v[(i, j)].re } else { 0.0 };
            grads[(i, j)] - v[(i, j)] * overlap.re - Complex64::new(0.0, phase_grad)
        }
    })
}
