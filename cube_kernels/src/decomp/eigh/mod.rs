//! `A = V diag(w) Vᴴ` for Hermitian `A`, with `w` ascending.
//!
//! [`Tier`] lists the methods, and `plan` holds every threshold between them.

mod back_transform;
mod bisection;
mod divide;
mod graded;
mod gradient;
mod pivot;
mod plan;
mod plane;
mod publish;
mod ql;
mod reduce;
mod seating;
mod thread;
mod tridiagonal;

use cubecl::prelude::BufferArg;
pub use gradient::{Gaps, divide_by_gaps, pin_phases};
pub use plan::{Plan, Tier};
pub use thread::tiny_gradient;

use self::graded::ForFunction;
use crate::scalar::Real;
use crate::scalar::function::{Function, RuleLaunch};
use crate::view::with_precision;
use crate::{Batch, Buffer, Dtype, Gpu, Matrices};

/// What to decompose.
#[derive(Clone, Debug)]
pub struct Problem {
    pub batch: Batch,
    /// Only the lower triangle is read. For the upper one, pass the [adjoint](Matrices::adjoint).
    pub lower: Matrices,
    pub with_vectors: bool,
    /// An eigenvalue beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

/// Dense results. Those of a failed matrix are NaN.
#[derive(Clone, Debug)]
pub struct Decomposition {
    pub values: Buffer,
    /// Eigenvectors in columns, each with its largest entry real and positive. A placeholder when
    /// they were not asked for.
    pub vectors: Buffer,
    /// A [status](crate::status) word per matrix.
    pub status: Buffer,
}

/// Decomposes by the plan that suits the shape and the device. It may wait for the device if a matrix and its
/// vectors do not fit shared memory.
pub fn eigh(gpu: &Gpu, problem: &Problem) -> Decomposition {
    eigh_with(gpu, Plan::choose(&gpu.limits, problem.batch), problem)
}

/// Decomposes by a plan made for the same batch and limits.
pub fn eigh_with(gpu: &Gpu, plan: Plan, problem: &Problem) -> Decomposition {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: &Problem) -> Decomposition {
        let output = solve::<F>(gpu, plan, problem, None);
        // The thread tier is Jacobi's method already.
        if plan != Plan::Thread {
            graded::refine::<F>(gpu, plan, problem, None, &output);
        }
        gpu.submit();
        output
    }
    with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem))
}

/// The decomposition that a function is applied to, and the [scale](crate::dense::scales) of each eigenvalue. If the
/// same launch can apply it, there is its value too, and the status covers that. Otherwise there are vectors.
pub(crate) fn for_function<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    function: &Function,
) -> (Decomposition, Buffer, Option<Buffer>) {
    let batch = problem.batch;
    let fused = (plan.fuses_functions() && graded::fits_on_chip(&gpu.limits, batch))
        .then(|| Fused { function: *function, value: gpu.alloc::<F>(batch.scalars()) });
    let problem =
        Problem { with_vectors: problem.with_vectors || fused.is_none(), ..problem.clone() };
    let output = solve::<F>(gpu, plan, &problem, fused.as_ref());
    let scales = gpu.alloc::<F>(batch.lines());
    let wanted = ForFunction { function, scales: &scales, fused: fused.as_ref() };
    graded::refine::<F>(gpu, plan, &problem, Some(&wanted), &output);
    (output, scales, fused.map(|fused| fused.value))
}

/// A function, and the dense matrices that its value goes to.
struct Fused {
    function: Function,
    value: Buffer,
}

impl Fused {
    /// What a kernel takes whether or not it is to apply a function.
    fn args<F: Real>(fused: Option<&Self>, gpu: &Gpu, dtype: Dtype) -> (RuleLaunch<F>, BufferArg) {
        match fused {
            Some(Self { function, value }) => (function.arg(), value.arg::<F>()),
            None => (Function::UNUSED.arg(), gpu.alloc::<F>(dtype.parts()).arg::<F>()),
        }
    }
}

/// Each eigenvalue errs by about ε times the largest.
fn solve<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    fused: Option<&Fused>,
) -> Decomposition {
    assert_eq!(Some(plan), Plan::forced(plan.tier(), &gpu.limits, problem.batch));
    problem.lower.assert_covers_batch(problem.batch);
    let batch = problem.batch;
    let output = Decomposition {
        values: gpu.alloc::<F>(batch.lines()),
        vectors: gpu.alloc::<F>(if problem.with_vectors {
            batch.scalars()
        } else {
            batch.dtype.parts()
        }),
        status: gpu.alloc::<u32>(batch.count),
    };
    match plan {
        Plan::Thread => thread::launch::<F>(gpu, problem, fused, &output),
        Plan::Plane(seating) => plane::launch::<F>(gpu, seating, problem, fused, &output),
        Plan::Block(residence) => {
            tridiagonal::finish::<F>(
                gpu,
                reduce::in_one_cube::<F>(gpu, residence, problem),
                problem,
                &output,
            );
        }
        Plan::MultiBlock => {
            tridiagonal::finish::<F>(
                gpu,
                reduce::staged::reduce::<F>(gpu, problem),
                problem,
                &output,
            );
        }
    }
    output
}
