//! Leaves the end of a large reduction to one cube, which takes its columns without a launch for each.

use cubecl::prelude::*;
use eigencube_base::Batch;

use super::one_cube::{OnChipLayout, in_one_cube};
use super::streamed::{Trailing, pending_len};
use crate::decomp::eigh::tridiagonal::{Reduced, Reduction};
use crate::dense::householder::{reflected, shift_term};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand, locate};

/// Finishes `reduced` with the last `order` rows and columns of `a`, which have yet to receive the `pending`
/// reflector.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    order: usize,
    layout: OnChipLayout,
    [a, pending]: [Buffer; 2],
    reduced: &Reduced,
) {
    let (plane, parts) = (gpu.limits.plane, batch.dtype.parts());
    assert!(order <= batch.order.min(layout.capacity));
    let own = Batch { order, ..batch };
    let block = Matrices::alloc(gpu, own);
    // SAFETY: the caller allocated `a` and `pending` for `batch`, and the tail fits within it.
    unsafe {
        copy_trailing::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(own.total_rows() * plane),
            gpu.flat_dim(),
            parts,
            Trailing::of(batch, &a, &pending),
            block.arg(),
            plane,
        );
    }
    drop(a);
    let tail = in_one_cube::<F>(gpu, layout, &block);
    // SAFETY: the tail has `order` reflectors of its capacity, and `reduced` those of `batch`.
    unsafe {
        splice::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(own.entries()),
            gpu.flat_dim(),
            parts,
            TailLaunch::new(
                tail.arg(),
                tail.tridiagonal.largest.arg::<u32>(),
                order,
                layout.capacity,
            ),
            reduced.arg(),
            Dims::of(batch),
        );
    }
}

/// A plane per row of the lower triangle of the dense `block`.
#[cube(launch_unchecked)]
fn copy_trailing<F: Real, N: Size>(
    work: Trailing<F, N>,
    block: &mut Operand<F, N>,
    #[comptime] plane: usize,
) {
    let (count, n, order) = (work.count, work.n, block.rows);
    let group = LaneGroup::full_plane(plane);
    let (matrix, i, top) = (group.flat_index() / order, group.flat_index() % order, n - order);
    if matrix < count {
        let v = matrix * pending_len(n) + top;
        let (p, tau) = (v + n, work.pending[v - top + 2 * n]);
        let mut shift = F::new(0.0);
        for j in range_stepped(group.lane, order, plane) {
            shift += shift_term(tau, work.pending[p + j], work.pending[v + j]);
        }
        let q = scaled_add(work.pending[v + i], group.sum::<F>(shift), work.pending[p + i]);
        for j in range_stepped(group.lane, i + 1, plane) {
            let entry = work.a[(matrix * n + top + i) * n + top + j];
            block.entries[group.flat_index() * order + j] =
                reflected(entry, work.pending[v + i], q, work.pending[v + j], work.pending[p + j]);
        }
    }
}

/// The reduction of the last `order` rows and columns on their own, with reflectors of `capacity` entries.
#[derive(CubeType, CubeLaunch)]
struct Tail<F: Real, N: Size> {
    factors: Reduction<F, N>,
    largest: Box<[u32]>,
    order: usize,
    capacity: usize,
}

/// The tail was normalised by its own `largest` entry, which this undoes.
#[cube(launch_unchecked)]
fn splice<F: Real, N: Size>(tail: Tail<F, N>, output: &mut Reduction<F, N>, dims: Dims) {
    let (count, n, order) = (dims.count, dims.n, tail.order);
    let (matrix, k, i) = locate(flat_pos(), order);
    if matrix < count {
        let (top, own) = (n - order, matrix * order + k);
        let reflector = matrix * output.q.count + top + k;
        if i > k {
            output.q.rows[reflector * n + top + i] = tail.factors.q.rows[own * tail.capacity + i];
        } else if i == k {
            output.t.diagonal[matrix * n + top + k] =
                denormalize::<F>(tail.factors.t.diagonal[own], tail.largest[matrix]);
            output.t.off[matrix * n + top + k] =
                denormalize::<F>(tail.factors.t.off[own], tail.largest[matrix]);
            if k + 1 < order {
                output.q.taus[reflector] = tail.factors.q.taus[own];
            }
        }
    }
}
