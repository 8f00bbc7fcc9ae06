//! Products of tiny matrices: a unit per entry, with the cache in place of shared memory.

use cubecl::prelude::*;

use super::operands::{Operands, Product, store};
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;

pub(super) fn launch<F: Real, A: Real, B: Real, C: Real>(gpu: &Gpu, product: Product) {
    let shape = product.shape::<F>();
    // SAFETY: `shape` checked the three operands.
    unsafe {
        gemm_direct::launch_unchecked::<F, A, B, C>(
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
fn gemm_direct<F: Real, A: Real, B: Real, C: Real, N: Size>(
    operands: &mut Operands<A, B, C, N>,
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
                converted::<A, F, N>(a_view.read(&operands.a.entries, row, k)),
                converted::<B, F, N>(b_view.read(&operands.b.entries, k, col)),
                sum,
            );
        }
        let index = operands.c.view.matrix(matrix).index(row, col);
        store(&mut operands.c.entries, index, converted::<F, C, N>(sum), operands.update);
    }
}
