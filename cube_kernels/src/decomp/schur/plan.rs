//! Which method decomposes a batch. The thresholds between methods are all here.

use eigencube_base::Batch;

use super::workspace::{can_reflect, padding, shared_bytes};
use crate::device::Limits;
use crate::group::UnitGroupConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch. A matrix gets a unit, a plane or a cube.
    OnChip(UnitGroupConfig),
    /// A blocked reduction, then early deflation and chains of bulges. It fits every batch.
    MultiBlock,
}

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        let bytes = |config: UnitGroupConfig| {
            shared_bytes(config.capacity, batch.dtype) + padding(config) * batch.dtype.entry_bytes()
        };
        UnitGroupConfig::choose(limits, batch, 1, bytes)
            .filter(|&config| can_reflect(config))
            .map_or(Self::MultiBlock, |config| Self::OnChip(config.specialized(batch.order)))
    }

    /// Panics unless it can decompose the batch.
    pub(super) fn assert_suits(self, limits: &Limits, batch: Batch) {
        assert!(self == Self::MultiBlock || self == Self::choose(limits, batch));
    }
}
