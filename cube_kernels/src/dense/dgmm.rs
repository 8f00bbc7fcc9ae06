//! Products with a real diagonal matrix: cuBLAS's `dgmm`.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The dense `x`, with each row times its factor if they are `of_rows`, and otherwise each column.
pub fn dgmm(gpu: &Gpu, x: &Matrices, factors: &Buffer, of_rows: bool) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, factors: &Buffer, of_rows: bool) -> Matrices {
        let (shape, output) = (x.shape(), Matrices::alloc(gpu, x.shape()));
        assert!(factors.len::<F>() >= shape.count * if of_rows { shape.rows } else { shape.cols });
        // SAFETY: each buffer was just checked or allocated for the shape of `x`.
        unsafe {
            scale_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                factors.arg::<F>(),
                of_rows.into(),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, factors, of_rows))
}

#[cube(launch_unchecked)]
fn scale_lines<F: Real, N: Size>(
    x: Operand<F, N>,
    factors: &[F],
    of_rows: u32,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let line = select(of_rows != 0, matrix * x.rows + row, matrix * x.cols + col);
        output[flat_pos()] = scaled(x.read(matrix, row, col), factors[line]);
    }
}
