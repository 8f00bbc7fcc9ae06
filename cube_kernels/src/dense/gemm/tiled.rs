//! Products with a cube for each tile of the result.

use cubecl::prelude::*;

use super::halves::{self, Halves, sum_split_tile};
use super::operands::{Operands, Product, Update};
use super::tile::{Contiguity, store_block};
use super::tiling::{Tile, Tiling, locate_tile};
use crate::device::{Gpu, cube_dim};
use crate::scalar::*;

pub(super) fn launch<F: Real, A: Real, B: Real, C: Real>(gpu: &Gpu, product: Product) {
    let (shape, [a, b, _]) = (product.shape::<F>(), product.operands);
    let is_whole = shape.depth == a.shape().cols;
    let choose = if is_whole { halves::tiling } else { Tiling::choose };
    let tiling = choose(&gpu.limits, shape);
    let halves = halves::split(gpu, tiling, [a, b], product.accuracy);
    let contiguity =
        Contiguity { a_along_depth: a.strides().col == 1, b_along_depth: b.strides().row == 1 };
    // SAFETY: `shape` checked the three operands, of which the halves were made.
    unsafe {
        gemm_tiled::launch_unchecked::<F, A, B, C>(
            &gpu.client,
            gpu.cubes(shape.count * tiling.tiles(shape.rows, shape.cols)),
            cube_dim(tiling.cube_units()),
            shape.dtype.parts(),
            product.arg(),
            halves,
            tiling,
            contiguity,
        );
    }
}

#[cube(launch_unchecked)]
fn gemm_tiled<F: Real, A: Real, B: Real, C: Real, N: Size>(
    operands: &mut Operands<A, B, C, N>,
    halves: ComptimeOption<Halves>,
    #[comptime] tiling: Tiling,
    #[comptime] contiguity: Contiguity,
) {
    let (rows, cols) = (operands.c.rows, operands.c.cols);
    let (matrix, top, left) = locate_tile(rows, cols, tiling);
    let is_needed = left <= top || comptime![operands.update != Update::SubtractLower];
    if matrix < operands.c.count && is_needed {
        let (a_view, b_view, depth) = operands.factors(matrix);
        let c_view = operands.c.view.matrix(matrix);
        let tile = Tile { top, left, rows, cols, depth };
        let sums = sum_split_tile::<F, A, B, N>(
            &halves,
            matrix,
            &operands.a.entries,
            &a_view,
            &operands.b.entries,
            &b_view,
            &tile,
            tiling,
            contiguity,
        );
        store_block(&sums, &mut operands.c.entries, &c_view, &tile, tiling, operands.update);
    }
}
