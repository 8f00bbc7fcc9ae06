//! Multiplies rows and columns by powers of two, which applies or undoes a balance.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// An integer for each row or column, and the factor of 1, 0 or −1 that it is taken with.
pub type Exponents<'a> = (&'a Buffer, i32);

/// The dense `Xᵢⱼ·2^(rᵢ + cⱼ)`, for these exponents of the rows and of the columns.
pub fn rescale(gpu: &Gpu, x: &Matrices, exponents: [Exponents; 2]) -> Matrices {
    fn run<F: Real>(
        gpu: &Gpu,
        x: &Matrices,
        [(rows, row_sign), (cols, col_sign)]: [Exponents; 2],
    ) -> Matrices {
        let shape = x.shape();
        assert!(
            rows.len::<i32>() >= shape.count * shape.rows
                && cols.len::<i32>() >= shape.count * shape.cols
        );
        let output = Matrices::alloc(gpu, shape);
        // SAFETY: each buffer was just checked or allocated for the shape of `x`.
        unsafe {
            shift_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                ScalingLaunch::new(rows.arg::<i32>(), cols.arg::<i32>(), row_sign, col_sign),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, exponents))
}

/// The kernels' side of both [`Exponents`].
#[derive(CubeType, CubeLaunch)]
struct Scaling {
    of_rows: Box<[i32]>,
    of_cols: Box<[i32]>,
    row_sign: i32,
    col_sign: i32,
}

#[cube(launch_unchecked)]
fn shift_entries<F: Real, N: Size>(x: Operand<F, N>, scaling: Scaling, output: &mut [Entry<F, N>]) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let power = scaling.row_sign * scaling.of_rows[matrix * x.rows + row]
            + scaling.col_sign * scaling.of_cols[matrix * x.cols + col];
        output[flat_pos()] = shifted(x.read(matrix, row, col), power);
    }
}
