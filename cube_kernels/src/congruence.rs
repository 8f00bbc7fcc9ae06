//! `V·C·Vᴴ` for a Hermitian core `C`: the last step of every spectral gradient.

use cubecl::prelude::*;

use crate::gpu::{anchor, flat_pos};
use crate::matrices::{View, locate, with_precision};
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Matrices, gemm, status};

/// Up to this order, n² terms per entry cost less than three passes over memory.
const DIRECT_ORDER: usize = 4;

#[derive(Debug)]
pub enum Core {
    /// Real diagonals.
    Diagonal(Buffer),
    /// Dense Hermitian matrices.
    Full(Buffer),
}

/// `V·C·Vᴴ`, dense and exactly Hermitian, and exactly zero where `codes` has a failure.
pub fn congruence(gpu: &Gpu, batch: Batch, v: &Matrices, core: Core, codes: &Buffer) -> Buffer {
    with_precision!(batch.dtype.precision, run(gpu, batch, v, core, codes))
}

fn run<F: Real>(gpu: &Gpu, batch: Batch, v: &Matrices, core: Core, codes: &Buffer) -> Buffer {
    v.assert_covers_batch(batch);
    assert!(codes.len::<u32>() >= batch.count);
    let Batch { count, order: n, dtype } = batch;
    let times = |left: &Matrices, right: &Matrices| {
        gemm::product(gpu, gemm::Shape { count, rows: n, cols: n, depth: n, dtype }, left, right)
    };
    let left = match core {
        Core::Full(core) if n <= DIRECT_ORDER => return direct::<F>(gpu, batch, v, &core, codes),
        Core::Full(core) => times(v, &Matrices::dense(core, n, n)),
        Core::Diagonal(diagonal) => scale_columns::<F>(gpu, batch, v, &diagonal),
    };
    let product = times(&Matrices::dense(left, n, n), &v.clone().adjoint());
    hermitian_part::<F>(gpu, batch, &product, codes)
}

fn direct<F: Real>(gpu: &Gpu, batch: Batch, v: &Matrices, core: &Buffer, codes: &Buffer) -> Buffer {
    assert!(core.len::<F>() >= batch.scalars());
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: each buffer was checked or allocated for `batch`, here or in `run`.
    unsafe {
        congruence_direct::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            v.buffer.arg::<F>(),
            v.view(),
            core.arg::<F>(),
            codes.arg::<u32>(),
            output.arg::<F>(),
            batch.count,
            batch.order,
        );
    }
    output
}

#[cube(launch_unchecked)]
fn congruence_direct<F: Real, N: Size>(
    v: &[Entry<F, N>],
    view: View,
    cores: &[Entry<F, N>],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    count: usize,
    #[comptime] n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        // Mirror entries take the same steps, so they round alike.
        let view = view.matrix(matrix);
        let mut sum = zero::<F, N>();
        #[unroll]
        for j in 0..n {
            let mut left = zero::<F, N>();
            #[unroll]
            for i in 0..n {
                left = mul_add(
                    view.read(v, max(row, col), i),
                    cores[anchor(matrix * n * n) + (i * n + j)],
                    left,
                );
            }
            sum = mul_add(left, conj(view.read(v, min(row, col), j)), sum);
        }
        let entry = select(row == col, real_part(sum), select(row < col, conj(sum), sum));
        output[flat_pos()] = select(codes[matrix] == status::OK, entry, zero::<F, N>());
    }
}

fn scale_columns<F: Real>(gpu: &Gpu, batch: Batch, v: &Matrices, factors: &Buffer) -> Buffer {
    assert!(factors.len::<F>() >= batch.lines());
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: each buffer was checked or allocated for `batch`, here or in `run`.
    unsafe {
        scale_columns_kernel::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            v.buffer.arg::<F>(),
            v.view(),
            factors.arg::<F>(),
            output.arg::<F>(),
            batch.count,
            batch.order,
        );
    }
    output
}

#[cube(launch_unchecked)]
fn scale_columns_kernel<F: Real, N: Size>(
    v: &[Entry<F, N>],
    view: View,
    factors: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        output[flat_pos()] =
            scaled(view.matrix(matrix).read(v, row, col), factors[matrix * n + col]);
    }
}

fn hermitian_part<F: Real>(gpu: &Gpu, batch: Batch, product: &Buffer, codes: &Buffer) -> Buffer {
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: each buffer was checked or allocated for `batch`, here or in `run`.
    unsafe {
        hermitian_part_kernel::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            product.arg::<F>(),
            codes.arg::<u32>(),
            output.arg::<F>(),
            batch.count,
            batch.order,
        );
    }
    output
}

#[cube(launch_unchecked)]
fn hermitian_part_kernel<F: Real, N: Size>(
    product: &[Entry<F, N>],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let sum = product[flat_pos()] + conj(product[(matrix * n + col) * n + row]);
        output[flat_pos()] =
            select(codes[matrix] == status::OK, scaled(sum, F::new(0.5)), zero::<F, N>());
    }
}
