//! The units that work on one matrix in shared memory: one unit alone, or a whole cube.
//!
//! Either way no other matrix waits at a crew's barriers, so control flow may follow the data.

use cubecl::prelude::*;

use crate::device::gpu::cube_pos;
use crate::view::View;
use crate::{Batch, Limits};

/// How a cube is divided into crews, for matrices of up to `capacity` rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Staffing {
    pub(crate) capacity: usize,
    /// Units per matrix.
    pub(crate) width: usize,
}

impl Staffing {
    /// Matrices in a cube whose units each work alone.
    const SOLOISTS: usize = 32;
    /// Orders are rounded up to these capacities.
    const CAPACITIES: [usize; 9] = [4, 8, 16, 32, 48, 64, 96, 128, 160];

    /// A unit per matrix if there are enough tiny ones to fill the device, and otherwise
    /// `units_per_line` for each line. `bytes` is the shared memory that one crew needs.
    pub(crate) fn choose(
        limits: &Limits,
        batch: Batch,
        units_per_line: usize,
        bytes: impl Fn(Self) -> usize,
    ) -> Option<Self> {
        let capacity = Self::CAPACITIES.into_iter().find(|&capacity| batch.order <= capacity)?;
        let is_crowded =
            capacity <= 8 && batch.count >= limits.multiprocessors * capacity.pow(3) / 4;
        let width =
            (capacity * units_per_line).next_multiple_of(limits.plane.max(32)).min(limits.units);
        let widths = is_crowded.then_some(1).into_iter().chain([width]);
        widths.map(|width| Self { capacity, width }).find(|&staffing| {
            let votes = staffing.width * size_of::<u32>();
            staffing.crews() * bytes(staffing) + votes <= limits.shared_bytes
        })
    }

    /// Per cube.
    pub(crate) fn crews(self) -> usize {
        if self.width == 1 { Self::SOLOISTS } else { 1 }
    }

    pub(crate) fn units(self) -> usize {
        self.crews() * self.width
    }

    /// It is odd, so that a column spreads over the banks.
    pub(crate) fn pitch(self) -> usize {
        self.capacity | 1
    }
}

#[derive(CubeType)]
pub(crate) struct Crew {
    /// This unit's number in its crew.
    pub unit: usize,
    pub width: usize,
    /// This crew's number in its cube. The arrays of a cube's crews interleave entry by entry.
    pub index: usize,
    votes: Shared<[u32]>,
    #[cube(comptime)]
    pub staffing: Staffing,
}

#[cube]
impl Crew {
    pub fn new(#[comptime] staffing: Staffing) -> Crew {
        Crew {
            unit: UNIT_POS as usize % staffing.width,
            width: comptime![staffing.width].runtime(),
            index: UNIT_POS as usize / staffing.width % staffing.crews(),
            votes: Shared::<[u32]>::new_aligned_slice(staffing.width, 16usize),
            staffing,
        }
    }

    /// The matrix of the batch that this crew works on.
    pub fn matrix(&self) -> usize {
        cube_pos() * comptime![self.staffing.crews()] + self.index
    }

    /// This crew's rows of an array in shared memory, from the `first`.
    pub fn rows(&self, first: usize) -> View {
        let crews = comptime![self.staffing.crews()].runtime();
        let row_stride = comptime![self.staffing.pitch()] * crews;
        View {
            offset: first * row_stride + self.index,
            matrix_stride: 0,
            row_stride,
            col_stride: crews,
            conjugate: 0,
        }
    }

    pub fn leads(&self) -> bool {
        self.unit == 0
    }

    pub fn sync(&self) {
        if comptime![self.staffing.width > 1] {
            sync_cube();
        }
    }

    /// The largest `value` in the crew. It is a barrier too.
    pub fn greatest(&mut self, value: u32) -> u32 {
        let mut greatest = value;
        if comptime![self.staffing.width > 1] {
            self.votes[self.unit] = value;
            sync_cube();
            for unit in 0..comptime![self.staffing.width] {
                greatest = max(greatest, self.votes[unit]);
            }
            sync_cube();
        }
        greatest
    }
}
