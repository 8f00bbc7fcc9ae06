//! Whether the rows of a batch fit the chip, and where each cube keeps its own.

use eigencube_base::Dtype;

use crate::device::Limits;
use crate::group::grid_exchange::resident_cubes;

pub(super) const UNITS: usize = 256;
/// Rows whose sums are under way together.
pub(super) const BURST: usize = 4;
/// The planes' shares of the sums of all of a cube's rows.
pub(super) const SHARES: usize = 1024;

/// What one cube holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RowCyclicLayout {
    /// Columns per unit.
    pub slots: usize,
    /// Rows in registers. They are the last, which take part in the most steps.
    pub in_registers: usize,
    /// Entries of shared memory for the other rows.
    pub cells: usize,
    pub plane: usize,
}

impl RowCyclicLayout {
    pub fn planes(self) -> usize {
        UNITS / self.plane
    }

    pub fn most_rows(self) -> usize {
        SHARES / self.planes()
    }
}

/// How the last `order` rows of each matrix are distributed.
#[derive(Clone, Copy, Debug)]
pub(in crate::decomp::eigh) struct RowCyclicPlan {
    pub order: usize,
    pub(super) cubes: usize,
    /// A cube's rows in shared memory.
    pub(super) in_shared: usize,
    pub(super) layout: RowCyclicLayout,
}

impl RowCyclicPlan {
    /// If they fit, with at most one cube on each multiprocessor.
    pub fn new(limits: &Limits, count: usize, order: usize, dtype: Dtype) -> Option<Self> {
        /// More would lengthen the kernel for little gain.
        const MOST_IN_REGISTERS: usize = 16;
        /// A unit also holds its part of `v`, `p` and `x`.
        const VECTORS: usize = 3;

        let available = resident_cubes(limits) / count;
        if available == 0 || limits.spins == 0 || limits.plane < BURST || limits.units < UNITS {
            return None;
        }
        let rows = order.div_ceil(available).next_multiple_of(BURST);
        let slots = order.div_ceil(2 * UNITS) * 2;
        let lines = limits.register_bytes() * 3 / 4 / (slots * dtype.entry_bytes());
        let in_registers =
            (lines.saturating_sub(VECTORS) / BURST * BURST).min(rows).min(MOST_IN_REGISTERS);
        let cells = (limits.shared_bytes / dtype.entry_bytes())
            .checked_sub(2 * slots * UNITS + SHARES + 2 * UNITS)?;
        let layout = RowCyclicLayout { slots, in_registers, cells, plane: limits.plane };
        let in_shared = rows - in_registers;
        let fits = in_shared * order <= cells && rows <= layout.most_rows();
        fits.then_some(Self { order, cubes: order.div_ceil(rows), in_shared, layout })
    }
}
