//! `V·C·Vᴴ` for a core `C`: the last step of every Hermitian function and spectral gradient.

use cubecl::prelude::*;

use crate::dense::gemm::{
    Shape, {self},
};
use crate::device::gpu::{anchor, flat_pos};
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Batch, Buffer, Dtype, Gpu, Matrices, status};

/// Up to this order, n² terms per entry cost less than three passes over memory.
const DIRECT_ORDER: usize = 4;

#[derive(Debug)]
pub enum Core {
    /// Real diagonals.
    Diagonal(Buffer),
    /// Dense Hermitian matrices.
    Full(Buffer),
}

/// What a congruence is for.
#[derive(Clone, Copy)]
pub(crate) enum Outcome<'a> {
    /// Hermitian, and zero for a failed matrix.
    Gradient,
    /// Hermitian where a matrix's word in `hermitian` is not zero, and NaN for a failed matrix.
    Value { hermitian: &'a Buffer },
}

/// `V·C·Vᴴ`, dense and exactly Hermitian, and exactly zero where `codes` has a failure.
pub fn congruence(gpu: &Gpu, batch: Batch, v: &Matrices, core: Core, codes: &Buffer) -> Buffer {
    with_precision!(batch.dtype.precision, run(gpu, batch, v, core, codes))
}

fn run<F: Real>(gpu: &Gpu, batch: Batch, v: &Matrices, core: Core, codes: &Buffer) -> Buffer {
    v.assert_covers_batch(batch);
    assert!(codes.len::<u32>() >= batch.count);
    let n = batch.order;
    match core {
        Core::Full(core) if n <= DIRECT_ORDER => direct::<F>(gpu, batch, v, &core, codes),
        Core::Full(core) => {
            let left = gemm::product(gpu, Shape::square(batch), v, &Matrices::dense(core, n, n));
            finish::<F>(gpu, batch, left, v, codes, Outcome::Gradient)
        }
        Core::Diagonal(diagonal) => {
            of_diagonal::<F>(gpu, batch, v, &diagonal, batch.dtype.real(), codes, Outcome::Gradient)
        }
    }
}

/// For a `diagonal` whose entries are of `dtype`.
pub(crate) fn of_diagonal<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    v: &Matrices,
    diagonal: &Buffer,
    dtype: Dtype,
    codes: &Buffer,
    outcome: Outcome,
) -> Buffer {
    v.assert_covers_batch(batch);
    assert!(codes.len::<u32>() >= batch.count);
    finish::<F>(gpu, batch, scale_columns::<F>(gpu, batch, v, diagonal, dtype), v, codes, outcome)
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
        let corner = anchor(matrix * n * n);
        let entry = congruence_entry(v, &view.matrix(matrix), cores, corner, row, col, n);
        output[flat_pos()] = select(codes[matrix] == status::OK, entry, zero::<F, N>());
    }
}

/// One entry, for the dense core that starts at `corner`. Mirror entries take the same steps, so they round alike.
#[cube]
pub(crate) fn congruence_entry<F: Real, N: Size>(
    v: &[Entry<F, N>],
    view: &View,
    cores: &[Entry<F, N>],
    corner: usize,
    row: usize,
    col: usize,
    #[comptime] n: usize,
) -> Entry<F, N> {
    let mut sum = zero::<F, N>();
    #[unroll]
    for j in 0..n {
        let mut left = zero::<F, N>();
        #[unroll]
        for i in 0..n {
            left = mul_add(view.read(v, max(row, col), i), cores[corner + (i * n + j)], left);
        }
        sum = mul_add(left, conj(view.read(v, min(row, col), j)), sum);
    }
    select(row == col, real_part(sum), select(row < col, conj(sum), sum))
}

fn scale_columns<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    v: &Matrices,
    factors: &Buffer,
    dtype: Dtype,
) -> Buffer {
    assert!(factors.len::<F>() >= batch.lines() * dtype.parts());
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
            dtype.complex,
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
    #[comptime] complex_factors: bool,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let (own, line) = (view.matrix(matrix).read(v, row, col), matrix * n + col);
        output[flat_pos()] = if complex_factors {
            mul(own, entry::<F, N>(factors[2 * line], factors[2 * line + 1]))
        } else {
            scaled(own, factors[line])
        };
    }
}

/// From the dense `left = V·C` to the result.
fn finish<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    left: Buffer,
    v: &Matrices,
    codes: &Buffer,
    outcome: Outcome,
) -> Buffer {
    let (dense, adjoint) = (Matrices::dense(left, batch.order, batch.order), v.clone().adjoint());
    let product = gemm::product(gpu, Shape::square(batch), &dense, &adjoint);
    drop(dense);
    let hermitian = match outcome {
        Outcome::Gradient => None,
        Outcome::Value { hermitian } => Some(hermitian),
    };
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: each buffer was checked or allocated for `batch`, here or by a caller.
    unsafe {
        hermitian_part::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            product.arg::<F>(),
            codes.arg::<u32>(),
            hermitian.unwrap_or(codes).arg::<u32>(),
            output.arg::<F>(),
            batch.count,
            batch.order,
            u32::from(hermitian.is_some()),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn hermitian_part<F: Real, N: Size>(
    product: &[Entry<F, N>],
    codes: &[u32],
    hermitian: &[u32],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    is_value: u32,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let own = product[flat_pos()];
        let mirrored = conj(product[(matrix * n + col) * n + row]);
        let mean = scaled(own, F::new(0.5)) + scaled(mirrored, F::new(0.5));
        let entry = select(is_value != 0 && hermitian[matrix] == 0, own, mean);
        let blank = select(is_value != 0, not_a_number::<F, N>(), zero::<F, N>());
        output[flat_pos()] = select(codes[matrix] == status::OK, entry, blank);
    }
}
