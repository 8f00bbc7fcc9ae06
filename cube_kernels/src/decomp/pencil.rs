//! The entrywise steps that reduce `A v = λ B v` to a plain eigenproblem, and of its backward pass.
//!
//! Every buffer but `A` and `B` is dense.

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand, locate};

/// `Σᵢ |Mᵢᵢ||Xᵢⱼ|²` for each column `j`, as a pair: with `A` for `M`, and with `B`.
pub fn growths(gpu: &Gpu, pencil: &[Matrices; 2], x: &Buffer) -> Buffer {
    fn launch<F: Real>(gpu: &Gpu, pencil: &[Matrices; 2], x: &Buffer) -> Buffer {
        let batch = pencil[0].batch();
        assert!(x.len::<F>() >= batch.scalars());
        let output = gpu.alloc::<F>(2 * batch.total_rows());
        for (slot, m) in pencil.iter().enumerate() {
            assert_eq!(m.batch(), batch);
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                sum_growths::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    m.arg(),
                    x.arg::<F>(),
                    GrowthsLaunch::new(output.arg::<F>(), slot),
                );
            }
        }
        output
    }
    with_precision!(pencil[0].shape().dtype.precision, launch(gpu, pencil, x))
}

/// A pair for each column, and which of the two a launch writes.
#[derive(CubeType, CubeLaunch)]
struct Growths<F: Real> {
    pairs: Box<[F]>,
    slot: usize,
}

/// A unit per column.
#[cube(launch_unchecked)]
fn sum_growths<F: Real, N: Size>(m: Operand<F, N>, x: &[Entry<F, N>], output: &mut Growths<F>) {
    let (count, n, slot) = (m.count, m.rows, output.slot);
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let view = m.view.matrix(matrix);
        let mut growth = F::new(0.0);
        for row in 0..n {
            let scale = re(view.read(&m.entries, row, row)).abs().sqrt();
            growth += norm_sqr(scaled(x[(matrix * n + row) * n + col], scale));
        }
        output.pairs[2 * flat_pos() + slot] = growth;
    }
}

/// Adds failures to the first of the `statuses`: `SINGULAR` unless all of a matrix's [`growths`] under `B` are
/// at most `bound`, and then those of the second.
pub fn first_failures(
    gpu: &Gpu,
    batch: Batch,
    statuses: [&Buffer; 2],
    growths: &Buffer,
    bound: f64,
) {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        statuses: [&Buffer; 2],
        growths: &Buffer,
        bound: f64,
    ) {
        assert!(growths.len::<F>() >= 2 * batch.total_rows());
        assert!(statuses.iter().all(|words| words.len::<u32>() >= batch.count));
        // SAFETY: each buffer was just checked against `batch`.
        unsafe {
            merge_failures::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                statuses[0].arg::<u32>(),
                LaterChecksLaunch::new(
                    growths.arg::<F>(),
                    batch.dtype.precision.magnitude_of(bound),
                    statuses[1].arg::<u32>(),
                ),
                Dims::of(batch),
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, statuses, growths, bound));
}

/// What can still fail a matrix whose first status is not a failure.
#[derive(CubeType, CubeLaunch)]
struct LaterChecks<F: Real> {
    growths: Box<[F]>,
    /// The magnitude beyond which a growth means a singular `B`.
    bound: u32,
    status: Box<[u32]>,
}

#[cube(launch_unchecked)]
fn merge_failures<F: Real>(status: &mut [u32], later: LaterChecks<F>, dims: Dims) {
    let (matrix, n) = (flat_pos(), dims.n);
    if matrix < dims.count {
        let mut largest = 0u32;
        for col in 0..n {
            largest = max(largest, magnitude::<F>(later.growths[2 * (matrix * n + col) + 1]));
        }
        if status[matrix] == status::OK {
            status[matrix] = select(largest > later.bound, status::SINGULAR, later.status[matrix]);
        }
    }
}

/// Multiplies each column of `v` by the phase that makes its first largest entry real and positive. If it `normalises`, it
/// divides the column by its length too.
pub fn orient(gpu: &Gpu, batch: Batch, v: &Buffer, normalises: bool) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, v: &Buffer, normalises: bool) {
        assert!(v.len::<F>() >= batch.scalars());
        // SAFETY: the buffer was just checked against `batch`.
        unsafe {
            orient_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                v.arg::<F>(),
                Dims::of(batch),
                normalises,
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, v, normalises));
}

/// A unit per column. Its length is not 1, so its entries cannot be ranked by their squares.
#[cube(launch_unchecked)]
fn orient_columns<F: Real, N: Size>(
    v: &mut [Entry<F, N>],
    dims: Dims,
    #[comptime] normalises: bool,
) {
    let (count, n) = (dims.count, dims.n);
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let top = matrix * n * n + col;
        let mut size = F::new(0.0);
        let mut pivot_row = 0usize;
        for row in 0..n {
            let own = modulus(v[top + row * n]);
            pivot_row = select(own > size, row, pivot_row);
            size = select(own > size, own, size);
        }
        let phase = divided(conj(v[top + pivot_row * n]), from_real::<F, N>(size));
        let (down, _up) = unit_scales::<F>(magnitude::<F>(size));
        let mut squares = F::new(0.0);
        if comptime![normalises] {
            for row in 0..n {
                squares += norm_sqr(scaled(v[top + row * n], down));
            }
        }
        for row in 0..n {
            let rephased = mul(v[top + row * n], phase);
            let mut entry = select(row == pivot_row, from_real::<F, N>(size), rephased);
            if comptime![normalises] {
                entry = scaled(scaled(entry, down), reciprocal::<F>(squares.sqrt()));
            }
            v[top + row * n] = entry;
        }
    }
}

/// From `[K, M]`, `w` and the [`growths`] `(a, b)`: zeroes `M` off the diagonal where `|wᵢ − wⱼ|` is at most
/// `tolerance` times the mean of their `a + |w|·b`, and returns `−Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4`.
pub fn cores(
    gpu: &Gpu,
    batch: Batch,
    matrices: [&Buffer; 2],
    spectrum: [&Buffer; 2],
    tolerance: f64,
) -> Buffer {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [k, m]: [&Buffer; 2],
        [values, growths]: [&Buffer; 2],
        tolerance: f64,
    ) -> Buffer {
        assert!(k.len::<F>().min(m.len::<F>()) >= batch.scalars());
        assert!(values.len::<F>().min(growths.len::<F>() / 2) >= batch.total_rows());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            combine_cores::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                CoresLaunch::new(k.arg::<F>(), m.arg::<F>(), output.arg::<F>()),
                SpectrumLaunch::new(
                    values.arg::<F>(),
                    growths.arg::<F>(),
                    F::from_f64(tolerance / 2.0),
                ),
                Dims::of(batch),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, matrices, spectrum, tolerance))
}

/// `K`, the core `M` of the gradient of `A`, and the core of that of `B`.
#[derive(CubeType, CubeLaunch)]
struct Cores<F: Real, N: Size> {
    k: Box<[Entry<F, N>]>,
    m: Box<[Entry<F, N>]>,
    output: Box<[Entry<F, N>]>,
}

/// The eigenvalues, and what decides which of them tie.
#[derive(CubeType, CubeLaunch)]
struct Spectrum<F: Real> {
    values: Box<[F]>,
    growths: Box<[F]>,
    half_tolerance: F,
}

#[cube(launch_unchecked)]
fn combine_cores<F: Real, N: Size>(work: &mut Cores<F, N>, spectrum: Spectrum<F>, dims: Dims) {
    let (count, n, half_tolerance) = (dims.count, dims.n, spectrum.half_tolerance);
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        // In one order for an entry and its transpose, so that they round alike.
        let (i, j) = (matrix * n + min(row, col), matrix * n + max(row, col));
        let error = half_tolerance * spectrum.growths[2 * i]
            + half_tolerance * spectrum.growths[2 * j]
            + half_tolerance * spectrum.growths[2 * i + 1] * spectrum.values[i].abs()
            + half_tolerance * spectrum.growths[2 * j + 1] * spectrum.values[j].abs();
        let kept = select(
            i != j && spectrum.values[j] - spectrum.values[i] <= error,
            zero::<F, N>(),
            work.m[flat_pos()],
        );
        let mean = spectrum.values[i] * F::new(0.5) + spectrum.values[j] * F::new(0.5);
        let transposed = conj(work.k[(matrix * n + col) * n + row]);
        work.m[flat_pos()] = kept;
        work.output[flat_pos()] =
            -scaled_add(kept, mean, scaled(work.k[flat_pos()] + transposed, F::new(0.25)));
    }
}
