//! `V·C·Vᴴ` for a core `C`: the last step of every Hermitian function and spectral gradient.

use cubecl::prelude::*;
use eigencube_base::{Dtype, status};

use super::gemm;
use crate::device::{Buffer, Gpu, anchor, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View, locate};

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

/// `V·C·Vᴴ`, dense and exactly Hermitian, and exactly zero where `status` has a failure.
pub fn congruence(gpu: &Gpu, v: &Matrices, core: Core, status: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, v: &Matrices, core: Core, status: &Buffer) -> Buffer {
        let batch = v.batch();
        match core {
            Core::Full(core) if batch.order <= DIRECT_ORDER => direct::<F>(gpu, v, &core, status),
            Core::Full(core) => {
                let left = gemm::product(gpu, v, &Matrices::dense(core, batch));
                finish::<F>(gpu, left, v, status, Outcome::Gradient)
            }
            Core::Diagonal(diagonal) => {
                of_diagonal::<F>(gpu, v, &diagonal, batch.dtype.real(), status, Outcome::Gradient)
            }
        }
    }
    with_precision!(v.shape().dtype.precision, run(gpu, v, core, status))
}

/// For a `diagonal` whose entries are of `dtype`.
pub(crate) fn of_diagonal<F: Real>(
    gpu: &Gpu,
    v: &Matrices,
    diagonal: &Buffer,
    dtype: Dtype,
    status: &Buffer,
    outcome: Outcome,
) -> Buffer {
    finish::<F>(gpu, scale_columns::<F>(gpu, v, diagonal, dtype), v, status, outcome)
}

fn direct<F: Real>(gpu: &Gpu, v: &Matrices, core: &Buffer, status: &Buffer) -> Buffer {
    let batch = v.batch();
    assert!(core.len::<F>() >= batch.scalars() && status.len::<u32>() >= batch.count);
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: each buffer was just checked or allocated for `batch`.
    unsafe {
        congruence_direct::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            FactorsLaunch::new(v.arg(), core.arg::<F>(), status.arg::<u32>(), batch.order),
            output.arg::<F>(),
        );
    }
    output
}

#[derive(CubeType, CubeLaunch)]
struct Factors<F: Real, N: Size> {
    v: Operand<F, N>,
    cores: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    #[cube(comptime)]
    n: usize,
}

#[cube(launch_unchecked)]
fn congruence_direct<F: Real, N: Size>(factors: Factors<F, N>, output: &mut [Entry<F, N>]) {
    let n = comptime![factors.n];
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < factors.v.count {
        let (view, corner) = (factors.v.view.matrix(matrix), anchor(matrix * n * n));
        let entry =
            congruence_entry(&factors.v.entries, &view, &factors.cores, corner, row, col, n);
        output[flat_pos()] = select(factors.status[matrix] == status::OK, entry, zero::<F, N>());
    }
}

/// One entry, for the dense core that starts at `corner`. Transposed entries take the same steps, so they round alike.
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

fn scale_columns<F: Real>(gpu: &Gpu, v: &Matrices, diagonal: &Buffer, dtype: Dtype) -> Matrices {
    let batch = v.batch();
    assert!(diagonal.len::<F>() >= batch.total_rows() * dtype.parts());
    let output = Matrices::alloc(gpu, batch);
    // SAFETY: each buffer was just checked or allocated for `batch`.
    unsafe {
        times_diagonal::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            v.arg(),
            DiagonalLaunch::new(diagonal.arg::<F>(), dtype.complex),
            output.buffer().arg::<F>(),
        );
    }
    output
}

#[derive(CubeType, CubeLaunch)]
struct Diagonal<F: Real> {
    scalars: Box<[F]>,
    #[cube(comptime)]
    is_complex: bool,
}

#[cube(launch_unchecked)]
fn times_diagonal<F: Real, N: Size>(
    v: Operand<F, N>,
    diagonal: Diagonal<F>,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = v.locate(flat_pos());
    if matrix < v.count {
        let (own, at) = (v.read(matrix, row, col), matrix * v.cols + col);
        output[flat_pos()] = if comptime![diagonal.is_complex] {
            mul(own, entry::<F, N>(diagonal.scalars[2 * at], diagonal.scalars[2 * at + 1]))
        } else {
            scaled(own, diagonal.scalars[at])
        };
    }
}

/// From `left = V·C` to the result.
fn finish<F: Real>(
    gpu: &Gpu,
    left: Matrices,
    v: &Matrices,
    status: &Buffer,
    outcome: Outcome,
) -> Buffer {
    let (batch, product) = (v.batch(), gemm::product(gpu, &left, &v.adjoint()));
    drop(left);
    let (hermitian, is_value) = match outcome {
        Outcome::Gradient => (status, false),
        Outcome::Value { hermitian } => (hermitian, true),
    };
    assert!(status.len::<u32>().min(hermitian.len::<u32>()) >= batch.count);
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: each buffer was just checked or allocated for `batch`.
    unsafe {
        hermitian_part::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            product.arg(),
            FlagsLaunch::new(status.arg::<u32>(), hermitian.arg::<u32>(), is_value.into()),
            output.arg::<F>(),
        );
    }
    output
}

/// The kernels' side of an [`Outcome`], with the status of each matrix.
#[derive(CubeType, CubeLaunch)]
struct Flags {
    status: Box<[u32]>,
    hermitian: Box<[u32]>,
    is_value: u32,
}

/// The `product` is dense.
#[cube(launch_unchecked)]
fn hermitian_part<F: Real, N: Size>(
    product: Operand<F, N>,
    flags: Flags,
    output: &mut [Entry<F, N>],
) {
    let n = product.rows;
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < product.count {
        let own = product.entries[flat_pos()];
        let transposed = conj(product.entries[(matrix * n + col) * n + row]);
        let mean = scaled(own, F::new(0.5)) + scaled(transposed, F::new(0.5));
        let entry = select(flags.is_value != 0 && flags.hermitian[matrix] == 0, own, mean);
        let blank = select(flags.is_value != 0, not_a_number::<F, N>(), zero::<F, N>());
        output[flat_pos()] = select(flags.status[matrix] == status::OK, entry, blank);
    }
}
