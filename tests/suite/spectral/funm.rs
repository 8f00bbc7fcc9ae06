//! Functions that the caller supplies.

use eigencube::{Failure, MatrixFn};
use eigencube_testkit::assertions::{assert_blank, assert_near, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, entries, hermitian_part};
use eigencube_testkit::frontend::{Frontend, Operand, Outcome, View};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::solver::Mapped;
use eigencube_testkit::solver::eigh::EighSolver;
use faer::Mat;

use super::gradients::gradient;
use super::{Basis, noise, spectrum};

on_each_frontend!(
    agrees_with_the_named_function,
    a_noisy_function_is_right_at_repeated_eigenvalues,
    close_eigenvalues_are_compared_on_their_own_scale,
    an_exponent_learns_past_failed_and_singular_matrices,
    closures_see_ones_for_a_failed_matrix,
    a_value_that_is_not_finite_fails_its_matrix,
    an_infinite_derivative_counts_as_zero,
    a_result_of_another_shape_is_refused,
);

/// `Aᵖ`, for an exponent that may be a variable. In f32, because Vulkan has no `exp` in f64.
fn power<F: Frontend>(a: &Operand<F::Tensor>, view: View, p: &F::Tensor) -> Outcome<F> {
    let f = |w: F::Tensor| F::exp(&F::mul(&F::log(&w), p));
    let df = |w: F::Tensor| F::mul(&F::exp(&F::mul(&F::log(&w), &F::plus(p, -1.0))), p);
    F::funm(a, view, f, df).unwrap()
}

fn agrees_with_the_named_function<F: Frontend>(frontend: &F) {
    for dtype in Dtype::ALL {
        for (n, floor) in [(3, None), (13, None), (13, Some((0.0, 0.3)))] {
            let (view, context) =
                (View { floor, ..View::LOWER }, format!("{dtype:?}, order {n}, {floor:?}"));
            // Gaps of every size, down to rounding, and one widest eigenvalue.
            let gap = |k: usize| dtype.epsilon().powf((k / 2) as f64 / 5.0);
            let w: Vec<_> = (0..n).map(|k| [0.5, 1.5][k % 2] + gap(k)).collect();
            let (batch, g) = ([Basis::new(dtype, n).hermitian(&w)], [noise(dtype, n, 0)]);
            let fourth = |w: &F::Tensor| F::mul(&F::mul(w, w), &F::mul(w, w));
            let five = frontend.constant(vec![5.0], [1; 3], dtype.into());
            let fifth = |a: &Operand<F::Tensor>| {
                F::funm(a, view, |w| F::mul(&fourth(&w), &w), |w| F::mul(&fourth(&w), &five))
                    .unwrap()
            };

            let mapped = Mapped::from_outcome(&fifth(&frontend.upload(&batch, dtype)));
            let named = frontend.apply(MatrixFn::Pow(5.0), view, dtype, &batch);
            assert_near(mapped[0].ok(), named[0].ok(), dtype.tolerance(n), &context);

            let grads = frontend.pull_back(dtype, &batch, &g, |a| fifth(a).value);
            let named = gradient(frontend, (MatrixFn::Pow(5.0), view), dtype, &batch, &g[0]);
            // Samples of a function and its derivative cannot tell more at gaps near the cube root of ε.
            assert_near(&grads[0], &named[0], 4.0 * dtype.epsilon().powf(2.0 / 3.0), &context);
        }
    }
}

/// Near zero, `(w + 1)² − 1` has errors far above its own size.
fn a_noisy_function_is_right_at_repeated_eigenvalues<F: Frontend>(frontend: &F) {
    for dtype in Dtype::ALL {
        let w: Vec<_> = (0..13).map(|k| f64::from(k % 3) - 1.0).collect();
        let (batch, g) = ([Basis::new(dtype, 13).hermitian(&w)], [noise(dtype, 13, 1)]);
        let grads = frontend.pull_back(dtype, &batch, &g, |a| {
            let f = |w| F::plus(&F::mul(&F::plus(&w, 1.0), &F::plus(&w, 1.0)), -1.0);
            F::funm(a, View::LOWER, f, |w| F::plus(&F::add(&w, &w), 2.0)).unwrap().value
        });
        let (shifted, g) = (&batch[0] + Dense::identity(13, 13), hermitian_part(&g[0]));
        let expected = &shifted * &g + &g * &shifted;
        assert_near(&grads[0], &expected, dtype.tolerance(13), &format!("{dtype:?}"));
    }
}

fn an_exponent_learns_past_failed_and_singular_matrices<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::C64, 13)] {
        let (basis, w, g) = (Basis::new(dtype, n), spectrum(n, false), noise(dtype, n, 2));
        let batch = [basis.hermitian(&w), Mat::full(n, n, f64::NAN.into()), Mat::zeros(n, n)];
        // d Aᵖ/dp = Aᵖ log A.
        let derivative = basis.with(|k| (w[k].powf(0.3) * w[k].ln()).into());
        let expected: f64 =
            entries(&g).zip(entries(&derivative)).map(|(g, x)| (g.conj() * x).re).sum();
        for trains_matrix in [false, true] {
            let p = F::variable(&frontend.constant(vec![0.3], [1; 3], dtype.into()));
            let a = frontend.upload(&batch, dtype);
            let a = if trains_matrix { a.map(F::variable) } else { a };
            let Outcome { value, status } =
                power::<F>(&a, View { floor: Some((1e-30, 0.0)), ..View::LOWER }, &p);
            let value = F::select(&status, &value, &value.map(|_| frontend.zeros([1; 3]))).unwrap();
            let terms = frontend.weighted(&value, &vec![g.clone(); 3], dtype);
            let grad = F::scalars(&F::gradients(&terms, &[&p])[0])[0];
            approx::assert_relative_eq!(grad, expected, max_relative = 1e-5);
        }
    }
}

fn diagonals(rows: &[[f64; 3]]) -> Vec<Dense> {
    rows.iter().map(|w| Mat::from_fn(3, 3, |i, j| if i == j { w[i] } else { 0.0 }.into())).collect()
}

fn close_eigenvalues_are_compared_on_their_own_scale<F: Frontend>(frontend: &F) {
    let ones = [Mat::full(3, 3, 1.0.into())];
    let cube = |a: &Operand<F::Tensor>| {
        let df = |w| F::mul(&w, &F::add(&w, &F::add(&w, &w)));
        F::funm(a, View::LOWER, |w| F::mul(&w, &F::mul(&w, &w)), df).unwrap().value
    };
    // The derivative is 3 at both ends, though a far eigenvalue makes the gap look small.
    let grads = frontend.pull_back(Dtype::F32, &diagonals(&[[-1.0, 1.0, 1e4]]), &ones, cube);
    approx::assert_relative_eq!(grads[0][(0, 1)].re, 1.0, max_relative = 1e-6);

    let noisy = |a: &Operand<F::Tensor>| {
        F::funm(a, View::LOWER, |w| F::plus(&F::exp(&w), -1.0), |w| F::exp(&w)).unwrap().value
    };
    for w in [[3e-6, 3.01e-6, 1e-5], [3e-4, 3.01e-4, 1e-3], [-1e-9, 1e-9, 2e-9], [1e-6, 2e-6, 3e-6]]
    {
        let grads = frontend.pull_back(Dtype::F32, &diagonals(&[w]), &ones, noisy);
        approx::assert_relative_eq!(grads[0][(0, 1)].re, w[0].exp(), max_relative = 1e-5);
    }
}

fn closures_see_ones_for_a_failed_matrix<F: Frontend>(frontend: &F) {
    let a = frontend.upload(&diagonals(&[[4.0, -1.0, 2.0], [f64::NAN, 5.0, 6.0]]), Dtype::F32);
    let checked = |w: F::Tensor| {
        assert_eq!((F::dims(&w), F::scalars(&w)), ([2, 1, 3], vec![0.5, 2.0, 4.0, 1.0, 1.0, 1.0]));
        w
    };
    let outcome = F::funm(&a, View { floor: Some((0.5, 0.0)), ..View::LOWER }, checked, checked);
    assert_eq!(F::failures(&outcome.unwrap().status), [None, Some(Failure::NonFinite)]);
}

fn a_value_that_is_not_finite_fails_its_matrix<F: Frontend>(frontend: &F) {
    let (dtype, batch) = (Dtype::F32, diagonals(&[[1.0, 2.0, 300.0], [0.0; 3]]));
    let exp =
        |a: &Operand<F::Tensor>| F::funm(a, View::LOWER, |w| F::exp(&w), |w| F::exp(&w)).unwrap();
    let mapped = Mapped::from_outcome::<F>(&exp(&frontend.upload(&batch, dtype)));
    assert_blank(&mapped[0], Failure::NonFinite, dtype, "overflow");
    assert_eq!(*mapped[1].ok(), Dense::identity(3, 3));

    let g = noise(dtype, 3, 3);
    let grads = frontend.pull_back(dtype, &batch, &[g.clone(), g.clone()], |a| exp(a).value);
    assert_eq!(grads[0], Dense::zeros(3, 3));
    assert_near(&grads[1], &hermitian_part(&g), dtype.tolerance(3), "neighbour");
}

fn an_infinite_derivative_counts_as_zero<F: Frontend>(frontend: &F) {
    let (dtype, ones) = (Dtype::F32, Mat::full(3, 3, 1.0.into()));
    let half = frontend.constant(vec![0.5], [1; 3], dtype.into());
    let grads = frontend.pull_back(dtype, &diagonals(&[[0.0, 0.0, 1.0]]), &[ones], |a| {
        power::<F>(a, View::LOWER, &half).value
    });
    let expected = Dense::from_fn(3, 3, |i, j| [0.0, 1.0, 0.5][i / 2 + j / 2].into());
    assert_near(&grads[0], &expected, 1e-6, "root");
}

fn a_result_of_another_shape_is_refused<F: Frontend>(frontend: &F) {
    let a = Operand::real(frontend.zeros([2, 3, 3]));
    let outcome = F::funm(&a, View::LOWER, |w| w, |w| F::transpose(&w));
    assert_refused(outcome, &["funm:", "closure", "[2, 1, 3]", "[2, 3, 1]"]);
}
