//! `A = U diag(s) Vᴴ` for matrices of any shape, with `s` descending.
//!
//! [`Plan`] lists the methods. They work on the columns of a tall matrix, so a wide one is taken by its adjoint.

mod gradient;
mod grading;
mod jacobi;
mod orient;
mod plan;
mod plane;
mod qdwh;
mod thread;
mod thread_gradient;
mod triplets;
mod weigh;
mod widened;

use eigencube_base::svd::Problem;
use eigencube_base::{Precision, Shape};

pub use self::gradient::{CoreOperands, core, pin_phases};
pub use self::orient::orient_rows;
pub use self::plan::Plan;
pub use self::thread_gradient::{GradientOperands, tiny_gradient};
pub use self::triplets::{Triplets, Vectors};
pub use self::weigh::weigh;
use crate::decomp::qr::qr;
use crate::dense::gemm::product;
use crate::dense::laswp::copy;
use crate::dense::select::select_matrices;
use crate::device::{F64Rate, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// The thin decomposition. Unless it takes one launch, an f32 matrix makes it synchronise with the device.
pub fn svd(gpu: &Gpu, problem: Problem, a: &Matrices) -> Triplets {
    fn run<F: Real>(gpu: &Gpu, problem: Problem, a: &Matrices) -> Triplets {
        let Shape { rows, cols, .. } = problem.shape;
        if let Some(triplets) = in_one_launch::<F>(gpu, problem, a, rows == cols) {
            return triplets;
        }
        let triplets = if rows < cols {
            let shape = problem.shape.transposed();
            of_tall::<F>(gpu, Problem { shape, ..problem }, &a.adjoint())
                .map(|u, vh| [vh, u].map(|x| copy(gpu, &x.adjoint())))
        } else if rows > cols {
            of_tall::<F>(gpu, problem, a)
        } else {
            of_square::<F>(gpu, problem, a)
        };
        if let Some(Vectors { u, vh, .. }) = &triplets.vectors {
            orient::orient::<F>(gpu, [u, vh], &triplets.status);
        }
        triplets
    }
    assert_eq!(problem.shape, a.shape());
    let triplets = with_precision!(problem.shape.dtype.precision, run(gpu, problem, a));
    gpu.submit();
    triplets
}

/// A square that `may_flip` is taken by its rows if they are the more uneven.
fn in_one_launch<F: Real>(
    gpu: &Gpu,
    problem: Problem,
    a: &Matrices,
    may_flip: bool,
) -> Option<Triplets> {
    match Plan::choose(&gpu.limits, problem.shape) {
        Plan::Thread => Some(thread::launch::<F>(gpu, problem, a, may_flip)),
        Plan::Plane { capacity } => Some(plane::launch::<F>(gpu, problem, a, may_flip, capacity)),
        Plan::Widened | Plan::Qdwh => None,
    }
}

/// Only f64 resolves the small values of a graded matrix, so that one is worth widening even where f64 is slow.
fn can_widen<F: Real>(gpu: &Gpu) -> bool {
    F::PRECISION == Precision::Single && gpu.limits.f64_rate != F64Rate::Absent
}

fn of_tall<F: Real>(gpu: &Gpu, problem: Problem, a: &Matrices) -> Triplets {
    if Plan::choose(&gpu.limits, problem.shape) != Plan::Widened {
        // A matrix that fails here is NaN, and so fails again.
        let ([q, r], _) = qr(gpu, a, problem.shape.cols, F::PRECISION.largest());
        if !(can_widen::<F>(gpu) && grading::measure(gpu, &r, false).any_may_be_graded(gpu)) {
            let problem = Problem { shape: r.shape(), ..problem };
            return in_one_launch::<F>(gpu, problem, &r, false)
                .unwrap_or_else(|| qdwh::decompose::<F>(gpu, problem, &r))
                .map(|u, vh| [product(gpu, &q, &u), vh]);
        }
    }
    widened::decompose(gpu, problem, || a.clone())
}

fn of_square<F: Real>(gpu: &Gpu, problem: Problem, a: &Matrices) -> Triplets {
    let is_planned = Plan::choose(&gpu.limits, problem.shape) == Plan::Widened;
    let grading = can_widen::<F>(gpu).then(|| grading::measure(gpu, a, true));
    let Some(grading) = grading.filter(|grading| is_planned || grading.any_may_be_graded(gpu))
    else {
        return qdwh::decompose::<F>(gpu, problem, a);
    };
    let flipped =
        |x: &Matrices, y: &Matrices| select_matrices::<F>(gpu, &grading.flips, &y.adjoint(), x);
    widened::decompose(gpu, problem, || flipped(a, a))
        .map(|u, vh| [flipped(&u, &vh), flipped(&vh, &u)])
}
