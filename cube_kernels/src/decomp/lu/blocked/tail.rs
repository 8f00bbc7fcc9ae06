//! Eliminates the last rows, once a group has a unit for each. Launches then cost more than their work, so each panel gets only one.
//!
//! That launch has a group for every [strip](super::strip) from the panel on. Each repeats the steps of the panel before, and the first
//! then eliminates its own columns, while the others may still be at work. This is look-ahead: Strazdins, "A comparison of lookahead
//! and algorithmic blocking techniques for parallel matrix factorization" (1998). The rows move only once, at the end.

use cubecl::prelude::*;

use super::strip::{Config, MOST_UNITS, Strip};
use super::workspace::{Elimination, PANEL, Workspace};
use crate::device::{Gpu, Limits, cube_dim, cube_pos};
use crate::group::RowGroup;
use crate::scalar::*;

/// The columns whose rows a cube moves.
const RUN: usize = 2;

/// The step at which it begins, for matrices with so many `rows`.
pub(super) fn corner(limits: &Limits, rows: usize) -> usize {
    rows.saturating_sub(MOST_UNITS.min(limits.units)).next_multiple_of(PANEL)
}

/// Takes the steps from the [`corner`] on, with their interchanges in all columns.
pub(super) fn eliminate<F: Real>(gpu: &Gpu, work: &Workspace, corner: usize) {
    let (shape, parts) = (work.lu.shape(), work.lu.shape().dtype.parts());
    let (rows, cols) = (shape.rows - corner, shape.cols - corner);
    let config = Config::new(&gpu.limits, shape.dtype, rows);
    assert!(config.slots == 1);
    // Two, since a launch reads the positions while its first group changes them.
    let mut positions = [(); 2].map(|()| gpu.alloc::<u32>(shape.count * rows));
    // SAFETY: each unit stops at the last row and column. The positions were just allocated for those rows, which they permute.
    unsafe {
        for first in (0..cols.min(rows + config.cols)).step_by(config.cols) {
            let strips = (cols - first).div_ceil(config.cols);
            // Nothing comes before the first panel, so the other strips wait.
            let strips = if first == 0 { 1 } else { strips };
            look_ahead::launch_unchecked::<F>(
                &gpu.client,
                config.group.cubes(gpu, shape.count * strips),
                config.group.dim(),
                parts,
                work.arg(),
                PositionsLaunch::new(positions[0].arg::<u32>(), positions[1].arg::<u32>()),
                StageLaunch::new(corner, first, strips),
                config,
            );
            positions.reverse();
            gpu.pass_on(corner + first == 0);
        }
        move_to_positions::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(shape.count * shape.cols.div_ceil(RUN)),
            cube_dim(config.group.width),
            parts,
            work.arg(),
            positions[0].arg::<u32>(),
            corner,
            config.group.width,
        );
    }
}

/// Those of each row from the corner on, before and after a panel.
#[derive(CubeType, CubeLaunch)]
struct Positions {
    before: Box<[u32]>,
    after: Box<[u32]>,
}

#[derive(CubeType, CubeLaunch)]
struct Stage {
    corner: usize,
    /// The panel's first column, counted from the corner.
    first: usize,
    /// Per matrix.
    strips: usize,
}

#[cube(launch_unchecked)]
fn look_ahead<F: Real, N: Size>(
    work: &mut Elimination<F, N>,
    positions: &mut Positions,
    stage: Stage,
    #[comptime] config: Config,
) {
    let mut group = RowGroup::new(config.group);
    // The panels come first, so that none waits for a multiprocessor.
    let (matrix, number) = (cube_pos() % work.lu.count, cube_pos() / work.lu.count);
    if number >= stage.strips {
        terminate!();
    }
    let (rows, cols) = (work.lu.rows - stage.corner, work.lu.cols - stage.corner);
    let left = stage.first + number * config.cols;
    let right = min(left + config.cols, cols);
    let (has_row, own) = (group.row < rows, matrix * rows + group.row);

    let mut strip = Strip::<F, N>::new(&*work, matrix, stage.corner, group.row, config);
    if has_row && stage.first > 0 {
        strip.positions[0] = positions.before[own] as usize;
    }
    strip.load(&*work, left, right);
    let previous = max(stage.first, config.cols) - config.cols;
    let end = min(stage.first, rows);
    // Each multiplier is loaded a step early, which hides most of its latency.
    let mut next = work.lu.entries[strip.index(0usize, previous)];
    for k in previous..end {
        strip.multipliers[0] = select(strip.positions[0] > k, next, zero::<F, N>());
        next = work.lu.entries[strip.index(0usize, min(k + 1, end - 1))];
        strip.repeat_step(k, 0usize);
    }
    if stage.first > 0 && strip.positions[0] >= previous {
        strip.store(work, left, right);
    }
    // The panel's pivot rows may take the place of those.
    sync_cube();

    if number == 0 {
        for k in left..min(right, rows) {
            strip.eliminate(&mut group, work, k);
        }
        strip.store_upper(work, left, right);
        if has_row {
            positions.after[own] = strip.positions[0] as u32;
        }
    }
}

/// A unit per row from the `corner` on, and a cube per run of columns.
#[cube(launch_unchecked)]
fn move_to_positions<F: Real, N: Size>(
    work: &mut Elimination<F, N>,
    positions: &[u32],
    corner: usize,
    #[comptime] units: usize,
) {
    let (unit, rows, cols) = (UNIT_POS as usize, work.lu.rows - corner, work.lu.cols);
    let runs = (cols + RUN - 1) / RUN;
    let (matrix, left) = (cube_pos() / runs, cube_pos() % runs * RUN);
    let takes_part = matrix < work.lu.count && unit < rows;
    let view = work.lu.view.matrix(matrix).block(corner, 0usize);
    let mut moving = Shared::<[Entry<F, N>]>::new_slice(comptime![RUN * units]);
    if takes_part {
        let position = positions[matrix * rows + unit] as usize;
        #[unroll]
        for i in 0..RUN {
            moving[i * units + position] =
                work.lu.entries[view.index(unit, min(left + i, cols - 1))];
        }
    }
    sync_cube();
    #[unroll]
    for i in 0..RUN {
        if takes_part && left + i < cols {
            work.lu.entries[view.index(unit, left + i)] = moving[i * units + unit];
        }
    }
}
