//! Gaussian elimination with partial pivoting: Golub and Van Loan, *Matrix Computations*, 4th ed., §3.4.
//!
//! [`eigencube_base::lu`] says how the matrices are equilibrated, and how the factors are stored.

mod blocked;
mod on_chip;
mod parts;
mod plan;
mod problem;
mod sinkhorn;
mod thread;

use eigencube_base::lu::Pivoting;
pub use parts::parts;
pub use plan::Plan;
pub use problem::{Factorization, Sides, Solution};

use self::blocked::factor_blocked;
use self::problem::Problem;
use crate::device::Gpu;
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// A zero pivot is `SINGULAR`, and leaves the factors valid. The blocked plan synchronises with the device.
pub fn factor(gpu: &Gpu, a: &Matrices) -> Factorization {
    let problem = Problem { a, sides: None, keeps_factors: true };
    in_one_launch(gpu, problem).map_or_else(
        || {
            with_precision!(
                a.shape().dtype.precision,
                factor_blocked(gpu, a, Pivoting::Equilibrated)
            )
        },
        |solution| solution.factors,
    )
}

/// Factors, solves and checks in one launch, if the system is small enough. The status is that of the solution, which is NaN
/// where it failed. The factors are written only if it `keeps_factors`.
pub fn solve(gpu: &Gpu, a: &Matrices, sides: Sides, keeps_factors: bool) -> Option<Solution> {
    in_one_launch(gpu, Problem { a, sides: Some(sides), keeps_factors })
}

fn in_one_launch(gpu: &Gpu, problem: Problem) -> Option<Solution> {
    fn run<F: Real>(gpu: &Gpu, problem: Problem) -> Option<Solution> {
        match Plan::choose(&gpu.limits, problem.a.batch(), problem.cols()) {
            Plan::Thread(config) => Some(thread::solve::<F>(gpu, config, problem)),
            Plan::OnChip(config) => Some(on_chip::solve::<F>(gpu, config, problem)),
            Plan::Blocked => None,
        }
    }
    with_precision!(problem.a.shape().dtype.precision, run(gpu, problem)).inspect(|_| gpu.submit())
}
