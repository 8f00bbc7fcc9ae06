//! The buffers of a blocked factorisation.

use cubecl::prelude::*;
use eigencube_base::{MAX_ENTRIES, Shape};

use crate::decomp::factored::indices::Indices;
use crate::device::{Buffer, Gpu};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The most columns in a panel.
pub(super) const PANEL: usize = 32;

/// Each matrix has these flags. Units that race to set one all write the same word.
pub(super) const NOT_FINITE: usize = 0;
pub(super) const ZERO_PIVOT: usize = 1;
/// It outlasts an attempt, and reverses the columns in the next.
pub(super) const GREW: usize = 2;
pub(super) const REVERSED: usize = 3;
const FLAGS: usize = 4;

pub(super) struct Workspace {
    /// Column-major, so that the units of a panel, which have a row each, read consecutive entries.
    pub lu: Matrices,
    pub indices: Buffer,
    /// For each step, the row that was interchanged with its own.
    pivots: Buffer,
    flags: Buffer,
    /// One word for the batch.
    pub any_grew: Buffer,
    pub status: Buffer,
}

impl Workspace {
    pub fn alloc(gpu: &Gpu, shape: Shape) -> Self {
        assert!(shape.entries() <= MAX_ENTRIES && shape.count <= u32::MAX as usize / FLAGS);
        Self {
            lu: Matrices::alloc(gpu, shape.transposed()).transposed(),
            indices: Indices::alloc(gpu, shape),
            pivots: gpu.alloc::<u32>(shape.count * shape.rows.min(shape.cols)),
            flags: gpu.alloc::<u32>(shape.count * FLAGS),
            any_grew: gpu.alloc::<u32>(1),
            status: gpu.alloc::<u32>(shape.count),
        }
    }

    pub fn steps(&self) -> usize {
        self.lu.shape().rows.min(self.lu.shape().cols)
    }

    /// For the steps of a panel.
    pub fn arg<F: Real, N: Size>(&self) -> EliminationLaunch<F, N> {
        EliminationLaunch::new(self.lu.arg(), self.pivots.arg::<u32>(), self.steps())
    }

    pub fn records(&self) -> RecordsLaunch {
        RecordsLaunch::new(
            Indices::of(&self.indices, self.lu.shape(), false),
            self.flags.arg::<u32>(),
            self.any_grew.arg::<u32>(),
        )
    }
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Elimination<F: Real, N: Size> {
    pub lu: Operand<F, N>,
    pub pivots: Box<[u32]>,
    pub steps: usize,
}

#[cube]
impl<F: Real, N: Size> Elimination<F, N> {
    /// Where the `row` that a matrix has after step `end` was before step `first`.
    pub fn source(&self, matrix: usize, row: usize, first: usize, end: usize) -> usize {
        let mut source = row;
        for back in 0..end - first {
            // Software Vulkan makes a load that all units share once more, after the last step.
            let k = max(end - back, 1usize) - 1;
            let partner = self.pivots[matrix * self.steps + k] as usize;
            source = select(source == k, partner, select(source == partner, k, source));
        }
        source
    }
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Records {
    pub indices: Indices,
    flags: Box<[u32]>,
    pub any_grew: Box<[u32]>,
}

#[cube]
impl Records {
    pub fn has(&self, matrix: usize, flag: usize) -> bool {
        self.flags[matrix * FLAGS + flag] != 0
    }

    pub fn set(&mut self, matrix: usize, flag: usize, value: bool) {
        self.flags[matrix * FLAGS + flag] = u32::cast_from(value);
    }
}
