//! Takes a matrix in global memory through the [`Stages`] of its reduction.

use cubecl::prelude::*;

use super::streamed::{
    pending_len, {self},
};
use super::{dealt, panels, tail};
use crate::decomp::eigh::Problem;
use crate::decomp::eigh::back_transform::{BackTransform, Panels};
use crate::decomp::eigh::plan::{Rest, Stages};
use crate::decomp::eigh::tridiagonal::Reduced;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Buffer, Gpu, status};

pub(in crate::decomp::eigh) fn reduce<F: Real>(gpu: &Gpu, problem: &Problem) -> Reduced {
    let batch = problem.batch;
    let reduced = Reduced::alloc::<F>(gpu, batch, BackTransform::Panels(Panels::of(batch.order)));
    let (a, pending) = (gpu.alloc::<F>(batch.scalars()), streamed::alloc_pending::<F>(gpu, batch));
    load::<F>(gpu, problem, &reduced, &a, &pending);

    let Stages { in_panels, rest } = Stages::choose(&gpu.limits, batch);
    if in_panels > 0 {
        panels::reduce::<F>(gpu, batch, &a, &reduced, in_panels);
    }
    match rest {
        Rest::Dealt(deal) => dealt::reduce::<F>(gpu, batch, deal, &a, &reduced),
        Rest::Streamed { tail } => {
            let end = in_panels.max(batch.order - tail.map_or(0, |tail| tail.capacity));
            let pending = streamed::reduce::<F>(gpu, batch, &a, &reduced, in_panels..end, pending);
            if let Some(residence) = tail {
                tail::reduce::<F>(gpu, batch, batch.order - end, residence, [a, pending], &reduced);
            }
        }
    }
    reduced
}

fn load<F: Real>(gpu: &Gpu, problem: &Problem, reduced: &Reduced, a: &Buffer, pending: &Buffer) {
    let Problem { batch, lower, .. } = problem;
    let Reduced { tridiagonal, reflectors } = reduced;
    let plane = gpu.limits.plane;
    let row_largest = gpu.alloc::<u32>(batch.lines());
    let rows = reflectors.count.max(batch.order);
    // SAFETY: `eigh_with` checked the input, and `reduce` allocated the rest for `batch`.
    unsafe {
        screen_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            lower.buffer.arg::<F>(),
            lower.view(),
            row_largest.arg::<u32>(),
            batch.count,
            batch.order,
            plane,
        );
        load_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * rows * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            lower.buffer.arg::<F>(),
            lower.view(),
            row_largest.arg::<u32>(),
            a.arg::<F>(),
            pending.arg::<F>(),
            tridiagonal.largest.arg::<u32>(),
            tridiagonal.progress.arg::<u32>(),
            reflectors.rows.arg::<F>(),
            reflectors.taus.arg::<F>(),
            batch.count,
            batch.order,
            reflectors.count,
            plane,
        );
    }
}

/// A plane per row: its largest magnitude up to the diagonal.
#[cube(launch_unchecked)]
fn screen_rows<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    row_largest: &mut [u32],
    count: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let line = team.flat_index();
    if line < count * n {
        let row = line % n;
        let view = view.matrix(line / n);
        let mut largest = 0u32;
        for col in range_stepped(team.lane, row + 1, plane) {
            largest = max(largest, entry_magnitude(view.read_lower(input, row, col)));
        }
        let largest = team.greatest::<u32>(largest);
        if team.leads() {
            row_largest[line] = largest;
        }
    }
}

/// A plane per row: fills both triangles of `a`, normalised, and clears the reflectors.
#[cube(launch_unchecked)]
fn load_rows<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    row_largest: &[u32],
    a: &mut [Entry<F, N>],
    pending: &mut [Entry<F, N>],
    largest: &mut [u32],
    progress: &mut [u32],
    reflectors: &mut [Entry<F, N>],
    taus: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    reflector_count: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let rows = max(reflector_count, n);
    let matrix = team.flat_index() / rows;
    let row = team.flat_index() % rows;
    if matrix < count {
        let mut magnitude = 0u32;
        for i in range_stepped(team.lane, n, plane) {
            magnitude = max(magnitude, row_largest[matrix * n + i]);
        }
        let magnitude = team.greatest::<u32>(magnitude);

        if row < n {
            let view = view.matrix(matrix);
            for col in range_stepped(team.lane, n, plane) {
                let stored = view.read_lower(input, max(row, col), min(row, col));
                a[(matrix * n + row) * n + col] =
                    normalize(select(col > row, conj(stored), stored), magnitude);
            }
        }
        if row < reflector_count {
            for col in range_stepped(team.lane, n, plane) {
                reflectors[(matrix * reflector_count + row) * n + col] = zero::<F, N>();
            }
            if team.leads() {
                taus[matrix * reflector_count + row] = zero::<F, N>();
            }
        }
        if row == 0 {
            for i in range_stepped(team.lane, pending_len(n), plane) {
                pending[matrix * pending_len(n) + i] = zero::<F, N>();
            }
            if team.leads() {
                largest[matrix] = magnitude;
                progress[matrix] = status::OK;
            }
        }
    }
}
