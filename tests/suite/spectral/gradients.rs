//! Gradients of the named functions against closed forms and finite differences.

use eigencube::{MatrixFn, Uplo};
use eigencube_testkit::assertions::{assert_matches_differences, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, hermitian_part, map};
use eigencube_testkit::frontend::{Frontend, View};
use eigencube_testkit::reference::exponential::series_derivative;
use eigencube_testkit::solver::eigh::EighSolver;
use eigencube_testkit::{cases, on_each_frontend};
use faer::Mat;

use super::{Basis, FUNCTIONS, noise, scalar, spectrum, takes_negatives};

on_each_frontend!(
    hard_cases,
    match_finite_differences,
    match_finite_differences_on_a_floor,
    exact_at_multiples_of_the_identity,
    exact_however_close_the_eigenvalues,
    roots_of_low_rank_follow_their_rank,
    a_divided_difference_may_overflow_if_the_gradient_does_not,
    failed_matrices_get_exactly_zero,
);

pub fn gradient<F: Frontend>(
    frontend: &F,
    (function, view): (MatrixFn, View),
    dtype: Dtype,
    batch: &[Dense],
    cotangent: &Dense,
) -> Vec<Dense> {
    let cotangents = vec![cotangent.clone(); batch.len()];
    frontend
        .pull_back(dtype, batch, &cotangents, |a| F::hermitian(a, view, function).unwrap().value)
}

fn hard_cases(frontend: &impl Frontend) {
    let cases: Vec<_> =
        cases::hermitian().into_iter().filter_map(|case| Some((case.cotangent()?, case))).collect();
    assert!(cases.len() >= 4);
    for (cotangent, case) in cases {
        let batch = [map(&case.matrix(), |_| f64::NAN.into()), case.matrix()];
        let call = (case.function(), View::LOWER);
        case.assert_gradient(&gradient(frontend, call, case.dtype, &batch, &cotangent)[1]);
    }
}

fn assert_differentiates(
    frontend: &impl Frontend,
    call: (MatrixFn, View),
    dtype: Dtype,
    w: &[f64],
) {
    let (n, context) = (w.len(), format!("{call:?}, {dtype:?}, {:?}", &w[..3]));
    let (a, g) = (Basis::new(dtype, n).hermitian(w), noise(dtype, n, 0));
    let grad = gradient(frontend, call, dtype, std::slice::from_ref(&a), &g).remove(0);
    assert_eq!(grad, grad.adjoint().to_owned(), "{context}: not Hermitian");
    let value = |a: Dense| frontend.apply(call.0, call.1, dtype, &[a]).remove(0).value;
    assert_matches_differences(
        value,
        &a,
        &hermitian_part(&noise(dtype, n, 1)),
        &g,
        &grad,
        &context,
    );
}

fn match_finite_differences(frontend: &impl Frontend) {
    for dtype in [Dtype::F64, Dtype::C128] {
        for (n, uplo) in [(3, Uplo::Upper), (13, Uplo::Lower), (65, Uplo::Upper)] {
            for function in FUNCTIONS {
                let w = spectrum(n, takes_negatives(function, dtype));
                assert_differentiates(
                    frontend,
                    (function, View { uplo, ..View::LOWER }),
                    dtype,
                    &w,
                );
            }
        }
    }
}

fn match_finite_differences_on_a_floor(frontend: &impl Frontend) {
    for (dtype, n) in [(Dtype::F64, 3), (Dtype::C128, 13)] {
        // The widest eigenvalue, which the relative floor follows, at either end.
        for widest in [4.0, -4.0] {
            let w = [&[widest], &spectrum(n, true)[1..]].concat();
            for floor in [(0.9, 0.01), (0.1, 0.225), (0.0, 0.0)] {
                let view = View { floor: Some(floor), ..View::LOWER };
                let function = if floor.1 > 0.0 { MatrixFn::Log } else { MatrixFn::Sqrt };
                assert_differentiates(frontend, (function, view), dtype, &w);
            }
        }
    }
}

fn exact_at_multiples_of_the_identity(frontend: &impl Frontend) {
    use MatrixFn::*;
    let tiny = 2f64.powi(-40);
    // A function, a multiple, and the derivative there.
    let points = [
        (Exp, 0.0, 1.0),
        (Exp, 1.0, 1f64.exp()),
        (Log, 1.0, 1.0),
        (Log, tiny, 1.0 / tiny),
        (Sqrt, 1.0, 0.5),
        (Sqrt, 0.0, 0.0),
        (Sign, -1.0, 0.0),
        (Pow(-0.5), tiny, -0.5 * tiny.powf(-1.5)),
        (Pow(0.0), 0.0, 0.0),
        (Pow(1.0), 0.0, 1.0),
        (Pow(1.5), 0.0, 0.0),
        (Pow(2.0), tiny * tiny, 2.0 * tiny * tiny),
        (Pow(3.0), -1.0, 3.0),
    ];
    for dtype in Dtype::ALL {
        for n in [3, 13] {
            let g = noise(dtype, n, 2);
            for (function, multiple, derivative) in points {
                let batch = [map(&Mat::identity(n, n), |x| x * multiple)];
                let grad = gradient(frontend, (function, View::LOWER), dtype, &batch, &g).remove(0);
                let context = format!("{function:?} at {multiple}, {dtype:?}, order {n}");
                let expected = map(&hermitian_part(&g), |x| x * derivative);
                assert_near(&grad, &expected, 8.0 * dtype.epsilon(), &context);
            }
        }
    }
}

/// Each gradient is checked by the equation that differentiating its function's definition gives.
fn exact_however_close_the_eigenvalues(frontend: &impl Frontend) {
    for dtype in Dtype::ALL {
        let n = 13;
        let gap = |k: usize| dtype.epsilon().powf((k / 2) as f64 / 5.0);
        let w: Vec<_> = (0..n).map(|k| [0.6, 1.7][k % 2] + gap(k)).collect();
        let (basis, g) = (Basis::new(dtype, n), hermitian_part(&noise(dtype, n, 3)));
        let a = basis.hermitian(&w);
        let of = |function| basis.with(|k| scalar(function, w[k]));
        let grad = |function| {
            gradient(frontend, (function, View::LOWER), dtype, std::slice::from_ref(&a), &g)
                .remove(0)
        };
        let anticommutator = |x: &Dense, y: &Dense| x * y + y * x;
        let (root, inverse) = (of(MatrixFn::Sqrt), of(MatrixFn::Pow(-1.0)));
        let equations = [
            (grad(MatrixFn::Exp), series_derivative(&a, &g)),
            (series_derivative(&of(MatrixFn::Log), &grad(MatrixFn::Log)), g.clone()),
            (anticommutator(&root, &grad(MatrixFn::Sqrt)), g.clone()),
            (
                anticommutator(&of(MatrixFn::Pow(-0.5)), &grad(MatrixFn::Pow(-0.5))),
                -(&inverse * &g * &inverse),
            ),
            (
                anticommutator(&of(MatrixFn::Pow(1.5)), &grad(MatrixFn::Pow(1.5))),
                anticommutator(&(&a * &a), &g) + &a * &g * &a,
            ),
        ];
        for (index, (left, right)) in equations.iter().enumerate() {
            assert_near(left, right, dtype.tolerance(n), &format!("{dtype:?}, equation {index}"));
        }
    }
}

fn roots_of_low_rank_follow_their_rank(frontend: &impl Frontend) {
    for dtype in Dtype::ALL {
        // For a projector `P` with complement `Q`, the gradient is P G P / 2 + P G Q + Q G P.
        let n = 13;
        let w: Vec<_> = (0..n).map(|k| f64::from(k < 4)).collect();
        let (p, g) = (Basis::new(dtype, n).hermitian(&w), hermitian_part(&noise(dtype, n, 4)));
        let q = Dense::identity(n, n) - &p;
        let expected = map(&(&p * &g * &p), |x| x / 2.0) + &p * &g * &q + &q * &g * &p;
        let grad = gradient(frontend, (MatrixFn::Sqrt, View::LOWER), dtype, &[p], &g).remove(0);
        // The root of a rounding error is the root of ε.
        assert_near(&grad, &expected, 4.0 * dtype.epsilon().sqrt(), &format!("{dtype:?}"));
    }
}

fn a_divided_difference_may_overflow_if_the_gradient_does_not(frontend: &impl Frontend) {
    let (dtype, tiny, g) = (Dtype::F32, 2f64.powi(-70), hermitian_part(&noise(Dtype::F32, 3, 6)));
    for scale in [0.0, 2f64.powi(-40)] {
        let (batch, g) = ([map(&Mat::identity(3, 3), |x| x * tiny)], map(&g, |x| x * scale));
        let grads = gradient(frontend, (MatrixFn::Pow(-1.0), View::LOWER), dtype, &batch, &g);
        assert_near(&grads[0], &map(&g, |x| -x / tiny / tiny), 8.0 * dtype.epsilon(), "inverse");
    }
}

fn failed_matrices_get_exactly_zero(frontend: &impl Frontend) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::C128, 13), (Dtype::F32, 65)] {
        let good = Basis::new(dtype, n).hermitian(&spectrum(n, false));
        let (zero, g) = (Mat::zeros(n, n), noise(dtype, n, 5));
        let of =
            |batch: &[Dense]| gradient(frontend, (MatrixFn::Log, View::LOWER), dtype, batch, &g);
        let kept = of(&vec![good.clone(); 3]).remove(1);
        let batch = [map(&good, |_| f64::NAN.into()), good, zero.clone()];
        assert_eq!(of(&batch), [zero.clone(), kept, zero], "{dtype:?}, order {n}");
    }
}
