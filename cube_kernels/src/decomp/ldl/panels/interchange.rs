//! Moves the lines that a panel has chosen to their positions.

use cubecl::prelude::*;

use super::super::plan::PANEL;
use super::{Round, Work};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::View;
use crate::{Gpu, Matrices};

pub(super) fn apply<F: Real>(gpu: &Gpu, work: &Work, round: &Round) {
    let batch = work.spec.batch;
    let entries = Matrices::dense(work.entries.clone(), batch.order, batch.order);
    let products = Matrices::dense(work.products.clone(), PANEL, batch.order);
    for (matrices, rows) in
        [(entries.clone(), batch.order), (entries.transposed(), batch.order), (products, PANEL)]
    {
        // SAFETY: each has `rows` rows of the batch's order, and a move names lines below that.
        unsafe {
            move_within_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * rows * PANEL),
                gpu.flat_dim(),
                batch.dtype.parts(),
                matrices.buffer.arg::<F>(),
                matrices.view(),
                work.moves.arg::<u32>(),
                round.start.arg::<u32>(),
                round.end.arg::<u32>(),
                batch.count,
                rows,
            );
        }
    }
}

/// A unit per slot of the panel, in each of a few rows. Every entry that moves is read before any is written.
#[cube(launch_unchecked)]
fn move_within_rows<F: Real, N: Size>(
    matrices: &mut [Entry<F, N>],
    view: View,
    moves: &[u32],
    starts: &[u32],
    ends: &[u32],
    count: usize,
    rows: usize,
) {
    // A load whose value is stored before the barrier cannot be put off until after it.
    let mut held = Shared::<[Entry<F, N>]>::new_slice(comptime![2 * Gpu::FLAT_UNITS]);
    let (unit, slot) = (UNIT_POS as usize, flat_pos() % PANEL);
    let (matrix, row) = (min(flat_pos() / PANEL / rows, count - 1), flat_pos() / PANEL % rows);
    let (view, start, first) = (view.matrix(matrix), starts[matrix] as usize, matrix * 2 * PANEL);
    let is_active = flat_pos() / PANEL < count * rows && start + slot < ends[matrix] as usize;
    if is_active {
        held[2 * unit] = matrices[view.index(row, moves[first + slot] as usize)];
        held[2 * unit + 1] = matrices[view.index(row, start + slot)];
    }
    sync_cube();
    if is_active {
        matrices[view.index(row, start + slot)] = held[2 * unit];
        // A line that stays within the panel is written by the slot that it comes to.
        let destination = moves[first + PANEL + slot] as usize;
        if destination >= ends[matrix] as usize {
            matrices[view.index(row, destination)] = held[2 * unit + 1];
        }
    }
}
