//! How the rows of a panel are divided among cubes and units.

use eigencube_base::Dtype;

use super::workspace::PANEL;
use crate::device::Limits;

/// The columns of the panel whose loads a unit has under way together.
pub(super) const DEPTH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PanelConfig {
    pub units: usize,
    pub plane: usize,
    /// Rows per unit, which lie `units` apart.
    pub slots: usize,
    /// The first columns of the products, of which shared memory has a copy. One multiprocessor's path to global memory
    /// would bound a long panel.
    pub kept: usize,
}

impl PanelConfig {
    /// With the number of cubes that take a panel of up to so many `rows`.
    pub fn choose(limits: &Limits, dtype: Dtype, rows: usize, most_cubes: usize) -> (Self, usize) {
        /// Covers the rest of what a cube shares, but for the largest entry of each plane.
        const RESERVED_BYTES: usize = 3 << 10;
        /// Reading a quarter of the columns from global memory costs less than an exchange between cubes.
        const ENOUGH: usize = PANEL - PANEL / 4;

        let config = |units: usize, slots: usize| {
            let reserved =
                RESERVED_BYTES + units / limits.plane * (dtype.scalar_bytes() + size_of::<u32>());
            let cells = (limits.shared_bytes - reserved) / dtype.entry_bytes();
            let kept = (cells / (units * slots) / DEPTH * DEPTH).min(PANEL);
            Self { units, plane: limits.plane, slots, kept }
        };
        // Few planes spend less on finding a pivot, but a long panel needs more to hide its loads.
        let units = if rows <= 1024 { 256 } else { limits.units.min(512) };
        let whole = config(units, rows.div_ceil(units).next_power_of_two().max(2));
        let part = [config(256, 2), config(256, 1), config(128, 1)]
            .into_iter()
            .find(|part| part.kept == PANEL && whole.kept < ENOUGH && rows > part.rows());
        part.map(|part| (part, (rows - PANEL).div_ceil(part.rows() - PANEL)))
            .filter(|&(_, cubes)| cubes <= most_cubes)
            .unwrap_or((whole, 1))
    }

    /// Those of a cube.
    pub fn rows(self) -> usize {
        self.units * self.slots
    }

    /// How many rows a unit works on together.
    pub fn burst(self) -> usize {
        self.slots.min(4)
    }

    pub fn unrolls(self) -> bool {
        self.slots == self.burst()
    }
}
