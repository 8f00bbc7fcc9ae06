//! Small eigenvalues that are not zero, and zeros that rounding has moved.

use eigencube::{Failure, MatrixFn};
use eigencube_testkit::assertions::{assert_blank, assert_near, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{Frontend, View};
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::planted::{Planted, with_adjoint};
use eigencube_testkit::reference::{diagonal, jacobi, times, to_half};
use eigencube_testkit::samples::general::{from_rows, noise};
use eigencube_testkit::solver::Mapped;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend};

use super::{entry, general, hermitian, only, upload, with_gradient};

on_each_frontend!(
    a_root_keeps_a_small_eigenvalue,
    a_root_sees_through_mixed_units,
    a_small_eigenvalue_has_its_logarithm,
    a_small_eigenvalue_keeps_its_gradient,
    a_regularised_covariance_can_be_whitened,
    a_stiff_lyapunov_equation_is_solved,
    a_rounded_covariance_has_a_root,
    a_constant_feature_has_a_root,
    a_negative_eigenvalue_is_pointed_to_floor,
    a_semisimple_zero_has_a_root,
    products_of_integer_covariances_have_roots,
);

/// A few hundred roundings of f32, for problems that are well conditioned once they are scaled.
const SINGLE: f64 = 1e-4;

/// The root of a 2×2 matrix is `(A + √det I) / √(trace + 2√det)`. It is compared in the units of its diagonal.
#[track_caller]
fn assert_is_root(root: &Mapped, a: &Dense, context: &str) {
    let shift = (a[(0, 0)] * a[(1, 1)] - a[(0, 1)] * a[(1, 0)]).re.sqrt();
    let divisor = ((a[(0, 0)] + a[(1, 1)]).re + 2.0 * shift).sqrt();
    let expected = times(&(a + diagonal(&[shift; 2])), divisor.recip());
    let (first, second) = (expected[(0, 0)].re.sqrt().recip(), expected[(1, 1)].re.sqrt().recip());
    // The similarity that gives the other two entries the same size.
    let balance = if a[(0, 1)] == a[(1, 0)] { 1.0 } else { (a[(1, 0)].re / a[(0, 1)].re).sqrt() };
    let frame = Frame { rows: vec![first * balance, second], cols: vec![first / balance, second] };
    assert_near(&frame.apply(root.ok()), &frame.apply(&expected), SINGLE, context);
}

fn a_root_keeps_a_small_eigenvalue<F: Frontend>(frontend: &F) {
    let a = from_rows([[1e7, 1.0], [1.0, 1.0]]);
    assert_is_root(&hermitian(frontend, MatrixFn::Sqrt, Dtype::F32, &a), &a, "Hermitian");
    assert_is_root(&general(frontend, MatrixFn::Sqrt, Dtype::F32, &a), &a, "general");
}

fn a_root_sees_through_mixed_units<F: Frontend>(frontend: &F) {
    let positive = from_rows([[4.0, 2f64.powi(-22)], [2f64.powi(22), 1.0]]);
    assert_is_root(
        &general(frontend, MatrixFn::Sqrt, Dtype::F32, &positive),
        &positive,
        "positive",
    );
    // Its eigenvalue near −1 is tiny beside the largest entry, but is no zero.
    let negative = from_rows([[-1.0, 1e5], [1e-6, 4.0]]);
    let root = general(frontend, MatrixFn::Sqrt, Dtype::F32, &negative);
    assert_blank(&root, Failure::NoRealResult, Dtype::F32, "negative");
}

/// Its variance is what cancellation leaves, and may be negative.
fn a_constant_feature_has_a_root<F: Frontend>(frontend: &F) {
    let root = hermitian(frontend, MatrixFn::Sqrt, Dtype::F32, &diagonal(&[4.0, -1e-7]));
    assert_near(root.ok(), &diagonal(&[2.0, 0.0]), SINGLE, "a variance of -1e-7");
}

fn a_small_eigenvalue_has_its_logarithm<F: Frontend>(frontend: &F) {
    for w in [[1e6, 1.0], [1.0, 1e-7]] {
        let log = hermitian(frontend, MatrixFn::Log, Dtype::F32, &diagonal(&w));
        assert_near(log.ok(), &diagonal(&w.map(f64::ln)), SINGLE, &format!("{w:?}"));
    }
}

fn a_small_eigenvalue_keeps_its_gradient<F: Frontend>(frontend: &F) {
    let (a, last) = (diagonal(&[1e6, 1.0]), entry(2, (1, 1)));
    for function in [MatrixFn::Sqrt, MatrixFn::Pow(0.5)] {
        let (root, gradient) = with_gradient(frontend, Dtype::F32, [&a, &last], |a| {
            F::hermitian(a, View::LOWER, function).unwrap()
        });
        assert_is_root(&root, &a, &format!("{function:?}"));
        assert_near(&gradient, &diagonal(&[0.0, 0.5]), SINGLE, &format!("{function:?}"));
    }
}

fn a_regularised_covariance_can_be_whitened<F: Frontend>(frontend: &F) {
    let (dtype, x) = (Dtype::F32, noise(Dtype::F32, 64, 32, 0));
    let covariance = times(&hermitian_part(&(&x * x.adjoint())), 1.0 / 32.0);
    let a = dtype.round(&(covariance + diagonal(&[1e-5; 64])));
    let (values, vectors) = jacobi::decompose(&a);
    let expected =
        Planted::real(with_adjoint(vectors), &values).function_value(Function::InverseSqrt);
    // One rounding of the largest eigenvalue, relative to the smallest: about 7%.
    let tolerance = dtype.epsilon() * values.into_iter().fold(0.0, f64::max) / 1e-5;
    assert_near(
        hermitian(frontend, MatrixFn::Pow(-0.5), dtype, &a).ok(),
        &expected,
        tolerance,
        "rank 32",
    );
}

fn a_stiff_lyapunov_equation_is_solved<F: Frontend>(frontend: &F) {
    let [a, q] = [[-1.0, -1e-7], [-1.0, -1.0]].map(|w| upload(frontend, Dtype::F32, &diagonal(&w)));
    let x = only(&F::sylvester(&a, None, &q).unwrap());
    assert_near(
        &(diagonal(&[2.0, 2e-7]) * x.ok()),
        &Dense::identity(2, 2),
        SINGLE,
        "scaled solution",
    );
}

fn a_rounded_covariance_has_a_root<F: Frontend>(frontend: &F) {
    for seed in 0..4 {
        let x = noise(Dtype::F64, 13, 3, seed);
        let mean = times(&x, 1.0 / 3.0);
        let exact = hermitian_part(&(&x * mean.adjoint()));
        // A product in TF32 rounds each factor on its own.
        let coarse = hermitian_part(&(to_half(&x) * to_half(&mean).adjoint()));
        for (dtype, a, rounding) in [
            (Dtype::F64, Dtype::F32.round(&exact), Dtype::F32.epsilon()),
            (Dtype::F32, Dtype::F32.round(&coarse), 2f64.powi(-10)),
        ] {
            let root = hermitian(frontend, MatrixFn::Sqrt, dtype, &a);
            // Taking the scattered zeros as zero changes the matrix by no more than its rounding did.
            assert_near(
                &(root.ok() * root.ok()),
                &exact,
                2.0 * rounding,
                &format!("{dtype:?}, seed {seed}"),
            );
        }
    }
}

fn a_negative_eigenvalue_is_pointed_to_floor<F: Frontend>(frontend: &F) {
    // The eigenvalues are 2.1 and −0.1, which no rounding explains.
    let a = upload(frontend, Dtype::F32, &from_rows([[1.0, 1.1], [1.1, 1.0]]));
    let status = F::hermitian(&a, View::LOWER, MatrixFn::Sqrt).unwrap().status;
    assert_eq!(F::failures(&status), [Some(Failure::NoRealResult)]);
    assert_refused(F::check(&status).map_err(|error| error.to_string()), &["floor"]);
}

fn a_semisimple_zero_has_a_root<F: Frontend>(frontend: &F) {
    let a = from_rows([[20.0, 60.0, 20.0], [30.0, 90.0, 30.0], [-10.0, -30.0, -10.0]]);
    for dtype in [Dtype::F32, Dtype::F64] {
        let root = general(frontend, MatrixFn::Sqrt, dtype, &a);
        // A zero comes out as a rounding error, and the result holds its root.
        assert_near(root.ok(), &times(&a, 0.1), dtype.tolerance(3).sqrt(), &format!("{dtype:?}"));
    }
}

/// A product of two covariances of rank 2 and its root, unless their ranges are nearly at right angles.
fn product_and_root(seed: u64) -> Option<(Dense, Dense)> {
    let mut draw = Draw::new(Dtype::F64, 32, seed);
    let (x, y) = (draw.integers(2), draw.integers(2));
    // The squares of its singular values are the two eigenvalues that are not zero.
    let overlap: Dense = x.adjoint() * &y;
    let trace = overlap.norm_l2().powi(2);
    let mean = (overlap[(0, 0)] * overlap[(1, 1)] - overlap[(0, 1)] * overlap[(1, 0)]).norm();
    (mean * mean > 4.0 * trace).then(|| {
        let a: Dense = &x * &overlap * y.adjoint();
        // The parabola through zero that meets the root at both of them.
        let root = times(&a, trace + mean) - &a * &a;
        (a, times(&root, (mean * (trace + 2.0 * mean).sqrt()).recip()))
    })
}

fn products_of_integer_covariances_have_roots<F: Frontend>(frontend: &F) {
    let count = if IS_ON_HARDWARE { 200 } else { 24 };
    let (products, roots): (Vec<Dense>, Vec<Dense>) =
        (0..1000).filter_map(product_and_root).take(count).unzip();
    assert_eq!(products.len(), count);
    for dtype in [Dtype::F32, Dtype::F64] {
        let outcome = F::general(&frontend.upload(&products, dtype), MatrixFn::Sqrt).unwrap();
        assert_eq!(F::failures(&outcome.status), vec![None; count], "{dtype:?}");
        for (index, (actual, expected)) in
            F::download(&outcome.value).iter().zip(&roots).enumerate()
        {
            // The root of a rounding error, magnified by a null space that is oblique by up to 30.
            let tolerance = 128.0 * dtype.epsilon().sqrt();
            assert_near(actual, expected, tolerance, &format!("{dtype:?}, product {index}"));
        }
    }
}
