//! Tridiagonalisation in one launch, with the rows distributed cyclically over the shared memory of many cubes.
//!
//! For each column, a cube [sends](crate::group::grid_exchange) the others two entries per row: those of `p` and of the
//! next column. From them every cube derives the next reflector for itself.
//!
//! The cubes must all be running at once. If one polls in vain, the launch leaves the matrix as it was. The host
//! learns of that by reading one word, and then runs the same kernel a column at a time, where every word has
//! arrived beforehand. Both ways give the same bits. A captured graph always takes the second.

use cubecl::prelude::*;
use eigencube_base::{Batch, Dtype};

use crate::decomp::eigh::tridiagonal::{Reduced, Reduction};
use crate::dense::householder::{larfg, reflected, shift_term};
use crate::device::{Buffer, Gpu, Limits, Vendor, anchor, cube_dim, cube_pos};
use crate::group::grid_exchange::{empty_words, peek, send, words_of};
use crate::group::{LaneGroup, total};
use crate::scalar::*;

const UNITS: usize = 256;
/// Rows whose sums are under way together.
const BURST: usize = 4;
/// The planes' shares of the sums of all of a cube's rows.
const SHARES: usize = 1024;

/// What one cube holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct RowCyclicLayout {
    /// Columns per unit.
    slots: usize,
    /// Entries of shared memory for rows.
    cells: usize,
    plane: usize,
}

/// How the last `order` rows of each matrix are distributed.
#[derive(Clone, Copy, Debug)]
pub(in crate::decomp::eigh) struct RowCyclicPlan {
    pub order: usize,
    cubes: usize,
    layout: RowCyclicLayout,
}

impl RowCyclicPlan {
    /// If they fit, with at most one cube on each multiprocessor.
    pub fn new(limits: &Limits, count: usize, order: usize, dtype: Dtype) -> Option<Self> {
        let slots = order.div_ceil(2 * UNITS) * 2;
        let cells = (limits.shared_bytes / dtype.entry_bytes())
            .checked_sub(2 * slots * UNITS + SHARES + 256)?;
        let available = resident_cubes(limits) / count;
        let rows = order
            .checked_div(available)
            .map(|_| order.div_ceil(available).next_multiple_of(BURST))?;
        let fits = limits.spins > 0
            && limits.plane >= 4
            && limits.units >= UNITS
            && rows * order <= cells
            && rows * UNITS / limits.plane <= SHARES;
        fits.then_some(Self {
            order,
            cubes: order.div_ceil(rows),
            layout: RowCyclicLayout { slots, cells, plane: limits.plane },
        })
    }
}

/// How many cubes that each fill a multiprocessor can be expected to run at once.
fn resident_cubes(limits: &Limits) -> usize {
    // The shader engines of AMD's CDNA cards differ in size. This is ROCm's count for a cooperative launch on gfx90a.
    if limits.vendor == Vendor::Amd && limits.plane == 64 {
        (limits.multiprocessors / 8).saturating_sub(1) * 8
    } else {
        limits.multiprocessors
    }
}

/// Finishes `reduced` with the last rows and columns of the dense `a`, which are up to date. It synchronises with the
/// device, unless launches are being captured.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    RowCyclicPlan { order, cubes, layout }: RowCyclicPlan,
    a: &Buffer,
    reduced: &Reduced,
) {
    assert!(order <= batch.order);
    let exchange = empty_words(
        gpu,
        batch.count * order * (order + 1) * batch.dtype.entry_bytes() / size_of::<u32>(),
    );
    let stalled = empty_words(gpu, 1);
    // SAFETY: `a` and `reduced` were allocated for `batch`, `exchange` for `order`, and `RowCyclicPlan::new` checked
    // that `layout` holds a cube's rows.
    let launch = |first: usize, end: usize| unsafe {
        reduce_row_cyclic::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * cubes),
            cube_dim(UNITS),
            batch.dtype.parts(),
            WorkspaceLaunch::new(a.arg::<F>(), exchange.arg::<u32>(), stalled.arg::<u32>()),
            reduced.arg(),
            ScheduleLaunch::new(
                batch.count,
                batch.order,
                order,
                cubes,
                first,
                end,
                gpu.limits.spins,
                layout,
            ),
        );
    };
    let is_done = !gpu.is_capturing() && {
        launch(0, order);
        gpu.read(&stalled).first() != Some(&0)
    };
    if !is_done {
        for column in 0..order {
            launch(column, column + 1);
            gpu.notify();
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct Workspace<F: Real, N: Size> {
    a: Box<[Entry<F, N>]>,
    /// The words that cubes send each other.
    exchange: Box<[Atomic<u32>]>,
    /// A cube that gives up sets this word to zero.
    stalled: Box<[u32]>,
}

/// The kernel's side of a [`RowCyclicPlan`], and the part of it that one launch carries out.
#[derive(CubeType, CubeLaunch)]
struct Schedule {
    count: usize,
    n: usize,
    order: usize,
    cubes: usize,
    /// The columns of this launch, counted within the last `order`.
    first: usize,
    end: usize,
    spins: usize,
    #[cube(comptime)]
    layout: RowCyclicLayout,
}

#[cube]
impl Schedule {
    /// Where the message for row `i` in step `k` starts. The words of `p` and then of the column follow, `order − k`
    /// apart.
    fn message(&self, matrix: usize, k: usize, i: usize, #[comptime] words: usize) -> usize {
        (matrix * self.order * (self.order + 1) + k * (2 * self.order + 1 - k)) * words + i - k
    }
}

#[cube(launch_unchecked)]
fn reduce_row_cyclic<F: Real, N: Size>(
    work: &mut Workspace<F, N>,
    output: &mut Reduction<F, N>,
    schedule: Schedule,
) {
    let layout = comptime![schedule.layout];
    let (matrix, rank) = (cube_pos() / schedule.cubes, cube_pos() % schedule.cubes);
    if matrix >= schedule.count {
        terminate!();
    }
    let planes = comptime![UNITS / layout.plane];
    let words = words_of::<F, N>();
    let mut cells = Shared::<[Entry<F, N>]>::new_slice(layout.cells);
    let mut all_v = Shared::<[Entry<F, N>]>::new_slice(comptime![layout.slots * UNITS]);
    let mut all_p = Shared::<[Entry<F, N>]>::new_slice(comptime![layout.slots * UNITS]);
    let mut products = Shared::<[Entry<F, N>]>::new_slice(SHARES);
    let mut shifts = Shared::<[F]>::new_slice(planes);
    let mut tails = Shared::<[F]>::new_slice(planes);
    let mut absences = Shared::<[u32]>::new_slice(planes);
    let mut heads = Shared::<[Entry<F, N>]>::new_slice(1usize);

    let (group, nothing) = (LaneGroup::full_plane(layout.plane), zero::<F, N>());
    let (unit, n, m, cubes) = (UNIT_POS as usize, schedule.n, schedule.order, schedule.cubes);
    let (top, rows) = (n - m, (m + cubes - 1 - rank) / cubes);
    let (corner, first_index) = ((matrix * n + top) * n + top, matrix * n + top);
    let first_reflector = matrix * output.q.count + top;
    for r in 0..(rows + BURST - 1) / BURST * BURST {
        for col in range_stepped(unit, m, UNITS) {
            cells[r * m + col] =
                if r < rows { work.a[corner + (rank + r * cubes) * n + col] } else { nothing };
        }
    }

    // The reflector that the rows have yet to receive.
    let mut tau = nothing;
    let mut v = Array::<Entry<F, N>>::new(layout.slots);
    let mut p = Array::<Entry<F, N>>::new(layout.slots);
    let mut x = Array::<Entry<F, N>>::new(layout.slots);
    #[unroll]
    for slot in 0..layout.slots {
        let col = unit + slot * UNITS;
        v[slot] = nothing;
        p[slot] = nothing;
        x[slot] = nothing;
        if col < m && schedule.first == 0 {
            x[slot] = conj(work.a[corner + col]);
        } else if col < m {
            v[slot] = output.q.rows[(first_reflector + schedule.first - 1) * n + top + col];
            tau = output.q.taus[first_reflector + schedule.first - 1];
        }
    }

    let mut k = schedule.first;
    while k < schedule.end {
        let mut is_absent = k > 0;
        let mut spins = 0usize;
        if comptime![layout.slots * words > 4] {
            // Polling all the words again and again would delay their arrival. The first rows come from every
            // cube, so once they are here the rest mostly are.
            let at = schedule.message(matrix, k, min(k + unit, m - 1), words) + words * (m - k);
            while is_absent && spins + 1 < schedule.spins {
                let (_word, has_arrived) = peek::<f32, Const<1>>(&work.exchange, at, m - k);
                is_absent = !has_arrived;
                spins += 1;
            }
            is_absent = k > 0;
            sync_cube();
        }
        while is_absent && spins < schedule.spins {
            is_absent = false;
            #[unroll]
            for slot in 0..layout.slots {
                // Units without a row read the nearest, so that no branch separates the loads.
                let at =
                    schedule.message(matrix, k, max(min(unit + slot * UNITS, m - 1), k), words);
                let (own_p, has_p) = peek::<F, N>(&work.exchange, at, m - k);
                let (own_x, has_x) = peek::<F, N>(&work.exchange, at + words * (m - k), m - k);
                p[slot] = own_p;
                x[slot] = own_x;
                is_absent = is_absent || !has_p || !has_x;
            }
            spins += 1;
        }
        // Lanes that leave a spin apart stay apart until a barrier, and a shuffle would miss those that lag.
        sync_cube();
        let absence = u32::cast_from(group.any_in_plane(is_absent));
        let mut shift = F::new(0.0);
        #[unroll]
        for slot in 0..layout.slots {
            // `v` is zero outside the trailing rows.
            shift += shift_term(tau, p[slot], v[slot]);
            all_v[unit + slot * UNITS] = v[slot];
            all_p[unit + slot * UNITS] = p[slot];
        }
        group.post_sum::<F>(shift, &mut shifts);
        if group.leads() {
            absences[group.cube_index()] = absence;
        }
        sync_cube();
        if total::<u32>(&absences, planes) > 0 {
            work.stalled[0] = 0u32;
            terminate!();
        }
        let shift = total::<F>(&shifts, planes);

        let mut tail = F::new(0.0);
        #[unroll]
        for slot in 0..layout.slots {
            let col = unit + slot * UNITS;
            let entry = reflected(
                x[slot],
                v[slot],
                scaled_add(v[slot], shift, p[slot]),
                all_v[k],
                all_p[k],
            );
            if col == k + 1 {
                heads[0] = entry;
            } else if col == k && rank == 0 {
                output.t.diagonal[first_index + k] = re(entry);
            }
            x[slot] = select(col > k + 1 && col < m, entry, nothing);
            tail += norm_sqr(x[slot]);
        }
        group.post_sum::<F>(tail, &mut tails);

        // Finished rows in the first burst are updated too, and never used.
        let first_row = (k + cubes - rank) / cubes;
        for first in range_stepped(first_row / BURST * BURST, rows, BURST) {
            let mut v_rows = Array::<Entry<F, N>>::new(BURST);
            let mut q_rows = Array::<Entry<F, N>>::new(BURST);
            let mut sums = Array::<Entry<F, N>>::new(BURST);
            #[unroll]
            for r in 0..BURST {
                let row = min(rank + (first + r) * cubes, m - 1);
                v_rows[r] = all_v[row];
                q_rows[r] = scaled_add(v_rows[r], shift, all_p[row]);
                sums[r] = nothing;
            }
            #[unroll]
            for slot in 0..layout.slots {
                let col = unit + slot * UNITS;
                if col > k && col < m {
                    let mut entries = Array::<Entry<F, N>>::new(BURST);
                    #[unroll]
                    for r in 0..BURST {
                        entries[r] = cells[anchor((first + r) * m + unit) + slot * UNITS];
                    }
                    #[unroll]
                    for r in 0..BURST {
                        let entry = reflected(entries[r], v_rows[r], q_rows[r], v[slot], p[slot]);
                        sums[r] = mul_add(entry, x[slot], sums[r]);
                        cells[anchor((first + r) * m + unit) + slot * UNITS] = entry;
                    }
                }
            }
            #[unroll]
            for r in 0..BURST {
                sums[r] = group.loose_sum(sums[r]);
            }
            if group.leads() {
                #[unroll]
                for r in 0..BURST {
                    products[(first + r) * planes + group.cube_index()] = sums[r];
                }
            }
        }
        sync_cube();

        if k + 1 < m {
            let h = larfg(heads[0], total::<F>(&tails, planes));
            if unit >= first_row && unit < rows {
                let mut product = nothing;
                for plane in 0..planes {
                    product += products[unit * planes + plane];
                }
                let (at, next) = (
                    schedule.message(matrix, k + 1, rank + unit * cubes, words),
                    cells[unit * m + k + 1],
                );
                send(
                    &mut work.exchange,
                    at,
                    m - k - 1,
                    mul(mul_add(product, h.scale, next), h.tau),
                );
                send(&mut work.exchange, at + words * (m - k - 1), m - k - 1, next);
            }
            let stores_reflector = rank == k % cubes;
            #[unroll]
            for slot in 0..layout.slots {
                let col = unit + slot * UNITS;
                v[slot] = mul_add(x[slot], h.scale, kronecker::<F, N>(col, k + 1));
                if stores_reflector && col < m {
                    output.q.rows[(first_reflector + k) * n + top + col] = v[slot];
                }
            }
            tau = h.tau;
            if stores_reflector && unit == 0 {
                output.q.taus[first_reflector + k] = tau;
                output.t.off[first_index + k] = h.beta;
            }
        } else if rank == 0 && unit == 0 {
            output.t.off[first_index + k] = F::new(0.0);
        }
        // No unit may spin before its own cube has sent, where planes take turns between barriers.
        sync_cube();
        k += 1;
    }

    // The first row stays as it is, since every cube reads it at the start.
    if schedule.end < m {
        for r in usize::cast_from(rank == 0)..rows {
            for col in range_stepped(unit, m, UNITS) {
                work.a[corner + (rank + r * cubes) * n + col] = cells[r * m + col];
            }
        }
    }
}
