//! Takes a matrix in global memory through the [`Stages`] of its reduction.

use cubecl::prelude::*;
use eigencube_base::status;

use super::one_cube::OnChipLayout;
use super::row_cyclic::{self, RowCyclicPlan};
use super::streamed::{self, Trailing, pending_len};
use super::{panels, tail};
use crate::decomp::eigh::reflectors::{BackTransform, Panels, ReflectorRows};
use crate::decomp::eigh::tridiagonal::{MatrixState, Reduced};
use crate::device::{Buffer, Gpu};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// How a large matrix is reduced: some columns by panels, and the rest with the matrix on the chip if it can be.
pub(in crate::decomp::eigh) struct Stages {
    pub in_panels: usize,
    pub rest: Rest,
}

pub(in crate::decomp::eigh) enum Rest {
    /// Across cubes, in one launch.
    RowCyclic(RowCyclicPlan),
    /// A launch per column, until one cube holds what is left.
    Streamed { tail: Option<OnChipLayout> },
}

/// For `stages` that were planned for the batch of `lower`.
pub(in crate::decomp::eigh) fn in_stages<F: Real>(
    gpu: &Gpu,
    stages: Stages,
    lower: &Matrices,
) -> Reduced {
    let batch = lower.batch();
    let reduced = Reduced::alloc::<F>(gpu, batch, BackTransform::Panels(Panels::of(batch.order)));
    let (a, pending) = (gpu.alloc::<F>(batch.scalars()), streamed::alloc_pending::<F>(gpu, batch));
    load::<F>(gpu, lower, &reduced, &a, &pending);
    gpu.submit();

    let Stages { in_panels, rest } = stages;
    if in_panels > 0 {
        panels::reduce::<F>(gpu, batch, &a, &reduced, in_panels);
    }
    match rest {
        Rest::RowCyclic(plan) => row_cyclic::reduce::<F>(gpu, batch, plan, &a, &reduced),
        Rest::Streamed { tail } => {
            let end = in_panels.max(batch.order - tail.map_or(0, |tail| tail.capacity));
            let pending = streamed::reduce::<F>(gpu, batch, &a, &reduced, in_panels..end, pending);
            if let Some(layout) = tail {
                tail::reduce::<F>(gpu, batch, batch.order - end, layout, [a, pending], &reduced);
            }
        }
    }
    reduced
}

fn load<F: Real>(gpu: &Gpu, lower: &Matrices, reduced: &Reduced, a: &Buffer, pending: &Buffer) {
    let batch = lower.batch();
    let Reduced { tridiagonal, reflectors } = reduced;
    let plane = gpu.limits.plane;
    let row_largest = gpu.alloc::<u32>(batch.total_rows());
    let rows = reflectors.count.max(batch.order);
    // SAFETY: `in_stages` allocated the other buffers for the batch of `lower`.
    unsafe {
        find_row_maxima::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            lower.arg(),
            row_largest.arg::<u32>(),
            plane,
        );
        load_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * rows * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            InputLaunch::new(lower.arg(), row_largest.arg::<u32>(), plane),
            Trailing::of(batch, a, pending),
            InitialLaunch::new(tridiagonal.state_arg(), reflectors.arg()),
        );
    }
}

/// A plane per row: its largest magnitude up to the diagonal.
#[cube(launch_unchecked)]
fn find_row_maxima<F: Real, N: Size>(
    lower: Operand<F, N>,
    row_largest: &mut [u32],
    #[comptime] plane: usize,
) {
    let (count, n) = (lower.count, lower.rows);
    let group = LaneGroup::full_plane(plane);
    let index = group.flat_index();
    if index < count * n {
        let row = index % n;
        let view = lower.view.matrix(index / n);
        let mut largest = 0u32;
        for col in range_stepped(group.lane, row + 1, plane) {
            largest = max(largest, entry_magnitude(view.read_lower(&lower.entries, row, col)));
        }
        let largest = group.greatest::<u32>(largest);
        if group.leads() {
            row_largest[index] = largest;
        }
    }
}

/// The caller's matrices, and the largest magnitude in each of their rows.
#[derive(CubeType, CubeLaunch)]
struct Input<F: Real, N: Size> {
    lower: Operand<F, N>,
    row_largest: Box<[u32]>,
    #[cube(comptime)]
    plane: usize,
}

/// The parts of [`Reduced`] that are set before the first column.
#[derive(CubeType, CubeLaunch)]
struct Initial<F: Real, N: Size> {
    state: MatrixState,
    q: ReflectorRows<F, N>,
}

/// A plane per row: fills both triangles of `a`, normalised, and clears the reflectors.
#[cube(launch_unchecked)]
fn load_rows<F: Real, N: Size>(
    input: Input<F, N>,
    work: &mut Trailing<F, N>,
    output: &mut Initial<F, N>,
) {
    let (count, n, reflector_count) = (work.count, work.n, output.q.count);
    let plane = comptime![input.plane];
    let group = LaneGroup::full_plane(plane);
    let rows = max(reflector_count, n);
    let matrix = group.flat_index() / rows;
    let row = group.flat_index() % rows;
    if matrix < count {
        let mut magnitude = 0u32;
        for i in range_stepped(group.lane, n, plane) {
            magnitude = max(magnitude, input.row_largest[matrix * n + i]);
        }
        let magnitude = group.greatest::<u32>(magnitude);

        if row < n {
            let view = input.lower.view.matrix(matrix);
            for col in range_stepped(group.lane, n, plane) {
                let stored = view.read_lower(&input.lower.entries, max(row, col), min(row, col));
                work.a[(matrix * n + row) * n + col] =
                    normalize(select(col > row, conj(stored), stored), magnitude);
            }
        }
        if row < reflector_count {
            for col in range_stepped(group.lane, n, plane) {
                output.q.rows[(matrix * reflector_count + row) * n + col] = zero::<F, N>();
            }
            if group.leads() {
                output.q.taus[matrix * reflector_count + row] = zero::<F, N>();
            }
        }
        if row == 0 {
            for i in range_stepped(group.lane, pending_len(n), plane) {
                work.pending[matrix * pending_len(n) + i] = zero::<F, N>();
            }
            if group.leads() {
                output.state.largest[matrix] = magnitude;
                output.state.status[matrix] = status::OK;
            }
        }
    }
}
