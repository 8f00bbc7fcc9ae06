//! Several small matrices in the shared memory of a cube of one plane, with a team for each.

use cubecl::prelude::*;

use crate::device::gpu::{anchor, cube_pos, unit_by_plane};
use crate::group::lanes::Team;
use crate::scalar::*;

/// How a cube of one plane is split among matrices: `lanes` lanes each, with `slots` rows per lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Seating {
    pub(super) plane: usize,
    pub(super) lanes: usize,
    pub(super) slots: usize,
}

impl Seating {
    pub(super) fn teams(self) -> usize {
        self.plane / self.lanes
    }

    /// Rows per matrix, padding included.
    pub(super) fn capacity(self) -> usize {
        self.lanes * self.slots
    }

    /// Odd, so that lanes fall in different banks whether they walk rows or columns.
    fn pitch(self) -> usize {
        self.capacity() | 1
    }

    /// The length of a shared array with one vector per team.
    pub(super) fn vectors_len(self) -> usize {
        self.teams() * self.capacity()
    }

    /// The length of a shared array with one matrix per team.
    pub(super) fn matrices_len(self) -> usize {
        self.vectors_len() * self.pitch()
    }
}

/// A unit's place in a [`Seating`].
///
/// The teams' arrays interleave entry by entry. Each team thus has banks of its own, and no two
/// conflict, wherever their iterations have got to.
#[derive(CubeType)]
pub struct Seat {
    pub team: Team,
    #[cube(comptime)]
    pub seating: Seating,
}

#[cube]
impl Seat {
    pub fn new(#[comptime] seating: Seating) -> Seat {
        Seat { team: Team::new(seating.lanes, seating.plane), seating }
    }

    /// Which matrix of the launch this team works on.
    pub fn task(&self) -> usize {
        cube_pos() * self.team.teams + self.team.index
    }

    /// The row, or column, in one of this lane's slots.
    pub fn own(&self, #[comptime] slot: usize) -> usize {
        self.team.lane + comptime![slot * self.seating.lanes]
    }

    /// Where entry `i` of the team's vector lies.
    pub fn at(&self, i: usize) -> usize {
        i * self.team.teams + self.team.index
    }

    /// Where an entry of the team's matrix lies.
    pub fn cell(&self, row: usize, col: usize) -> usize {
        self.at(row * comptime![self.seating.pitch()] + col)
    }

    /// [`at`](Self::at) the index in one of this lane's slots.
    pub fn own_at(&self, #[comptime] slot: usize) -> usize {
        unit_by_plane(comptime![self.seating.plane]) + comptime![slot * self.seating.plane]
    }

    /// The [`cell`](Self::cell) in one of this lane's rows.
    pub fn in_own_row(&self, #[comptime] slot: usize, col: usize) -> usize {
        anchor(self.cell(self.team.lane, col))
            + comptime![slot * self.seating.plane * self.seating.pitch()]
    }

    /// The [`cell`](Self::cell) in one of this lane's columns.
    pub fn in_own_col(&self, #[comptime] slot: usize, row: usize) -> usize {
        anchor(self.cell(row, self.team.lane)) + comptime![slot * self.seating.plane]
    }

    /// From an entry of a vector to the next, or from a cell to the one on its right.
    pub fn step(&self) -> usize {
        self.team.teams
    }

    /// Sets this lane's rows to those of the identity.
    pub fn fill_identity<F: Real, N: Size>(&self, z: &mut [Entry<F, N>], cols: usize) {
        for col in 0..cols {
            #[unroll]
            for slot in 0..comptime![self.seating.slots] {
                z[self.in_own_row(slot, col)] = kronecker::<F, N>(self.own(slot), col);
            }
        }
    }
}
