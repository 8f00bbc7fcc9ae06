//! The search for a pivot.

use cubecl::prelude::*;

use super::lanes::LaneGroup;
use crate::scalar::Real;

/// The largest of some entries.
#[derive(CubeType)]
pub(crate) struct MaxEntry<F: Real> {
    pub size: F,
    /// Says which entry it is. The lowest wins a tie.
    pub key: u32,
}

#[cube]
impl<F: Real> MaxEntry<F> {
    pub fn none() -> MaxEntry<F> {
        MaxEntry::<F> { size: F::new(0.0), key: 0u32.runtime() }
    }

    /// NaN never wins, so a size above zero always belongs to an entry that was offered.
    pub fn merge(&mut self, size: F, key: u32) {
        let wins = size > self.size || (size == self.size && key < self.key);
        self.size = select(wins, size, self.size);
        self.key = select(wins, key, self.key);
    }

    pub fn reduce(&mut self, group: &LaneGroup) {
        let size = group.greatest::<F>(self.size);
        self.key = group.least::<u32>(select(self.size == size, self.key, u32::MAX));
        self.size = size;
    }
}
