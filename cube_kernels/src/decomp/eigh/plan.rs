//! Which method decomposes a batch. The thresholds between tiers, and between the stages of a reduction, are all here.

use eigencube_base::{Batch, Dtype};

use super::interleaved::InterleavedLayout;
use super::reduce::{
    Grid, OnChipLayout, PANEL, Packing, Rest, RowCyclicPlan, Stages, Storage, panels_fit,
};
use super::{plane, thread};
use crate::device::{ANCHOR_BOUND, Limits};

/// How much of the device works on one matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// One unit: Jacobi sweeps in registers. One launch.
    Thread,
    /// Some lanes of a plane: Householder reduction and QL in shared memory. One launch.
    Plane,
    /// One cube reduces the matrix on chip, and divide and conquer follows.
    Block,
    /// Many cubes reduce the matrix, and divide and conquer follows.
    MultiBlock,
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Thread, Self::Plane, Self::Block, Self::MultiBlock];
}

/// A tier with its launch geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    Thread,
    Plane(InterleavedLayout),
    Block(OnChipLayout),
    MultiBlock,
}

/// The largest order whose matrix and vectors fit a unit's registers, by bytes per entry.
fn thread_limit(entry_bytes: usize) -> usize {
    match entry_bytes {
        4 => 8,
        8 => 6,
        _ => 4,
    }
}

/// Above this order, QL's n² dependent rotations take longer than divide and conquer.
fn plane_limit(entry_bytes: usize) -> usize {
    if entry_bytes == 4 { 32 } else { 24 }
}

/// Orders are rounded up to these, so that few kernels are compiled.
const PLANE_BUCKETS: [usize; 4] = [8, 16, 24, 32];
const BLOCK_BUCKETS: [usize; 12] = [32, 48, 64, 80, 96, 128, 160, 192, 224, 256, 288, 320];

impl Plan {
    /// The first tier that fits, unless the matrices are few and nearly fit a cube's registers.
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        Tier::ALL
            .into_iter()
            .filter(|&tier| tier != Tier::Block || nearby_registers(limits, batch).is_none())
            .find_map(|tier| Self::forced(tier, limits, batch))
            .expect("the last tier fits every batch")
    }

    /// The plan of `tier`, if the matrices and the device allow it.
    pub fn forced(tier: Tier, limits: &Limits, batch: Batch) -> Option<Self> {
        let Batch { order, dtype, .. } = batch;
        match tier {
            Tier::Thread => {
                let fits = order <= thread_limit(dtype.entry_bytes())
                    && thread::shared_bytes(order, dtype) <= limits.shared_bytes;
                fits.then_some(Self::Thread)
            }
            Tier::Plane if limits.plane == 1 || order > plane_limit(dtype.entry_bytes()) => None,
            Tier::Plane => {
                let capacity = bucket(&PLANE_BUCKETS, order)?;
                InterleavedLayout::candidates(limits, batch.count, capacity)
                    .find(|&layout| plane::shared_bytes(layout, dtype) <= limits.shared_bytes)
                    .map(Self::Plane)
            }
            Tier::Block => {
                let capacity = bucket(&BLOCK_BUCKETS, order)?;
                // Reflectors are padded to the capacity, which for small orders can outgrow a 32-bit index.
                let can_index = batch.total_rows() * capacity <= ANCHOR_BOUND;
                on_chip(limits, capacity, dtype).filter(|_| can_index).map(Self::Block)
            }
            Tier::MultiBlock => Some(Self::MultiBlock),
        }
    }

    /// Whether the one launch of this plan can go on to apply a function.
    pub(crate) fn fuses_functions(self) -> bool {
        matches!(self, Self::Thread | Self::Plane(_))
    }

    pub fn tier(self) -> Tier {
        match self {
            Self::Thread => Tier::Thread,
            Self::Plane(_) => Tier::Plane,
            Self::Block(_) => Tier::Block,
            Self::MultiBlock => Tier::MultiBlock,
        }
    }
}

/// How [`Plan::MultiBlock`] reduces a batch.
pub(super) fn stages(limits: &Limits, batch @ Batch { count, order, dtype }: Batch) -> Stages {
    /// Below this, the second launch that a panel's column takes costs more than the traffic it saves.
    const LEAST_BYTES_PER_MULTIPROCESSOR: usize = 96 << 10;

    if let tail @ Some(_) = nearby_registers(limits, batch) {
        return Stages { in_panels: 0, rest: Rest::Streamed { tail } };
    }
    let mut buckets = BLOCK_BUCKETS.into_iter().rev().filter(|&capacity| capacity < order);
    let tail = buckets.find_map(|capacity| on_chip(limits, capacity, dtype));
    let in_one_cube = tail.map_or(1, |tail| tail.capacity);
    let most_in_panels = if panels_fit(limits, dtype) { order } else { 0 };
    let mut starts =
        (0..order - in_one_cube).step_by(PANEL).take_while(|&start| start <= most_in_panels);
    if let Some(plan) =
        starts.find_map(|start| RowCyclicPlan::new(limits, count, order - start, dtype))
    {
        return Stages { in_panels: order - plan.order, rest: Rest::RowCyclic(plan) };
    }
    let streamed = (LEAST_BYTES_PER_MULTIPROCESSOR * limits.multiprocessors
        / (count * dtype.entry_bytes()))
    .isqrt();
    // Where traffic is the cost, a whole panel is as cheap as a quarter of its columns would be streamed.
    let spare = if tail.is_some() && streamed < in_one_cube { PANEL - PANEL / 4 } else { 0 };
    let columns = order.saturating_sub(streamed.max(in_one_cube)) + spare;
    Stages { in_panels: columns.min(most_in_panels) / PANEL * PANEL, rest: Rest::Streamed { tail } }
}

/// The largest grid of registers, if a few launches of one column each bring the matrices down to it.
///
/// A matrix in shared memory, or spread over many cubes, takes over twice as long as one in registers. Those launches
/// cost less than that while most of the device is idle.
fn nearby_registers(limits: &Limits, Batch { count, order, dtype }: Batch) -> Option<OnChipLayout> {
    const MULTIPROCESSORS_PER_MATRIX: usize = 8;

    let in_registers =
        |capacity| Some(OnChipLayout { capacity, storage: in_registers(limits, capacity, dtype)? });
    let largest = BLOCK_BUCKETS.into_iter().rev().find_map(in_registers)?;
    let is_near = largest.capacity < order && order <= largest.capacity + PANEL;
    (is_near && count * MULTIPROCESSORS_PER_MATRIX <= limits.multiprocessors).then_some(largest)
}

fn on_chip(limits: &Limits, capacity: usize, dtype: Dtype) -> Option<OnChipLayout> {
    let storage =
        in_registers(limits, capacity, dtype).or_else(|| packed(limits, capacity, dtype))?;
    Some(OnChipLayout { capacity, storage })
}

fn bucket(buckets: &[usize], order: usize) -> Option<usize> {
    buckets.iter().copied().find(|&capacity| order <= capacity)
}

/// A narrow grid spends less of each step on sums across units, so it comes first unless it would spill.
fn in_registers(limits: &Limits, capacity: usize, dtype: Dtype) -> Option<Storage> {
    const NARROW: usize = 8;
    const WIDE: usize = 16;

    // The fullest wide grids spill a few registers in their first stage, which still costs less than shared memory would.
    let register_bytes = limits.register_bytes();
    let grid = |side: usize, allowed_bytes| {
        let side = side.min(limits.plane);
        let grid = Grid { plane: limits.plane, side, tiles: capacity / side };
        let fits = (limits.plane..=limits.units).contains(&grid.units())
            && grid.entries_per_unit() * dtype.entry_bytes() <= allowed_bytes
            && grid.shared_bytes(dtype) <= limits.shared_bytes;
        fits.then_some(Storage::Registers(grid))
    };
    grid(NARROW, register_bytes * 7 / 8).or_else(|| grid(WIDE, register_bytes))
}

fn packed(limits: &Limits, capacity: usize, dtype: Dtype) -> Option<Storage> {
    /// More slices per row shorten each pass, but lengthen the sums over them.
    const SLICES: usize = 4;

    let capacity = capacity.next_multiple_of(limits.plane);
    let packing =
        Packing { plane: limits.plane, capacity, slices: SLICES.min(limits.units / capacity) };
    (packing.slices > 0 && packing.shared_bytes(dtype) <= limits.shared_bytes)
        .then_some(Storage::Packed(packing))
}

#[cfg(test)]
mod tests {
    use eigencube_base::Precision;

    use super::*;
    use crate::device::Vendor;

    const DTYPE: Dtype = Dtype { precision: Precision::Single, complex: false };

    /// An H100's, but for the maker and the width of a plane.
    fn limits(vendor: Vendor, plane: usize) -> Limits {
        Limits {
            vendor,
            plane,
            tensor_cores: crate::device::TensorCores::None,
            shared_bytes: 227 << 10,
            units: 1024,
            multiprocessors: 132,
            cubes_per_axis: 65535,
            spins: Limits::SPINS,
            launch_flops: u64::MAX,
            f64_rate: crate::device::F64Rate::Fast,
        }
    }

    #[test]
    fn a_grid_of_registers_is_full_planes() {
        for vendor in [Vendor::Nvidia, Vendor::Amd, Vendor::Other] {
            for plane in [4, 8, 16, 32, 64, 128] {
                let Some(Storage::Registers(grid)) =
                    in_registers(&limits(vendor, plane), 32, DTYPE)
                else {
                    panic!("{vendor:?}'s planes of {plane} have no grid")
                };
                assert!(grid.units().is_multiple_of(plane), "{grid:?}");
            }
        }
    }

    #[test]
    fn only_known_makers_hold_the_largest_order_in_registers() {
        let fits = |vendor| in_registers(&limits(vendor, 32), 320, DTYPE).is_some();
        assert_eq!([Vendor::Nvidia, Vendor::Amd, Vendor::Other].map(fits), [true, true, false]);
    }
}
