//! The [`excess`](balance::excess) of each direction, as its matrix's frame sees it.

use cubecl::prelude::*;

use super::super::balance;
use super::survey::{Findings, Survey};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Gpu, Matrices};

/// An `i32` per matrix.
pub(super) fn excess<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    direction: &Matrices,
    survey: &Survey,
) -> Buffer {
    let plane = gpu.limits.plane;
    let of_rows = gpu.alloc::<u32>(batch.lines());
    let excess = gpu.alloc::<i32>(batch.count);
    // SAFETY: the entry point checked `direction` against `batch`, and the rest was allocated for it.
    unsafe {
        rank_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            direction.buffer.arg::<F>(),
            direction.view(),
            survey.arg(),
            of_rows.arg::<u32>(),
            batch.lines(),
            batch.order,
            plane,
        );
        excess_of_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * plane),
            gpu.flat_dim(),
            of_rows.arg::<u32>(),
            excess.arg::<i32>(),
            batch.count,
            batch.order,
            plane,
        );
    }
    excess
}

/// A plane per row.
#[cube(launch_unchecked)]
fn rank_rows<F: Real, N: Size>(
    direction: &[Entry<F, N>],
    view: View,
    findings: Findings,
    heights: &mut [u32],
    lines: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let line = min(team.flat_index(), lines - 1);
    let (matrix, row) = (line / n, line % n);
    let (view, frame) = (view.matrix(matrix), findings.frame::<F>(matrix));
    let mut height = 0u32;
    for col in range_stepped(team.lane, n, team.lanes) {
        let tilt = findings.tilt(&frame, matrix * n, row, col);
        height = max(height, balance::height(direction[view.index(row, col)], tilt));
    }
    let height = team.greatest::<u32>(height);
    if team.leads() && team.flat_index() < lines {
        heights[line] = height;
    }
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn excess_of_rows<F: Real>(
    heights: &[u32],
    excess: &mut [i32],
    count: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let matrix = min(team.flat_index(), count - 1);
    let mut height = Array::<u32>::new(1usize);
    team.greatest_of_records::<u32>(heights, matrix * n, n, &mut height, 1usize);
    if team.leads() && team.flat_index() < count {
        excess[matrix] = balance::excess::<F>(height[0]);
    }
}
