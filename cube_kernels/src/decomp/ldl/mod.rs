//! `P A Pᵀ = L D L*` by Bunch–Kaufman pivoting, where `*` is the transpose or the adjoint.
//!
//! Bunch and Kaufman, "Some stable methods for calculating inertia and solving symmetric linear
//! systems", Math. Comp. 31 (1977). [`eigencube_base::ldl`] says how the factors are stored.

mod blocks;
mod condition;
mod convert;
mod count;
mod determinant;
mod form;
mod gradient;
mod indices;
mod on_chip;
mod panels;
mod pivoting;
mod plan;
mod plane;
mod problem;
mod solve;
mod summary;

pub use convert::{export, import};
pub use count::count;
pub use determinant::determinant;
use eigencube_base::ldl::Spec;
pub use gradient::{gradient_core, project};
pub use plan::Plan;
pub use problem::{Factors, starred};
pub use solve::{back_substitute, solve};
pub use summary::factor_status;

use self::problem::Problem;
use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// Eliminates until at least `columns` columns are done, and leaves the rest as their Schur
/// complement. Returns the dense entries, the pivots and the status. It synchronises with the device if
/// several cubes share a panel.
pub fn factor(gpu: &Gpu, plan: Plan, spec: Spec, a: &Matrices, columns: usize) -> [Buffer; 3] {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: Problem) -> [Buffer; 3] {
        match plan {
            Plan::Plane(lanes) => plane::factor::<F>(gpu, lanes, problem),
            Plan::OnChip(config) => on_chip::factor::<F>(gpu, config, problem),
            Plan::Panels => panels::factor::<F>(gpu, problem),
        }
    }
    assert!(plan == Plan::Panels || plan == Plan::choose(&gpu.limits, spec.batch));
    assert!(columns <= spec.batch.order && spec.batch.order <= form::MAX_ORDER);
    assert_eq!(a.batch(), spec.batch);
    let problem = Problem { spec, a, columns };
    let output = with_precision!(spec.batch.dtype.precision, run(gpu, plan, problem));
    gpu.submit();
    output
}
