//! Columns in the [registers](crate::group::longest_row) of a group, and the steps of an elimination on them.
//!
//! No row moves: a unit only tracks the positions that its own have got to.

use cubecl::prelude::*;
use eigencube_base::Dtype;

use super::workspace::{Elimination, PANEL};
use crate::device::Limits;
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::View;

/// Groups are powers of two from this many units, and each is compiled. It is a full plane on every device, so that they share no cube.
const LEAST_UNITS: usize = 128;
pub(super) const MOST_UNITS: usize = 512;
/// What a unit holds of the strip.
const REGISTER_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Config {
    pub group: RowGroupConfig,
    /// Rows per unit, which lie the group's width apart.
    pub slots: usize,
    pub cols: usize,
}

impl Config {
    pub fn new(limits: &Limits, dtype: Dtype, rows: usize) -> Self {
        let units = rows.next_power_of_two().clamp(LEAST_UNITS, MOST_UNITS);
        let group = RowGroupConfig::new(limits, units);
        let slots = rows.div_ceil(group.width).next_power_of_two();
        // The positions and the multipliers need registers too.
        let bytes = if slots > 8 { REGISTER_BYTES / 2 } else { REGISTER_BYTES };
        Self { group, slots, cols: (bytes / dtype.entry_bytes() / slots).clamp(1, PANEL) }
    }

    pub fn unrolls(self) -> bool {
        self.slots <= 16
    }
}

/// Rows, columns and steps count from the `corner` of the matrix.
#[derive(CubeType)]
pub(super) struct Strip<F: Real, N: Size> {
    own: Array<Entry<F, N>>,
    pub multipliers: Array<Entry<F, N>>,
    pub positions: Array<usize>,
    /// The pivot rows of a panel, each from its diagonal on and followed by leftovers.
    pub upper: Shared<[Entry<F, N>]>,
    view: View,
    first_pivot: usize,
    corner: usize,
    rows: usize,
    unit: usize,
    #[cube(comptime)]
    config: Config,
}

#[cube]
impl<F: Real, N: Size> Strip<F, N> {
    /// Each row starts in its own position.
    pub fn new(
        work: &Elimination<F, N>,
        matrix: usize,
        corner: usize,
        unit: usize,
        #[comptime] config: Config,
    ) -> Strip<F, N> {
        let mut positions = Array::<usize>::new(config.slots);
        let unrolls = comptime![config.unrolls()];
        #[unroll(unrolls)]
        for slot in 0..config.slots {
            positions[slot] = unit + slot * config.group.width;
        }
        Strip::<F, N> {
            own: Array::<Entry<F, N>>::new(comptime![config.slots * config.cols]),
            multipliers: Array::<Entry<F, N>>::new(config.slots),
            positions,
            upper: Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![PANEL * PANEL], 16usize),
            view: work.lu.view.matrix(matrix).block(corner, corner),
            first_pivot: matrix * work.steps + corner,
            corner,
            rows: work.lu.rows - corner,
            unit,
            config,
        }
    }

    /// Where this unit's entry lies. Surplus rows repeat the last.
    pub fn index(&self, slot: usize, col: usize) -> usize {
        let row = self.unit + slot * comptime![self.config.group.width];
        self.view.index(min(row, self.rows - 1), col)
    }

    /// The columns from `first` on. Those beyond `end` repeat the last.
    pub fn load(&mut self, work: &Elimination<F, N>, first: usize, end: usize) {
        let (cols, unrolls) = (comptime![self.config.cols], comptime![self.config.unrolls()]);
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            #[unroll]
            for j in 0..cols {
                self.own[slot * cols + j] =
                    work.lu.entries[self.index(slot, min(first + j, end - 1))];
            }
        }
    }

    /// Writes back what was [loaded](Self::load), before any column is eliminated.
    pub fn store(&self, work: &mut Elimination<F, N>, first: usize, end: usize) {
        let (cols, unrolls) = (comptime![self.config.cols], comptime![self.config.unrolls()]);
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            #[unroll]
            for j in 0..cols {
                if self.positions[slot] < self.rows && first + j < end {
                    work.lu.entries[self.index(slot, first + j)] = self.own[slot * cols + j];
                }
            }
        }
    }

    /// Repeats the step `k` of an earlier column, with the `multipliers` that the caller has set. The strip begins so many columns `after` it.
    pub fn repeat_step(&mut self, k: usize, after: usize) {
        let (cols, unrolls) = (comptime![self.config.cols], comptime![self.config.unrolls()]);
        let start = k % PANEL * PANEL + after;
        self.post(k, start);
        #[unroll]
        for j in 0..cols {
            let entry = self.upper[start + j];
            #[unroll(unrolls)]
            for slot in 0..comptime![self.config.slots] {
                let at = slot * cols + j;
                self.own[at] = mul_add(-self.multipliers[slot], entry, self.own[at]);
            }
        }
    }

    /// Takes step `k` on the first column, stores its pivot and its multipliers, and shifts it out.
    pub fn eliminate(&mut self, group: &mut RowGroup, work: &mut Elimination<F, N>, k: usize) {
        let chosen = self.choose_pivot(group, k);
        self.interchange(work, k, chosen);
        self.post(k, k % PANEL * PANEL);
        self.subtract_pivot_row(work, k);
    }

    /// Stores the pivot of step `k`, and brings up the row at that position.
    pub fn interchange(&mut self, work: &mut Elimination<F, N>, k: usize, chosen: usize) {
        let unrolls = comptime![self.config.unrolls()];
        if self.unit == 0 {
            work.pivots[self.first_pivot + k] = (self.corner + chosen) as u32;
        }
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            let position = self.positions[slot];
            self.positions[slot] =
                select(position == chosen, k, select(position == k, chosen, position));
        }
    }

    /// The rest of step `k`, once its row has been posted.
    pub fn subtract_pivot_row(&mut self, work: &mut Elimination<F, N>, k: usize) {
        let (cols, unrolls) = (comptime![self.config.cols], comptime![self.config.unrolls()]);
        let start = k % PANEL * PANEL;
        let divisor = Divisor::<F, N>::pivot(self.upper[start]);
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            let multiplier = divisor.divide(self.own[slot * cols]);
            if k < self.positions[slot] && self.positions[slot] < self.rows {
                work.lu.entries[self.index(slot, k)] = multiplier;
            }
            #[unroll]
            for j in 1..cols {
                let at = slot * cols + j;
                self.own[at - 1] = mul_add(-multiplier, self.upper[start + j], self.own[at]);
            }
        }
    }

    /// Stores the pivot rows of the steps from `first` on, up to column `end`.
    pub fn store_upper(&self, work: &mut Elimination<F, N>, first: usize, end: usize) {
        let unrolls = comptime![self.config.unrolls()];
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            let k = self.positions[slot];
            for col in k..select(first <= k && k < self.rows, end, k) {
                work.lu.entries[self.index(slot, col)] = self.upper[k % PANEL * PANEL + col - k];
            }
        }
    }

    /// The position of the first row from `k` on whose entry in the first column is the largest.
    pub fn choose_pivot(&self, group: &mut RowGroup, k: usize) -> usize {
        let (cols, unrolls) = (comptime![self.config.cols], comptime![self.config.unrolls()]);
        let mut best = F::new(0.0);
        let mut best_row = self.rows;
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            let (size, position) = (l1_size(self.own[slot * cols]), self.positions[slot]);
            let is_candidate = k <= position && position < self.rows;
            let is_smaller = size < best;
            let wins = is_candidate && (size > best || (position < best_row && !is_smaller));
            best_row = select(wins, position, best_row);
            best = select(wins && size > best, size, best);
        }
        first_largest::<F>(group, best, best_row)
    }

    /// Copies the row at `position` to shared memory. It ends with a barrier.
    pub fn post(&mut self, position: usize, start: usize) {
        let (cols, unrolls) = (comptime![self.config.cols], comptime![self.config.unrolls()]);
        #[unroll(unrolls)]
        for slot in 0..comptime![self.config.slots] {
            if self.positions[slot] == position {
                #[unroll]
                for j in 0..cols {
                    self.upper[start + j] = self.own[slot * cols + j];
                }
            }
        }
        sync_cube();
    }
}

/// The first row of those whose `size` is the largest. Integers order as positive floats do.
#[cube]
fn first_largest<F: Real>(group: &mut RowGroup, size: F, row: usize) -> usize {
    let mut is_largest = high_word::<F>(size) == group.greatest(high_word::<F>(size));
    if F::DOUBLE {
        let low = select(is_largest, low_word::<F>(size), 0u32);
        let greatest = group.greatest(low);
        is_largest = is_largest && low == greatest;
    }
    (0xffff_ffffu32
        - group.greatest_before_barrier(select(is_largest, 0xffff_ffffu32 - row as u32, 0u32)))
        as usize
}
