//! The state between reduction and solution in the tiers that take several launches.

use super::back_transform::{
    BackTransform, {self},
};
use super::{Decomposition, Problem, bisection, divide, publish};
use crate::scalar::Real;
use crate::{Batch, Buffer, Gpu};

/// The real tridiagonal `T = Qᴴ A Q` of each normalised matrix, dense over the batch.
pub(super) struct Tridiagonal {
    pub diagonal: Buffer,
    /// `n` per matrix: entry `i` couples `i` and `i + 1`, and the last is zero.
    pub off: Buffer,
    /// The largest magnitude of each matrix before it was normalised.
    pub largest: Buffer,
    /// A status word per matrix, which the reduction clears and later iterations may raise.
    pub progress: Buffer,
}

/// `Q = H₀ H₁ ⋯`, padded with zeros to the extents that its back-transform asks for.
pub(super) struct Reflectors {
    /// Reflector `k` is row `k`: zeros, a one at `k + 1`, then the rest.
    pub rows: Buffer,
    pub taus: Buffer,
    /// Rows, and taus, per matrix.
    pub count: usize,
    pub back_transform: BackTransform,
}

pub(super) struct Reduced {
    pub tridiagonal: Tridiagonal,
    pub reflectors: Reflectors,
}

impl Reduced {
    pub fn alloc<F: Real>(gpu: &Gpu, batch: Batch, back_transform: BackTransform) -> Self {
        let (count, len) = back_transform.reflector_extents(batch.order);
        let taus = batch.count * count * batch.dtype.parts();
        Self {
            tridiagonal: Tridiagonal {
                diagonal: gpu.alloc::<F>(batch.lines()),
                off: gpu.alloc::<F>(batch.lines()),
                largest: gpu.alloc::<u32>(batch.count),
                progress: gpu.alloc::<u32>(batch.count),
            },
            reflectors: Reflectors {
                rows: gpu.alloc::<F>(taus * len),
                taus: gpu.alloc::<F>(taus),
                count,
                back_transform,
            },
        }
    }
}

/// Solves the tridiagonal problems and fills `output`.
pub(super) fn finish<F: Real>(
    gpu: &Gpu,
    reduced: Reduced,
    problem: &Problem,
    output: &Decomposition,
) {
    // The reduction can run while the remaining launches are prepared.
    gpu.submit();
    let batch = problem.batch;
    let Reduced { tridiagonal, reflectors } = reduced;
    if !problem.with_vectors {
        let values = bisection::eigenvalues::<F>(gpu, batch, &tridiagonal);
        publish::values::<F>(gpu, problem, &tridiagonal, &values, output);
        return;
    }
    // The output is not needed yet, so it serves as one of the three matrices that merges take.
    let (values, vectors) = divide::solve::<F>(gpu, batch, &tridiagonal, &output.vectors);
    let ranks = publish::values::<F>(gpu, problem, &tridiagonal, &values, output);
    back_transform::apply::<F>(gpu, batch, &reflectors, vectors, &ranks, output);
}
