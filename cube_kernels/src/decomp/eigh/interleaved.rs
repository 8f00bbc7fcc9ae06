//! Several small matrices in the shared memory of a cube of one plane, with a lane group for each.

use cubecl::prelude::*;

use crate::device::{Limits, anchor, cube_pos, unit_by_plane};
use crate::group::LaneGroup;
use crate::scalar::*;

/// How a cube of one plane is split among matrices: `lanes` lanes each, with `slots` rows per lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InterleavedLayout {
    pub(super) plane: usize,
    pub(super) lanes: usize,
    pub(super) slots: usize,
}

impl InterleavedLayout {
    /// Ways to lay out `count` matrices of up to `capacity` rows: the best first, then ones that need
    /// less shared memory.
    ///
    /// Every lane of a group repeats QL's scalar recurrence, so small groups waste the least work. A
    /// batch too small to fill the device that way is better served by wide groups.
    pub(super) fn candidates(
        limits: &Limits,
        count: usize,
        capacity: usize,
    ) -> impl Iterator<Item = Self> {
        const ROWS_PER_LANE: usize = 4;
        const BUSY_PLANES_PER_MULTIPROCESSOR: usize = 6;

        let plane = limits.plane;
        let widest = capacity.next_power_of_two().min(plane);
        let narrowest = capacity.div_ceil(ROWS_PER_LANE).next_power_of_two().min(widest);
        let busy = limits.multiprocessors * BUSY_PLANES_PER_MULTIPROCESSOR * plane;
        let best = busy.div_ceil(count).next_power_of_two().clamp(narrowest, widest);
        (best.ilog2()..=widest.ilog2()).map(move |level| {
            let lanes = 1 << level;
            Self { plane, lanes, slots: capacity.div_ceil(lanes) }
        })
    }

    pub(super) fn groups(self) -> usize {
        self.plane / self.lanes
    }

    /// Rows per matrix, padding included.
    pub(super) fn capacity(self) -> usize {
        self.lanes * self.slots
    }

    /// Odd, so that lanes fall in different banks whether they run along rows or columns.
    fn pitch(self) -> usize {
        self.capacity() | 1
    }

    /// The length of a shared array with one vector per lane group.
    pub(super) fn vectors_len(self) -> usize {
        self.groups() * self.capacity()
    }

    /// The length of a shared array with one matrix per lane group.
    pub(super) fn matrices_len(self) -> usize {
        self.vectors_len() * self.pitch()
    }
}

/// A unit's place in an [`InterleavedLayout`].
///
/// The lane groups' arrays interleave entry by entry. Each group thus has banks of its own, and no two
/// conflict, wherever their iterations have got to.
#[derive(CubeType)]
pub struct LaneIndex {
    pub group: LaneGroup,
    #[cube(comptime)]
    pub layout: InterleavedLayout,
}

#[cube]
impl LaneIndex {
    pub fn new(#[comptime] layout: InterleavedLayout) -> LaneIndex {
        LaneIndex { group: LaneGroup::new(layout.lanes, layout.plane), layout }
    }

    /// Which matrix of the launch this lane group works on.
    pub fn task(&self) -> usize {
        cube_pos() * self.group.groups + self.group.index
    }

    /// The row, or column, in one of this lane's slots.
    pub fn own(&self, #[comptime] slot: usize) -> usize {
        self.group.lane + comptime![slot * self.layout.lanes]
    }

    /// Where entry `i` of the lane group's vector lies.
    pub fn at(&self, i: usize) -> usize {
        i * self.group.groups + self.group.index
    }

    /// Where an entry of the lane group's matrix lies.
    pub fn cell(&self, row: usize, col: usize) -> usize {
        self.at(row * comptime![self.layout.pitch()] + col)
    }

    /// [`at`](Self::at) the index in one of this lane's slots.
    pub fn own_at(&self, #[comptime] slot: usize) -> usize {
        unit_by_plane(comptime![self.layout.plane]) + comptime![slot * self.layout.plane]
    }

    /// The [`cell`](Self::cell) in one of this lane's rows.
    pub fn in_own_row(&self, #[comptime] slot: usize, col: usize) -> usize {
        anchor(self.cell(self.group.lane, col))
            + comptime![slot * self.layout.plane * self.layout.pitch()]
    }

    /// The [`cell`](Self::cell) in one of this lane's columns.
    pub fn in_own_col(&self, #[comptime] slot: usize, row: usize) -> usize {
        anchor(self.cell(row, self.group.lane)) + comptime![slot * self.layout.plane]
    }

    /// From an entry of a vector to the next, or from a cell to the one on its right.
    pub fn step(&self) -> usize {
        self.group.groups
    }

    /// Sets this lane's rows to those of the identity.
    pub fn fill_identity<F: Real, N: Size>(&self, z: &mut [Entry<F, N>], cols: usize) {
        for col in 0..cols {
            #[unroll]
            for slot in 0..comptime![self.layout.slots] {
                z[self.in_own_row(slot, col)] = kronecker::<F, N>(self.own(slot), col);
            }
        }
    }
}
