//! What early deflation passes to the next sweep: its shifts, and how far each matrix has got.

use cubecl::prelude::*;

use super::window::WindowConfig;
use super::work::Work;
use crate::decomp::schur::iteration::Shifts;
use crate::device::Buffer;
use crate::scalar::*;
use crate::view::View;

// The words of a matrix's progress.
/// The rows from this one on are finished.
pub(super) const END: usize = 0;
/// Where the last unreduced block starts.
pub(super) const START: usize = 1;
/// How many the next sweep has.
pub(super) const BULGES: usize = 2;
/// Rounds since a row last finished.
pub(super) const STALLS: usize = 3;
pub(super) const PROGRESS: usize = 4;

pub(super) struct SweepBuffers {
    /// A first shift, a second shift and a frequency for each bulge of each matrix.
    shifts: Buffer,
    pub progress: Buffer,
    pub config: WindowConfig,
}

impl SweepBuffers {
    pub fn alloc<F: Real>(work: &Work, config: WindowConfig) -> Self {
        let Work { gpu, batch, .. } = *work;
        Self {
            shifts: gpu.alloc::<F>(batch.count * 3 * config.bulges() * batch.dtype.parts()),
            progress: gpu.alloc::<u32>(batch.count * PROGRESS),
            config,
        }
    }

    pub fn arg<F: Real, N: Size>(&self) -> SweepLaunch<F, N> {
        SweepLaunch::new(self.shifts.arg::<F>(), self.progress.arg::<u32>(), self.config)
    }
}

/// The kernels' side of [`SweepBuffers`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Sweep<F: Real, N: Size> {
    pub shifts: Box<[Entry<F, N>]>,
    pub progress: Box<[u32]>,
    #[cube(comptime)]
    pub config: WindowConfig,
}

#[cube]
impl<F: Real, N: Size> Sweep<F, N> {
    /// A row for each bulge.
    fn shifts_of(&self, matrix: usize) -> View {
        View::row_major(matrix * comptime![3 * self.config.bulges()], 3usize)
    }

    pub fn store_shifts(&mut self, matrix: usize, bulge: usize, shifts: &Shifts<F, N>) {
        let view = self.shifts_of(matrix);
        self.shifts[view.index(bulge, 0usize)] = shifts.first;
        self.shifts[view.index(bulge, 1usize)] = shifts.second;
        self.shifts[view.index(bulge, 2usize)] = from_real::<F, N>(shifts.frequency);
    }

    pub fn load_shifts(&self, matrix: usize, bulge: usize) -> Shifts<F, N> {
        let view = self.shifts_of(matrix);
        Shifts::<F, N> {
            first: self.shifts[view.index(bulge, 0usize)],
            second: self.shifts[view.index(bulge, 1usize)],
            frequency: re(self.shifts[view.index(bulge, 2usize)]),
        }
    }
}
