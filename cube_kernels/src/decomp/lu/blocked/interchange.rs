//! Makes a panel's interchanges in all columns, as LAPACK's `?laswp` does.

use std::ops::Range;

use cubecl::prelude::*;

use super::workspace::{Elimination, PANEL, Workspace};
use crate::device::{FLAT_UNITS, Gpu, cube_pos};
use crate::scalar::*;

/// The columns that each unit takes.
const RUN: usize = 4;
/// Those of a cube.
const STRIP: usize = RUN * FLAT_UNITS / PANEL;

pub(super) fn apply<F: Real>(gpu: &Gpu, work: &Workspace, steps: Range<usize>) {
    let shape = work.lu.shape();
    assert!(steps.len() <= PANEL && steps.end <= work.steps());
    // SAFETY: the steps were just checked against the workspace, and their pivots name its rows.
    unsafe {
        interchange_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(shape.count * shape.cols.div_ceil(STRIP)),
            gpu.flat_dim(),
            shape.dtype.parts(),
            work.arg(),
            steps.start,
            steps.end,
        );
    }
}

/// A unit per step and run of columns. It fills the row of its step, and that of its pivot. Units whose pivots are the same
/// row write the same entries.
#[cube(launch_unchecked)]
fn interchange_rows<F: Real, N: Size>(work: &mut Elimination<F, N>, first: usize, end: usize) {
    let (unit, cols) = (UNIT_POS as usize, work.lu.cols);
    let strips = (cols + STRIP - 1) / STRIP;
    let matrix = min(cube_pos() / strips, work.lu.count - 1);
    let left = cube_pos() % strips * STRIP + unit / PANEL * RUN;
    let step = min(first + unit % PANEL, end - 1);
    let partner = work.pivots[matrix * work.steps + step] as usize;
    let (of_step, of_partner) =
        (work.source(matrix, step, first, end), work.source(matrix, partner, first, end));
    let view = work.lu.view.matrix(matrix);

    // Passing through shared memory keeps every load ahead of the barrier.
    let mut moving = Shared::<[Entry<F, N>]>::new_slice(comptime![2 * RUN * FLAT_UNITS]);
    #[unroll]
    for i in 0..RUN {
        let col = min(left + i, cols - 1);
        moving[2 * i * FLAT_UNITS + unit] = work.lu.entries[view.index(of_step, col)];
        moving[(2 * i + 1) * FLAT_UNITS + unit] = work.lu.entries[view.index(of_partner, col)];
    }
    sync_cube();
    #[unroll]
    for i in 0..RUN {
        let col = left + i;
        if col < cols && cube_pos() / strips == matrix {
            if of_step != step {
                work.lu.entries[view.index(step, col)] = moving[2 * i * FLAT_UNITS + unit];
            }
            if of_partner != partner {
                work.lu.entries[view.index(partner, col)] = moving[(2 * i + 1) * FLAT_UNITS + unit];
            }
        }
    }
}
