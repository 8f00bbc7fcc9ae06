//! The whole exponential in one launch.
//!
//! Each unit keeps its block of every matrix in registers, and only the operands of a product pass
//! through shared memory. The smallest matrices are a single block, and never leave their unit.

pub(super) mod grid;
mod polynomial;
mod products;
mod scaling;
mod squaring;

use cubecl::prelude::*;
use eigencube_base::status;

use self::grid::{Cell, Grid, staged_at};
use self::polynomial::taylor_polynomial;
use self::scaling::BlockScaling;
use self::squaring::square_repeatedly;
use super::problem::{Output, Problem};
use super::squaring::has_digits;
use crate::device::{Buffer, Gpu, anchor, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{Operand, View, locate};

pub(super) fn launch<F: Real>(gpu: &Gpu, grid: Grid, problem: &Problem) -> Buffer {
    let batch = problem.batch();
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: the entry points checked the direction and the status against `batch`, and that `grid` is
    // the one for its order. The output was just allocated for it.
    unsafe {
        expm_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(grid.groups)),
            cube_dim(grid.units()),
            batch.dtype.parts(),
            InputLaunch::new(problem.a.arg(), problem.direction().unwrap_or(problem.a).arg()),
            problem.output_arg(&output),
            grid,
        );
    }
    output
}

#[derive(CubeType, CubeLaunch)]
struct Input<F: Real, N: Size> {
    a: Operand<F, N>,
    /// Only a grid of two layers reads it.
    direction: Operand<F, N>,
}

#[cube(launch_unchecked)]
fn expm_on_chip<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    #[comptime] grid: Grid,
) {
    let (count, order) = (input.a.count, input.a.rows);
    let first = cube_pos() * grid.groups;
    if first >= count {
        terminate!();
    }
    let n = if comptime![grid.is_single_unit()] { grid.block.runtime() } else { order };
    let cell = Cell::new(grid);
    // Surplus groups repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = min(first + cell.group, count - 1);
    let view = input.a.view.matrix(matrix);
    let mut stage = Shared::<[Entry<F, N>]>::new_aligned_slice(grid.stage_len(), 16usize);

    let mut b = Array::<Entry<F, N>>::new(grid.len());
    load(&cell, &input.a.entries, &view, &mut b, n, 0usize);
    if comptime![grid.layers > 1] {
        let direction_view = input.direction.view.matrix(matrix);
        load(&cell, &input.direction.entries, &direction_view, &mut b, n, 1usize);
    }
    let scaling = BlockScaling::apply(&cell, &input.a.entries, &view, &mut b, n);
    let mut x = Array::<Entry<F, N>>::new(grid.len());
    let halvings = taylor_polynomial(&cell, &b, &mut x, &mut stage, scaling.of_matrix.margin, n);
    let error = square_repeatedly(
        &cell,
        &mut x,
        &mut stage,
        &scaling,
        halvings + scaling.of_matrix.halvings as u32,
        n,
    );

    let mut result = Array::<Entry<F, N>>::new(grid.area());
    #[unroll]
    for index in 0..grid.area() {
        result[index] = x[comptime![grid.len() - grid.area() + index]];
    }
    if comptime![grid.layers > 1] {
        let succeeded = output.status[matrix] == status::OK;
        replace_unless(succeeded, &mut result, zero::<F, N>(), grid.area());
    } else {
        let mut largest = 0u32;
        let mut widest = F::new(0.0);
        #[unroll]
        for index in 0..grid.area() {
            largest = max(largest, entry_magnitude(result[index]));
            widest = max(widest, larger_part(result[index]));
        }
        let fits =
            scaling.of_matrix.finite && is_finite::<F>(largest) && widest <= output.largest_value;
        let worst = cell.greatest(select(fits, u32::cast_from(!has_digits::<F>(error)), 2u32));
        let word = select(
            worst == 0,
            status::OK,
            select(worst == 1, status::ILL_CONDITIONED, status::NON_FINITE),
        );
        replace_unless(word == status::OK, &mut result, not_a_number::<F, N>(), grid.area());
        if cell.unit == 0 && first + cell.group < count {
            output.status[matrix] = word;
        }
    }
    cell.stage(&result, &mut stage, 0usize, 1usize);
    sync_cube();
    unstage(&stage, &mut output.entries, first, count, n, grid);
}

/// Fills one layer of `blocks`, padded with zeros.
#[cube]
fn load<F: Real, N: Size>(
    cell: &Cell,
    input: &[Entry<F, N>],
    view: &View,
    blocks: &mut Array<Entry<F, N>>,
    n: usize,
    #[comptime] layer: usize,
) {
    let area = comptime![cell.grid.area()];
    #[unroll]
    for index in 0..area {
        let (row, col) = (cell.row_of(index), cell.col_of(index));
        let entry = view.read(input, min(row, n - 1), min(col, n - 1));
        blocks[layer * area + index] = select(row < n && col < n, entry, zero::<F, N>());
    }
}

#[cube]
fn replace_unless<F: Real, N: Size>(
    keep: bool,
    entries: &mut Array<Entry<F, N>>,
    replacement: Entry<F, N>,
    #[comptime] len: usize,
) {
    #[unroll]
    for index in 0..len {
        entries[index] = select(keep, entries[index], replacement);
    }
}

/// The whole cube copies its matrices out, so that global stores are consecutive.
#[cube]
fn unstage<F: Real, N: Size>(
    stage: &[Entry<F, N>],
    output: &mut [Entry<F, N>],
    first: usize,
    count: usize,
    n: usize,
    #[comptime] grid: Grid,
) {
    let capacity = grid.capacity();
    let area = grid.area();
    let units = grid.units();
    if n == capacity && count - first >= grid.groups {
        // Without padding, the cube's output is one stretch.
        let start = anchor(first * capacity * capacity + UNIT_POS as usize);
        #[unroll]
        for round in 0..area {
            let (group, row, col) = locate(UNIT_POS as usize + round * units, capacity);
            output[start + round * units] = stage[staged_at(group, row, col, grid)];
        }
    } else {
        for round in 0..area {
            let (group, row, col) = locate(UNIT_POS as usize + round * units, capacity);
            if first + group < count && row < n && col < n {
                output[((first + group) * n + row) * n + col] =
                    stage[staged_at(group, row, col, grid)];
            }
        }
    }
}
