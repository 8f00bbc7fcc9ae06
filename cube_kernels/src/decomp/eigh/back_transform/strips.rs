//! The back-transform of small matrices: a team keeps a strip of columns in registers, and applies
//! every reflector to it. No barrier is needed, and sorting and orienting come for free.

use cubecl::prelude::*;

use crate::decomp::eigh::Decomposition;
use crate::decomp::eigh::pivot::{oriented, phase_or_nan, pivot_size, team_pivot};
use crate::decomp::eigh::tridiagonal::Reflectors;
use crate::device::gpu::anchor;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu, Limits, status};

/// Reflectors are applied in this many groups, each of which skips the rows that are zero in it.
const STAGES: usize = 4;

/// A team of `lanes` holds `width` columns, with `slots` rows of each per lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Strip {
    plane: usize,
    lanes: usize,
    slots: usize,
    width: usize,
}

impl Strip {
    /// Narrow teams need the fewest shuffles and wide strips the fewest loads, if the batch is
    /// large enough to fill the device with them.
    fn choose(limits: &Limits, batch: Batch, capacity: usize) -> Self {
        /// What a lane's part of one column, and of the whole strip, may take of its registers.
        const COLUMN_BYTES: usize = 64;
        const STRIP_BYTES: usize = 256;
        const MAX_LANES: usize = 32;

        let entry_bytes = batch.dtype.entry_bytes();
        let wanted = limits.lanes_per_task(batch.lines());
        let narrowest = (capacity * entry_bytes).div_ceil(COLUMN_BYTES).next_power_of_two();
        let divides_capacity = 1 << capacity.trailing_zeros();
        let lanes = wanted.max(narrowest).min(MAX_LANES).min(divides_capacity).min(limits.plane);
        let slots = capacity / lanes;
        let width = (STRIP_BYTES / (slots * entry_bytes)).min(lanes / wanted).clamp(1, 4);
        Self { plane: limits.plane, lanes, slots, width }
    }

    /// The first slot of a stage. `STAGES` gives the end of the last.
    fn first_slot(self, stage: usize) -> usize {
        stage * self.slots / STAGES
    }

    fn columns_per_plane(self) -> usize {
        self.plane / self.lanes * self.width
    }
}

pub(super) fn apply<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    capacity: usize,
    reflectors: &Reflectors,
    unsorted: &Buffer,
    ranks: &Buffer,
    output: &Decomposition,
) {
    let strip = Strip::choose(&gpu.limits, batch, capacity);
    let planes_per_matrix = batch.order.div_ceil(strip.columns_per_plane());
    // SAFETY: there are `n` reflectors of `capacity` entries per matrix, the other buffers cover
    // `batch`, and a rank counts other columns, so it is below the order.
    unsafe {
        back_transform_strips::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * planes_per_matrix * strip.plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            reflectors.rows.arg::<F>(),
            reflectors.taus.arg::<F>(),
            unsorted.arg::<F>(),
            ranks.arg::<u32>(),
            output.status.arg::<u32>(),
            output.vectors.arg::<F>(),
            batch.count,
            batch.order,
            planes_per_matrix,
            strip,
        );
    }
}

#[cube(launch_unchecked)]
fn back_transform_strips<F: Real, N: Size>(
    reflectors: &[Entry<F, N>],
    taus: &[Entry<F, N>],
    unsorted: &[F],
    ranks: &[u32],
    codes: &[u32],
    vectors: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    planes_per_matrix: usize,
    #[comptime] strip: Strip,
) {
    let lanes = strip.lanes;
    let slots = strip.slots;
    let width = strip.width;
    let team = Team::new(lanes, strip.plane);
    let plane_index = team.flat_index() / team.teams;
    let matrix = plane_index / planes_per_matrix;
    if matrix >= count {
        terminate!();
    }
    let first_col = plane_index % planes_per_matrix * strip.columns_per_plane() + team.index;
    let origin = matrix * n * n;

    let mut z = Array::<Entry<F, N>>::new(width * slots);
    #[unroll]
    for slot in 0..slots {
        let row = team.lane + slot * lanes;
        #[unroll]
        for c in 0..width {
            let stored =
                unsorted[origin + min(row, n - 1) * n + min(first_col + c * team.teams, n - 1)];
            z[c * slots + slot] = from_real::<F, N>(select(row < n, stored, F::new(0.0)));
        }
    }

    // Reflector `k` starts at row `k + 1`. They apply from the last to the first.
    #[unroll]
    for done in 0..STAGES {
        let first_slot = comptime![strip.first_slot(STAGES - 1 - done)];
        let lowest = comptime![(first_slot * lanes).max(1)];
        let mut top = min(n, comptime![strip.first_slot(STAGES - done) * lanes]);
        // Fetched a step ahead: the planes of a cube move together, so they would all wait at once.
        let mut v = Array::<Entry<F, N>>::new(slots);
        let mut next_v = Array::<Entry<F, N>>::new(slots);
        let mut next_tau = fetch(
            &team,
            reflectors,
            taus,
            matrix * n + max(top, 2usize) - 2,
            &mut next_v,
            first_slot,
            strip,
        );
        while top > lowest {
            top -= 1;
            let tau = next_tau;
            #[unroll]
            for slot in first_slot..slots {
                v[slot] = next_v[slot];
            }
            next_tau = fetch(
                &team,
                reflectors,
                taus,
                matrix * n + max(top, 2usize) - 2,
                &mut next_v,
                first_slot,
                strip,
            );
            reflect(&team, &v, tau, &mut z, first_slot, strip);
        }
    }

    let succeeded = codes[matrix] == status::OK;
    #[unroll]
    for c in 0..width {
        let mut best = zero::<F, N>();
        let mut best_row = n;
        #[unroll]
        for slot in 0..slots {
            let larger = pivot_size(z[c * slots + slot]) > pivot_size(best);
            best = select(larger, z[c * slots + slot], best);
            best_row = select(larger, team.lane + slot * lanes, best_row);
        }
        let (pivot, pivot_row) = team_pivot(&team, best, best_row);
        let phase = phase_or_nan(pivot, succeeded);
        let col = first_col + c * team.teams;
        let top = origin + ranks[matrix * n + min(col, n - 1)] as usize;
        #[unroll]
        for slot in 0..slots {
            let row = team.lane + slot * lanes;
            if row < n && col < n {
                vectors[top + row * n] =
                    oriented(z[c * slots + slot], phase, succeeded && row == pivot_row);
            }
        }
    }
}

/// Fills `v` with this lane's entries of a reflector, and returns its `τ`.
#[cube]
fn fetch<F: Real, N: Size>(
    team: &Team,
    reflectors: &[Entry<F, N>],
    taus: &[Entry<F, N>],
    reflector: usize,
    v: &mut Array<Entry<F, N>>,
    #[comptime] first_slot: usize,
    #[comptime] strip: Strip,
) -> Entry<F, N> {
    let start = anchor(reflector * (strip.lanes * strip.slots) + team.lane);
    #[unroll]
    for slot in first_slot..strip.slots {
        v[slot] = reflectors[start + slot * strip.lanes];
    }
    taus[reflector]
}

/// `z −= τ v (vᴴ z)`.
#[cube]
fn reflect<F: Real, N: Size>(
    team: &Team,
    v: &Array<Entry<F, N>>,
    tau: Entry<F, N>,
    z: &mut Array<Entry<F, N>>,
    #[comptime] first_slot: usize,
    #[comptime] strip: Strip,
) {
    let slots = strip.slots;
    let mut factors = Array::<Entry<F, N>>::new(strip.width);
    #[unroll]
    for c in 0..strip.width {
        let mut dot = zero::<F, N>();
        #[unroll]
        for slot in first_slot..slots {
            dot = mul_add(z[c * slots + slot], conj(v[slot]), dot);
        }
        factors[c] = -mul(team.loose_sum(dot), tau);
    }
    #[unroll]
    for c in 0..strip.width {
        #[unroll]
        for slot in first_slot..slots {
            z[c * slots + slot] = mul_add(v[slot], factors[c], z[c * slots + slot]);
        }
    }
}
