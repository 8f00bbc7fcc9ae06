//! `A = V diag(w) Vᴴ` for Hermitian `A`, with `w` ascending.
//!
//! [`Tier`] lists the methods, and `plan` holds the thresholds between them.

mod back_transform;
mod bisection;
mod divide;
mod graded;
mod gradient;
mod interleaved;
mod output;
mod perturbation;
pub(super) mod pivot;
mod plan;
mod plane;
mod problem;
mod ql;
mod reduce;
mod reflectors;
mod rotation;
mod solve;
mod thread;
mod tridiagonal;

use eigencube_base::Batch;
use eigencube_base::function::Function;

pub use self::gradient::{divide_by_gaps, pin_phases};
pub use self::perturbation::perturb;
pub use self::plan::{Plan, Tier};
pub use self::problem::{Decomposition, Problem};
use self::problem::{ForFunction, Fused};
use self::solve::{solve, solve_with};
pub use self::thread::tiny_gradient;
use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};

/// Decomposes by the plan that suits the shape and the device. It may synchronise with the device if a matrix
/// and its vectors do not fit shared memory.
pub fn eigh(gpu: &Gpu, problem: &Problem) -> Decomposition {
    eigh_with(gpu, Plan::choose(&gpu.limits, problem.batch()), problem)
}

/// Decomposes by a plan made for the same batch and limits.
pub fn eigh_with(gpu: &Gpu, plan: Plan, problem: &Problem) -> Decomposition {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: &Problem) -> Decomposition {
        let output = refined::<F>(gpu, plan, problem, None);
        gpu.submit();
        output
    }
    with_precision!(problem.batch().dtype.precision, run(gpu, plan, problem))
}

/// Solves, and then replaces the output of each graded matrix.
fn refined<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    wanted: Option<&ForFunction>,
) -> Decomposition {
    let (again, fused) = (|| problem.clone(), wanted.and_then(|wanted| wanted.fused));
    let (output, finish) = solve_with::<F, _>(gpu, plan, again(), fused, |output| {
        graded::refine::<F>(gpu, plan, (problem.batch(), &again), wanted, output.clone())
    });
    finish();
    output
}

/// [`eigh`] in two steps, for a caller that may not need the second. Here each eigenvalue errs by ε times the largest.
pub(super) fn unrefined<F: Real>(gpu: &Gpu, problem: Problem) -> Decomposition {
    solve::<F>(gpu, Plan::choose(&gpu.limits, problem.batch()), problem)
}

/// Whether [`refine`] can do its work while launches are being captured.
pub(super) fn refines_on_chip(gpu: &Gpu, batch: Batch) -> bool {
    Plan::choose(&gpu.limits, batch) == Plan::Thread || graded::fits_on_chip(&gpu.limits, batch)
}

/// Replaces that `output` for each graded matrix. It asks for the `problem` at each use, so the caller need not keep it.
pub(super) fn refine<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    problem: &dyn Fn() -> Problem,
    output: &Decomposition,
) {
    graded::refine::<F>(
        gpu,
        Plan::choose(&gpu.limits, batch),
        (batch, problem),
        None,
        output.clone(),
    )();
}

/// The decomposition that a function is applied to, and the [scale](eigencube_base::eigh) of each eigenvalue. If the
/// same launch can apply it, there is its value too, and the status covers that. Otherwise there are vectors.
pub(crate) fn for_function<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    function: &Function,
) -> (Decomposition, Buffer, Option<Buffer>) {
    let batch = problem.batch();
    let fused = (plan.fuses_functions() && graded::fits_on_chip(&gpu.limits, batch))
        .then(|| Fused { function: *function, value: gpu.alloc::<F>(batch.scalars()) });
    let problem =
        Problem { with_vectors: problem.with_vectors || fused.is_none(), ..problem.clone() };
    let scales = gpu.alloc::<F>(batch.total_rows());
    let wanted = ForFunction { function, scales: &scales, fused: fused.as_ref() };
    let output = refined::<F>(gpu, plan, &problem, Some(&wanted));
    (output, scales, fused.map(|fused| fused.value))
}
