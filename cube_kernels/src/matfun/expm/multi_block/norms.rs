//! How often each matrix is squared, from the ∞-norms of its powers.

use cubecl::prelude::*;

use super::super::taylor::{
    MEASURES, {self},
};
use super::super::{Problem, Task};
use super::Dual;
use super::survey::{Findings, Survey};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::{Buffer, Gpu, status};

/// A word per matrix. For a value, this also sets the status from the input.
pub(super) fn squarings<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    powers: &[Dual; 4],
    survey: &Survey,
) -> Buffer {
    let (batch, plane) = (problem.batch, gpu.limits.plane);
    let of_rows = gpu.alloc::<F>(batch.lines() * MEASURES);
    let squarings = gpu.alloc::<u32>(batch.count);
    let [first, second, third, sixth] = powers.each_ref().map(|power| power.value.arg::<F>());
    // SAFETY: every buffer was allocated for `batch`, or checked against it by the entry points.
    unsafe {
        measure_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            first,
            second,
            third,
            sixth,
            of_rows.arg::<F>(),
            batch.lines(),
            batch.order,
            plane,
        );
        count_squarings::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * plane),
            gpu.flat_dim(),
            of_rows.arg::<F>(),
            survey.arg(),
            squarings.arg::<u32>(),
            problem.status.arg::<u32>(),
            batch.count,
            batch.order,
            matches!(problem.task, Task::Value { .. }),
            plane,
        );
    }
    squarings
}

/// A plane per row.
#[cube(launch_unchecked)]
fn measure_rows<F: Real, N: Size>(
    first: &[Entry<F, N>],
    second: &[Entry<F, N>],
    third: &[Entry<F, N>],
    sixth: &[Entry<F, N>],
    measures: &mut [F],
    lines: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let line = min(team.flat_index(), lines - 1);
    let mut sums = Array::<F>::new(4usize);
    #[unroll]
    for which in 0..4usize {
        sums[which] = F::new(0.0);
    }
    for at in range_stepped(line * n + team.lane, line * n + n, team.lanes) {
        sums[0] += taylor::size(first[at]);
        sums[1] += taylor::size(second[at]);
        sums[2] += taylor::size(third[at]);
        sums[3] += taylor::size(sixth[at]);
    }
    #[unroll]
    for which in 0..4usize {
        sums[which] = team.sum::<F>(sums[which]);
    }
    if team.leads() && team.flat_index() < lines {
        #[unroll]
        for which in 0..4usize {
            measures[line * MEASURES + which] = sums[which];
        }
        measures[line * MEASURES + 4] = -re(first[line * n + line % n]);
    }
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn count_squarings<F: Real>(
    of_rows: &[F],
    findings: Findings,
    squarings: &mut [u32],
    codes: &mut [u32],
    count: usize,
    n: usize,
    #[comptime] sets_status: bool,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let matrix = min(team.flat_index(), count - 1);
    let mut measures = Array::<F>::new(MEASURES);
    team.greatest_of_records::<F>(of_rows, matrix * n, n, &mut measures, MEASURES);
    if team.leads() && team.flat_index() < count {
        let frame = findings.frame::<F>(matrix);
        let wanted = taylor::halvings::<F>(&measures, frame.margin) + frame.halvings as u32;
        // The bound holds but for rounding, and the host enqueues no more.
        squarings[matrix] = min(wanted, frame.most_squarings());
        if sets_status {
            codes[matrix] = select(frame.finite, status::OK, status::NON_FINITE);
        }
    }
}
