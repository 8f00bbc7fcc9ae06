//! `P A Pᵀ = L D L*` by Bunch–Kaufman pivoting, where `*` is the transpose or the adjoint.
//!
//! Bunch and Kaufman, "Some stable methods for calculating inertia and solving symmetric linear
//! systems", Math. Comp. 31 (1977). [`form`] says how the factors are stored.

mod blocks;
mod condition;
mod convert;
pub mod form;
mod gradient;
mod on_chip;
mod panels;
mod pivoting;
mod plan;
mod plane;
mod solve;
mod summary;

pub use condition::solve_status;
pub use convert::{Part, export, import};
pub use gradient::{determinant_seed, gradient_core, project};
pub use plan::Plan;
pub use solve::{back_substitute, solve};
pub use summary::{Count, count, determinant, screen};

use self::form::FormLaunch;
use crate::scalar::Real;
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, Matrices};

/// Which matrices are factored, and how.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub batch: Batch,
    /// Whether `*` conjugates.
    pub hermitian: bool,
    /// The upper triangle is read, and elimination starts from the last column.
    pub mirrored: bool,
    /// An entry beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

impl Spec {
    fn form(self) -> FormLaunch {
        let Self { batch, hermitian, mirrored, largest_value } = self;
        let largest = batch.dtype.precision.magnitude_of(largest_value);
        FormLaunch::new(batch.count, batch.order, hermitian.into(), mirrored.into(), largest)
    }

    /// `*` of each matrix.
    pub fn starred(self, matrices: Matrices) -> Matrices {
        if self.hermitian { matrices.adjoint() } else { matrices.transposed() }
    }
}

/// A factorisation, in the [`form`] of these kernels.
#[derive(Clone, Debug)]
pub struct Factors {
    pub entries: Matrices,
    /// A word per line. Only [`factor`] and [`form::pivot()`] may make them: kernels index by them.
    pub pivots: Buffer,
    /// A [status](crate::status) word per matrix.
    pub status: Buffer,
}

impl Factors {
    fn assert_covers(&self, batch: Batch) {
        self.entries.assert_covers_batch(batch);
        assert!(
            self.pivots.len::<u32>() >= batch.lines() && self.status.len::<u32>() >= batch.count
        );
    }
}

/// Eliminates until at least `columns` columns are done, and leaves the rest as their Schur
/// complement. Returns the dense entries, the pivots and the status.
pub fn factor(gpu: &Gpu, plan: Plan, spec: Spec, a: &Matrices, columns: usize) -> [Buffer; 3] {
    fn run<F: Real>(
        gpu: &Gpu,
        plan: Plan,
        spec: Spec,
        a: &Matrices,
        columns: usize,
    ) -> [Buffer; 3] {
        match plan {
            Plan::Plane(lanes) => plane::factor::<F>(gpu, lanes, spec, a, columns),
            Plan::OnChip(crew) => on_chip::factor::<F>(gpu, crew, spec, a, columns),
            Plan::Panels => panels::factor::<F>(gpu, spec, a, columns),
        }
    }
    assert!(plan == Plan::Panels || plan == Plan::choose(&gpu.limits, spec.batch));
    assert!(columns <= spec.batch.order && spec.batch.order <= form::MAX_ORDER);
    a.assert_covers_batch(spec.batch);
    let output = with_precision!(spec.batch.dtype.precision, run(gpu, plan, spec, a, columns));
    gpu.submit();
    output
}
