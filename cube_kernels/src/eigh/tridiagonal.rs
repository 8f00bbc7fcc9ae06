//! The state between reduction and solution in the tiers that take several launches.

use super::back_transform::{self, Panels};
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

/// `Q = H₀ H₁ ⋯`, with [`Panels::reflectors`] of them per matrix. The surplus ones are zero.
pub(super) struct Reflectors {
    /// Reflector `k` is row `k`: zeros, a one at `k + 1`, then the rest.
    pub rows: Buffer,
    pub taus: Buffer,
    pub panels: Panels,
}

pub(super) struct Reduced {
    pub tridiagonal: Tridiagonal,
    pub reflectors: Reflectors,
}

impl Reduced {
    pub fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let panels = Panels::of(batch.order);
        let taus = batch.count * panels.reflectors() * batch.dtype.parts();
        Self {
            tridiagonal: Tridiagonal {
                diagonal: gpu.alloc::<F>(batch.lines()),
                off: gpu.alloc::<F>(batch.lines()),
                largest: gpu.alloc::<u32>(batch.count),
                progress: gpu.alloc::<u32>(batch.count),
            },
            reflectors: Reflectors {
                rows: gpu.alloc::<F>(taus * batch.order),
                taus: gpu.alloc::<F>(taus),
                panels,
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
    publish::sort_columns::<F>(gpu, batch, vectors, &ranks, &output.vectors);
    back_transform::apply::<F>(gpu, batch, &reflectors, &output.vectors);
    publish::orient_columns::<F>(gpu, batch, output);
}
