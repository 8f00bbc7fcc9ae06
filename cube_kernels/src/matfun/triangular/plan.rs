//! Where a root, logarithm or power is computed.

use eigencube_base::Batch;

use super::on_chip::shared_points;
use super::power::Kind;
use crate::device::Limits;
use crate::group::UnitGroupConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    OnChip(UnitGroupConfig),
    /// Tiles and products in global memory. It fits every batch.
    MultiBlock,
}

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        /// Products have work for more units than substitution has.
        const UNITS_PER_ROW: usize = 4;
        let bytes = |config: UnitGroupConfig| {
            shared_points(config.capacity, Kind::Power) * 2 * batch.dtype.scalar_bytes()
        };
        UnitGroupConfig::choose(limits, batch, UNITS_PER_ROW, bytes)
            .map_or(Self::MultiBlock, |config| Self::OnChip(config.specialized(batch.order)))
    }
}
