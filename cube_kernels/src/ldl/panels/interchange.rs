//! Moves the lines that a panel has chosen to their positions.

use cubecl::prelude::*;

use super::super::plan::PANEL;
use super::{Round, Work};
use crate::gpu::flat_pos;
use crate::matrices::View;
use crate::scalar::*;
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
                gpu.flat_cubes(batch.count * rows),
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

/// A unit per row. It reads every entry that moves before it writes any.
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
    let (matrix, row) = (flat_pos() / rows, flat_pos() % rows);
    if matrix < count {
        let (view, start) = (view.matrix(matrix), starts[matrix] as usize);
        let (done, first) = (ends[matrix] as usize - start, matrix * 2 * PANEL);
        let mut arriving = Array::<Entry<F, N>>::new(PANEL);
        let mut leaving = Array::<Entry<F, N>>::new(PANEL);
        for slot in 0..done {
            arriving[slot] = matrices[view.index(row, moves[first + slot] as usize)];
            leaving[slot] = matrices[view.index(row, start + slot)];
        }
        for slot in 0..done {
            matrices[view.index(row, start + slot)] = arriving[slot];
            matrices[view.index(row, moves[first + PANEL + slot] as usize)] = leaving[slot];
        }
    }
}
