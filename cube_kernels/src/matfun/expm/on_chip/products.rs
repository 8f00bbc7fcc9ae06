//! Products of matrices in blocks. Every unit of the cube must reach each of them.

use cubecl::prelude::*;

use super::grid::{Cell, Grid, add_block_product};
use crate::scalar::*;

#[cube]
pub fn add_product<F: Real, N: Size>(
    cell: &Cell,
    left: &Array<Entry<F, N>>,
    right: &Array<Entry<F, N>>,
    sums: &mut Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    n: usize,
) {
    let grid = comptime![cell.grid];
    if comptime![grid.is_single_unit()] {
        add_block_product(left, right, sums, grid);
    } else {
        cell.stage(left, stage, 0usize, grid.layers);
        cell.stage(right, stage, grid.layers, grid.layers);
        sync_cube();
        cell.add_staged_product(&*stage, 0usize, grid.layers, sums, n);
        sync_cube();
    }
}

#[cube]
pub fn square<F: Real, N: Size>(
    cell: &Cell,
    x: &Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    n: usize,
) -> Array<Entry<F, N>> {
    let grid = comptime![cell.grid];
    let mut sums = zeros::<F, N>(grid);
    if comptime![grid.is_single_unit()] {
        add_block_product(x, x, &mut sums, grid);
    } else {
        cell.stage(x, stage, 0usize, grid.layers);
        sync_cube();
        cell.add_staged_product(&*stage, 0usize, 0usize, &mut sums, n);
        sync_cube();
    }
    sums
}

#[cube]
pub fn zeros<F: Real, N: Size>(#[comptime] grid: Grid) -> Array<Entry<F, N>> {
    let mut blocks = Array::<Entry<F, N>>::new(grid.len());
    #[unroll]
    for index in 0..grid.len() {
        blocks[index] = zero::<F, N>();
    }
    blocks
}
