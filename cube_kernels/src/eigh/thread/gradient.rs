//! The whole backward pass by one unit per matrix, which saves tiny matrices two passes over memory.

use cubecl::prelude::*;

use super::staging::{UNITS, pitch, stage, unstage};
use crate::congruence::congruence_entry;
use crate::eigh::gradient::{divided_by_gap, pin_phase};
use crate::eigh::plan::TINY_GRADIENT_BYTES;
use crate::gpu::{cube_dim, cube_pos};
use crate::matrices::{View, with_precision};
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Matrices, status};

/// The dense gradient of `A`, or zero where `codes` has a failure. None if the matrices are too large.
pub fn tiny_gradient(
    gpu: &Gpu,
    batch: Batch,
    vectors_and_grads: [&Matrices; 2],
    values_and_grads: [&Buffer; 2],
    codes: &Buffer,
    tie_tolerance: f64,
) -> Option<Buffer> {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [vectors, vector_grads]: [&Matrices; 2],
        [values, value_grads]: [&Buffer; 2],
        codes: &Buffer,
        tie_tolerance: f64,
    ) -> Buffer {
        vectors.assert_covers_batch(batch);
        vector_grads.assert_covers_batch(batch);
        assert!(values.len::<F>().min(value_grads.len::<F>()) >= batch.lines());
        assert!(codes.len::<u32>() >= batch.count);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            eigh_thread_gradient::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count.div_ceil(UNITS)),
                cube_dim(UNITS),
                batch.dtype.parts(),
                vectors.buffer.arg::<F>(),
                vectors.view(),
                vector_grads.buffer.arg::<F>(),
                vector_grads.view(),
                values.arg::<F>(),
                value_grads.arg::<F>(),
                codes.arg::<u32>(),
                output.arg::<F>(),
                batch.count,
                F::from_f64(tie_tolerance),
                batch.order,
                batch.dtype.complex,
            );
        }
        output
    }
    let (entries, entry_bytes) = (batch.order * batch.order, batch.dtype.entry_bytes());
    let fits = entries * entry_bytes <= TINY_GRADIENT_BYTES
        && 2 * UNITS * pitch(entries) * entry_bytes <= gpu.limits.shared_bytes;
    fits.then(|| {
        with_precision!(
            batch.dtype.precision,
            launch(gpu, batch, vectors_and_grads, values_and_grads, codes, tie_tolerance)
        )
    })
}

#[cube(launch_unchecked)]
fn eigh_thread_gradient<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    vectors_view: View,
    vector_grads: &[Entry<F, N>],
    grads_view: View,
    values: &[F],
    value_grads: &[F],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    count: usize,
    tie_tolerance: F,
    #[comptime] n: usize,
    #[comptime] is_complex: bool,
) {
    let first = cube_pos() * UNITS;
    if first >= count {
        terminate!();
    }
    let present = min(count - first, UNITS);
    let matrix_pitch = comptime![pitch(n * n)];
    let mut v = Shared::<[Entry<F, N>]>::new_slice(UNITS * matrix_pitch);
    // First those of `V`, and then those of `A`.
    let mut grads = Shared::<[Entry<F, N>]>::new_slice(UNITS * matrix_pitch);
    stage(vectors, &vectors_view, &mut v, first, present, n);
    stage(vector_grads, &grads_view, &mut grads, first, present, n);
    sync_cube();

    let matrix = first + min(UNIT_POS as usize, present - 1);
    let own = UNIT_POS as usize * matrix_pitch;
    let own_view = View::row_major(own, n);
    let mut k = Array::<Entry<F, N>>::new(n * n);
    #[unroll]
    for col in 0..n {
        #[unroll]
        for row in 0..n {
            let mut sum = zero::<F, N>();
            #[unroll]
            for i in 0..n {
                sum = mul_add(conj(v[own + (i * n + row)]), grads[own + (i * n + col)], sum);
            }
            k[row * n + col] = sum;
        }
        if is_complex {
            pin_phase(&v, &own_view, k.as_mut_slice(), 0usize, col, n);
        }
    }

    let mut core = Array::<Entry<F, N>>::new(n * n);
    #[unroll]
    for i in 0..n * n {
        core[i] = divided_by_gap(
            k.as_slice(),
            0usize,
            values,
            value_grads,
            matrix,
            i / n,
            i % n,
            n,
            tie_tolerance,
        );
    }
    let succeeded = codes[matrix] == status::OK;
    #[unroll]
    for i in 0..n * n {
        k[i] = congruence_entry(&v, &own_view, core.as_slice(), 0usize, i / n, i % n, n);
    }
    #[unroll]
    for i in 0..n * n {
        grads[own + i] = select(succeeded, k[i], zero::<F, N>());
    }
    sync_cube();
    unstage::<Entry<F, N>>(&grads, output, first, present, n * n);
}
