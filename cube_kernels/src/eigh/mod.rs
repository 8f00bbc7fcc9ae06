//! `A = V diag(w) Vᴴ` for Hermitian `A`, with `w` ascending.
//!
//! [`Tier`] lists the methods, and `plan` holds every threshold between them.

mod back_transform;
mod bisection;
mod divide;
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

pub use gradient::{divide_by_gaps, pin_phases};
pub use plan::{Plan, Tier};
pub use thread::tiny_gradient;

use cubecl::prelude::BufferArg;

use crate::function::{Function, RuleLaunch};
use crate::matrices::with_precision;
use crate::scalar::Real;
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

/// Decomposes by the plan that suits the shape and the device. [`Tier::MultiBlock`] may wait for the device once.
pub fn eigh(gpu: &Gpu, problem: &Problem) -> Decomposition {
    eigh_with(gpu, Plan::choose(&gpu.limits, problem.batch), problem)
}

/// Decomposes by a plan made for the same batch and limits.
pub fn eigh_with(gpu: &Gpu, plan: Plan, problem: &Problem) -> Decomposition {
    with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem, None))
}

/// Also applies a function, in the same launch. The plan must [fuse](Plan::fuses_functions) it.
pub(crate) fn fused(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    function: &Function,
) -> (Buffer, Decomposition) {
    assert!(plan.fuses_functions());
    let value = gpu.alloc::<u8>(problem.batch.entries() * problem.batch.dtype.entry_bytes());
    let fused = Fused { function: *function, value: value.clone() };
    (value, with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem, Some(fused))))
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

fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: &Problem, fused: Option<Fused>) -> Decomposition {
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
        Plan::Thread => thread::launch::<F>(gpu, problem, fused.as_ref(), &output),
        Plan::Plane(seating) => plane::launch::<F>(gpu, seating, problem, fused.as_ref(), &output),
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
    gpu.submit();
    output
}
