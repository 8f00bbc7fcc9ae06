//! The two entrywise steps of the backward pass, on `K = Vᴴ gV`.

use cubecl::prelude::*;

use crate::gpu::flat_pos;
use crate::matrices::{View, locate, with_precision};
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Matrices};

/// Accounts in the dense `k` for the phase convention of complex `vectors`:
/// `Kᵢⱼ −= i·Im(Kⱼⱼ)·conj(Vₘᵢ)/Vₘⱼ`, where `m` is the row of column `j`'s pivot.
pub fn pin_phases(gpu: &Gpu, batch: Batch, k: &Buffer, vectors: &Matrices) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, k: &Buffer, vectors: &Matrices) {
        vectors.assert_covers_batch(batch);
        assert!(k.len::<F>() >= batch.scalars());
        // SAFETY: both buffers were just checked against `batch`.
        unsafe {
            pin_phases_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                vectors.buffer.arg::<F>(),
                vectors.view(),
                k.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, k, vectors));
}

/// A unit per column.
#[cube(launch_unchecked)]
fn pin_phases_kernel<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: View,
    k: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let matrix = flat_pos() / n;
    let col = flat_pos() % n;
    if matrix < count {
        pin_phase(vectors, &view.matrix(matrix), k, matrix * n * n, col, n);
    }
}

/// Column `col` of the dense matrix that starts at `corner` in `k`.
#[cube]
pub(super) fn pin_phase<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: &View,
    k: &mut [Entry<F, N>],
    corner: usize,
    col: usize,
    n: usize,
) {
    // The pivot is real and the largest in modulus, so it has the largest real part.
    let mut pivot = F::new(0.0);
    let mut pivot_row = 0usize;
    for row in 0..n {
        let part = re(view.read(vectors, row, col));
        pivot_row = select(part > pivot, row, pivot_row);
        pivot = max(part, pivot);
    }
    let top = corner + col;
    let turn = entry::<F, N>(F::new(0.0), -im(k[top + col * n]) / pivot);
    for row in 0..n {
        k[top + row * n] =
            mul_add(conj(view.read(vectors, pivot_row, row)), turn, k[top + row * n]);
    }
}

/// The dense matrix with `value_grads` on its diagonal and `(K − Kᴴ)ᵢⱼ / 2(wⱼ − wᵢ)` off it, or
/// zero where the gap is at most `tie_tolerance·max|w|`.
pub fn divide_by_gaps(
    gpu: &Gpu,
    batch: Batch,
    k: &Buffer,
    values: &Buffer,
    value_grads: &Buffer,
    tie_tolerance: f64,
) -> Buffer {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [k, values, value_grads]: [&Buffer; 3],
        tie_tolerance: f64,
    ) -> Buffer {
        assert!(k.len::<F>() >= batch.scalars());
        assert!(values.len::<F>().min(value_grads.len::<F>()) >= batch.lines());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            divide_by_gaps_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.arg::<F>(),
                values.arg::<F>(),
                value_grads.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                F::from_f64(tie_tolerance),
            );
        }
        output
    }
    with_precision!(
        batch.dtype.precision,
        launch(gpu, batch, [k, values, value_grads], tie_tolerance)
    )
}

#[cube(launch_unchecked)]
fn divide_by_gaps_kernel<F: Real, N: Size>(
    k: &[Entry<F, N>],
    values: &[F],
    value_grads: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    tie_tolerance: F,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let corner = matrix * n * n;
        output[flat_pos()] =
            divided_by_gap(k, corner, values, value_grads, matrix, row, col, n, tie_tolerance);
    }
}

/// One entry, for the dense matrix that starts at `corner` in `k`.
#[cube]
pub(super) fn divided_by_gap<F: Real, N: Size>(
    k: &[Entry<F, N>],
    corner: usize,
    values: &[F],
    value_grads: &[F],
    matrix: usize,
    row: usize,
    col: usize,
    n: usize,
    tie_tolerance: F,
) -> Entry<F, N> {
    let first = matrix * n;
    let widest = max(values[first].abs(), values[first + n - 1].abs());
    let gap = values[first + col] - values[first + row];
    let skew = scaled(k[corner + row * n + col] - conj(k[corner + col * n + row]), F::new(0.5));
    let quotient =
        select(gap.abs() > tie_tolerance * widest, skew / Vector::new(gap), zero::<F, N>());
    select(row == col, from_real::<F, N>(value_grads[first + row]), quotient)
}
