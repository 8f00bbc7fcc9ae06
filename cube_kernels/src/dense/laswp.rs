//! Row permutations, as LAPACK's `?laswp` makes them in either direction.
//!
//! The interchanges come already composed, so that every entry moves at once: `origins` has a word for each row of `P·X`,
//! which is the row of `X` that it comes from. Results are dense copies.

use cubecl::prelude::*;
use eigencube_base::status;

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// What a matrix that has failed becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Nan,
    Zero,
}

/// `P·X`. The `origins` of each matrix must be a permutation of its rows.
pub(crate) fn forward(gpu: &Gpu, x: &Matrices, origins: &Buffer) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, origins: &Buffer) -> Matrices {
        let shape = x.shape();
        assert!(origins.len::<u32>() >= shape.count * shape.rows);
        let output = Matrices::alloc(gpu, shape);
        // SAFETY: each buffer was just checked or allocated for the shape of `x`. Origins name its rows.
        unsafe {
            gather_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                origins.arg::<u32>(),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, origins))
}

#[cube(launch_unchecked)]
fn gather_rows<F: Real, N: Size>(x: Operand<F, N>, origins: &[u32], output: &mut [Entry<F, N>]) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        output[flat_pos()] = x.read(matrix, origins[matrix * x.rows + row] as usize, col);
    }
}

/// `Pᵀ·X`, which undoes `forward`. It ends a solve, so it also fills each matrix whose `status` is a failure.
pub fn backward(
    gpu: &Gpu,
    x: &Matrices,
    origins: &Buffer,
    status: &Buffer,
    fill: Fill,
) -> Matrices {
    fn run<F: Real>(
        gpu: &Gpu,
        x: &Matrices,
        origins: &Buffer,
        status: &Buffer,
        fill: Fill,
    ) -> Matrices {
        let shape = x.shape();
        assert!(
            origins.len::<u32>() >= shape.count * shape.rows && status.len::<u32>() >= shape.count
        );
        let output = Matrices::alloc(gpu, shape);
        // SAFETY: each buffer was just checked or allocated for the shape of `x`. Origins name its rows.
        unsafe {
            scatter_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                ScatterLaunch::new(
                    origins.arg::<u32>(),
                    status.arg::<u32>(),
                    u32::from(fill == Fill::Zero),
                ),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, origins, status, fill))
}

/// Where each row goes, and which matrices are filled instead.
#[derive(CubeType, CubeLaunch)]
struct Scatter {
    origins: Box<[u32]>,
    status: Box<[u32]>,
    fills_zero: u32,
}

#[cube(launch_unchecked)]
fn scatter_rows<F: Real, N: Size>(x: Operand<F, N>, scatter: Scatter, output: &mut [Entry<F, N>]) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let origin = scatter.origins[matrix * x.rows + row] as usize;
        let own = x.read(matrix, row, col);
        let blank = select(scatter.fills_zero != 0, zero::<F, N>(), not_a_number::<F, N>());
        output[(matrix * x.rows + origin) * x.cols + col] =
            select(scatter.status[matrix] == status::OK, own, blank);
    }
}

/// A dense copy.
pub fn copy(gpu: &Gpu, x: &Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices) -> Matrices {
        let (shape, output) = (x.shape(), Matrices::alloc(gpu, x.shape()));
        // SAFETY: the output was just allocated for the shape of `x`.
        unsafe {
            copy_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x))
}

#[cube(launch_unchecked)]
fn copy_rows<F: Real, N: Size>(x: Operand<F, N>, output: &mut [Entry<F, N>]) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        output[flat_pos()] = x.read(matrix, row, col);
    }
}
