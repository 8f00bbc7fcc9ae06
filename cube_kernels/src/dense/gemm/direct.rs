//! Products of tiny matrices: a unit per entry, with the cache in place of shared memory.

use cubecl::prelude::*;

use super::operands::{Operands, Product, store};
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;

pub(super) fn launch<F: Real>(gpu: &Gpu, product: Product) {
    let shape = product.shape();
    // SAFETY: `shape` checked the three operands.
    unsafe {
        gemm_direct::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.result().entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            product.arg(),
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
        let (a_view, b_view, depth) = operands.factors(matrix);
        let mut sum = zero::<F, N>();
        for k in 0..depth {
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
