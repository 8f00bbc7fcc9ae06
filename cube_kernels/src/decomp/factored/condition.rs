//! The rounds of the [estimate](super::estimate) for factors in global memory, with a group for each matrix or solution.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::solve::{PROBES, SOLUTION_ROUND, Weights};

use super::estimate::{Estimate, Factor, Spread};
use super::factors::{Factors, Triangles};
use super::spread::{self, spread_rounds};
use super::tasks::{Tasks, TrianglesArg};
use crate::dense::substitution::{burst, known_len};
use crate::dense::triangles;
use crate::device::{Buffer, Gpu, Limits};
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::Matrices;

/// The `status` of the factors, if they have one, with what the rounds that need no solution add to it. For large matrices it
/// synchronises with the device.
pub fn condition(gpu: &Gpu, factors: &Factors, status: Option<&Buffer>) -> Buffer {
    /// From this order on, reading along rows would take longer than a copy.
    const LEAST_COPIED: usize = 192;
    let (batch, mut triangles) = (factors.system.batch, factors.triangles());
    if spread::suits(gpu, batch) {
        return with_precision!(batch.dtype.precision, spread_rounds(gpu, factors, status, None));
    }
    let is_row_major = triangles.iter().flatten().any(|(_, a)| a.strides().row != 1);
    if is_row_major && batch.order >= LEAST_COPIED {
        triangles = column_major(gpu, triangles);
    }
    let output =
        with_precision!(batch.dtype.precision, launch(gpu, factors, triangles, status, None));
    // It can run while the launches of a solve are prepared.
    gpu.submit();
    output
}

/// False only if no matrix needs [`solution_status`]. It synchronises with the device where that would.
pub fn may_be_marginal(gpu: &Gpu, batch: Batch, conditions: &Buffer) -> bool {
    !spread::suits(gpu, batch) || spread::has_marginal(gpu, batch, conditions)
}

/// The status of each solution `x`, from that of its matrix in `conditions`. Consecutive ones may share their factors. For
/// large matrices it synchronises with the device.
pub fn solution_status(gpu: &Gpu, factors: &Factors, x: &Matrices, conditions: &Buffer) -> Buffer {
    let (batch, status) = (factors.system.batch, Some(conditions));
    if spread::suits(gpu, batch) && x.shape().count == batch.count {
        with_precision!(batch.dtype.precision, spread_rounds(gpu, factors, status, Some(x)))
    } else {
        with_precision!(
            batch.dtype.precision,
            launch(gpu, factors, factors.triangles(), status, Some(x))
        )
    }
}

/// Both triangles in one copy.
fn column_major(gpu: &Gpu, triangles: Triangles) -> Triangles {
    let copy = match &triangles {
        [Some((_, lower)), Some((_, upper))] if lower.strides() != upper.strides() => {
            triangles::combine(gpu, lower, Weights::FROM_LOWER).adjoint()
        }
        [Some((_, a)), _] | [_, Some((_, a))] => {
            triangles::combine(gpu, &a.transposed(), Weights::own([1.0; 3])).transposed()
        }
        [None, None] => unreachable!("a system has a factor"),
    };
    triangles.map(|factor| factor.map(|(triangle, _)| (triangle, copy.clone())))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Layout {
    group: RowGroupConfig,
    spread: Spread,
}

impl Layout {
    fn choose(limits: &Limits, Batch { order, dtype, .. }: Batch) -> Self {
        // Beyond this, a unit has too few registers for its probes and its loads.
        let most_units = if dtype.entry_bytes() > 4 { 512 } else { 1024 };
        let rows = order.next_power_of_two().max(4);
        let group = RowGroupConfig::new(limits, rows.min(most_units));
        let fits = |&tile: &usize| {
            group.fits(
                limits,
                (group.squares_len(tile) + known_len(group, tile, PROBES)) * dtype.entry_bytes(),
            )
        };
        let tile =
            [64, 32, 16].map(|tile| tile.min(group.width)).into_iter().find(fits).unwrap_or(4);
        let burst = burst(dtype).min(tile);
        Self {
            group,
            spread: Spread { slots: rows.div_ceil(group.width), tile, burst, is_global: true },
        }
    }
}

fn launch<F: Real>(
    gpu: &Gpu,
    factors: &Factors,
    triangles: Triangles,
    status: Option<&Buffer>,
    x: Option<&Matrices>,
) -> Buffer {
    let (batch, count) = (factors.system.batch, x.unwrap_or(&factors.entries).shape().count);
    let (layout, output) = (Layout::choose(&gpu.limits, batch), gpu.alloc::<u32>(count));
    // SAFETY: both triangles are views of one buffer with the factors' shape. The tasks check the rest.
    unsafe {
        measure_errors::launch_unchecked::<F>(
            &gpu.client,
            layout.group.cubes(gpu, count),
            layout.group.dim(),
            batch.dtype.parts(),
            TrianglesArg::of(factors, &triangles),
            Tasks::of(gpu, factors, x, status, &output),
            layout,
        );
    }
    output
}

#[cube]
fn of_matrix(factor: &Factor, matrix: usize) -> Factor {
    Factor { view: factor.view.matrix(matrix), diagonal: factor.diagonal }
}

/// A group per task.
#[cube(launch_unchecked)]
fn measure_errors<F: Real, N: Size>(
    a: TrianglesArg<F, N>,
    tasks: &mut Tasks<F, N>,
    #[comptime] layout: Layout,
) {
    let mut group = RowGroup::new(layout.group);
    let (n, task) = (a.stored.rows, min(group.task(), tasks.x.count - 1));
    let matrix = task / (tasks.x.count / a.stored.count);
    let word = tasks.given_status(task);
    let (lower, upper) = (of_matrix(&a.lower, matrix), of_matrix(&a.upper, matrix));
    let mut estimate = Estimate::<F, N>::new(&group, lower, upper, n, group.row, layout.spread);

    let single = comptime![layout.spread.slots == 1];
    #[unroll(single)]
    for slot in 0..comptime![layout.spread.slots] {
        let row = min(estimate.row_of(slot), n - 1);
        let mut solution = 0u32;
        let mut size = F::new(1.0);
        if tasks.are_solutions == 0 {
            size = a.first_size(matrix, row);
        } else {
            solution = a.solution_size(&*tasks, task, row, 0usize, 1usize);
        }
        estimate.sizes[slot] = size;
        estimate.solution[slot] = solution;
    }

    let first = select(tasks.are_solutions != 0, SOLUTION_ROUND, 0u32);
    let word = estimate.run(
        &mut group,
        &a.stored.entries,
        word,
        first,
        SOLUTION_ROUND + tasks.are_solutions,
    );
    if group.row == 0 && task == group.task() {
        tasks.new_status[task] = word;
    }
}
