//! The units that work on one matrix in shared memory: one unit alone, or a whole cube.
//!
//! Either way no other matrix is held at a group's barriers, so control flow may follow the data.

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::device::{Limits, cube_pos};
use crate::view::View;

/// How a cube is divided into groups, for matrices of up to `capacity` rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnitGroupConfig {
    pub(crate) capacity: usize,
    /// Units per matrix.
    pub(crate) width: usize,
    /// Whether the matrices fill the capacity.
    is_exact: bool,
}

impl UnitGroupConfig {
    /// Matrices in a cube whose units each work alone.
    const SINGLE_UNIT_GROUPS: usize = 32;
    /// Orders are rounded up to these capacities.
    const CAPACITIES: [usize; 9] = [4, 8, 16, 32, 48, 64, 96, 128, 160];

    pub(crate) fn new(capacity: usize, width: usize) -> Self {
        Self { capacity, width, is_exact: false }
    }

    /// A unit per matrix if there are enough tiny ones to fill the device, and otherwise
    /// `units_per_row` for each row. `bytes` is the shared memory that one group needs.
    pub(crate) fn choose(
        limits: &Limits,
        batch: Batch,
        units_per_row: usize,
        bytes: impl Fn(Self) -> usize,
    ) -> Option<Self> {
        let capacity = Self::CAPACITIES.into_iter().find(|&capacity| batch.order <= capacity)?;
        let fills_device =
            capacity <= 8 && batch.count >= limits.multiprocessors * capacity.pow(3) / 4;
        let width =
            (capacity * units_per_row).next_multiple_of(limits.plane.max(32)).min(limits.units);
        let widths = fills_device.then_some(1).into_iter().chain([width]);
        widths.map(|width| Self::new(capacity, width)).find(|&config| {
            let votes = config.width * size_of::<u32>();
            config.groups() * bytes(config) + votes <= limits.shared_bytes
        })
    }

    /// Gives lone units a kernel for just this `order`. Their time is one chain of instructions, most of which count and index
    /// short loops unless the compiler can unroll them.
    pub(crate) fn specialized(self, order: usize) -> Self {
        if self.width == 1 { Self { capacity: order, is_exact: true, ..self } } else { self }
    }

    /// Per cube.
    pub(crate) fn groups(self) -> usize {
        if self.width == 1 { Self::SINGLE_UNIT_GROUPS } else { 1 }
    }

    pub(crate) fn units(self) -> usize {
        self.groups() * self.width
    }

    /// It is odd, so that a column spreads over the banks.
    pub(crate) fn pitch(self) -> usize {
        self.capacity | 1
    }
}

/// The order of matrices with so many `rows`, as a constant if the `config` is [specialized](UnitGroupConfig::specialized).
#[cube]
pub(crate) fn order_of(rows: usize, #[comptime] config: UnitGroupConfig) -> usize {
    if comptime![config.is_exact] { comptime![config.capacity].runtime() } else { rows }
}

#[derive(CubeType)]
pub(crate) struct UnitGroup {
    /// This unit's number in its group.
    pub unit: usize,
    pub width: usize,
    /// This group's number in its cube. The arrays of a cube's groups interleave entry by entry.
    pub index: usize,
    votes: Shared<[u32]>,
    #[cube(comptime)]
    pub config: UnitGroupConfig,
}

#[cube]
impl UnitGroup {
    pub fn new(#[comptime] config: UnitGroupConfig) -> UnitGroup {
        UnitGroup {
            unit: UNIT_POS as usize % config.width,
            width: comptime![config.width].runtime(),
            index: UNIT_POS as usize / config.width % config.groups(),
            votes: Shared::<[u32]>::new_aligned_slice(config.width, 16usize),
            config,
        }
    }

    /// The matrix of the batch that this group works on.
    pub fn matrix(&self) -> usize {
        cube_pos() * comptime![self.config.groups()] + self.index
    }

    /// This group's rows of an array in shared memory, from the `first`.
    pub fn rows(&self, first: usize) -> View {
        let groups = comptime![self.config.groups()].runtime();
        let row_stride = comptime![self.config.pitch()] * groups;
        View {
            offset: first * row_stride + self.index,
            matrix_stride: 0,
            row_stride,
            col_stride: groups,
            conjugate: 0,
        }
    }

    pub fn leads(&self) -> bool {
        self.unit == 0
    }

    pub fn sync(&self) {
        if comptime![self.config.width > 1] {
            sync_cube();
        }
    }

    /// The largest `value` in the group. It is a barrier too.
    pub fn greatest(&mut self, value: u32) -> u32 {
        let mut greatest = value;
        if comptime![self.config.width > 1] {
            self.votes[self.unit] = value;
            sync_cube();
            for unit in 0..comptime![self.config.width] {
                greatest = max(greatest, self.votes[unit]);
            }
            sync_cube();
        }
        greatest
    }
}
