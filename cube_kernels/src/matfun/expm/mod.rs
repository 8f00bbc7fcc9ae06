//! The matrix exponential and its Fréchet derivative, by scaling and squaring.
//!
//! Each matrix is balanced if that helps, and halved `s` times. A Taylor polynomial gives its
//! exponential, which is then squared `s` times. The derivative takes the same steps on pairs
//! `(X, E)`, with `(X, E)(Y, F) = (XY, XF + EY)`: Al-Mohy and Higham, "Computing the Fréchet
//! derivative of the matrix exponential", SIMAX 30 (2009).
//!
//! The two tiers share `balance`, `taylor` and `squaring`, which say why each step is as it is.

mod balance;
mod multi_block;
mod on_chip;
mod plan;
mod squaring;
mod taylor;

pub use plan::{Pass, Plan};

use crate::scalar::Real;
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, Matrices};

/// Dense results. Those of a failed matrix are NaN.
#[derive(Clone, Debug)]
pub struct Exponential {
    pub value: Buffer,
    /// A [status](crate::status) word per matrix.
    pub status: Buffer,
}

/// What is computed for matrices `A`.
#[derive(Clone, Copy)]
enum Task<'a> {
    /// `exp(A)`, which fails if an entry exceeds `largest_value`. It writes the status.
    Value { largest_value: f64 },
    /// The derivative along `direction`, or zero where the status has a failure.
    Derivative { direction: &'a Matrices },
}

struct Problem<'a> {
    batch: Batch,
    a: &'a Matrices,
    task: Task<'a>,
    status: &'a Buffer,
}

/// `exp(A)`. An entry beyond `largest_value` counts as overflow: the caller may round to a narrower
/// type. [`Plan::MultiBlock`] waits for the device.
pub fn expm(gpu: &Gpu, plan: Plan, batch: Batch, a: &Matrices, largest_value: f64) -> Exponential {
    let status = gpu.alloc::<u32>(batch.count);
    let problem = Problem { batch, a, task: Task::Value { largest_value }, status: &status };
    Exponential { value: solve(gpu, plan, Pass::Value, &problem), status }
}

/// The derivative of `exp` at `A` along `direction`, dense, and exactly zero where `status` has a
/// failure. [`Plan::MultiBlock`] waits for the device.
pub fn derivative(
    gpu: &Gpu,
    plan: Plan,
    batch: Batch,
    [a, direction]: [&Matrices; 2],
    status: &Buffer,
) -> Buffer {
    direction.assert_covers_batch(batch);
    assert!(status.len::<u32>() >= batch.count);
    let problem = Problem { batch, a, task: Task::Derivative { direction }, status };
    solve(gpu, plan, Pass::Derivative, &problem)
}

fn solve(gpu: &Gpu, plan: Plan, pass: Pass, problem: &Problem) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: &Problem) -> Buffer {
        match plan {
            Plan::OnChip(grid) => on_chip::launch::<F>(gpu, grid, problem),
            Plan::MultiBlock => multi_block::solve::<F>(gpu, problem),
        }
    }
    assert!(plan == Plan::MultiBlock || plan == Plan::choose(&gpu.limits, problem.batch, pass));
    problem.a.assert_covers_batch(problem.batch);
    let output = with_precision!(problem.batch.dtype.precision, run(gpu, plan, problem));
    gpu.submit();
    output
}
