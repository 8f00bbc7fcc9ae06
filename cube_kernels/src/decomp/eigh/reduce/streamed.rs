//! Tridiagonalisation of matrices that stay in global memory, one launch per column.
//!
//! A launch applies the last reflector and multiplies by the next in a single pass over the
//! trailing matrix. Each cube takes a few full rows, and derives both reflectors for itself from
//! three vectors, so cubes exchange data only between launches.

use std::ops::Range;

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::decomp::eigh::tridiagonal::{Reduced, Reduction};
use crate::dense::householder::{larfg, reflected, shift_term};
use crate::device::{Buffer, Gpu, cube_dim, cube_pos};
use crate::group::{LaneGroup, total};
use crate::scalar::*;

/// Rows per cube. They share the loads of the three vectors.
const ROWS: usize = 8;

/// Each plane leaves its sums in shared memory, so narrow planes come in smaller cubes.
fn cube_units(plane: usize) -> usize {
    (32 * plane).min(128)
}

/// Reduces some `columns` of the dense `a`. The rest has yet to receive the reflector that this returns.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    a: &Buffer,
    reduced: &Reduced,
    columns: Range<usize>,
    mut pending: Buffer,
) -> Buffer {
    let n = batch.order;
    let mut next_pending = alloc_pending::<F>(gpu, batch);
    for k in columns {
        let strips = (n - 1 - k).div_ceil(ROWS).max(1);
        // SAFETY: every buffer was allocated for `batch`.
        unsafe {
            reduce_column::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count * strips),
                cube_dim(cube_units(gpu.limits.plane)),
                batch.dtype.parts(),
                Trailing::of(batch, a, &pending),
                StepLaunch::new(next_pending.arg::<F>(), k, strips, gpu.limits.plane),
                reduced.arg(),
            );
        }
        gpu.notify();
        std::mem::swap(&mut pending, &mut next_pending);
    }
    pending
}

pub(super) fn alloc_pending<F: Real>(gpu: &Gpu, batch: Batch) -> Buffer {
    gpu.alloc::<F>(batch.count * pending_len(batch.order) * batch.dtype.parts())
}

/// The reflector that the matrix has yet to receive is stored as `v`, then `p`, then `τ`.
#[cube]
pub(super) fn pending_len(n: usize) -> usize {
    2 * n + 1
}

/// The dense matrices, and the [pending](pending_len) reflector of each.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Trailing<F: Real, N: Size> {
    pub a: Box<[Entry<F, N>]>,
    pub pending: Box<[Entry<F, N>]>,
    pub count: usize,
    pub n: usize,
}

impl<F: Real, N: Size> Trailing<F, N> {
    pub fn of(batch: Batch, a: &Buffer, pending: &Buffer) -> TrailingLaunch<F, N> {
        TrailingLaunch::new(a.arg::<F>(), pending.arg::<F>(), batch.count, batch.order)
    }
}

/// The reduction of column `k`, by `strips` cubes per matrix.
#[derive(CubeType, CubeLaunch)]
struct Step<F: Real, N: Size> {
    next_pending: Box<[Entry<F, N>]>,
    k: usize,
    strips: usize,
    #[cube(comptime)]
    plane: usize,
}

/// Applies the pending reflector to rows `k + 1` on, and leaves reflector `k` in `next_pending`.
///
/// All cubes read row `k`, and none writes it.
#[cube(launch_unchecked)]
fn reduce_column<F: Real, N: Size>(
    work: &mut Trailing<F, N>,
    step: &mut Step<F, N>,
    output: &mut Reduction<F, N>,
) {
    let (count, n, k, strips) = (work.count, work.n, step.k, step.strips);
    let plane = comptime![step.plane];
    let matrix = cube_pos() / strips;
    if matrix >= count {
        terminate!();
    }
    let units = comptime![cube_units(plane)];
    let planes = units / plane;
    let complex = is_complex::<N>();
    let parts = comptime![1 + usize::from(complex)];
    let mut partial_shifts = Shared::<[F]>::new_slice(planes);
    let mut partial_tails = Shared::<[F]>::new_slice(planes);
    let mut partial_products = Shared::<[F]>::new_slice(parts * ROWS * planes);
    let mut first_column = Shared::<[Entry<F, N>]>::new_slice(ROWS);

    let group = LaneGroup::full_plane(plane);
    let unit = UNIT_POS as usize;
    let top = k + 1 + cube_pos() % strips * ROWS;
    let origin = matrix * n * n;
    let v = matrix * pending_len(n);
    let p = v + n;
    let tau = p + n;

    let mut shift = F::new(0.0);
    for col in range_stepped(k + unit, n, units) {
        shift += shift_term(work.pending[tau], work.pending[p + col], work.pending[v + col]);
    }
    group.post_sum::<F>(shift, &mut partial_shifts);
    sync_cube();
    let shift = total::<F>(&partial_shifts, planes);

    let mut v_rows = Array::<Entry<F, N>>::new(ROWS);
    let mut q_rows = Array::<Entry<F, N>>::new(ROWS);
    let mut entries = Array::<Entry<F, N>>::new(ROWS);
    let mut products = Array::<Entry<F, N>>::new(ROWS);
    #[unroll]
    for r in 0..ROWS {
        let row = min(top + r, n - 1);
        v_rows[r] = work.pending[v + row];
        q_rows[r] = scaled_add(v_rows[r], shift, work.pending[p + row]);
        products[r] = zero::<F, N>();
    }
    let pivot_row = PivotRow::<F, N> {
        start: origin + k * n,
        v_start: v,
        p_start: p,
        v: work.pending[v + k],
        q: scaled_add(work.pending[v + k], shift, work.pending[p + k]),
    };

    let mut tail = F::new(0.0);
    for col in range_stepped(k + 1 + unit, n, units) {
        let x = select(
            col > k + 1,
            pivot_row.column_entry(&work.a, &work.pending, col),
            zero::<F, N>(),
        );
        tail += norm_sqr(x);
        #[unroll]
        for r in 0..ROWS {
            // Rows past the end read the pivot row, which no cube writes.
            entries[r] = work.a[origin + select(top + r < n, top + r, k) * n + col];
        }
        #[unroll]
        for r in 0..ROWS {
            let entry = reflected(
                entries[r],
                v_rows[r],
                q_rows[r],
                work.pending[v + col],
                work.pending[p + col],
            );
            products[r] = mul_add(entry, x, products[r]);
            if top + r < n {
                work.a[origin + (top + r) * n + col] = entry;
            }
            if col == k + 1 {
                first_column[r] = entry;
            }
        }
    }
    group.post_sum::<F>(tail, &mut partial_tails);
    #[unroll]
    for sum in 0..parts * ROWS {
        let part = products[sum / parts].extract(sum % parts);
        group.post_sum::<F>(part, &mut partial_products[sum * planes..(sum + 1) * planes]);
    }
    sync_cube();

    let row = top + unit;
    if unit < ROWS && row < n {
        let h = larfg(
            pivot_row.column_entry(&work.a, &work.pending, k + 1),
            total::<F>(&partial_tails, planes),
        );
        let mut product = zero::<F, N>();
        #[unroll]
        for part in 0..parts {
            let first = (unit * parts + part) * planes;
            product.insert(part, total::<F>(&partial_products[first..first + planes], planes));
        }
        let x = pivot_row.column_entry(&work.a, &work.pending, row);
        let v_row = select(row == k + 1, from_real::<F, N>(F::new(1.0)), mul(x, h.scale));
        step.next_pending[v + row] = v_row;
        step.next_pending[p + row] = mul(mul_add(product, h.scale, first_column[unit]), h.tau);
        output.q.rows[(matrix * output.q.count + k) * n + row] = v_row;
        if row == k + 1 {
            step.next_pending[tau] = h.tau;
            output.q.taus[matrix * output.q.count + k] = h.tau;
            output.t.off[matrix * n + k] = h.beta;
        }
    }
    if row == k + 1 {
        output.t.diagonal[matrix * n + k] = re(pivot_row.column_entry(&work.a, &work.pending, k));
        if row == n {
            output.t.off[matrix * n + k] = F::new(0.0);
        }
    }
}

/// The row whose reflector is due, as it stands before the pending update.
#[derive(CubeType)]
struct PivotRow<F: Real, N: Size> {
    start: usize,
    v_start: usize,
    p_start: usize,
    v: Entry<F, N>,
    q: Entry<F, N>,
}

#[cube]
impl<F: Real, N: Size> PivotRow<F, N> {
    /// Entry `i` of the matching column, up to date. The row is read because it is contiguous.
    fn column_entry(&self, a: &[Entry<F, N>], pending: &[Entry<F, N>], i: usize) -> Entry<F, N> {
        conj(reflected(
            a[self.start + i],
            self.v,
            self.q,
            pending[self.v_start + i],
            pending[self.p_start + i],
        ))
    }
}
