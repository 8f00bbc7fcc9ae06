//! Products of tiny matrices: a unit per entry, with the cache in place of shared memory.

use cubecl::prelude::*;
use eigencube_base::GemmShape;

use super::operands::{Operands, OperandsLaunch, Update, store};
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Matrices;

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    shape: GemmShape,
    [a, b, c]: [&Matrices; 3],
    update: Update,
) {
    // SAFETY: `gemm` checked the three operands against `shape`.
    unsafe {
        gemm_direct::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.result().entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            OperandsLaunch::new(a.arg(), b.arg(), c.arg(), update),
            shape.rows,
            shape.cols,
        );
    }
}

#[cube(launch_unchecked)]
fn gemm_direct<F: Real, N: Size>(
    operands: &mut Operands<F, N>,
    #[comptime] rows: usize,
    #[comptime] cols: usize,
) {
    let matrix = flat_pos() / (rows * cols);
    if matrix < operands.c.count {
        let row = flat_pos() / cols % rows;
        let col = flat_pos() % cols;
        let a_view = operands.a.view.matrix(matrix);
        let b_view = operands.b.view.matrix(matrix);
        let mut sum = zero::<F, N>();
        for k in 0..operands.a.cols {
            sum = mul_add(
                a_view.read(&operands.a.entries, row, k),
                b_view.read(&operands.b.entries, k, col),
                sum,
            );
        }
        let index = operands.c.view.matrix(matrix).index(row, col);
        store(&mut operands.c.entries, index, sum, operands.update);
    }
}
