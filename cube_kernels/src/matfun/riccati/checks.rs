//! Whether the doubling has converged, and to what accuracy. Both read the norms of columns.

use cubecl::prelude::*;
use eigencube_base::riccati::MAX_ERROR;
use eigencube_base::{Batch, status};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Dims;

/// A word for each matrix, which is not zero if all its `norms` are at most ε. Outside a captured graph, this synchronises
/// with the device, and gives nothing if no matrix with finite norms is left.
pub fn find_decayed(gpu: &Gpu, batch: Batch, norms: &Buffer) -> Option<Buffer> {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, norms: &Buffer) -> Option<Buffer> {
        assert!(norms.len::<F>() >= batch.total_rows());
        let [decayed, left] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            flag_decayed::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                norms.arg::<F>(),
                decayed.arg::<u32>(),
                left.arg::<u32>(),
                Dims::of(batch),
            );
        }
        (gpu.is_capturing() || gpu.any(&left, batch.count)).then_some(decayed)
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, norms))
}

#[cube(launch_unchecked)]
fn flag_decayed<F: Real>(norms: &[F], decayed: &mut [u32], left: &mut [u32], dims: Dims) {
    let matrix = flat_pos();
    if matrix < dims.count {
        let size = largest::<F>(norms, matrix, dims.n);
        let has_decayed = size <= magnitude::<F>(epsilon::<F>());
        decayed[matrix] = u32::cast_from(has_decayed);
        left[matrix] = u32::cast_from(is_finite::<F>(size) && !has_decayed);
    }
}

/// The `status`, with a failure added from the norms of a power of the closed loop, of the error and of the solution.
pub fn check(gpu: &Gpu, batch: Batch, norms: [&Buffer; 3], status: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, norms: [&Buffer; 3], status: &Buffer) -> Buffer {
        assert!(
            norms.iter().all(|row| row.len::<F>() >= batch.total_rows())
                && status.len::<u32>() >= batch.count
        );
        let ([power, error, solution], checked) = (norms, gpu.alloc::<u32>(batch.count));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            judge_solutions::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                NormsLaunch::new(power.arg::<F>(), error.arg::<F>(), solution.arg::<F>()),
                status.arg::<u32>(),
                checked.arg::<u32>(),
                Dims::of(batch),
            );
        }
        checked
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, norms, status))
}

#[derive(CubeType, CubeLaunch)]
struct Norms<F: Real> {
    power: Box<[F]>,
    error: Box<[F]>,
    solution: Box<[F]>,
}

#[cube(launch_unchecked)]
fn judge_solutions<F: Real>(norms: Norms<F>, given: &[u32], checked: &mut [u32], dims: Dims) {
    let (matrix, n) = (flat_pos(), dims.n);
    if matrix < dims.count {
        let error = largest::<F>(&norms.error, matrix, n);
        let is_stable = largest::<F>(&norms.power, matrix, n) <= magnitude::<F>(epsilon::<F>())
            && is_finite::<F>(error);
        let size = from_high_word::<F>(largest::<F>(&norms.solution, matrix, n)) + epsilon::<F>();
        let is_accurate = error <= magnitude::<F>(size * constant::<F>(MAX_ERROR));
        let own = select(
            is_stable,
            select(is_accurate, status::OK, status::ILL_CONDITIONED),
            status::NO_STABILISING_SOLUTION,
        );
        checked[matrix] = select(given[matrix] == status::OK, own, given[matrix]);
    }
}

/// The largest [magnitude] among a matrix's `n` norms.
#[cube]
fn largest<F: Real>(norms: &[F], matrix: usize, n: usize) -> u32 {
    let mut size = 0u32;
    for col in 0..n {
        size = max(size, magnitude::<F>(norms[matrix * n + col]));
    }
    size
}
