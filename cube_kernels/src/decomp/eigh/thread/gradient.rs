//! The whole backward pass by one unit per matrix, which saves tiny matrices two passes over memory.

use cubecl::prelude::*;

use super::staging::{UNITS, pitch, stage, unstage};
use crate::decomp::eigh::gradient::{Column, Gaps, divided_by_gap, pin_phase};
use crate::decomp::eigh::plan::TINY_GRADIENT_BYTES;
use crate::dense::congruence::congruence_entry;
use crate::dense::norms::column_norm;
use crate::dense::scales::{column_weight, greatest_size, row_scale};
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{View, with_precision};
use crate::{Batch, Buffer, Gpu, Matrices, status};

/// The dense gradient of `A`, or zero where `codes` has a failure. None if the matrices are too large.
pub fn tiny_gradient(
    gpu: &Gpu,
    batch: Batch,
    vectors_and_grads: [&Matrices; 2],
    values_and_grads: [&Buffer; 2],
    codes: &Buffer,
    gaps: Gaps,
) -> Option<Buffer> {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [vectors, vector_grads]: [&Matrices; 2],
        [values, value_grads]: [&Buffer; 2],
        codes: &Buffer,
        gaps: Gaps,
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
                gaps.ties.arg::<F>(),
                F::from_f64(gaps.tie_tolerance),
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
            launch(gpu, batch, vectors_and_grads, values_and_grads, codes, gaps)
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
    ties: TieRule<F>,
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

    let (alone, lines, local) =
        (Team::whole_plane(1usize), View::row_major(matrix * n, n), View::row_major(0usize, n));
    let widest = greatest_size::<F>(values, &lines, n, &alone);
    let mut rows = Array::<F>::new(n);
    #[unroll]
    for i in 0..n {
        rows[i] = row_scale(&v, &own_view, values, &lines, i, n, &alone);
    }
    let mut scales = Array::<F>::new(n);
    let mut levels = Array::<F>::new(n);
    #[unroll]
    for j in 0..n {
        scales[j] = widest * column_weight(&v, &own_view, rows.as_slice(), &local, j, n, &alone);
        levels[j] = column_norm(k.as_slice(), &local, j, n, &alone);
    }

    // The core takes the place of `K`.
    #[unroll]
    for i in 0..n {
        k[i * n + i] = from_real::<F, N>(value_grads[matrix * n + i]);
        #[unroll]
        for j in 0..i {
            let quotient = divided_by_gap(
                k[i * n + j] - conj(k[j * n + i]),
                &Column::<F> { value: values[matrix * n + i], scale: scales[i], level: levels[i] },
                &Column::<F> { value: values[matrix * n + j], scale: scales[j], level: levels[j] },
                &ties,
                tie_tolerance * widest,
            );
            k[i * n + j] = quotient;
            k[j * n + i] = conj(quotient);
        }
    }
    let succeeded = codes[matrix] == status::OK;
    #[unroll]
    for i in 0..n * n {
        let entry = congruence_entry(&v, &own_view, k.as_slice(), 0usize, i / n, i % n, n);
        grads[own + i] = select(succeeded, entry, zero::<F, N>());
    }
    sync_cube();
    unstage::<Entry<F, N>>(&grads, output, first, present, n * n);
}
