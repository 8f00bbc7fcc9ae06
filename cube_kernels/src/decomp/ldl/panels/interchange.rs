//! Moves the rows and columns that a panel has chosen to their positions.

use cubecl::prelude::*;

use super::workspace::{Bounds, PANEL, Round, Workspace};
use crate::device::{FLAT_UNITS, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Operand;

pub(super) fn apply<F: Real>(gpu: &Gpu, work: &Workspace, round: &Round) {
    for x in [&work.entries, &work.entries.transposed(), &work.products] {
        let shape = x.shape();
        // SAFETY: each has as many columns as the batch's order, and a move names columns below that.
        unsafe {
            move_within_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.count * shape.rows * PANEL),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                work.moves.arg::<u32>(),
                round.arg(),
            );
        }
    }
}

/// A unit per slot of the panel, in each of a few rows. Every entry that moves is read before any is written.
#[cube(launch_unchecked)]
fn move_within_rows<F: Real, N: Size>(x: &mut Operand<F, N>, moves: &[u32], round: Bounds) {
    let (count, rows) = (x.count, x.rows);
    // A load whose value is stored before the barrier cannot be put off until after it.
    let mut held = Shared::<[Entry<F, N>]>::new_slice(comptime![2 * FLAT_UNITS]);
    let (unit, slot) = (UNIT_POS as usize, flat_pos() % PANEL);
    let (matrix, row) = (min(flat_pos() / PANEL / rows, count - 1), flat_pos() / PANEL % rows);
    let (view, start, first) =
        (x.view.matrix(matrix), round.starts[matrix] as usize, matrix * 2 * PANEL);
    let is_active = flat_pos() / PANEL < count * rows && start + slot < round.ends[matrix] as usize;
    if is_active {
        held[2 * unit] = x.entries[view.index(row, moves[first + slot] as usize)];
        held[2 * unit + 1] = x.entries[view.index(row, start + slot)];
    }
    sync_cube();
    if is_active {
        x.entries[view.index(row, start + slot)] = held[2 * unit];
        // A column that stays within the panel is written by the slot that it comes to.
        let destination = moves[first + PANEL + slot] as usize;
        if destination >= round.ends[matrix] as usize {
            x.entries[view.index(row, destination)] = held[2 * unit + 1];
        }
    }
}
