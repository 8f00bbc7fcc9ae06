//! Schur forms in the complex basis that makes them triangular.

use eigencube_base::Batch;
use num_complex::Complex64;

use crate::engine::host::buffers::Buffer;
use crate::engine::host::grid::Grid;
use crate::engine::host::per_matrix::each_matrix;
use crate::engine::host::scalar::Scalar;
use crate::engine::host::schur::Rotation;

pub(super) type Triangle = Grid<Complex64>;

pub(super) fn triangle<T: Scalar>(t: &[T], index: usize, n: usize) -> (Rotation, Triangle) {
    let form = Grid::<T::Wide>::read(t, index, n, n);
    let rotation = Rotation::of(&form);
    let triangle = rotation.triangular(&form);
    (rotation, triangle)
}

/// `C` is the complex type of the precision of `T`.
pub(super) fn complex_form<T: Scalar, C: Scalar>(
    Batch { count, order: n, .. }: Batch,
    [t, z]: [&[T]; 2],
) -> [Buffer<'static>; 2] {
    let (form, _) = each_matrix(count, [n * n; 2], |index| {
        let (rotation, t) = triangle(t, index, n);
        Ok([t, rotation.rotate_columns(&Grid::<T::Wide>::read(z, index, n, n))]
            .map(|m| m.narrowed::<C>()))
    });
    form
}
