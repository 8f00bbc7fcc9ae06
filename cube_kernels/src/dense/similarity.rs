//! `D Z M Zᴴ D⁻¹` for a balance `D`, checked for overflow.

use cubecl::prelude::*;
use eigencube_base::status;

use super::check::check_output;
use super::gemm;
use super::rescale::rescale;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Matrices;

/// Up to this order a unit holds the factors in registers, and one launch takes the place of four.
const IN_REGISTERS: usize = 4;

/// For dense `z` and `m`, and log₂ of `D`: the dense result, and `status` with a failure added for each matrix that has an
/// entry beyond `largest_value`. Every result that failed is NaN.
pub fn similarity(
    gpu: &Gpu,
    z: &Matrices,
    m: Matrices,
    [exponents, status]: [&Buffer; 2],
    largest_value: f64,
) -> [Buffer; 2] {
    fn at_once<F: Real>(
        gpu: &Gpu,
        [z, m]: [&Matrices; 2],
        [exponents, status]: [&Buffer; 2],
        largest: u32,
    ) -> [Buffer; 2] {
        let batch = z.batch();
        assert!(
            m.batch() == batch
                && status.len::<u32>() >= batch.count
                && exponents.len::<i32>() >= batch.total_rows()
        );
        let (output, checked) = (gpu.alloc::<F>(batch.scalars()), gpu.alloc::<u32>(batch.count));
        let [z, m] = [z, m].map(|factor| factor.buffer().arg::<F>());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            similarity_in_registers::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                batch.dtype.parts(),
                FactorsLaunch::new(
                    z,
                    m,
                    exponents.arg::<i32>(),
                    status.arg::<u32>(),
                    batch.count,
                    batch.order,
                ),
                OutputLaunch::new(output.arg::<F>(), checked.arg::<u32>(), largest),
            );
        }
        [output, checked]
    }
    let (order, precision) = (z.batch().order, z.batch().dtype.precision);
    if order <= IN_REGISTERS {
        let largest = precision.magnitude_of(largest_value);
        return with_precision!(precision, at_once(gpu, [z, &m], [exponents, status], largest));
    }
    let left = gemm::product(gpu, z, &m);
    drop(m);
    let balanced = gemm::product(gpu, &left, &z.adjoint());
    drop(left);
    let output = rescale(gpu, &balanced, [(exponents, 1), (exponents, -1)]);
    let checked = check_output(gpu, &output, Some(status), largest_value);
    [output.into_buffer(), checked]
}

#[derive(CubeType, CubeLaunch)]
struct Factors<F: Real, N: Size> {
    z: Box<[Entry<F, N>]>,
    m: Box<[Entry<F, N>]>,
    exponents: Box<[i32]>,
    status: Box<[u32]>,
    count: usize,
    #[cube(comptime)]
    n: usize,
}

#[derive(CubeType, CubeLaunch)]
struct Output<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    /// The magnitude beyond which an entry is out of range.
    largest: u32,
}

#[cube(launch_unchecked)]
fn similarity_in_registers<F: Real, N: Size>(factors: Factors<F, N>, output: &mut Output<F, N>) {
    let n = comptime![factors.n];
    if flat_pos() < factors.count {
        let first = flat_pos() * comptime![n * n];
        let mut left = Array::<Entry<F, N>>::new(n * n);
        let mut result = Array::<Entry<F, N>>::new(n * n);
        let mut largest = 0u32;
        #[unroll]
        for at in 0..n * n {
            left[at] = zero::<F, N>();
            #[unroll]
            for k in 0..n {
                left[at] = mul_add(
                    factors.z[first + comptime![at / n * n + k]],
                    factors.m[first + comptime![k * n + at % n]],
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
                    conj(factors.z[first + comptime![at % n * n + k]]),
                    result[at],
                );
            }
            let first_row = flat_pos() * n;
            result[at] = shifted(
                result[at],
                factors.exponents[first_row + at / n] - factors.exponents[first_row + at % n],
            );
            largest = max(largest, entry_magnitude(result[at]));
        }
        let word = select(
            factors.status[flat_pos()] == status::OK && largest > output.largest,
            status::NON_FINITE,
            factors.status[flat_pos()],
        );
        output.status[flat_pos()] = word;
        #[unroll]
        for at in 0..n * n {
            output.entries[first + at] =
                select(word == status::OK, result[at], not_a_number::<F, N>());
        }
    }
}
