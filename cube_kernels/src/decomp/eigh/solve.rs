//! Runs the launches of a plan.

use super::plan::{self, Plan};
use super::problem::{Decomposition, Fused, Problem};
use super::tridiagonal::Reduced;
use super::{back_transform, bisection, divide, output, plane, reduce, thread};
use crate::device::Gpu;
use crate::scalar::Real;

/// Each eigenvalue errs by about ε times the largest. The matrices are let go as soon as they are reduced.
pub(super) fn solve<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: Problem,
    fused: Option<&Fused>,
) -> Decomposition {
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
    match plan {
        Plan::Thread => thread::launch::<F>(gpu, &problem, fused, &output),
        Plan::Plane(layout) => plane::launch::<F>(gpu, layout, &problem, fused, &output),
        Plan::Block(layout) => {
            let reduced = reduce::in_one_cube::<F>(gpu, layout, &problem.lower);
            solve_reduced::<F>(gpu, reduced, problem, &output);
        }
        Plan::MultiBlock => {
            let stages = plan::stages(&gpu.limits, batch);
            let reduced = reduce::in_stages::<F>(gpu, stages, &problem.lower);
            solve_reduced::<F>(gpu, reduced, problem, &output);
        }
    }
    output
}

/// Solves the tridiagonal problems and fills `output`.
fn solve_reduced<F: Real>(gpu: &Gpu, reduced: Reduced, problem: Problem, output: &Decomposition) {
    // The reduction can run while the remaining launches are prepared.
    gpu.submit();
    let (batch, Problem { lower, with_vectors, largest_value }) = (problem.batch(), problem);
    drop(lower);
    let Reduced { tridiagonal, reflectors } = reduced;
    if !with_vectors {
        let values = bisection::eigenvalues::<F>(gpu, batch, &tridiagonal);
        output::sort_values::<F>(gpu, batch, largest_value, &tridiagonal, &values, output);
        return;
    }
    // The output is not needed yet, so it serves as one of the three matrices that merges take.
    let (values, vectors) = divide::solve::<F>(gpu, batch, &tridiagonal, &output.vectors);
    let ranks = output::sort_values::<F>(gpu, batch, largest_value, &tridiagonal, &values, output);
    back_transform::apply::<F>(gpu, batch, &reflectors, vectors, &ranks, output);
}
