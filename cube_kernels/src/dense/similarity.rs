//! `D Z M Zᴴ D⁻¹` for a balance `D`, screened.

use cubecl::prelude::*;

use crate::dense::check::{Results, screen};
use crate::dense::gemm::{
    Shape, {self},
};
use crate::dense::parts::Extents;
use crate::dense::rescale::rescale;
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, Matrices, status};

/// Up to this order a unit holds the factors in registers, and one launch takes the place of four.
const IN_REGISTERS: usize = 4;

/// For dense `z` and `m`, and the `tilts` of `D`: the dense result, and `status` with a failure added for each that has an entry beyond
/// `largest_value`. Every result that failed is NaN.
pub fn similarity(
    gpu: &Gpu,
    batch: Batch,
    z: &Buffer,
    m: Buffer,
    [tilts, status]: [&Buffer; 2],
    largest_value: f64,
) -> [Buffer; 2] {
    fn at_once<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [z, m, tilts, status]: [&Buffer; 4],
        largest: u32,
    ) -> [Buffer; 2] {
        assert!(
            z.len::<F>().min(m.len::<F>()) >= batch.scalars() && status.len::<u32>() >= batch.count
        );
        assert!(tilts.len::<i32>() >= batch.lines());
        let (output, screened) = (gpu.alloc::<F>(batch.scalars()), gpu.alloc::<u32>(batch.count));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            similarity_in_registers::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                batch.dtype.parts(),
                z.arg::<F>(),
                m.arg::<F>(),
                tilts.arg::<i32>(),
                status.arg::<u32>(),
                output.arg::<F>(),
                screened.arg::<u32>(),
                batch.count,
                largest,
                batch.order,
            );
        }
        [output, screened]
    }
    let Batch { count, order: n, dtype } = batch;
    if n <= IN_REGISTERS {
        let largest = dtype.precision.magnitude_of(largest_value);
        return with_precision!(
            dtype.precision,
            at_once(gpu, batch, [z, &m, tilts, status], largest)
        );
    }
    let (shape, z) = (Shape::square(batch), Matrices::dense(z.clone(), n, n));
    let left = gemm::product(gpu, shape, &z, &Matrices::dense(m, n, n));
    let balanced = gemm::product(gpu, shape, &Matrices::dense(left, n, n), &z.adjoint());
    let extents = Extents { count, rows: n, cols: n, precision: dtype.precision };
    let balanced = Matrices::dense(balanced, n, n);
    let output = rescale(gpu, extents, dtype.complex, &balanced, [(tilts, 1), (tilts, -1)]);
    let results = Results { count, scalars: n * n * dtype.parts(), precision: dtype.precision };
    let screened = screen(gpu, results, &output, Some(status), largest_value);
    [output, screened]
}

#[cube(launch_unchecked)]
fn similarity_in_registers<F: Real, N: Size>(
    z: &[Entry<F, N>],
    m: &[Entry<F, N>],
    tilts: &[i32],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    screened: &mut [u32],
    count: usize,
    largest: u32,
    #[comptime] n: usize,
) {
    if flat_pos() < count {
        let first = flat_pos() * comptime![n * n];
        let mut left = Array::<Entry<F, N>>::new(n * n);
        let mut result = Array::<Entry<F, N>>::new(n * n);
        let mut peak = 0u32;
        #[unroll]
        for at in 0..n * n {
            left[at] = zero::<F, N>();
            #[unroll]
            for k in 0..n {
                left[at] = mul_add(
                    z[first + comptime![at / n * n + k]],
                    m[first + comptime![k * n + at % n]],
                    left[at],
                );
            }
        }
        #[unroll]
        for at in 0..n * n {
            result[at] = zero::<F, N>();
            #[unroll]
            for k in 0..n {
                result[at] = mul_add(
                    left[comptime![at / n * n + k]],
                    conj(z[first + comptime![at % n * n + k]]),
                    result[at],
                );
            }
            let lines = flat_pos() * n;
            result[at] = shifted(result[at], tilts[lines + at / n] - tilts[lines + at % n]);
            peak = max(peak, entry_magnitude(result[at]));
        }
        let code = select(
            codes[flat_pos()] == status::OK && peak > largest,
            status::NON_FINITE,
            codes[flat_pos()],
        );
        screened[flat_pos()] = code;
        #[unroll]
        for at in 0..n * n {
            output[first + at] = select(code == status::OK, result[at], not_a_number::<F, N>());
        }
    }
}
