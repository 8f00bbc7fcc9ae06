//! Tridiagonalisation in one launch, with the rows distributed cyclically over the registers and shared memory of many cubes.
//!
//! For each column, a cube [sends](crate::group::grid_exchange) the others two entries per row: those of `p` and of the
//! next column. From them every cube derives the next reflector for itself.
//!
//! The cubes must all be running at once. If one polls in vain, the launch leaves the matrix as it was. The host
//! learns of that by reading one word, and then runs the same kernel a column at a time, where every word has
//! arrived beforehand. Both ways give the same bits. A captured graph always takes the second.

mod plan;
mod rows;

use cubecl::prelude::*;
use eigencube_base::Batch;

pub(in crate::decomp::eigh) use self::plan::RowCyclicPlan;
use self::plan::{RowCyclicLayout, UNITS};
use self::rows::{Owner, Rows, Vectors};
use crate::decomp::eigh::tridiagonal::{Reduced, Reduction};
use crate::dense::householder::{larfg, reflected, shift_term};
use crate::device::{Buffer, Gpu, anchor, cube_dim, cube_pos};
use crate::group::grid_exchange::{Inbox, Stall, empty_words, pause, pause_steps, send, words_of};
use crate::group::{LaneGroup, total};
use crate::scalar::*;
use crate::view::View;

/// Finishes `reduced` with the last rows and columns of the dense `a`, which are up to date. It synchronises with the
/// device, unless launches are being captured.
pub(super) fn reduce<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    RowCyclicPlan { order, cubes, in_shared, layout }: RowCyclicPlan,
    a: &Buffer,
    reduced: &Reduced,
) {
    assert!(order <= batch.order);
    let exchange = empty_words(
        gpu,
        batch.count * order * (order + 1) * batch.dtype.entry_bytes() / size_of::<u32>(),
    );
    let stall = Stall::new(gpu);
    // SAFETY: `a` and `reduced` were allocated for `batch`, `exchange` for `order`, and `RowCyclicPlan::new` checked
    // that `layout` holds a cube's rows.
    let launch = |first: usize, end: usize| unsafe {
        reduce_row_cyclic::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * cubes),
            cube_dim(UNITS),
            batch.dtype.parts(),
            WorkspaceLaunch::new(a.arg::<F>(), exchange.arg::<u32>(), stall.arg()),
            reduced.arg(),
            ScheduleLaunch::new(
                batch.count,
                batch.order,
                order,
                cubes,
                in_shared,
                first,
                end,
                gpu.limits.spins,
                if end > first + 1 { pause_steps(&gpu.limits) } else { 0 },
                layout,
            ),
        );
    };
    let is_done = !gpu.is_capturing() && {
        launch(0, order);
        !stall.happened(gpu)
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
    in_shared: usize,
    /// The columns of this launch, counted within the last `order`.
    first: usize,
    end: usize,
    spins: usize,
    pause: usize,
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

/// Fills `p` and `x` with the messages of step `k`, and with zeros in the finished rows. Returns whether some never came.
#[cube]
fn receive<F: Real, N: Size>(
    exchange: &[Atomic<u32>],
    schedule: &Schedule,
    matrix: usize,
    k: usize,
    vectors: &mut Vectors<F, N>,
) -> bool {
    let (unit, m) = (UNIT_POS as usize, schedule.order);
    let slots = comptime![schedule.layout.slots];
    let words = words_of::<F, N>();
    let mut inbox = Inbox::new(2 * slots, words);
    #[unroll]
    for entry in 0..2 * slots {
        let row = unit + entry % slots * UNITS;
        inbox.expect(entry, row >= k && row < m);
    }
    let of_p = anchor(schedule.message(matrix, k, unit, words) + pause(schedule.pause, k));
    let of_x = anchor(of_p + words * (m - k));
    let mut is_absent = true;
    let mut spins = 0usize;
    while is_absent && spins < schedule.spins {
        #[unroll]
        for slot in 0..slots {
            inbox.poll(slot, exchange, of_p + slot * UNITS, m - k);
            inbox.poll(slots + slot, exchange, of_x + slot * UNITS, m - k);
        }
        is_absent = inbox.lacks_any();
        spins += 1;
    }
    #[unroll]
    for slot in 0..slots {
        vectors.p[slot] = inbox.entry::<F, N>(slot);
        vectors.x[slot] = inbox.entry::<F, N>(slots + slot);
    }
    is_absent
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
    let (planes, words) = (layout.planes(), words_of::<F, N>());
    let mut shifts = Shared::<[F]>::new_slice(planes);
    let mut tails = Shared::<[F]>::new_slice(planes);
    let mut absences = Shared::<[u32]>::new_slice(planes);
    let mut heads = Shared::<[Entry<F, N>]>::new_slice(1usize);

    let (group, nothing) = (LaneGroup::full_plane(layout.plane), zero::<F, N>());
    let (unit, n, m) = (UNIT_POS as usize, schedule.n, schedule.order);
    let top = n - m;
    let (first_index, first_reflector) = (matrix * n + top, matrix * output.q.count + top);
    let view = View::row_major(first_index * n + top, n);
    let owner = Owner { rank, cubes: schedule.cubes, m, in_shared: schedule.in_shared };
    let mut rows = Rows::<F, N>::load(&work.a, &view, &owner, layout);

    let mut tau = nothing;
    let mut vectors = Vectors::<F, N> {
        v: Array::<Entry<F, N>>::new(layout.slots),
        p: Array::<Entry<F, N>>::new(layout.slots),
        x: Array::<Entry<F, N>>::new(layout.slots),
        all_v: Shared::<[Entry<F, N>]>::new_slice(layout.slots * UNITS),
        all_p: Shared::<[Entry<F, N>]>::new_slice(layout.slots * UNITS),
    };
    #[unroll]
    for slot in 0..layout.slots {
        let col = unit + slot * UNITS;
        vectors.v[slot] = nothing;
        vectors.p[slot] = nothing;
        vectors.x[slot] = nothing;
        if col < m && schedule.first == 0 {
            vectors.x[slot] = conj(work.a[view.index(0usize, col)]);
        } else if col < m {
            vectors.v[slot] = output.q.rows[(first_reflector + schedule.first - 1) * n + top + col];
            tau = output.q.taus[first_reflector + schedule.first - 1];
        }
    }

    let mut k = schedule.first;
    while k < schedule.end {
        let mut is_absent = false;
        if k > 0 {
            is_absent = receive(&work.exchange, &schedule, matrix, k, &mut vectors);
        }
        // Lanes that leave a spin apart stay apart until a barrier, and a shuffle would miss those that lag.
        sync_cube();
        let absence = u32::cast_from(group.any_in_plane(is_absent));
        let mut shift = F::new(0.0);
        #[unroll]
        for slot in 0..layout.slots {
            shift += shift_term(tau, vectors.p[slot], vectors.v[slot]);
            vectors.all_v[unit + slot * UNITS] = vectors.v[slot];
            vectors.all_p[unit + slot * UNITS] = vectors.p[slot];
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

        let (v_first, p_first) = (vectors.all_v[k], vectors.all_p[k]);
        let mut tail = F::new(0.0);
        let mut picked = nothing;
        #[unroll]
        for slot in 0..layout.slots {
            let (col, v) = (unit + slot * UNITS, vectors.v[slot]);
            let q = scaled_add(v, shift, vectors.p[slot]);
            let entry = reflected(vectors.x[slot], v, q, v_first, p_first);
            picked = select(col == k || col == k + 1, entry, picked);
            vectors.x[slot] = select(col > k + 1 && col < m, entry, nothing);
            tail += norm_sqr(vectors.x[slot]);
        }
        if unit == (k + 1) % UNITS {
            heads[0] = picked;
        } else if unit == k % UNITS && rank == 0 {
            output.t.diagonal[first_index + k] = re(picked);
        }
        group.post_sum::<F>(tail, &mut tails);
        rows.reflect(&owner, &vectors, shift, k);
        sync_cube();

        if k + 1 < m {
            let h = larfg(heads[0], total::<F>(&tails, planes));
            if owner.row(unit) > k && owner.row(unit) < m {
                let (product, next) = rows.results(&owner, unit, k);
                let (at, gap) =
                    (schedule.message(matrix, k + 1, owner.row(unit), words), m - k - 1);
                send(&mut work.exchange, at, gap, mul(mul_add(product, h.scale, next), h.tau));
                send(&mut work.exchange, at + words * gap, gap, next);
            }
            #[unroll]
            for slot in 0..layout.slots {
                let one = kronecker::<F, N>(unit + slot * UNITS, k + 1);
                vectors.v[slot] = mul_add(vectors.x[slot], h.scale, one);
            }
            tau = h.tau;
            if rank == k % owner.cubes {
                let start = anchor((first_reflector + k) * n + top + unit);
                #[unroll]
                for slot in 0..layout.slots {
                    if unit + slot * UNITS < m {
                        output.q.rows[start + slot * UNITS] = vectors.v[slot];
                    }
                }
                if unit == 0 {
                    output.q.taus[first_reflector + k] = tau;
                    output.t.off[first_index + k] = h.beta;
                }
            }
        } else if rank == 0 && unit == 0 {
            output.t.off[first_index + k] = F::new(0.0);
        }
        // No unit may spin before its own cube has sent, where planes take turns between barriers.
        sync_cube();
        k += 1;
    }

    if schedule.end < m {
        rows.store(&mut work.a, &view, &owner);
    }
}
