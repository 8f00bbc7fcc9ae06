//! Tridiagonalisation in one launch, with the rows dealt in turn to the shared memory of many cubes.
//!
//! For each column, a cube sends two entries per row through a [mailbox](crate::group::grid_exchange): those of `p` and of the
//! next column. From them every cube derives the next reflector for itself.
//!
//! The cubes must all be running at once. If one waits in vain, the launch leaves the matrix as it was. The host
//! learns of that by reading one word, and then runs the same kernel a column at a time, where nothing is waited
//! for. Both ways give the same bits.

use cubecl::prelude::*;

use crate::decomp::eigh::tridiagonal::Reduced;
use crate::dense::householder::{reflected, reflector, shift_term};
use crate::device::gpu::{anchor, cube_dim, cube_pos};
use crate::group::grid_exchange::{empty_words, peek, send, words_of};
use crate::group::lanes::{Team, total};
use crate::scalar::*;
use crate::{Batch, Buffer, Dtype, Gpu, Limits};

const UNITS: usize = 256;
/// Rows whose sums are under way together.
const GROUP: usize = 4;
/// The planes' shares of the sums of all of a cube's rows.
const SHARES: usize = 1024;

/// What one cube holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::decomp::eigh) struct Hand {
    /// Columns per unit.
    slots: usize,
    /// Entries of shared memory for rows.
    cells: usize,
    plane: usize,
}

/// How the last `order` lines of each matrix are dealt.
#[derive(Clone, Copy, Debug)]
pub(in crate::decomp::eigh) struct Deal {
    pub order: usize,
    cubes: usize,
    hand: Hand,
}

impl Deal {
    /// If they fit, with at most one cube on each multiprocessor.
    pub fn new(limits: &Limits, count: usize, order: usize, dtype: Dtype) -> Option<Self> {
        let slots = order.div_ceil(2 * UNITS) * 2;
        let cells = (limits.shared_bytes / dtype.entry_bytes())
            .checked_sub(2 * slots * UNITS + SHARES + 256)?;
        let available = resident_cubes(limits) / count;
        let rows = order
            .checked_div(available)
            .map(|_| order.div_ceil(available).next_multiple_of(GROUP))?;
        let fits = limits.spins > 0
            && limits.plane >= 4
            && limits.units >= UNITS
            && rows * order <= cells
            && rows * UNITS / limits.plane <= SHARES;
        fits.then_some(Self {
            order,
            cubes: order.div_ceil(rows),
            hand: Hand { slots, cells, plane: limits.plane },
        })
    }
}

/// How many cubes that each fill a multiprocessor can be expected to run at once.
fn resident_cubes(limits: &Limits) -> usize {
    // The shader engines of AMD's CDNA cards differ in size. This is ROCm's count for a cooperative launch on gfx90a.
    if limits.plane == 64 {
        (limits.multiprocessors / 8).saturating_sub(1) * 8
    } else {
        limits.multiprocessors
    }
}

/// Finishes `reduced` with the last lines of the dense `a`, which are up to date. It waits for the device.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    Deal { order, cubes, hand }: Deal,
    a: &Buffer,
    reduced: &Reduced,
) {
    assert!(order <= batch.order);
    let Reduced { tridiagonal, reflectors } = reduced;
    let mail = empty_words(
        gpu,
        batch.count * order * (order + 1) * batch.dtype.entry_bytes() / size_of::<u32>(),
    );
    let stalled = empty_words(gpu, 1);
    // SAFETY: `a` and `reduced` were allocated for `batch`, the mail for `order`, and `Deal::new` checked that
    // the hand holds its rows.
    let launch = |first: usize, end: usize| unsafe {
        reduce_dealt::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * cubes),
            cube_dim(UNITS),
            batch.dtype.parts(),
            a.arg::<F>(),
            mail.arg::<u32>(),
            stalled.arg::<u32>(),
            tridiagonal.diagonal.arg::<F>(),
            tridiagonal.off.arg::<F>(),
            reflectors.rows.arg::<F>(),
            reflectors.taus.arg::<F>(),
            TableLaunch::new(
                batch.count,
                batch.order,
                order,
                cubes,
                reflectors.count,
                first,
                end,
                gpu.limits.spins,
            ),
            hand,
        );
    };
    launch(0, order);
    if gpu.read(&stalled).first() == Some(&0) {
        for column in 0..order {
            launch(column, column + 1);
            gpu.notify();
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct Table {
    count: usize,
    n: usize,
    order: usize,
    cubes: usize,
    reflector_count: usize,
    /// The columns of this launch, counted within the last `order`.
    first: usize,
    end: usize,
    spins: usize,
}

#[cube]
impl Table {
    /// Where the mail for line `i` in step `k` starts. The words of `p` and then of the column follow, `order − k`
    /// apart.
    fn letter(&self, matrix: usize, k: usize, i: usize, #[comptime] words: usize) -> usize {
        (matrix * self.order * (self.order + 1) + k * (2 * self.order + 1 - k)) * words + i - k
    }
}

#[cube(launch_unchecked)]
fn reduce_dealt<F: Real, N: Size>(
    a: &mut [Entry<F, N>],
    mail: &mut [Atomic<u32>],
    stalled: &mut [u32],
    diagonal: &mut [F],
    off: &mut [F],
    reflectors: &mut [Entry<F, N>],
    taus: &mut [Entry<F, N>],
    table: Table,
    #[comptime] hand: Hand,
) {
    let (matrix, seat) = (cube_pos() / table.cubes, cube_pos() % table.cubes);
    if matrix >= table.count {
        terminate!();
    }
    let planes = comptime![UNITS / hand.plane];
    let words = words_of::<F, N>();
    let mut cells = Shared::<[Entry<F, N>]>::new_slice(hand.cells);
    let mut all_v = Shared::<[Entry<F, N>]>::new_slice(comptime![hand.slots * UNITS]);
    let mut all_p = Shared::<[Entry<F, N>]>::new_slice(comptime![hand.slots * UNITS]);
    let mut products = Shared::<[Entry<F, N>]>::new_slice(SHARES);
    let mut shifts = Shared::<[F]>::new_slice(planes);
    let mut tails = Shared::<[F]>::new_slice(planes);
    let mut absences = Shared::<[u32]>::new_slice(planes);
    let mut heads = Shared::<[Entry<F, N>]>::new_slice(1usize);

    let (team, nothing) = (Team::whole_plane(hand.plane), zero::<F, N>());
    let (unit, n, m, cubes) = (UNIT_POS as usize, table.n, table.order, table.cubes);
    let (top, rows) = (n - m, (m + cubes - 1 - seat) / cubes);
    let (corner, lines) = ((matrix * n + top) * n + top, matrix * n + top);
    let first_reflector = matrix * table.reflector_count + top;
    for r in 0..(rows + GROUP - 1) / GROUP * GROUP {
        for col in range_stepped(unit, m, UNITS) {
            cells[r * m + col] =
                if r < rows { a[corner + (seat + r * cubes) * n + col] } else { nothing };
        }
    }

    // The reflector that the rows have yet to receive.
    let mut tau = nothing;
    let mut v = Array::<Entry<F, N>>::new(hand.slots);
    let mut p = Array::<Entry<F, N>>::new(hand.slots);
    let mut x = Array::<Entry<F, N>>::new(hand.slots);
    #[unroll]
    for slot in 0..hand.slots {
        let col = unit + slot * UNITS;
        v[slot] = nothing;
        p[slot] = nothing;
        x[slot] = nothing;
        if col < m && table.first == 0 {
            x[slot] = conj(a[corner + col]);
        } else if col < m {
            v[slot] = reflectors[(first_reflector + table.first - 1) * n + top + col];
            tau = taus[first_reflector + table.first - 1];
        }
    }

    let mut k = table.first;
    while k < table.end {
        let mut is_absent = k > 0;
        let mut spins = 0usize;
        if comptime![hand.slots * words > 4] {
            // Asking for all the mail again and again would hold up its delivery. The first lines come from every
            // cube, so once they are here the rest mostly are.
            let at = table.letter(matrix, k, min(k + unit, m - 1), words) + words * (m - k);
            while is_absent && spins + 1 < table.spins {
                let (_word, has_arrived) = peek::<f32, Const<1>>(&*mail, at, m - k);
                is_absent = !has_arrived;
                spins += 1;
            }
            is_absent = k > 0;
            sync_cube();
        }
        while is_absent && spins < table.spins {
            is_absent = false;
            #[unroll]
            for slot in 0..hand.slots {
                // Units without a line read the nearest, so that no branch separates the loads.
                let at = table.letter(matrix, k, max(min(unit + slot * UNITS, m - 1), k), words);
                let (own_p, has_p) = peek::<F, N>(&*mail, at, m - k);
                let (own_x, has_x) = peek::<F, N>(&*mail, at + words * (m - k), m - k);
                p[slot] = own_p;
                x[slot] = own_x;
                is_absent = is_absent || !has_p || !has_x;
            }
            spins += 1;
        }
        // Lanes that leave a spin apart stay apart until a barrier, and a shuffle would miss those that lag.
        sync_cube();
        let absence = u32::cast_from(team.any_in_plane(is_absent));
        let mut shift = F::new(0.0);
        #[unroll]
        for slot in 0..hand.slots {
            // `v` is zero outside the trailing lines.
            shift += shift_term(tau, p[slot], v[slot]);
            all_v[unit + slot * UNITS] = v[slot];
            all_p[unit + slot * UNITS] = p[slot];
        }
        team.post_sum::<F>(shift, &mut shifts);
        if team.leads() {
            absences[team.cube_index()] = absence;
        }
        sync_cube();
        if total::<u32>(&absences, planes) > 0 {
            stalled[0] = 0u32;
            terminate!();
        }
        let shift = total::<F>(&shifts, planes);

        let mut tail = F::new(0.0);
        #[unroll]
        for slot in 0..hand.slots {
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
            } else if col == k && seat == 0 {
                diagonal[lines + k] = re(entry);
            }
            x[slot] = select(col > k + 1 && col < m, entry, nothing);
            tail += norm_sqr(x[slot]);
        }
        team.post_sum::<F>(tail, &mut tails);

        // Finished rows in the first group are updated too, and never used.
        let first_row = (k + cubes - seat) / cubes;
        for group in range_stepped(first_row / GROUP * GROUP, rows, GROUP) {
            let mut v_rows = Array::<Entry<F, N>>::new(GROUP);
            let mut q_rows = Array::<Entry<F, N>>::new(GROUP);
            let mut sums = Array::<Entry<F, N>>::new(GROUP);
            #[unroll]
            for r in 0..GROUP {
                let row = min(seat + (group + r) * cubes, m - 1);
                v_rows[r] = all_v[row];
                q_rows[r] = scaled_add(v_rows[r], shift, all_p[row]);
                sums[r] = nothing;
            }
            #[unroll]
            for slot in 0..hand.slots {
                let col = unit + slot * UNITS;
                if col > k && col < m {
                    let mut entries = Array::<Entry<F, N>>::new(GROUP);
                    #[unroll]
                    for r in 0..GROUP {
                        entries[r] = cells[anchor((group + r) * m + unit) + slot * UNITS];
                    }
                    #[unroll]
                    for r in 0..GROUP {
                        let entry = reflected(entries[r], v_rows[r], q_rows[r], v[slot], p[slot]);
                        sums[r] = mul_add(entry, x[slot], sums[r]);
                        cells[anchor((group + r) * m + unit) + slot * UNITS] = entry;
                    }
                }
            }
            #[unroll]
            for r in 0..GROUP {
                sums[r] = team.loose_sum(sums[r]);
            }
            if team.leads() {
                #[unroll]
                for r in 0..GROUP {
                    products[(group + r) * planes + team.cube_index()] = sums[r];
                }
            }
        }
        sync_cube();

        if k + 1 < m {
            let h = reflector(heads[0], total::<F>(&tails, planes));
            if unit >= first_row && unit < rows {
                let mut product = nothing;
                for plane in 0..planes {
                    product += products[unit * planes + plane];
                }
                let (at, next) = (
                    table.letter(matrix, k + 1, seat + unit * cubes, words),
                    cells[unit * m + k + 1],
                );
                send(mail, at, m - k - 1, mul(mul_add(product, h.scale, next), h.tau));
                send(mail, at + words * (m - k - 1), m - k - 1, next);
            }
            let keeps_record = seat == k % cubes;
            #[unroll]
            for slot in 0..hand.slots {
                let col = unit + slot * UNITS;
                v[slot] = mul_add(x[slot], h.scale, kronecker::<F, N>(col, k + 1));
                if keeps_record && col < m {
                    reflectors[(first_reflector + k) * n + top + col] = v[slot];
                }
            }
            tau = h.tau;
            if keeps_record && unit == 0 {
                taus[first_reflector + k] = tau;
                off[lines + k] = h.beta;
            }
        } else if seat == 0 && unit == 0 {
            off[lines + k] = F::new(0.0);
        }
        // No unit may spin before its own cube has sent, where planes take turns between barriers.
        sync_cube();
        k += 1;
    }

    // The first row stays as it is, since every cube reads it at the start.
    if table.end < m {
        for r in usize::cast_from(seat == 0)..rows {
            for col in range_stepped(unit, m, UNITS) {
                a[corner + (seat + r * cubes) * n + col] = cells[r * m + col];
            }
        }
    }
}
