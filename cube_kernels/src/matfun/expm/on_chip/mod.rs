//! The whole exponential in one launch.
//!
//! Each unit keeps its block of every matrix in registers, and only the operands of a product pass
//! through shared memory. The smallest matrices are a single block, and never leave their unit.

mod framing;
mod grid;

use cubecl::prelude::*;

use self::framing::Framing;
pub use self::grid::Grid;
use self::grid::{Cell, add_block_product, staged_at};
use super::balance::leaving_step;
use super::squaring::{doubled, has_digits, rebased};
use super::taylor::{
    MEASURES, Powers, Term, {self},
};
use super::{Problem, Task};
use crate::device::gpu::{anchor, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{View, locate};
use crate::{Buffer, Gpu, status};

pub(super) fn launch<F: Real>(gpu: &Gpu, grid: Grid, problem: &Problem) -> Buffer {
    let Problem { batch, a, task, status } = *problem;
    let (direction, largest_value) = match task {
        Task::Value { largest_value } => (a, largest_value),
        Task::Derivative { direction } => (direction, 0.0),
    };
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: the entry points checked the inputs and the status against `batch`, and that `grid` is
    // the one for its order. The output was just allocated for it.
    unsafe {
        expm_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(grid.teams)),
            cube_dim(grid.units()),
            batch.dtype.parts(),
            a.buffer.arg::<F>(),
            a.view(),
            direction.buffer.arg::<F>(),
            direction.view(),
            output.arg::<F>(),
            status.arg::<u32>(),
            batch.count,
            batch.order,
            F::from_f64(largest_value),
            grid,
        );
    }
    output
}

#[cube(launch_unchecked)]
fn expm_on_chip<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    direction: &[Entry<F, N>],
    direction_view: View,
    output: &mut [Entry<F, N>],
    codes: &mut [u32],
    count: usize,
    order: usize,
    largest_value: F,
    #[comptime] grid: Grid,
) {
    let first = cube_pos() * grid.teams;
    if first >= count {
        terminate!();
    }
    let n = if comptime![grid.is_solo()] { grid.block.runtime() } else { order };
    let cell = Cell::new(grid);
    // Surplus teams repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = min(first + cell.team, count - 1);
    let view = view.matrix(matrix);
    let mut stage = Shared::<[Entry<F, N>]>::new_aligned_slice(grid.stage_len(), 16usize);

    let mut b = Array::<Entry<F, N>>::new(grid.len());
    load(&cell, a, &view, &mut b, n, 0usize);
    if comptime![grid.layers > 1] {
        load(&cell, direction, &direction_view.matrix(matrix), &mut b, n, 1usize);
    }
    let framing = Framing::enter(&cell, a, &view, &mut b, n);
    let mut x = Array::<Entry<F, N>>::new(grid.len());
    let halvings = polynomial(&cell, &b, &mut x, &mut stage, framing.frame.margin, n);
    let error = square_repeatedly(
        &cell,
        &mut x,
        &mut stage,
        &framing,
        halvings + framing.frame.halvings as u32,
        n,
    );

    let mut result = Array::<Entry<F, N>>::new(grid.area());
    #[unroll]
    for index in 0..grid.area() {
        result[index] = x[comptime![grid.len() - grid.area() + index]];
    }
    if comptime![grid.layers > 1] {
        let succeeded = codes[matrix] == status::OK;
        replace_unless(succeeded, &mut result, zero::<F, N>(), grid.area());
    } else {
        let mut largest = 0u32;
        let mut widest = F::new(0.0);
        #[unroll]
        for index in 0..grid.area() {
            largest = max(largest, entry_magnitude(result[index]));
            widest = max(widest, larger_part(result[index]));
        }
        let fits = framing.frame.finite && is_finite::<F>(largest) && widest <= largest_value;
        let worst = cell.greatest(select(fits, u32::cast_from(!has_digits::<F>(error)), 2u32));
        let code = select(
            worst == 0,
            status::OK,
            select(worst == 1, status::ILL_CONDITIONED, status::NON_FINITE),
        );
        replace_unless(code == status::OK, &mut result, not_a_number::<F, N>(), grid.area());
        if cell.unit == 0 && first + cell.team < count {
            codes[matrix] = code;
        }
    }
    cell.stage(&result, &mut stage, 0usize, 1usize);
    sync_cube();
    unstage(&stage, output, first, count, n, grid);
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

/// Sets `f` to `exp(B/2ˢ) − I`, and returns `s`.
#[cube]
fn polynomial<F: Real, N: Size>(
    cell: &Cell,
    b: &Array<Entry<F, N>>,
    f: &mut Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    margin: f32,
    n: usize,
) -> u32 {
    let grid = comptime![cell.grid];
    let second = square(cell, b, stage, n);
    let mut third = zeros::<F, N>(grid);
    add_product(cell, &second, b, &mut third, stage, n);
    let sixth = square(cell, &third, stage, n);

    let mut measures = Array::<F>::new(MEASURES);
    measures[0] = block_norm(b, grid.block);
    measures[1] = block_norm(&second, grid.block);
    measures[2] = block_norm(&third, grid.block);
    measures[3] = block_norm(&sixth, grid.block);
    let mut decay = F::new(0.0);
    #[unroll]
    for i in 0..grid.block {
        decay = max(decay, -re(b[i * grid.block + i]));
    }
    measures[4] = select(cell.on_diagonal(), decay, F::new(0.0));
    cell.norms::<F>(&mut measures);
    let halvings = taylor::halvings::<F>(&measures, margin);

    let step = two_to::<F>(-(halvings as i32));
    let mut p = Array::<Entry<F, N>>::new(grid.len());
    let mut q = Array::<Entry<F, N>>::new(grid.len());
    let mut left = Array::<Entry<F, N>>::new(grid.len());
    let mut right = Array::<Entry<F, N>>::new(grid.len());
    #[unroll]
    for index in 0..grid.len() {
        let powers = Powers::<F, N> {
            first: b[index],
            second: second[index],
            third: third[index],
            sixth: sixth[index],
        };
        let powers = powers.scaled(step, comptime![index >= grid.area()].runtime());
        p[index] = powers.term(Term::P);
        q[index] = powers.term(Term::Q);
        right[index] = powers.term(Term::N);
        left[index] = powers.term(Term::L);
        f[index] = powers.term(Term::R);
    }
    add_product(cell, &p, &q, &mut right, stage, n);
    #[unroll]
    for index in 0..grid.len() {
        left[index] += right[index];
    }
    #[unroll]
    for i in 0..grid.block {
        left[i * grid.block + i] +=
            select(cell.on_diagonal(), taylor::shift::<F, N>(), zero::<F, N>());
    }
    add_product(cell, &left, &right, f, stage, n);
    halvings
}

/// Takes `x` from `X − I` to `X^(2^times)`, and out of its frame. Returns the largest [error](doubled) of
/// this unit's diagonal entries.
#[cube]
fn square_repeatedly<F: Real, N: Size>(
    cell: &Cell,
    x: &mut Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    framing: &Framing,
    times: u32,
    n: usize,
) -> F {
    let grid = comptime![cell.grid];
    let block = grid.block;
    let lines = comptime![grid.teams * grid.capacity()];
    // Only a unit on the diagonal keeps its `d` up to date.
    let mut d = Array::<F>::new(block);
    let mut errors = Array::<F>::new(block);
    #[unroll]
    for i in 0..block {
        d[i] = F::cast_from(cell.on_diagonal());
        errors[i] = F::new(0.0);
    }
    // Steps alternate between two copies, so that reading one needs no barrier after it.
    let mut posted =
        Shared::<[F]>::new_slice(comptime![if grid.is_solo() { 1 } else { 2 * lines }]);
    for step in 0..cell.pace(max(times, u32::cast_from(!framing.untouched))) {
        if !framing.untouched && step == leaving_step(times) {
            framing.leave(cell, x);
        }
        let copy = step as usize % 2 * lines;
        if comptime![!grid.is_solo()] {
            if cell.on_diagonal() {
                #[unroll]
                for i in 0..block {
                    posted[copy + cell.line(cell.col_of(i))] = d[i];
                }
            }
        }
        let squared = square(cell, &*x, stage, n);
        if step < times {
            #[unroll]
            for i in 0..block {
                errors[i] = doubled(errors[i], x[i * block + i], d[i], n);
            }
            #[unroll]
            for index in 0..grid.len() {
                let weight = if comptime![grid.is_solo()] {
                    d[index / block % block] + d[index % block]
                } else {
                    posted[copy + cell.line(cell.row_of(index))]
                        + posted[copy + cell.line(cell.col_of(index))]
                };
                let entry = scaled_add(x[index], weight, squared[index]);
                x[index] = if index < grid.area() { entry } else { scaled(entry, F::new(0.5)) };
            }
            #[unroll]
            for i in 0..block {
                let (entry, kept) = rebased(x[i * block + i], d[i]);
                x[i * block + i] = entry;
                d[i] = kept;
            }
        }
    }
    let mut most = F::new(0.0);
    #[unroll]
    for i in 0..block {
        x[i * block + i] += from_real::<F, N>(d[i]);
        most = max(most, errors[i]);
    }
    select(cell.on_diagonal(), most, F::new(0.0))
}

#[cube]
fn add_product<F: Real, N: Size>(
    cell: &Cell,
    left: &Array<Entry<F, N>>,
    right: &Array<Entry<F, N>>,
    sums: &mut Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    n: usize,
) {
    let grid = comptime![cell.grid];
    if comptime![grid.is_solo()] {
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
fn square<F: Real, N: Size>(
    cell: &Cell,
    x: &Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    n: usize,
) -> Array<Entry<F, N>> {
    let grid = comptime![cell.grid];
    let mut sums = zeros::<F, N>(grid);
    if comptime![grid.is_solo()] {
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
fn zeros<F: Real, N: Size>(#[comptime] grid: Grid) -> Array<Entry<F, N>> {
    let mut blocks = Array::<Entry<F, N>>::new(grid.len());
    #[unroll]
    for index in 0..grid.len() {
        blocks[index] = zero::<F, N>();
    }
    blocks
}

/// The 1-norm of the first layer.
#[cube]
fn block_norm<F: Real, N: Size>(blocks: &Array<Entry<F, N>>, #[comptime] block: usize) -> F {
    let mut norm = F::new(0.0);
    #[unroll]
    for col in 0..block {
        let mut sum = taylor::size(blocks[col]);
        #[unroll]
        for row in 1..block {
            sum += taylor::size(blocks[row * block + col]);
        }
        norm = max(norm, sum);
    }
    norm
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
    if n == capacity && count - first >= grid.teams {
        // Without padding, the cube's output is one stretch.
        let start = anchor(first * capacity * capacity + UNIT_POS as usize);
        #[unroll]
        for round in 0..area {
            let (team, row, col) = locate(UNIT_POS as usize + round * units, capacity);
            output[start + round * units] = stage[staged_at(team, row, col, grid)];
        }
    } else {
        for round in 0..area {
            let (team, row, col) = locate(UNIT_POS as usize + round * units, capacity);
            if first + team < count && row < n && col < n {
                output[((first + team) * n + row) * n + col] =
                    stage[staged_at(team, row, col, grid)];
            }
        }
    }
}
