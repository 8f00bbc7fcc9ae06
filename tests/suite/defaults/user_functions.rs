//! The gradients of functions that the caller supplies.

use eigencube::Failure;
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{Float, Frontend, Outcome, View};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::{diagonal, times};
use eigencube_testkit::samples::general::from_rows;
use faer::c64;

use super::{entry, with_gradient};

on_each_frontend!(
    equal_derivatives_do_not_make_eigenvalues_close,
    a_steep_function_is_followed_between_close_eigenvalues,
    a_function_that_is_not_analytic_has_its_gradient_or_fails,
    a_matrix_that_the_function_fails_adds_nothing_to_its_parameter,
);

/// The gradient of entry (0, 1) of a function of a diagonal matrix: two entries share the divided difference.
fn of_difference(difference: f64) -> Dense {
    times(&hermitian_part(&entry(2, (0, 1))), difference)
}

fn equal_derivatives_do_not_make_eigenvalues_close<F: Frontend>(frontend: &F) {
    let (a, corner) = (diagonal(&[-1.0, 1.0]), entry(2, (0, 1)));
    for dtype in [Dtype::F32, Dtype::F64] {
        // w³ − w is zero at both eigenvalues, and has a derivative of 2 at both.
        let (result, gradient) = with_gradient(frontend, dtype, [&a, &corner], |a| {
            let f = |w: F::Tensor| F::mul(&w, &F::plus(&F::mul(&w, &w), -1.0));
            let df = |w: F::Tensor| F::plus(&F::mul(&w, &F::add(&w, &F::add(&w, &w))), -1.0);
            F::funm(a, View::LOWER, f, df).unwrap()
        });
        assert_eq!(result.failure, None);
        assert_near(&gradient, &of_difference(0.0), dtype.tolerance(2), &format!("{dtype:?}"));
    }
}

fn a_steep_function_is_followed_between_close_eigenvalues<F: Frontend>(frontend: &F) {
    let scaled = |x: &F::Tensor, factor: f64| {
        F::mul(x, &frontend.constant(vec![factor], [1; 3], Float::F32))
    };
    // tanh(20 (w − 100)), as 1 − 2/(exp(40 (w − 100)) + 1).
    let f = |w: F::Tensor| {
        let divisor = F::plus(&F::exp(&scaled(&F::plus(&w, -100.0), 40.0)), 1.0);
        F::plus(&scaled(&F::exp(&scaled(&F::log(&divisor), -1.0)), -2.0), 1.0)
    };
    let df = |w: F::Tensor| {
        let tanh = f(w);
        scaled(&F::plus(&F::mul(&tanh, &tanh), -1.0), -20.0)
    };
    let (a, corner) = (diagonal(&[99.8, 100.2]), entry(2, (0, 1)));
    let (result, gradient) = with_gradient(frontend, Dtype::F32, [&a, &corner], |a| {
        F::funm(a, View::LOWER, f, df).unwrap()
    });
    assert_eq!(result.failure, None);
    // f32 holds the gap of 0.4 between values near 100 to four digits.
    assert_near(&gradient, &of_difference(4f64.tanh() / 0.2), 1e-3, "tanh");
}

fn a_function_that_is_not_analytic_has_its_gradient_or_fails<F: Frontend>(frontend: &F) {
    let (a, one) = (from_rows([[0.5]]), from_rows([[1.0]]));
    let (result, gradient) = with_gradient(frontend, Dtype::F64, [&a, &one], |a| {
        F::sampled(a, |z| c64::from(z.re.tanh())).unwrap()
    });
    let derivative = if result.failure.is_some() { 0.0 } else { 1.0 - 0.5f64.tanh().powi(2) };
    // Only a difference along the real axis could find the derivative, so two digits will do.
    assert_near(&gradient, &from_rows([[derivative]]), 1e-2, &format!("{:?}", result.failure));
}

fn a_matrix_that_the_function_fails_adds_nothing_to_its_parameter<F: Frontend>(frontend: &F) {
    // At a zero the function is finite, but passes through infinity.
    let batch = [[1.0, 4.0], [-1.0, 4.0], [0.0, 4.0], [-1.0, 0.0]].map(|values| diagonal(&values));
    for trains_matrix in [false, true] {
        let p = F::variable(&frontend.constant(vec![0.5], [1; 3], Float::F32));
        let a = frontend.upload(&batch, Dtype::F32);
        let a = if trains_matrix { a.map(F::variable) } else { a };
        let f = |w: F::Tensor| F::exp(&F::mul(&F::log(&w), &p));
        let df = |w: F::Tensor| F::mul(&F::exp(&F::mul(&F::log(&w), &F::plus(&p, -1.0))), &p);
        let Outcome { value, status } = F::funm(&a, View::LOWER, f, df).unwrap();
        assert_eq!(F::failures(&status), [None, Some(Failure::NonFinite)].repeat(2));
        assert_eq!(F::scalars(&value.re)[8], 0.0);
        let kept = F::select(&status, &value, &value.map(|_| frontend.zeros([1; 3]))).unwrap();
        let gradient = F::scalars(&F::gradients(&[kept.re], &[&p])[0])[0];
        // The derivative of 1ᵖ + 4ᵖ + 0ᵖ + 4ᵖ, to the accuracy of a GPU's `exp` and `log`.
        approx::assert_relative_eq!(gradient, 4.0 * 4f64.ln(), max_relative = 1e-4);
    }
}
