//! The entrywise steps that reduce `A v = λ B v` to a plain eigenproblem, and of its backward pass.
//!
//! Every buffer but `B` is dense.

use cubecl::prelude::*;

use crate::gpu::flat_pos;
use crate::matrices::{View, locate, with_precision};
use crate::scalar::*;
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

/// Adds `SINGULAR` to `codes` unless `Σᵢ Bᵢᵢ|Wᵢⱼ|² ≤ bound` in every column `j`.
pub fn screen_whitener(
    gpu: &Gpu,
    batch: Batch,
    b: &Matrices,
    w: &Buffer,
    codes: &Buffer,
    bound: f64,
) {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        b: &Matrices,
        [w, codes]: [&Buffer; 2],
        bound: f64,
    ) {
        b.assert_covers_batch(batch);
        assert!(w.len::<F>() >= batch.scalars() && codes.len::<u32>() >= batch.count);
        // SAFETY: each buffer was just checked against `batch`.
        unsafe {
            screen_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                b.buffer.arg::<F>(),
                b.view(),
                w.arg::<F>(),
                codes.arg::<u32>(),
                batch.count,
                batch.order,
                batch.dtype.precision.magnitude_of(bound),
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, b, [w, codes], bound));
}

/// A unit per column.
#[cube(launch_unchecked)]
fn screen_columns<F: Real, N: Size>(
    b: &[Entry<F, N>],
    view: View,
    w: &[Entry<F, N>],
    codes: &mut [u32],
    count: usize,
    n: usize,
    bound: u32,
) {
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let view = view.matrix(matrix);
        let mut growth = F::new(0.0);
        for row in 0..n {
            let scale = re(view.read(b, row, row)).abs().sqrt();
            growth += norm_sqr(scaled(w[(matrix * n + row) * n + col], scale));
        }
        // Units that race here all write the same word.
        if magnitude::<F>(growth) > bound && codes[matrix] == status::OK {
            codes[matrix] = status::SINGULAR;
        }
    }
}

/// Turns each column of `v` so that its first largest entry is real and positive, and adds the failures
/// among the second `codes` to the first.
pub fn orient(gpu: &Gpu, batch: Batch, v: &Buffer, codes: [&Buffer; 2]) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, v: &Buffer, codes: [&Buffer; 2]) {
        assert!(v.len::<F>() >= batch.scalars());
        assert!(codes.iter().all(|codes| codes.len::<u32>() >= batch.count));
        // SAFETY: each buffer was just checked against `batch`.
        unsafe {
            orient_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                v.arg::<F>(),
                codes[0].arg::<u32>(),
                codes[1].arg::<u32>(),
                batch.count,
                batch.order,
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, v, codes));
}

/// A unit per column. Its length is not 1, so its entries cannot be ranked by their squares.
#[cube(launch_unchecked)]
fn orient_columns<F: Real, N: Size>(
    v: &mut [Entry<F, N>],
    codes: &mut [u32],
    later_codes: &[u32],
    count: usize,
    n: usize,
) {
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
        if col == 0 && codes[matrix] == status::OK {
            codes[matrix] = later_codes[matrix];
        }
    }
}

/// `−Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4`, from `[K, M, w]`.
pub fn metric_core(gpu: &Gpu, batch: Batch, operands: [&Buffer; 3]) -> Buffer {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, [k, m, values]: [&Buffer; 3]) -> Buffer {
        assert!(k.len::<F>().min(m.len::<F>()) >= batch.scalars());
        assert!(values.len::<F>() >= batch.lines());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            combine_metric_core::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.arg::<F>(),
                m.arg::<F>(),
                values.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, operands))
}

#[cube(launch_unchecked)]
fn combine_metric_core<F: Real, N: Size>(
    k: &[Entry<F, N>],
    m: &[Entry<F, N>],
    values: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let first = matrix * n;
        let mean = values[first + row] * F::new(0.5) + values[first + col] * F::new(0.5);
        let stretch = scaled(k[flat_pos()] + conj(k[(first + col) * n + row]), F::new(0.25));
        output[flat_pos()] = -scaled_add(m[flat_pos()], mean, stretch);
    }
}
