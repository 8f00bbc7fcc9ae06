//! The whole backward pass by one unit per matrix, which saves tiny matrices two passes over memory.

use cubecl::prelude::*;
use eigencube_base::status;
use eigencube_base::ties::Gaps;

use crate::decomp::eigh::gradient::{Column, Eigenvalues, divided_by_gap, pin_phase};
use crate::dense::congruence::congruence_entry;
use crate::dense::norms::column_norm;
use crate::dense::scales::{column_weight, greatest_size, row_scale};
use crate::dense::staging::{UNITS, pitch, stage, unstage};
use crate::device::{Buffer, Gpu, cube_dim, cube_pos};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// The largest matrix whose gradient one unit takes. It holds about three at once.
const TINY_GRADIENT_BYTES: usize = 144;

/// The dense gradient of `A`, or zero where `status` has a failure. None if the matrices are too large.
pub fn tiny_gradient(
    gpu: &Gpu,
    vectors_and_grads: [&Matrices; 2],
    values_and_grads: [&Buffer; 2],
    status: &Buffer,
    gaps: Gaps,
) -> Option<Buffer> {
    fn launch<F: Real>(
        gpu: &Gpu,
        [vectors, vector_grads]: [&Matrices; 2],
        values_and_grads: [&Buffer; 2],
        status: &Buffer,
        gaps: Gaps,
    ) -> Buffer {
        let batch = vectors.batch();
        assert!(vector_grads.batch() == batch && status.len::<u32>() >= batch.count);
        let eigenvalues = Eigenvalues::<F>::of(batch, values_and_grads, gaps);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            eigh_thread_gradient::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count.div_ceil(UNITS)),
                cube_dim(UNITS),
                batch.dtype.parts(),
                InputLaunch::new(
                    vectors.arg(),
                    vector_grads.arg(),
                    eigenvalues,
                    status.arg::<u32>(),
                    batch.order,
                ),
                output.arg::<F>(),
            );
        }
        output
    }
    let batch = vectors_and_grads[0].batch();
    let (entries, entry_bytes) = (batch.order * batch.order, batch.dtype.entry_bytes());
    let fits = entries * entry_bytes <= TINY_GRADIENT_BYTES
        && 2 * UNITS * pitch(entries) * entry_bytes <= gpu.limits.shared_bytes;
    fits.then(|| {
        with_precision!(
            batch.dtype.precision,
            launch(gpu, vectors_and_grads, values_and_grads, status, gaps)
        )
    })
}

/// A decomposition and its gradients.
#[derive(CubeType, CubeLaunch)]
struct Input<F: Real, N: Size> {
    vectors: Operand<F, N>,
    vector_grads: Operand<F, N>,
    w: Eigenvalues<F>,
    status: Box<[u32]>,
    #[cube(comptime)]
    n: usize,
}

#[cube(launch_unchecked)]
fn eigh_thread_gradient<F: Real, N: Size>(input: Input<F, N>, output: &mut [Entry<F, N>]) {
    let count = input.vectors.count;
    let n = comptime![input.n];
    let complex = is_complex::<N>();
    let first = cube_pos() * UNITS;
    if first >= count {
        terminate!();
    }
    let present = min(count - first, UNITS);
    let matrix_pitch = comptime![pitch(n * n)];
    let mut v = Shared::<[Entry<F, N>]>::new_slice(UNITS * matrix_pitch);
    // First those of `V`, and then those of `A`.
    let mut grads = Shared::<[Entry<F, N>]>::new_slice(UNITS * matrix_pitch);
    stage(&input.vectors, &mut v, first, present, n);
    stage(&input.vector_grads, &mut grads, first, present, n);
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
        if comptime![complex] {
            pin_phase(&v, &own_view, k.as_mut_slice(), 0usize, col, n);
        }
    }

    let (alone, values_view, local) =
        (LaneGroup::full_plane(1usize), View::row_major(matrix * n, n), View::row_major(0usize, n));
    let widest = greatest_size::<F>(&input.w.values, &values_view, n, &alone);
    let mut rows = Array::<F>::new(n);
    #[unroll]
    for i in 0..n {
        rows[i] = row_scale(&v, &own_view, &input.w.values, &values_view, i, n, &alone);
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
        k[i * n + i] = from_real::<F, N>(input.w.grads[matrix * n + i]);
        #[unroll]
        for j in 0..i {
            let quotient = divided_by_gap(
                k[i * n + j] - conj(k[j * n + i]),
                &Column::<F> {
                    value: input.w.values[matrix * n + i],
                    scale: scales[i],
                    level: levels[i],
                },
                &Column::<F> {
                    value: input.w.values[matrix * n + j],
                    scale: scales[j],
                    level: levels[j],
                },
                &input.w.ties,
                input.w.tie_tolerance * widest,
            );
            k[i * n + j] = quotient;
            k[j * n + i] = conj(quotient);
        }
    }
    let succeeded = input.status[matrix] == status::OK;
    #[unroll]
    for i in 0..n * n {
        let entry = congruence_entry(&v, &own_view, k.as_slice(), 0usize, i / n, i % n, n);
        grads[own + i] = select(succeeded, entry, zero::<F, N>());
    }
    sync_cube();
    unstage::<Entry<F, N>>(&grads, output, first, present, n * n);
}
