//! Which method factors a batch. The thresholds between methods are all here.

use eigencube_base::Batch;

use super::on_chip::OnChipConfig;
use super::plane::Lanes;
use crate::device::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch, with a column in each lane.
    Plane(Lanes),
    /// One launch, with the triangle in shared memory.
    OnChip(OnChipConfig),
    /// A cube eliminates a panel, and a product updates the rest. It fits every batch.
    Panels,
}

/// Orders are rounded up to these capacities, each with the units that work on one matrix.
const ON_CHIP_WIDTHS: [(usize, usize); 10] = [
    (4, 4),
    (8, 8),
    (16, 16),
    (32, 32),
    (64, 128),
    (96, 256),
    (128, 256),
    (192, 512),
    (256, 512),
    (320, 512),
];

/// The most registers, in words, that a lane gives to its column.
const COLUMN_WORDS: usize = 64;

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        let capacity = batch.order.next_power_of_two().max(4);
        let lanes = Lanes::new(capacity, limits.plane, batch.dtype);
        if capacity <= limits.plane.min(COLUMN_WORDS * size_of::<u32>() / batch.dtype.entry_bytes())
            && lanes.shared_bytes(batch.dtype) <= limits.shared_bytes
        {
            return Self::Plane(lanes);
        }
        ON_CHIP_WIDTHS
            .into_iter()
            .find(|&(capacity, _)| batch.order <= capacity)
            .map(|(capacity, width)| OnChipConfig {
                capacity,
                width: width.min(limits.units),
                plane: limits.plane,
            })
            .filter(|config| config.shared_bytes(batch.dtype) <= limits.shared_bytes)
            .map_or(Self::Panels, Self::OnChip)
    }
}
