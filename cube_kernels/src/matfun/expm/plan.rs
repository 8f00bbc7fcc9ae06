//! Which method exponentiates a batch. The thresholds between methods are all here.

use eigencube_base::Batch;

use super::on_chip::grid::Grid;
use crate::device::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Value,
    /// It holds two matrices for each that the value holds.
    Derivative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch. The matrices stay in the registers of one unit, or of a square of them.
    OnChip(Grid),
    /// A launch per product. It fits every batch.
    MultiBlock,
}

/// Orders are rounded up to these, so that few kernels are compiled.
const CAPACITIES: [usize; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];
/// Blocks of a unit, from the most arithmetic per load to the fewest registers.
const BLOCKS: [usize; 4] = [4, 3, 2, 1];
/// The powers that a unit holds its block of at once.
const LIVE_MATRICES: usize = 4;
/// What those may take of a unit's 1020 bytes of registers before they spill.
const REGISTER_BYTES: usize = 640;
/// In larger cubes a unit has fewer registers than that.
const MOST_UNITS: usize = 256;
/// Small matrices share a cube of up to this many units.
const SHARED_CUBE_UNITS: usize = 64;

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch, pass: Pass) -> Self {
        on_chip(limits, batch, pass).map_or(Self::MultiBlock, Self::OnChip)
    }
}

fn on_chip(limits: &Limits, batch: Batch, pass: Pass) -> Option<Grid> {
    let capacity = CAPACITIES.into_iter().find(|&capacity| batch.order <= capacity)?;
    let layers = if pass == Pass::Value { 1 } else { 2 };
    let grids = BLOCKS
        .into_iter()
        .filter(|&block| capacity.is_multiple_of(block))
        .map(|block| {
            let side = capacity / block;
            Grid { side, block, layers, groups: (SHARED_CUBE_UNITS / side.pow(2)).max(1) }
        })
        .filter(|grid| grid.units() <= limits.units.min(MOST_UNITS))
        .filter(|grid| grid.shared_bytes(batch.dtype) <= limits.shared_bytes);
    // Spilling the powers costs n² accesses beside n³ operations, so it is better than more launches.
    grids.min_by_key(|grid| {
        (LIVE_MATRICES * grid.len() * batch.dtype.entry_bytes()).saturating_sub(REGISTER_BYTES)
    })
}
