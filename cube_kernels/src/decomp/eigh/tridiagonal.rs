//! The state between reduction and solution in the tiers that take several launches.

use cubecl::prelude::*;
use eigencube_base::Batch;

use super::reflectors::{BackTransform, ReflectorRows, Reflectors};
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;

/// The real tridiagonal `T = Qᴴ A Q` of each normalised matrix, dense over the batch.
pub(super) struct Tridiagonal {
    pub diagonal: Buffer,
    /// `n` per matrix: entry `i` couples `i` and `i + 1`, and the last is zero.
    pub off: Buffer,
    /// The largest magnitude of each matrix before it was normalised.
    pub largest: Buffer,
    /// A status word per matrix, which the reduction clears and later iterations may raise.
    pub status: Buffer,
}

/// The kernels' side of the entries of a [`Tridiagonal`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Diagonals<F: Real> {
    pub diagonal: Box<[F]>,
    pub off: Box<[F]>,
}

/// The kernels' side of the words that a [`Tridiagonal`] has for each matrix.
#[derive(CubeType, CubeLaunch)]
pub(super) struct MatrixState {
    pub largest: Box<[u32]>,
    pub status: Box<[u32]>,
}

impl Tridiagonal {
    pub fn diagonals_arg<F: Real>(&self) -> DiagonalsLaunch<F> {
        DiagonalsLaunch::new(self.diagonal.arg::<F>(), self.off.arg::<F>())
    }

    pub fn state_arg(&self) -> MatrixStateLaunch {
        MatrixStateLaunch::new(self.largest.arg::<u32>(), self.status.arg::<u32>())
    }
}

pub(super) struct Reduced {
    pub tridiagonal: Tridiagonal,
    pub reflectors: Reflectors,
}

/// The kernels' side of [`Reduced`]: the factors of `A = Q T Qᴴ`.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Reduction<F: Real, N: Size> {
    pub t: Diagonals<F>,
    pub q: ReflectorRows<F, N>,
}

impl Reduced {
    pub fn alloc<F: Real>(gpu: &Gpu, batch: Batch, back_transform: BackTransform) -> Self {
        Self {
            tridiagonal: Tridiagonal {
                diagonal: gpu.alloc::<F>(batch.total_rows()),
                off: gpu.alloc::<F>(batch.total_rows()),
                largest: gpu.alloc::<u32>(batch.count),
                status: gpu.alloc::<u32>(batch.count),
            },
            reflectors: Reflectors::alloc::<F>(gpu, batch, back_transform),
        }
    }

    pub fn arg<F: Real, N: Size>(&self) -> ReductionLaunch<F, N> {
        ReductionLaunch::new(self.tridiagonal.diagonals_arg::<F>(), self.reflectors.arg::<F, N>())
    }
}
