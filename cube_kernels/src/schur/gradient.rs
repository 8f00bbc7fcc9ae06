//! The entrywise steps in the backward passes of `schur` and `eig`.

use cubecl::prelude::*;

use super::blocks::{eigenvalue, partner};
use crate::gpu::flat_pos;
use crate::matrices::{View, locate, with_precision};
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Matrices};

/// The dense diagonal matrices that hold `∓(C − Cᵀ)₂₁ / 2(T₁₂ + T₂₁)` in each 2×2 block of a real `T`, or
/// zero where the divisor is at most `tie_tolerance` times the largest eigenvalue, or the dividend that
/// times its block of `C`.
pub fn twists(gpu: &Gpu, batch: Batch, t: &Matrices, c: &Buffer, tie_tolerance: f64) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        t: &Matrices,
        c: &Buffer,
        tie_tolerance: f64,
    ) -> Buffer {
        t.assert_covers_batch(batch);
        assert!(!batch.dtype.complex && c.len::<F>() >= batch.entries());
        let output = gpu.alloc::<F>(batch.entries());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            block_twists::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                1,
                t.buffer.arg::<F>(),
                t.view(),
                c.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                F::from_f64(tie_tolerance),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, t, c, tie_tolerance))
}

#[cube(launch_unchecked)]
fn block_twists<F: Real, N: Size>(
    t: &[Entry<F, N>],
    view: View,
    c: &[F],
    output: &mut [F],
    count: usize,
    n: usize,
    tie_tolerance: F,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let mut twist = F::new(0.0);
        if row == col {
            let (view, dense) = (view.matrix(matrix), View::row_major(matrix * n * n, n));
            let other = partner(t, &view, row, n);
            let (own, across) = (re(t[view.index(row, other)]), re(t[view.index(other, row)]));
            let mut radius = F::new(0.0);
            for line in 0..select(other == row, 0usize, n) {
                radius = max(radius, larger_part(eigenvalue(t, &view, line, n)));
            }
            let (forth, back) = (c[dense.index(row, other)], c[dense.index(other, row)]);
            let size = forth.abs()
                + back.abs()
                + c[dense.index(row, row)].abs()
                + c[dense.index(other, other)].abs();
            if (own + across).abs() > tie_tolerance * radius
                && (forth - back).abs() > tie_tolerance * size
            {
                twist = (forth - back) / (own + across) * F::new(0.5);
            }
        }
        output[flat_pos()] = twist;
    }
}

/// For dense complex matrices: `gw` on the diagonal, and `(Kᵢⱼ − Gᵢⱼ·Re Kⱼⱼ) / conj(wⱼ − wᵢ)` off it, or zero
/// where the gap is at most `tie_tolerance·max|w|`. Without `K` and `G` it is diagonal.
pub fn eig_core(
    gpu: &Gpu,
    batch: Batch,
    lines: [&Buffer; 2],
    products: Option<[&Buffer; 2]>,
    tie_tolerance: f64,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        lines: [&Buffer; 2],
        products: Option<[&Buffer; 2]>,
        tie_tolerance: f64,
    ) -> Buffer {
        assert!(
            batch.dtype.complex && lines.iter().all(|line| line.len::<F>() >= 2 * batch.lines())
        );
        assert!(products.iter().flatten().all(|product| product.len::<F>() >= batch.scalars()));
        let ([values, value_grads], [k, gram]) = (lines, products.unwrap_or(lines));
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer that is read was just checked, and the output allocated, for `batch`.
        unsafe {
            divide_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                values.arg::<F>(),
                value_grads.arg::<F>(),
                k.arg::<F>(),
                gram.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                F::from_f64(tie_tolerance),
                products.is_some().into(),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, lines, products, tie_tolerance))
}

#[cube(launch_unchecked)]
fn divide_columns<F: Real>(
    values: &[Point<F>],
    value_grads: &[Point<F>],
    k: &[Point<F>],
    gram: &[Point<F>],
    output: &mut [Point<F>],
    count: usize,
    n: usize,
    tie_tolerance: F,
    has_products: u32,
) {
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let dense = View::row_major(matrix * n * n, n);
        let mut tied = F::new(0.0);
        for line in 0..n {
            tied = max(tied, modulus(values[matrix * n + line]) * tie_tolerance);
        }
        for row in 0..n {
            let (at, gap) = (dense.index(row, col), values[flat_pos()] - values[matrix * n + row]);
            let mut x = select(row == col, value_grads[flat_pos()], origin::<F>());
            if has_products != 0 && modulus(gap) > tied {
                x = divided(scaled_add(gram[at], -re(k[dense.index(col, col)]), k[at]), conj(gap));
            }
            output[at] = x;
        }
    }
}
