//! Which method decomposes a batch. The thresholds between methods are all here.

use super::on_chip::shared_bytes;
use super::tableau::{can_reflect, overhang};
use crate::group::units::Staffing;
use crate::{Batch, Dtype, Limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch. A matrix gets a unit, a plane or a cube.
    OnChip(Staffing),
    /// A blocked reduction, then early deflation and chains of bulges. It fits every batch.
    MultiBlock,
}

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        let bytes = |staffing: Staffing| {
            shared_bytes(staffing.capacity, batch.dtype)
                + overhang(staffing) * batch.dtype.entry_bytes()
        };
        Staffing::choose(limits, batch, 1, bytes)
            .filter(|&staffing| can_reflect(staffing))
            .map_or(Self::MultiBlock, Self::OnChip)
    }
}

/// The diagonal block of a large matrix that one cube holds at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    /// A multiple of 8.
    pub capacity: usize,
    /// Units that apply each bulge's mirror. One more makes it.
    pub lanes: usize,
}

impl Window {
    const CAPACITIES: [usize; 7] = [8, 16, 24, 40, 48, 64, 96];

    /// The widest that fits, or the narrowest with more than `order` lines.
    pub fn choose(limits: &Limits, dtype: Dtype, order: usize) -> Self {
        let fitting = Self::CAPACITIES
            .into_iter()
            .filter(|&capacity| shared_bytes(capacity, dtype) + 2048 <= limits.shared_bytes);
        let capacity = fitting
            .clone()
            .find(|&capacity| capacity > order)
            .or(fitting.max())
            .expect("every device has a few kilobytes");
        Self { capacity, lanes: (limits.units / (capacity / 6) - 1).min(32) }
    }

    /// A chain of these fills half of the window.
    pub fn bulges(self) -> usize {
        self.capacity / 6
    }

    /// How far a chain moves in one window.
    pub fn stride(self) -> usize {
        self.capacity - 3 * self.bulges() - 1
    }

    /// The lines that early deflation looks at. Its iteration is serial, so they are few.
    pub fn deflation(self) -> usize {
        self.capacity / 2
    }

    /// For `capacity` lines that one crew works on.
    pub fn staffing(capacity: usize) -> Staffing {
        Staffing { capacity, width: capacity.next_multiple_of(32) }
    }
}
