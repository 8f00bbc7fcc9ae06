//! The back-transform of small matrices: a lane group keeps a strip of columns in registers, and applies
//! every reflector to it. No barrier is needed, and sorting and orienting come for free.

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use crate::decomp::eigh::output::{Eigenvectors, RankedColumns};
use crate::decomp::eigh::pivot::{group_pivot, oriented, phase_or_nan, pivot_size};
use crate::decomp::eigh::problem::Decomposition;
use crate::decomp::eigh::reflectors::{ReflectorRows, Reflectors};
use crate::device::{Buffer, Gpu, Limits, anchor};
use crate::group::LaneGroup;
use crate::scalar::*;

/// Reflectors are applied in this many stages, each of which skips the rows that are zero in it.
const STAGES: usize = 4;

/// A lane group of `lanes` holds `width` columns, with `slots` rows of each per lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Strip {
    plane: usize,
    lanes: usize,
    slots: usize,
    width: usize,
}

impl Strip {
    /// Narrow lane groups need the fewest shuffles and wide strips the fewest loads, if the batch is
    /// large enough to fill the device with them.
    fn choose(limits: &Limits, batch: Batch, capacity: usize) -> Self {
        /// What a lane's part of one column, and of the whole strip, may take of its registers.
        const COLUMN_BYTES: usize = 64;
        const STRIP_BYTES: usize = 256;
        const MAX_LANES: usize = 32;

        let entry_bytes = batch.dtype.entry_bytes();
        let wanted = limits.lanes_per_task(batch.total_rows());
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
            FactorsLaunch::new(
                reflectors.arg(),
                RankedColumns::<F>::of(batch, unsorted, ranks),
                planes_per_matrix,
            ),
            output.vectors_arg(batch),
            strip,
        );
    }
}

/// The factors of `Q·Z`, and how many planes share the columns of one product.
#[derive(CubeType, CubeLaunch)]
struct Factors<F: Real, N: Size> {
    q: ReflectorRows<F, N>,
    z: RankedColumns<F>,
    planes_per_matrix: usize,
}

#[cube(launch_unchecked)]
fn back_transform_strips<F: Real, N: Size>(
    factors: Factors<F, N>,
    vectors: &mut Eigenvectors<F, N>,
    #[comptime] strip: Strip,
) {
    let (count, n, planes_per_matrix) = (factors.z.count, factors.z.n, factors.planes_per_matrix);
    let lanes = strip.lanes;
    let slots = strip.slots;
    let width = strip.width;
    let group = LaneGroup::new(lanes, strip.plane);
    let plane_index = group.flat_index() / group.groups;
    let matrix = plane_index / planes_per_matrix;
    if matrix >= count {
        terminate!();
    }
    let first_col = plane_index % planes_per_matrix * strip.columns_per_plane() + group.index;
    let origin = matrix * n * n;

    let mut z = Array::<Entry<F, N>>::new(width * slots);
    #[unroll]
    for slot in 0..slots {
        let row = group.lane + slot * lanes;
        #[unroll]
        for c in 0..width {
            let stored = factors.z.entries
                [origin + min(row, n - 1) * n + min(first_col + c * group.groups, n - 1)];
            z[c * slots + slot] = from_real::<F, N>(select(row < n, stored, F::new(0.0)));
        }
    }

    // Reflector `k` starts at row `k + 1`. They apply from the last to the first.
    #[unroll]
    for done in 0..STAGES {
        let first_slot = comptime![strip.first_slot(STAGES - 1 - done)];
        let lowest = comptime![(first_slot * lanes).max(1)];
        let mut top = min(n, comptime![strip.first_slot(STAGES - done) * lanes]);
        // Fetched a step ahead: the planes of a cube move together, so they would all stall at once.
        let mut v = Array::<Entry<F, N>>::new(slots);
        let mut next_v = Array::<Entry<F, N>>::new(slots);
        let mut next_tau = fetch(
            &group,
            &factors.q,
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
                &group,
                &factors.q,
                matrix * n + max(top, 2usize) - 2,
                &mut next_v,
                first_slot,
                strip,
            );
            reflect(&group, &v, tau, &mut z, first_slot, strip);
        }
    }

    let succeeded = vectors.status[matrix] == status::OK;
    #[unroll]
    for c in 0..width {
        let mut best = zero::<F, N>();
        let mut best_row = n;
        #[unroll]
        for slot in 0..slots {
            let larger = pivot_size(z[c * slots + slot]) > pivot_size(best);
            best = select(larger, z[c * slots + slot], best);
            best_row = select(larger, group.lane + slot * lanes, best_row);
        }
        let (pivot, pivot_row) = group_pivot(&group, best, best_row);
        let phase = phase_or_nan(pivot, succeeded);
        let col = first_col + c * group.groups;
        let top = origin + factors.z.ranks[matrix * n + min(col, n - 1)] as usize;
        #[unroll]
        for slot in 0..slots {
            let row = group.lane + slot * lanes;
            if row < n && col < n {
                vectors.entries[top + row * n] =
                    oriented(z[c * slots + slot], phase, succeeded && row == pivot_row);
            }
        }
    }
}

/// Fills `v` with this lane's entries of a reflector, and returns its `τ`.
#[cube]
fn fetch<F: Real, N: Size>(
    group: &LaneGroup,
    q: &ReflectorRows<F, N>,
    reflector: usize,
    v: &mut Array<Entry<F, N>>,
    #[comptime] first_slot: usize,
    #[comptime] strip: Strip,
) -> Entry<F, N> {
    let start = anchor(reflector * (strip.lanes * strip.slots) + group.lane);
    #[unroll]
    for slot in first_slot..strip.slots {
        v[slot] = q.rows[start + slot * strip.lanes];
    }
    q.taus[reflector]
}

/// `z −= τ v (vᴴ z)`.
#[cube]
fn reflect<F: Real, N: Size>(
    group: &LaneGroup,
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
        factors[c] = -mul(group.loose_sum(dot), tau);
    }
    #[unroll]
    for c in 0..strip.width {
        #[unroll]
        for slot in first_slot..slots {
            z[c * slots + slot] = mul_add(v[slot], factors[c], z[c * slots + slot]);
        }
    }
}
