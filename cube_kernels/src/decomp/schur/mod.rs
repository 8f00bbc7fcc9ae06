//! `A = Z T Zᴴ` for general matrices, and their eigenvalues and eigenvectors.
//!
//! Golub and Van Loan, *Matrix Computations*, 4th ed., §7.4 to §7.6.

mod balance;
mod choose;
mod domain;
mod gradient;
mod int_workspace;
mod iteration;
mod multi_block;
mod on_chip;
mod output;
mod plan;
mod problem;
mod sensitivity;
mod small_reflector;
mod swap;
mod vectors;
mod workspace;

pub use choose::choose;
use eigencube_base::schur::Request;
pub use gradient::{Skew, moduli, null_diagonal, project_vector_grads, skew};
pub use plan::Plan;
pub use problem::{Balance, Eigen, Form, Problem, Purpose};

use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// [`Plan::MultiBlock`] synchronises with the device.
pub fn schur(gpu: &Gpu, plan: Plan, problem: &Problem) -> Form {
    with_precision!(problem.batch().dtype.precision, triangularize(gpu, plan, problem, None)).0
}

/// The form of the balanced matrix. [`Plan::MultiBlock`] synchronises with the device.
pub fn balanced(gpu: &Gpu, plan: Plan, problem: &Problem, purpose: Purpose) -> (Form, Balance) {
    with_precision!(
        problem.batch().dtype.precision,
        triangularize(gpu, plan, problem, Some(purpose))
    )
}

fn triangularize<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    purpose: Option<Purpose>,
) -> (Form, Balance) {
    plan.assert_suits(&gpu.limits, problem.batch());
    let balance = Balance::alloc::<F>(gpu, purpose.map_or(0, |_| problem.batch().total_rows()));
    let form = match plan {
        Plan::OnChip(config) => on_chip::schur::<F>(gpu, config, problem, purpose, &balance),
        Plan::MultiBlock => multi_block::schur::<F>(gpu, problem, purpose, &balance),
    };
    (form, balance)
}

/// The form and its balance hold nothing unless they were asked for, and their status is not written.
/// [`Plan::MultiBlock`] synchronises with the device.
pub fn eig(gpu: &Gpu, plan: Plan, problem: &Problem, request: Request) -> (Eigen, Form, Balance) {
    fn run<F: Real>(
        gpu: &Gpu,
        plan: Plan,
        problem: &Problem,
        request: Request,
    ) -> (Eigen, Form, Balance) {
        let batch = problem.batch();
        let kept = if request.with_form {
            (Form::alloc::<F>(gpu, batch), Balance::alloc::<F>(gpu, batch.total_rows()))
        } else {
            // A small call is mostly the host's time, so one allocation stands for all that is not written.
            let [t, z, status, exponents, scales] =
                std::array::repeat(gpu.alloc::<F>(batch.dtype.parts()));
            (Form { t, z, status }, Balance { exponents, scales })
        };
        let eigen = match plan {
            Plan::OnChip(config) => on_chip::eig::<F>(gpu, config, problem, request, &kept),
            Plan::MultiBlock => multi_block::eig::<F>(gpu, problem, request, &kept),
        };
        (eigen, kept.0, kept.1)
    }
    plan.assert_suits(&gpu.limits, problem.batch());
    with_precision!(problem.batch().dtype.precision, run(gpu, plan, problem, request))
}

/// The form whose `T` is the problem's matrices, with the blocks first that have a row whose word in
/// `chosen` is not zero. It synchronises with the device if the order exceeds one window.
pub fn reorder(
    gpu: &Gpu,
    problem: &Problem,
    z: &Matrices,
    status: &Buffer,
    chosen: &Buffer,
) -> Form {
    use multi_block::reorder;
    let batch = problem.batch();
    assert_eq!(z.batch(), batch);
    assert!(status.len::<u32>() >= batch.count && chosen.len::<u32>() >= batch.total_rows());
    with_precision!(batch.dtype.precision, reorder(gpu, problem, z, status, chosen))
}
