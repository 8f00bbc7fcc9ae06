//! How often each matrix is squared, from the ∞-norms of its powers.

use cubecl::prelude::*;
use eigencube_base::status;

use super::super::problem::Problem;
use super::super::taylor::{self, MEASURES};
use super::balance_stats::{BalanceStats, Stats};
use super::dual::Dual;
use super::powers::{PowerArrays, powers_arg};
use crate::device::{Buffer, Gpu};
use crate::group::LaneGroup;
use crate::scalar::*;

/// A word per matrix. For a value, this also sets the status from the input.
pub(super) fn squarings<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    powers: &[Dual; 4],
    stats: &BalanceStats,
) -> Buffer {
    let (batch, plane) = (problem.batch(), gpu.limits.plane);
    let of_rows = gpu.alloc::<F>(batch.total_rows() * MEASURES);
    let squarings = gpu.alloc::<u32>(batch.count);
    // SAFETY: every buffer was allocated for `batch`, or checked against it by the entry points.
    unsafe {
        measure_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            powers_arg(powers, 0),
            of_rows.arg::<F>(),
            plane,
        );
        count_squarings::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * plane),
            gpu.flat_dim(),
            MeasuresLaunch::new(of_rows.arg::<F>(), stats.arg()),
            CountsLaunch::new(
                squarings.arg::<u32>(),
                problem.status.arg::<u32>(),
                problem.direction().is_none(),
            ),
            plane,
        );
    }
    squarings
}

/// A plane per row.
#[cube(launch_unchecked)]
fn measure_rows<F: Real, N: Size>(
    powers: PowerArrays<F, N>,
    measures: &mut [F],
    #[comptime] plane: usize,
) {
    let n = powers.dims.n;
    let total_rows = powers.dims.count * n;
    let group = LaneGroup::full_plane(plane);
    let batch_row = min(group.flat_index(), total_rows - 1);
    let mut sums = Array::<F>::new(4usize);
    #[unroll]
    for which in 0..4usize {
        sums[which] = F::new(0.0);
    }
    for at in range_stepped(batch_row * n + group.lane, batch_row * n + n, group.lanes) {
        sums[0] += taylor::size(powers.first[at]);
        sums[1] += taylor::size(powers.second[at]);
        sums[2] += taylor::size(powers.third[at]);
        sums[3] += taylor::size(powers.sixth[at]);
    }
    #[unroll]
    for which in 0..4usize {
        sums[which] = group.sum::<F>(sums[which]);
    }
    if group.leads() && group.flat_index() < total_rows {
        #[unroll]
        for which in 0..4usize {
            measures[batch_row * MEASURES + which] = sums[which];
        }
        measures[batch_row * MEASURES + 4] = -re(powers.first[batch_row * n + batch_row % n]);
    }
}

/// What is known of each matrix: the [`MEASURES`] of its rows, and its scaling.
#[derive(CubeType, CubeLaunch)]
struct Measures<F: Real> {
    of_rows: Box<[F]>,
    stats: Stats,
}

/// The words that are written for each matrix.
#[derive(CubeType, CubeLaunch)]
struct Counts {
    squarings: Box<[u32]>,
    status: Box<[u32]>,
    #[cube(comptime)]
    sets_status: bool,
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn count_squarings<F: Real>(input: Measures<F>, output: &mut Counts, #[comptime] plane: usize) {
    let (count, n) = (input.stats.dims.count, input.stats.dims.n);
    let group = LaneGroup::full_plane(plane);
    let matrix = min(group.flat_index(), count - 1);
    let mut measures = Array::<F>::new(MEASURES);
    group.greatest_of_records::<F>(&input.of_rows, matrix * n, n, &mut measures, MEASURES);
    if group.leads() && group.flat_index() < count {
        let scaling = input.stats.scaling::<F>(matrix);
        let wanted = taylor::halvings::<F>(&measures, scaling.margin) + scaling.halvings as u32;
        // The bound holds but for rounding, and the host enqueues no more.
        output.squarings[matrix] = min(wanted, scaling.most_squarings());
        if comptime![output.sets_status] {
            output.status[matrix] = select(scaling.finite, status::OK, status::NON_FINITE);
        }
    }
}
