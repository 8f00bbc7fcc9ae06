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
mod problem;
mod squaring;
mod taylor;

pub use self::plan::{Pass, Plan};
use self::problem::{Problem, Task};
use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// Dense results. Those of a failed matrix are NaN.
#[derive(Clone, Debug)]
pub struct Exponential {
    pub value: Buffer,
    /// A [status](eigencube_base::status) word per matrix.
    pub status: Buffer,
}

/// `exp(A)`. An entry beyond `largest_value` counts as overflow: the caller may round to a narrower
/// type. [`Plan::MultiBlock`] synchronises with the device.
pub fn expm(gpu: &Gpu, plan: Plan, a: &Matrices, largest_value: f64) -> Exponential {
    let status = gpu.alloc::<u32>(a.batch().count);
    let problem = Problem { a, task: Task::Value { largest_value }, status: &status };
    Exponential { value: solve(gpu, plan, Pass::Value, &problem), status }
}

/// The derivative of `exp` at `A` along `direction`, dense, and exactly zero where `status` has a
/// failure. [`Plan::MultiBlock`] synchronises with the device.
pub fn derivative(
    gpu: &Gpu,
    plan: Plan,
    [a, direction]: [&Matrices; 2],
    status: &Buffer,
) -> Buffer {
    assert_eq!(direction.shape(), a.shape());
    assert!(status.len::<u32>() >= a.batch().count);
    let problem = Problem { a, task: Task::Derivative { direction }, status };
    solve(gpu, plan, Pass::Derivative, &problem)
}

fn solve(gpu: &Gpu, plan: Plan, pass: Pass, problem: &Problem) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, problem: &Problem) -> Buffer {
        match plan {
            Plan::OnChip(grid) => on_chip::launch::<F>(gpu, grid, problem),
            Plan::MultiBlock => multi_block::solve::<F>(gpu, problem),
        }
    }
    let batch = problem.batch();
    assert!(plan == Plan::MultiBlock || plan == Plan::choose(&gpu.limits, batch, pass));
    let output = with_precision!(batch.dtype.precision, run(gpu, plan, problem));
    gpu.submit();
    output
}
