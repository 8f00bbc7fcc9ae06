//! Runs the launches of a plan.

use super::plan::{self, Plan};
use super::problem::{Decomposition, Fused, Problem};
use super::tridiagonal::Reduced;
use super::{back_transform, bisection, divide, output, plane, reduce, thread};
use crate::device::Gpu;
use crate::scalar::Real;

/// Each eigenvalue errs by about ε times the largest. The matrices are let go as soon as they are reduced.
pub(super) fn solve<F: Real>(gpu: &Gpu, plan: Plan, problem: Problem) -> Decomposition {
    solve_with::<F, _>(gpu, plan, problem, None, |_| ()).0
}

/// The same, with what `on_values` gives. It is called as soon as the eigenvalues and the status have been launched.
pub(super) fn solve_with<F: Real, T>(
    gpu: &Gpu,
    plan: Plan,
    problem: Problem,
    fused: Option<&Fused>,
    on_values: impl FnOnce(&Decomposition) -> T,
) -> (Decomposition, T) {
    let batch = problem.batch();
    assert_eq!(Some(plan), Plan::forced(plan.tier(), &gpu.limits, batch));
    let output = Decomposition {
        values: gpu.alloc::<F>(batch.total_rows()),
        vectors: gpu.alloc::<F>(if problem.with_vectors {
            batch.scalars()
        } else {
            batch.dtype.parts()
        }),
        status: gpu.alloc::<u32>(batch.count),
    };
    let reduced = match plan {
        Plan::Thread => {
            thread::launch::<F>(gpu, &problem, fused, &output);
            None
        }
        Plan::Plane(layout) => {
            plane::launch::<F>(gpu, layout, &problem, fused, &output);
            None
        }
        Plan::Block(layout) => Some(reduce::in_one_cube::<F>(gpu, layout, &problem.lower)),
        Plan::MultiBlock => {
            Some(reduce::in_stages::<F>(gpu, plan::stages(&gpu.limits, batch), &problem.lower))
        }
    };
    let result = match reduced {
        Some(reduced) => solve_reduced::<F, T>(gpu, reduced, problem, &output, on_values),
        None => on_values(&output),
    };
    (output, result)
}

/// Solves the tridiagonal problems and fills `output`.
fn solve_reduced<F: Real, T>(
    gpu: &Gpu,
    reduced: Reduced,
    problem: Problem,
    output: &Decomposition,
    on_values: impl FnOnce(&Decomposition) -> T,
) -> T {
    // The reduction can run while the remaining launches are prepared.
    gpu.submit();
    let (batch, Problem { lower, with_vectors, largest_value }) = (problem.batch(), problem);
    drop(lower);
    let Reduced { tridiagonal, reflectors } = reduced;
    if !with_vectors {
        let values = bisection::eigenvalues::<F>(gpu, batch, &tridiagonal);
        output::sort_values::<F>(gpu, batch, largest_value, &tridiagonal, &values, output);
        return on_values(output);
    }
    // The output is not needed yet, so it serves as one of the three matrices that merges take.
    let (values, vectors) = divide::solve::<F>(gpu, batch, &tridiagonal, &output.vectors);
    let ranks = output::sort_values::<F>(gpu, batch, largest_value, &tridiagonal, &values, output);
    let result = on_values(output);
    back_transform::apply::<F>(gpu, batch, &reflectors, vectors, &ranks, output);
    result
}
