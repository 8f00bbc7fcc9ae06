//! Kernels with one unit per entry, which backward passes are assembled from.

use cubecl::prelude::*;

use crate::gpu::flat_pos;
use crate::matrices::{View, with_precision};
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Matrices, status};

/// The matrix, row and column of the entry at `position` in a dense batch of order `n`.
#[cube]
pub(crate) fn locate(position: usize, n: usize) -> (usize, usize, usize) {
    let line = position / n;
    let matrix = line / n;
    (matrix, line - matrix * n, position - line * n)
}

/// `A·diag(factors)`, dense, for real factors.
pub fn scale_columns(gpu: &Gpu, batch: Batch, a: &Matrices, factors: &Buffer) -> Buffer {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, a: &Matrices, factors: &Buffer) -> Buffer {
        a.assert_covers_batch(batch);
        assert!(factors.len::<F>() >= batch.lines());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            scale_columns_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.buffer.arg::<F>(),
                a.view(),
                factors.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, a, factors))
}

#[cube(launch_unchecked)]
fn scale_columns_kernel<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    factors: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        output[flat_pos()] =
            scaled(view.matrix(matrix).read(a, row, col), factors[matrix * n + col]);
    }
}

/// `(A + Aᴴ)/2`, dense, and exactly zero for each matrix whose status is a failure.
pub fn hermitian_part(gpu: &Gpu, batch: Batch, a: &Matrices, status: &Buffer) -> Buffer {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, a: &Matrices, status: &Buffer) -> Buffer {
        a.assert_covers_batch(batch);
        assert!(status.len::<u32>() >= batch.count);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            hermitian_part_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.buffer.arg::<F>(),
                a.view(),
                status.arg::<u32>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, a, status))
}

#[cube(launch_unchecked)]
fn hermitian_part_kernel<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    codes: &[u32],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let view = view.matrix(matrix);
        let sum = view.read(a, row, col) + conj(view.read(a, col, row));
        output[flat_pos()] =
            select(codes[matrix] == status::OK, scaled(sum, F::new(0.5)), zero::<F, N>());
    }
}
