//! Moves the rows and columns that a panel has chosen to their positions.

use cubecl::prelude::*;

use super::workspace::{Bounds, PANEL, Round, Workspace};
use crate::device::{FLAT_UNITS, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Operand;

pub(super) fn apply<F: Real>(gpu: &Gpu, work: &Workspace, round: &Round) {
    let batch = work.spec.batch;
    // The products move in the same launch as the columns, since they share no entry.
    for (entries, rows) in [(work.entries.clone(), PANEL), (work.entries.transposed(), 0)] {
        let rows = batch.order + rows;
        // SAFETY: both have as many columns as the batch's order, and a move names columns below that.
        unsafe {
            move_within_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * rows * PANEL),
                gpu.flat_dim(),
                batch.dtype.parts(),
                StackLaunch::new(entries.arg(), work.products.buffer().arg::<F>(), rows),
                work.moves.arg::<u32>(),
                round.arg(),
            );
        }
    }
}

/// So many `rows` for each matrix: those of `upper`, and then those of its dense products.
#[derive(CubeType, CubeLaunch)]
struct Stack<F: Real, N: Size> {
    upper: Operand<F, N>,
    products: Box<[Entry<F, N>]>,
    rows: usize,
}

#[cube]
impl<F: Real, N: Size> Stack<F, N> {
    fn product_at(&self, matrix: usize, row: usize, col: usize) -> usize {
        (matrix * PANEL + row - self.upper.rows) * self.upper.cols + col
    }

    fn get(&self, matrix: usize, row: usize, col: usize) -> Entry<F, N> {
        if row < self.upper.rows {
            self.upper.read(matrix, row, col)
        } else {
            self.products[self.product_at(matrix, row, col)]
        }
    }

    fn set(&mut self, matrix: usize, row: usize, col: usize, x: Entry<F, N>) {
        if row < self.upper.rows {
            let at = self.upper.view.matrix(matrix).index(row, col);
            self.upper.entries[at] = x;
        } else {
            let at = self.product_at(matrix, row, col);
            self.products[at] = x;
        }
    }
}

/// A unit per slot of the panel, in each of a few rows. Every entry that moves is read before any is written.
#[cube(launch_unchecked)]
fn move_within_rows<F: Real, N: Size>(x: &mut Stack<F, N>, moves: &[u32], round: Bounds) {
    let (count, rows) = (x.upper.count, x.rows);
    // A load whose value is stored before the barrier cannot be put off until after it.
    let mut held = Shared::<[Entry<F, N>]>::new_slice(comptime![2 * FLAT_UNITS]);
    let (unit, slot) = (UNIT_POS as usize, flat_pos() % PANEL);
    let (matrix, row) = (min(flat_pos() / PANEL / rows, count - 1), flat_pos() / PANEL % rows);
    let (start, first) = (round.starts[matrix] as usize, matrix * 2 * PANEL);
    let is_active = flat_pos() / PANEL < count * rows && start + slot < round.ends[matrix] as usize;
    if is_active {
        held[2 * unit] = x.get(matrix, row, moves[first + slot] as usize);
        held[2 * unit + 1] = x.get(matrix, row, start + slot);
    }
    sync_cube();
    if is_active {
        x.set(matrix, row, start + slot, held[2 * unit]);
        // A column that stays within the panel is written by the slot that it comes to.
        let destination = moves[first + PANEL + slot] as usize;
        if destination >= round.ends[matrix] as usize {
            x.set(matrix, row, destination, held[2 * unit + 1]);
        }
    }
}
