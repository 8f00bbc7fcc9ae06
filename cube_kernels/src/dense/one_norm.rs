//! The steps of a reciprocal condition number in the 1-norm, and of its gradient.
//!
//! They take the largest *mean* of a column's moduli, which is the norm over the order and cannot overflow.

use cubecl::prelude::*;
use eigencube_base::status;

use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand};

/// `‖X‖₁/n`.
pub fn mean(gpu: &Gpu, x: &Matrices) -> Buffer {
    let [means, _] = with_precision!(x.shape().dtype.precision, largest_columns(gpu, x));
    means
}

/// `1/(n‖X‖₁)` for an inverse `X` whose factors have this `status`, and the status of its gradient. It is zero if they are
/// singular or `X` has overflowed, and NaN if they are not finite.
pub fn reciprocal(gpu: &Gpu, x: &Matrices, status: &Buffer) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, status: &Buffer) -> [Buffer; 2] {
        let ([means, words], batch) = (largest_columns::<F>(gpu, x), x.batch());
        assert!(status.len::<u32>() >= batch.count);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            invert_means::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                status.arg::<u32>(),
                means.arg::<F>(),
                words.arg::<u32>(),
                Dims::of(batch),
            );
        }
        [means, words]
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, status))
}

/// The gradient of `g·r·log‖X‖₁`, for a real `g` and `r` per matrix.
pub fn gradient(gpu: &Gpu, x: &Matrices, g_and_r: [&Buffer; 2]) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, [g, r]: [&Buffer; 2]) -> Buffer {
        let ([means, cols], batch) = (largest_columns::<F>(gpu, x), x.batch());
        assert!(g.len::<F>().min(r.len::<F>()) >= batch.count);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            signs_of_largest_column::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                x.arg(),
                LargestLaunch::new(means.arg::<F>(), cols.arg::<u32>()),
                g.arg::<F>(),
                r.arg::<F>(),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, g_and_r))
}

/// For each matrix: the largest mean, or NaN if an entry is not finite, and the first column that has it.
#[derive(CubeType, CubeLaunch)]
struct Largest<F: Real> {
    means: Box<[F]>,
    cols: Box<[u32]>,
}

fn largest_columns<F: Real>(gpu: &Gpu, x: &Matrices) -> [Buffer; 2] {
    let batch = x.batch();
    let [all, means] = [batch.total_rows(), batch.count].map(|len| gpu.alloc::<F>(len));
    let (cols, lanes) = (gpu.alloc::<u32>(batch.count), gpu.limits.lanes_per_task(batch.count));
    // SAFETY: each buffer was just allocated for `batch`.
    unsafe {
        column_means::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            x.arg(),
            all.arg::<F>(),
        );
        largest_mean::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * lanes),
            gpu.flat_dim(),
            all.arg::<F>(),
            LargestLaunch::new(means.arg::<F>(), cols.arg::<u32>()),
            Dims::of(batch),
            LaneConfig::of(gpu, lanes),
        );
    }
    [means, cols]
}

/// A unit per column.
#[cube(launch_unchecked)]
fn column_means<F: Real, N: Size>(x: Operand<F, N>, means: &mut [F]) {
    let (matrix, col) = (flat_pos() / x.cols, flat_pos() % x.cols);
    if matrix < x.count {
        let share = F::new(1.0) / F::cast_from(x.rows);
        let mut mean = F::new(0.0);
        let mut top = 0u32;
        for row in 0..x.rows {
            let entry = x.read(matrix, min(row, x.rows - 1), col);
            top = max(top, entry_magnitude(entry));
            mean = fma(modulus(entry), share, mean);
        }
        means[flat_pos()] = select(is_finite::<F>(top), mean, nan::<F>());
    }
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn largest_mean<F: Real>(means: &[F], output: &mut Largest<F>, dims: Dims, lanes: LaneConfig) {
    let group = lanes.group();
    let matrix = min(group.flat_index(), dims.count - 1);
    let mut largest = F::new(-1.0);
    let mut place = 0u32;
    let mut top = 0u32;
    for col in range_stepped(group.lane, dims.n, group.lanes) {
        let mean = means[matrix * dims.n + col];
        top = max(top, magnitude::<F>(mean));
        place = select(mean > largest, col as u32, place);
        largest = select(mean > largest, mean, largest);
    }
    let (overall, top) = (group.greatest::<F>(largest), group.greatest::<u32>(top));
    let first = group.least::<u32>(select(largest == overall, place, dims.n as u32));
    if group.leads() && group.flat_index() == matrix {
        output.means[matrix] = select(is_finite::<F>(top), overall, nan::<F>());
        output.cols[matrix] = first;
    }
}

/// A unit per matrix. It overwrites the means.
#[cube(launch_unchecked)]
fn invert_means<F: Real>(given: &[u32], means: &mut [F], words: &mut [u32], dims: Dims) {
    let matrix = flat_pos();
    if matrix < dims.count {
        let mean = means[matrix];
        let overflows = given[matrix] == status::OK && !is_finite::<F>(magnitude::<F>(mean));
        let word = select(overflows, status::SINGULAR, given[matrix]);
        let blank = select(word == status::SINGULAR, F::new(0.0), nan::<F>());
        means[matrix] =
            select(word == status::OK, F::new(1.0) / F::cast_from(dims.n * dims.n) / mean, blank);
        words[matrix] = word;
    }
}

#[cube(launch_unchecked)]
fn signs_of_largest_column<F: Real, N: Size>(
    x: Operand<F, N>,
    largest: Largest<F>,
    g: &[F],
    r: &[F],
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let (entry, weight) = (
            x.read(matrix, row, col),
            g[matrix] * r[matrix] / F::cast_from(x.rows) / largest.means[matrix],
        );
        let phase = Divisor::<F, N>::pivot(from_real::<F, N>(modulus(entry))).divide(entry);
        output[flat_pos()] =
            select(col as u32 == largest.cols[matrix], scaled(phase, weight), zero::<F, N>());
    }
}
