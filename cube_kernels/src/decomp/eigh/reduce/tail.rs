//! Hands the end of a large reduction to one cube, which takes its columns without a launch for each.

use cubecl::prelude::*;

use super::streamed::pending_len;
use super::{Residence, in_one_cube};
use crate::decomp::eigh::Problem;
use crate::decomp::eigh::tridiagonal::Reduced;
use crate::dense::householder::{reflected, shift_term};
use crate::device::gpu::flat_pos;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::locate;
use crate::{Batch, Buffer, Gpu, Matrices};

/// Finishes `reduced` with the last `order` lines of `a`, which have yet to receive the `pending` reflector.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    order: usize,
    residence: Residence,
    [a, pending]: [Buffer; 2],
    reduced: &Reduced,
) {
    let (plane, parts) = (gpu.limits.plane, batch.dtype.parts());
    assert!(order <= batch.order.min(residence.capacity));
    let own = Batch { order, ..batch };
    let trailing = gpu.alloc::<F>(own.scalars());
    // SAFETY: the caller allocated `a` and `pending` for `batch`, and the tail fits within it.
    unsafe {
        copy_trailing::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(own.lines() * plane),
            gpu.flat_dim(),
            parts,
            a.arg::<F>(),
            pending.arg::<F>(),
            trailing.arg::<F>(),
            batch.count,
            batch.order,
            order,
            plane,
        );
    }
    drop(a);
    let problem = Problem {
        batch: own,
        lower: Matrices::dense(trailing, order, order),
        with_vectors: true,
        largest_value: f64::MAX,
    };
    let Reduced { tridiagonal, reflectors } = in_one_cube::<F>(gpu, residence, &problem);
    // SAFETY: the tail has `order` reflectors of its capacity, and `reduced` those of `batch`.
    unsafe {
        splice::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(own.entries()),
            gpu.flat_dim(),
            parts,
            tridiagonal.diagonal.arg::<F>(),
            tridiagonal.off.arg::<F>(),
            tridiagonal.largest.arg::<u32>(),
            reflectors.rows.arg::<F>(),
            reflectors.taus.arg::<F>(),
            reduced.tridiagonal.diagonal.arg::<F>(),
            reduced.tridiagonal.off.arg::<F>(),
            reduced.reflectors.rows.arg::<F>(),
            reduced.reflectors.taus.arg::<F>(),
            batch.count,
            batch.order,
            order,
            residence.capacity,
            reduced.reflectors.count,
        );
    }
}

/// A plane per row of the lower triangle.
#[cube(launch_unchecked)]
fn copy_trailing<F: Real, N: Size>(
    a: &[Entry<F, N>],
    pending: &[Entry<F, N>],
    trailing: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    order: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let (matrix, i, top) = (team.flat_index() / order, team.flat_index() % order, n - order);
    if matrix < count {
        let v = matrix * pending_len(n) + top;
        let (p, tau) = (v + n, pending[v - top + 2 * n]);
        let mut shift = F::new(0.0);
        for j in range_stepped(team.lane, order, plane) {
            shift += shift_term(tau, pending[p + j], pending[v + j]);
        }
        let q = scaled_add(pending[v + i], team.sum::<F>(shift), pending[p + i]);
        for j in range_stepped(team.lane, i + 1, plane) {
            let entry = a[(matrix * n + top + i) * n + top + j];
            trailing[team.flat_index() * order + j] =
                reflected(entry, pending[v + i], q, pending[v + j], pending[p + j]);
        }
    }
}

/// The tail was normalised by its own `largest` entry, which this undoes.
#[cube(launch_unchecked)]
fn splice<F: Real, N: Size>(
    own_diagonal: &[F],
    own_off: &[F],
    largest: &[u32],
    own_reflectors: &[Entry<F, N>],
    own_taus: &[Entry<F, N>],
    diagonal: &mut [F],
    off: &mut [F],
    reflectors: &mut [Entry<F, N>],
    taus: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    order: usize,
    capacity: usize,
    reflector_count: usize,
) {
    let (matrix, k, i) = locate(flat_pos(), order);
    if matrix < count {
        let (top, own) = (n - order, matrix * order + k);
        let reflector = matrix * reflector_count + top + k;
        if i > k {
            reflectors[reflector * n + top + i] = own_reflectors[own * capacity + i];
        } else if i == k {
            diagonal[matrix * n + top + k] = denormalize::<F>(own_diagonal[own], largest[matrix]);
            off[matrix * n + top + k] = denormalize::<F>(own_off[own], largest[matrix]);
            if k + 1 < order {
                taus[reflector] = own_taus[own];
            }
        }
    }
}
