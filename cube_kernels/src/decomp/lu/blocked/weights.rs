//! Finds the [weights of the rows](eigencube_base::lu) of squares, with a launch for each half of a sweep.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, MAX_WEIGHT_SWEEPS, ROWS};

use super::super::problem::NO_EXPONENT;
use super::super::sinkhorn::{col_weight, has_moved, is_uneven, power_of, row_weight};
use super::workspace::{Records, Workspace};
use crate::device::{Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand};

/// The sweeps between two synchronisations.
const SWEEPS_PER_CHECK: u32 = 8;

#[derive(CubeType, CubeLaunch)]
struct Iteration<F: Real> {
    /// For each matrix, those of the rows and then those of the columns.
    weights: Box<[F]>,
    /// For each matrix, the last sweep that it is known to need. They count from 1.
    needed: Box<[u32]>,
    dims: Dims,
    sweep: u32,
}

#[cube]
impl<F: Real> Iteration<F> {
    fn slot(&self, matrix: usize, axis: usize, line: usize) -> usize {
        (2 * matrix + axis) * self.dims.n + line
    }
}

/// Adds them to the exponents. While launches are being captured, it launches every sweep.
pub(super) fn weigh_rows<F: Real>(gpu: &Gpu, work: &Workspace, a: &Matrices) {
    let batch = a.batch();
    assert_eq!(a.shape(), work.lu.shape());
    let (rows, needed) = (batch.total_rows(), gpu.alloc::<u32>(batch.count));
    let weights = gpu.alloc::<F>(2 * rows);
    let iteration = |sweep| {
        IterationLaunch::new(weights.arg::<F>(), needed.arg::<u32>(), Dims::of(batch), sweep)
    };
    let is_settled = |sweep: u32| {
        sweep % SWEEPS_PER_CHECK == 1
            && !gpu.is_capturing()
            && gpu.greatest(&needed, batch.count) < sweep
    };
    let [per_matrix, per_line] = [batch.count, rows].map(|tasks| gpu.limits.lanes_per_task(tasks));
    // SAFETY: each buffer was allocated for `batch`, which was just checked against the workspace.
    unsafe {
        start_weights::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * per_matrix),
            gpu.flat_dim(),
            work.records(),
            iteration(0),
            LaneConfig::of(gpu, per_matrix),
        );
        if is_settled(1) {
            return;
        }
        for sweep in (1..=MAX_WEIGHT_SWEEPS).take_while(|&sweep| sweep == 1 || !is_settled(sweep)) {
            for (axis, x) in [(COLS, a.transposed()), (ROWS, a.clone())] {
                weigh_lines::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(rows * per_line),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    x.arg(),
                    axis,
                    work.records(),
                    iteration(sweep),
                    LaneConfig::of(gpu, per_line),
                );
            }
        }
        round_weights::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(rows),
            gpu.flat_dim(),
            iteration(0),
            work.records(),
        );
    }
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn start_weights<F: Real>(records: Records, iteration: &mut Iteration<F>, lanes: LaneConfig) {
    let (group, n) = (lanes.group(), iteration.dims.n);
    let matrix = min(group.flat_index(), iteration.dims.count - 1);
    let mut top = NO_EXPONENT.runtime();
    for line in range_stepped(group.lane, n, group.lanes) {
        top = max(top, records.indices.exponent(matrix, ROWS, line));
    }
    let top = group.greatest::<i32>(top);
    let mut needed = 0u32;
    for line in range_stepped(group.lane, n, group.lanes) {
        let (row, col) = (
            records.indices.exponent(matrix, ROWS, line),
            records.indices.exponent(matrix, COLS, line),
        );
        needed |= u32::cast_from(is_uneven(row, top, col));
        let slot = iteration.slot(matrix, ROWS, line);
        iteration.weights[slot] = F::new(1.0);
    }
    let needed = group.greatest::<u32>(needed);
    if group.leads() {
        iteration.needed[matrix] = needed;
    }
}

/// A lane group per row of `x`, which is a line of `A` along this `axis`. Rows that race to ask for another sweep all write
/// the same word, and those that read it take part either way.
#[cube(launch_unchecked)]
fn weigh_lines<F: Real, N: Size>(
    x: Operand<F, N>,
    axis: usize,
    records: Records,
    iteration: &mut Iteration<F>,
    lanes: LaneConfig,
) {
    let (group, n) = (lanes.group(), x.rows);
    let task = min(group.flat_index(), x.count * n - 1);
    let (matrix, line) = (task / n, task % n);
    let takes_part = iteration.needed[matrix] >= iteration.sweep;
    let own = records.indices.exponent(matrix, axis, line);
    let mut sum = F::new(0.0);
    for other in range_stepped(group.lane, select(takes_part, n, 0usize), group.lanes) {
        let entry = shifted(
            x.read(matrix, line, other),
            -own - records.indices.exponent(matrix, 1 - axis, other),
        );
        sum = fma(iteration.weights[iteration.slot(matrix, 1 - axis, other)], l1_size(entry), sum);
    }
    let (sum, slot) = (group.sum::<F>(sum), iteration.slot(matrix, axis, line));
    if takes_part && group.leads() && group.flat_index() == task {
        let next = select(axis == ROWS, row_weight::<F>(sum), col_weight::<F>(sum));
        if axis == ROWS && has_moved::<F>(iteration.weights[slot], next) {
            iteration.needed[matrix] = iteration.sweep + 1;
        }
        iteration.weights[slot] = next;
    }
}

/// A unit per row.
#[cube(launch_unchecked)]
fn round_weights<F: Real>(iteration: Iteration<F>, records: &mut Records) {
    let (matrix, row) = (flat_pos() / iteration.dims.n, flat_pos() % iteration.dims.n);
    if matrix < iteration.dims.count {
        let power = power_of::<F>(iteration.weights[iteration.slot(matrix, ROWS, row)]);
        let given = records.indices.exponent(matrix, ROWS, row);
        records.indices.set_exponent(matrix, ROWS, row, given - power);
    }
}
