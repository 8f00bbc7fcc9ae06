//! Products with a few columns, as in BLAS's `?gemv`: a lane group per row.
//!
//! Their tiles would be few, and each would take the whole inner dimension in turn.

use cubecl::prelude::*;
use eigencube_base::GemmShape;

use super::operands::{Operands, Product, store};
use crate::device::Gpu;
use crate::group::LaneConfig;
use crate::scalar::*;

const MOST_COLS: usize = 4;
const LEAST_DEPTH: usize = 64;
/// The loads of `A` that a lane has under way.
const BURST: usize = 4;

pub(super) fn suits(GemmShape { cols, depth, .. }: GemmShape) -> bool {
    cols <= MOST_COLS && depth >= LEAST_DEPTH
}

pub(super) fn launch<F: Real, A: Real, B: Real, C: Real>(gpu: &Gpu, product: Product) {
    let shape = product.shape::<F>();
    assert!(suits(shape));
    let lanes = (shape.depth / (2 * BURST)).next_power_of_two().min(gpu.limits.plane);
    // SAFETY: `shape` checked the three operands, whose columns the sums were just checked to hold.
    unsafe {
        gemm_thin::launch_unchecked::<F, A, B, C>(
            &gpu.client,
            gpu.flat_cubes(shape.count * shape.rows * lanes),
            gpu.flat_dim(),
            shape.dtype.parts(),
            product.arg(),
            LaneConfig::of(gpu, lanes),
            if shape.cols == 1 { 1 } else { MOST_COLS },
        );
    }
}

/// Sums beyond the last column repeat it.
#[cube(launch_unchecked)]
fn gemm_thin<F: Real, A: Real, B: Real, C: Real, N: Size>(
    operands: &mut Operands<A, B, C, N>,
    lanes: LaneConfig,
    #[comptime] width: usize,
) {
    let (group, rows, cols) = (lanes.group(), operands.c.rows, operands.c.cols);
    let task = min(group.flat_index(), operands.c.count * rows - 1);
    let (matrix, row) = (task / rows, task % rows);
    let (a_view, b_view, depth) = operands.factors(matrix);
    let mut sums = Array::<Entry<F, N>>::new(width);
    #[unroll]
    for col in 0..width {
        sums[col] = zero::<F, N>();
    }
    for first in range_stepped(group.lane, depth, BURST * group.lanes) {
        #[unroll]
        for i in 0..BURST {
            let k = min(first + i * group.lanes, depth - 1);
            let left = converted::<A, F, N>(a_view.read(&operands.a.entries, row, k));
            #[unroll]
            for col in 0..width {
                let right =
                    converted::<B, F, N>(b_view.read(&operands.b.entries, k, min(cols - 1, col)));
                sums[col] = select(
                    k == first + i * group.lanes,
                    mul_add(left, right, sums[col]),
                    sums[col],
                );
            }
        }
    }
    #[unroll]
    for col in 0..width {
        let total = converted::<F, C, N>(group.loose_sum(sums[col]));
        if group.leads() && group.flat_index() == task && cols > col {
            let index = operands.c.view.matrix(matrix).index(row, col);
            store(&mut operands.c.entries, index, total, operands.update);
        }
    }
}
