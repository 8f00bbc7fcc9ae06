//! The units that work on one matrix, each on a row of its own.
//!
//! Small groups share a cube, and so its barriers. All groups of a cube must therefore take the same steps.

use cubecl::prelude::*;

use super::lanes::LaneGroup;
use crate::device::{Gpu, Limits, cube_dim, cube_pos, unit_by_plane};
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowGroupConfig {
    /// Units per group.
    pub(crate) width: usize,
    plane: usize,
}

impl RowGroupConfig {
    /// The fewest units in a cube.
    const LEAST_UNITS: usize = 32;

    /// With a unit for each of the `rows`, as far as the device allows.
    pub(crate) fn new(limits: &Limits, rows: usize) -> Self {
        let least = limits.plane.max(Self::LEAST_UNITS);
        let width =
            if rows <= least { rows.next_power_of_two() } else { rows.next_multiple_of(least) };
        Self { width: width.min(limits.units), plane: limits.plane }
    }

    fn units(self) -> usize {
        self.width.max(self.plane).max(Self::LEAST_UNITS)
    }

    /// Per cube.
    pub(crate) fn groups(self) -> usize {
        self.units() / self.width
    }

    /// A group's units in one plane.
    fn lanes(self) -> usize {
        (self.plane / self.groups()).max(1)
    }

    pub(crate) fn cubes(self, gpu: &Gpu, tasks: usize) -> CubeCount {
        gpu.cubes(tasks.div_ceil(self.groups()))
    }

    pub(crate) fn dim(self) -> CubeDim {
        cube_dim(self.units())
    }

    /// The entries of a cube's [squares](RowGroup::square).
    pub(crate) fn squares_len(self, side: usize) -> usize {
        self.groups() * side * (side | 1)
    }

    /// Whether a cube holds so many `bytes` of shared memory, beside its own and some for alignment.
    pub(crate) fn fits(self, limits: &Limits, bytes: usize) -> bool {
        bytes + self.units() * size_of::<u32>() + 128 <= limits.shared_bytes
    }
}

#[derive(CubeType)]
pub(crate) struct RowGroup {
    /// This unit's number in its group.
    pub row: usize,
    /// This group's number in its cube.
    pub index: usize,
    votes: Shared<[u32]>,
    #[cube(comptime)]
    pub config: RowGroupConfig,
}

#[cube]
impl RowGroup {
    pub fn new(#[comptime] config: RowGroupConfig) -> RowGroup {
        let unit = unit_by_plane(config.plane);
        RowGroup {
            row: unit / config.groups(),
            index: unit % config.groups(),
            votes: Shared::<[u32]>::new_slice(config.units()),
            config,
        }
    }

    /// This group's number in its launch.
    pub fn task(&self) -> usize {
        cube_pos() * comptime![self.config.groups()] + self.index
    }

    /// This group's square in a shared array. The groups interleave and the pitch is odd, so that rows and columns both
    /// spread over the banks.
    pub fn square(&self, #[comptime] side: usize) -> View {
        let groups = comptime![self.config.groups()].runtime();
        View {
            offset: self.index,
            matrix_stride: 0,
            row_stride: comptime![side | 1] * groups,
            col_stride: groups,
            conjugate: 0,
        }
    }

    /// Where this group's `i`-th element lies, in a shared array in which the groups interleave.
    pub fn slot(&self, i: usize) -> usize {
        i * comptime![self.config.groups()] + self.index
    }

    /// The largest `value` in the group.
    pub fn greatest(&mut self, value: u32) -> u32 {
        let greatest = self.greatest_before_barrier(value);
        if comptime![self.config.width > self.config.lanes()] {
            sync_cube();
        }
        greatest
    }

    /// The same, if a barrier of the caller's comes before the next reduction.
    pub fn greatest_before_barrier(&mut self, value: u32) -> u32 {
        let lanes = comptime![self.config.lanes()];
        let planes = comptime![self.config.width / lanes];
        let group = LaneGroup::new(lanes, comptime![self.config.plane]);
        let mut greatest = group.greatest::<u32>(value);
        if comptime![planes > 1] {
            if group.leads() {
                let slot = self.slot(self.row / lanes);
                self.votes[slot] = greatest;
            }
            sync_cube();
            if comptime![planes <= 4] {
                #[unroll]
                for plane in 0..planes {
                    greatest = max(greatest, self.votes[self.slot(plane)]);
                }
            } else {
                for plane in range_stepped(group.lane, planes, lanes) {
                    greatest = max(greatest, self.votes[self.slot(plane)]);
                }
                greatest = group.greatest::<u32>(greatest);
            }
        }
        greatest
    }

    /// Whether any group of the cube holds `flag`, on which the units of each agree.
    pub fn any_in_cube(&mut self, flag: bool) -> bool {
        let mut any = u32::cast_from(flag);
        if comptime![self.config.groups() > 1] {
            if self.row == 0 {
                let index = self.index;
                self.votes[index] = any;
            }
            sync_cube();
            for index in 0..comptime![self.config.groups()] {
                any |= self.votes[index];
            }
            sync_cube();
        }
        any != 0
    }
}
