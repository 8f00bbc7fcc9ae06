//! Ordinary inputs that once gave a wrong answer with a status of success, or were refused without cause.
//!
//! None sets an option.

mod broadcast;
mod frechet;
mod half;
#[cfg(target_os = "linux")]
mod memory;
mod singular;
mod stability;
mod ties;
mod user_functions;
mod zeros;

use std::slice::from_ref;

use eigencube::MatrixFn;
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{Frontend, Operand, Outcome, View};
use eigencube_testkit::reference::table;
use eigencube_testkit::solver::Mapped;

fn upload<F: Frontend>(frontend: &F, dtype: Dtype, a: &Dense) -> Operand<F::Tensor> {
    frontend.upload(from_ref(a), dtype)
}

/// The result for a batch of one.
fn only<F: Frontend>(outcome: &Outcome<F>) -> Mapped {
    Mapped::from_outcome::<F>(outcome).remove(0)
}

fn general<F: Frontend>(frontend: &F, function: MatrixFn, dtype: Dtype, a: &Dense) -> Mapped {
    only(&F::general(&upload(frontend, dtype, a), function).unwrap())
}

fn hermitian<F: Frontend>(frontend: &F, function: MatrixFn, dtype: Dtype, a: &Dense) -> Mapped {
    only(&F::hermitian(&upload(frontend, dtype, a), View::LOWER, function).unwrap())
}

/// The result of `op`, and the gradient of `Re tr(Gᴴ op(A))`.
fn with_gradient<F: Frontend>(
    frontend: &F,
    dtype: Dtype,
    [a, cotangent]: [&Dense; 2],
    op: impl FnOnce(&Operand<F::Tensor>) -> Outcome<F>,
) -> (Mapped, Dense) {
    let leaf = upload(frontend, dtype, a).map(F::variable);
    let outcome = op(&leaf);
    let terms = frontend.weighted(&outcome.value, from_ref(cotangent), dtype);
    (only(&outcome), F::gradient(&terms, &leaf).remove(0))
}

/// For an input whose answer the dtype may be unable to give.
#[track_caller]
fn assert_right_or_refused(result: &Mapped, expected: &Dense, tolerance: f64, context: &str) {
    match result.failure {
        None => assert_near(&result.value, expected, tolerance, context),
        Some(_) => assert!(result.value[(0, 0)].re.is_nan(), "{context}: a failure with a value"),
    }
}

/// The cotangent that picks one entry.
fn entry(n: usize, at: (usize, usize)) -> Dense {
    table(n, |i, j| f64::from((i, j) == at))
}
