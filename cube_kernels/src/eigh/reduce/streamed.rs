//! Tridiagonalisation of matrices that stay in global memory, one launch per column.
//!
//! A launch applies the last reflector and multiplies by the next in a single pass over the
//! trailing matrix. Each cube takes a few full rows, and derives both reflectors for itself from
//! three vectors, so cubes exchange data only between launches.

use cubecl::prelude::*;

use crate::eigh::Problem;
use crate::eigh::back_transform::{BackTransform, Panels};
use crate::eigh::tridiagonal::Reduced;
use crate::gpu::cube_dim;
use crate::householder::{reflected, reflector, shift_term};
use crate::matrices::View;
use crate::scalar::*;
use crate::team::{Team, total};
use crate::{Buffer, Gpu, status};

/// Rows per cube. They share the loads of the three vectors.
const ROWS: usize = 8;

/// Each plane leaves its sums in shared memory, so narrow planes come in smaller cubes.
fn cube_units(plane: usize) -> usize {
    (32 * plane).min(128)
}

pub(in crate::eigh) fn reduce<F: Real>(gpu: &Gpu, problem: &Problem) -> Reduced {
    let batch = problem.batch;
    let n = batch.order;
    let reduced = Reduced::alloc::<F>(gpu, batch, BackTransform::Panels(Panels::of(n)));
    let Reduced { tridiagonal, reflectors } = &reduced;
    let a = gpu.alloc::<F>(batch.scalars());
    let alloc_pending = || gpu.alloc::<F>(batch.count * pending_len(n) * batch.dtype.parts());
    let (mut pending, mut next_pending) = (alloc_pending(), alloc_pending());

    load::<F>(gpu, problem, &reduced, &a, &pending);
    for k in 0..n {
        let strips = (n - 1 - k).div_ceil(ROWS).max(1);
        // SAFETY: every buffer was allocated above for `batch`.
        unsafe {
            reduce_column::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count * strips),
                cube_dim(cube_units(gpu.limits.plane)),
                batch.dtype.parts(),
                a.arg::<F>(),
                pending.arg::<F>(),
                next_pending.arg::<F>(),
                tridiagonal.diagonal.arg::<F>(),
                tridiagonal.off.arg::<F>(),
                reflectors.rows.arg::<F>(),
                reflectors.taus.arg::<F>(),
                batch.count,
                n,
                reflectors.count,
                k,
                strips,
                gpu.limits.plane,
            );
        }
        gpu.notify();
        std::mem::swap(&mut pending, &mut next_pending);
    }
    reduced
}

/// The reflector that the matrix has yet to receive is stored as `v`, then `p`, then `τ`.
#[cube]
fn pending_len(n: usize) -> usize {
    2 * n + 1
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

/// Applies the `pending` reflector to rows `k + 1` on, and leaves reflector `k` in `next_pending`.
///
/// All cubes read row `k`, and none writes it.
#[cube(launch_unchecked)]
fn reduce_column<F: Real, N: Size>(
    a: &mut [Entry<F, N>],
    pending: &[Entry<F, N>],
    next_pending: &mut [Entry<F, N>],
    diagonal: &mut [F],
    off: &mut [F],
    reflectors: &mut [Entry<F, N>],
    taus: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    reflector_count: usize,
    k: usize,
    strips: usize,
    #[comptime] plane: usize,
) {
    let matrix = CUBE_POS / strips;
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

    let team = Team::whole_plane(plane);
    let unit = UNIT_POS as usize;
    let top = k + 1 + CUBE_POS % strips * ROWS;
    let origin = matrix * n * n;
    let v = matrix * pending_len(n);
    let p = v + n;
    let tau = p + n;

    let mut shift = F::new(0.0);
    for col in range_stepped(k + unit, n, units) {
        shift += shift_term(pending[tau], pending[p + col], pending[v + col]);
    }
    team.post_sum::<F>(shift, &mut partial_shifts);
    sync_cube();
    let shift = total::<F>(&partial_shifts, planes);

    let mut v_rows = Array::<Entry<F, N>>::new(ROWS);
    let mut q_rows = Array::<Entry<F, N>>::new(ROWS);
    let mut entries = Array::<Entry<F, N>>::new(ROWS);
    let mut products = Array::<Entry<F, N>>::new(ROWS);
    #[unroll]
    for r in 0..ROWS {
        let row = min(top + r, n - 1);
        v_rows[r] = pending[v + row];
        q_rows[r] = scaled_add(v_rows[r], shift, pending[p + row]);
        products[r] = zero::<F, N>();
    }
    let pivot_row = PivotRow::<F, N> {
        start: origin + k * n,
        v_start: v,
        p_start: p,
        v: pending[v + k],
        q: scaled_add(pending[v + k], shift, pending[p + k]),
    };

    let mut tail = F::new(0.0);
    for col in range_stepped(k + 1 + unit, n, units) {
        let x = select(col > k + 1, pivot_row.column_entry(&*a, pending, col), zero::<F, N>());
        tail += norm_sqr(x);
        #[unroll]
        for r in 0..ROWS {
            // Rows past the end read the pivot row, which no cube writes.
            entries[r] = a[origin + select(top + r < n, top + r, k) * n + col];
        }
        #[unroll]
        for r in 0..ROWS {
            let entry =
                reflected(entries[r], v_rows[r], q_rows[r], pending[v + col], pending[p + col]);
            products[r] = mul_add(entry, x, products[r]);
            if top + r < n {
                a[origin + (top + r) * n + col] = entry;
            }
            if col == k + 1 {
                first_column[r] = entry;
            }
        }
    }
    team.post_sum::<F>(tail, &mut partial_tails);
    #[unroll]
    for sum in 0..parts * ROWS {
        let part = products[sum / parts].extract(sum % parts);
        team.post_sum::<F>(part, &mut partial_products[sum * planes..(sum + 1) * planes]);
    }
    sync_cube();

    let row = top + unit;
    if unit < ROWS && row < n {
        let h = reflector(
            pivot_row.column_entry(&*a, pending, k + 1),
            total::<F>(&partial_tails, planes),
        );
        let mut product = zero::<F, N>();
        #[unroll]
        for part in 0..parts {
            let first = (unit * parts + part) * planes;
            product.insert(part, total::<F>(&partial_products[first..first + planes], planes));
        }
        let x = pivot_row.column_entry(&*a, pending, row);
        let v_row = select(row == k + 1, from_real::<F, N>(F::new(1.0)), mul(x, h.scale));
        next_pending[v + row] = v_row;
        next_pending[p + row] = mul(mul_add(product, h.scale, first_column[unit]), h.tau);
        reflectors[(matrix * reflector_count + k) * n + row] = v_row;
        if row == k + 1 {
            next_pending[tau] = h.tau;
            taus[matrix * reflector_count + k] = h.tau;
            off[matrix * n + k] = h.beta;
        }
    }
    if row == k + 1 {
        diagonal[matrix * n + k] = re(pivot_row.column_entry(&*a, pending, k));
        if row == n {
            off[matrix * n + k] = F::new(0.0);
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
