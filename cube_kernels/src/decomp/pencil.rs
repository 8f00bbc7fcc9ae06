//! The entrywise steps that reduce `A v = λ B v` to a plain eigenproblem, and of its backward pass.
//!
//! Every buffer but `A` and `B` is dense.

use cubecl::prelude::*;

use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Batch, Buffer, Gpu, Matrices, status};

/// Overwrites a block diagonal `D` with `D^(−1/2)`, which holds NaN unless `D` is diagonal and positive.
pub fn inverse_root(gpu: &Gpu, batch: Batch, d: &Buffer) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, d: &Buffer) {
        assert!(d.len::<F>() >= batch.scalars());
        // SAFETY: the buffer was just checked against `batch`.
        unsafe {
            invert_roots::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                d.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, d));
}

#[cube(launch_unchecked)]
fn invert_roots<F: Real, N: Size>(d: &mut [Entry<F, N>], count: usize, n: usize) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let x = d[flat_pos()];
        let is_valid = select(row == col, re(x) > F::new(0.0), is_zero(x));
        let root = select(row == col, F::new(1.0) / re(x).sqrt(), F::new(0.0));
        d[flat_pos()] = from_real::<F, N>(select(is_valid, root, nan::<F>()));
    }
}

/// `Σᵢ |Mᵢᵢ||Xᵢⱼ|²` for each column `j`, as a pair: with `A` for `M`, and with `B`.
pub fn growths(gpu: &Gpu, batch: Batch, pencil: &[Matrices; 2], x: &Buffer) -> Buffer {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, pencil: &[Matrices; 2], x: &Buffer) -> Buffer {
        assert!(x.len::<F>() >= batch.scalars());
        let output = gpu.alloc::<F>(2 * batch.lines());
        for (slot, m) in pencil.iter().enumerate() {
            m.assert_covers_batch(batch);
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                sum_growths::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.lines()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    m.buffer.arg::<F>(),
                    m.view(),
                    x.arg::<F>(),
                    output.arg::<F>(),
                    slot,
                    batch.count,
                    batch.order,
                );
            }
        }
        output
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, pencil, x))
}

/// A unit per column.
#[cube(launch_unchecked)]
fn sum_growths<F: Real, N: Size>(
    m: &[Entry<F, N>],
    view: View,
    x: &[Entry<F, N>],
    output: &mut [F],
    slot: usize,
    count: usize,
    n: usize,
) {
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let view = view.matrix(matrix);
        let mut growth = F::new(0.0);
        for row in 0..n {
            let scale = re(view.read(m, row, row)).abs().sqrt();
            growth += norm_sqr(scaled(x[(matrix * n + row) * n + col], scale));
        }
        output[2 * flat_pos() + slot] = growth;
    }
}

/// Adds failures to the first `codes`: `SINGULAR` unless all of a matrix's [`growths`] under `B` are at most `bound`, and
/// then those of the second.
pub fn first_failures(gpu: &Gpu, batch: Batch, codes: [&Buffer; 2], growths: &Buffer, bound: f64) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, codes: [&Buffer; 2], growths: &Buffer, bound: f64) {
        assert!(growths.len::<F>() >= 2 * batch.lines());
        assert!(codes.iter().all(|codes| codes.len::<u32>() >= batch.count));
        // SAFETY: each buffer was just checked against `batch`.
        unsafe {
            merge_failures::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                codes[0].arg::<u32>(),
                codes[1].arg::<u32>(),
                growths.arg::<F>(),
                batch.count,
                batch.order,
                batch.dtype.precision.magnitude_of(bound),
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, codes, growths, bound));
}

#[cube(launch_unchecked)]
fn merge_failures<F: Real>(
    codes: &mut [u32],
    later_codes: &[u32],
    growths: &[F],
    count: usize,
    n: usize,
    bound: u32,
) {
    let matrix = flat_pos();
    if matrix < count {
        let mut peak = 0u32;
        for col in 0..n {
            peak = max(peak, magnitude::<F>(growths[2 * (matrix * n + col) + 1]));
        }
        if codes[matrix] == status::OK {
            codes[matrix] = select(peak > bound, status::SINGULAR, later_codes[matrix]);
        }
    }
}

/// Turns each column of `v` so that its first largest entry is real and positive.
pub fn orient(gpu: &Gpu, batch: Batch, v: &Buffer) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, v: &Buffer) {
        assert!(v.len::<F>() >= batch.scalars());
        // SAFETY: the buffer was just checked against `batch`.
        unsafe {
            orient_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                v.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, v));
}

/// A unit per column. Its length is not 1, so its entries cannot be ranked by their squares.
#[cube(launch_unchecked)]
fn orient_columns<F: Real, N: Size>(v: &mut [Entry<F, N>], count: usize, n: usize) {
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
        for row in 0..n {
            let turned = mul(v[top + row * n], phase);
            v[top + row * n] = select(row == pivot_row, from_real::<F, N>(size), turned);
        }
    }
}

/// From `[K, M]`, `w` and the [`growths`] `(a, b)`: zeroes `M` off the diagonal where `|wᵢ − wⱼ|` is at most
/// `tolerance` times the mean of their `a + |w|·b`, and returns `−Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4`.
pub fn cores(
    gpu: &Gpu,
    batch: Batch,
    matrices: [&Buffer; 2],
    lines: [&Buffer; 2],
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
        assert!(values.len::<F>().min(growths.len::<F>() / 2) >= batch.lines());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            combine_cores::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.arg::<F>(),
                m.arg::<F>(),
                values.arg::<F>(),
                growths.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                F::from_f64(tolerance / 2.0),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, matrices, lines, tolerance))
}

#[cube(launch_unchecked)]
fn combine_cores<F: Real, N: Size>(
    k: &[Entry<F, N>],
    m: &mut [Entry<F, N>],
    values: &[F],
    growths: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    half_tolerance: F,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        // In one order for both mirror entries, so that they round alike.
        let (i, j) = (matrix * n + min(row, col), matrix * n + max(row, col));
        let doubt = half_tolerance * growths[2 * i]
            + half_tolerance * growths[2 * j]
            + half_tolerance * growths[2 * i + 1] * values[i].abs()
            + half_tolerance * growths[2 * j + 1] * values[j].abs();
        let kept = select(i != j && values[j] - values[i] <= doubt, zero::<F, N>(), m[flat_pos()]);
        let mean = values[i] * F::new(0.5) + values[j] * F::new(0.5);
        let mirrored = conj(k[(matrix * n + col) * n + row]);
        m[flat_pos()] = kept;
        output[flat_pos()] =
            -scaled_add(kept, mean, scaled(k[flat_pos()] + mirrored, F::new(0.25)));
    }
}
