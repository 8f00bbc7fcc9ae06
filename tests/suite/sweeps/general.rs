//! Functions of general matrices, and their gradients.

use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::function::Function::{Log, Sign, Sqrt};
use eigencube_testkit::reference::general::Kind;
use eigencube_testkit::reference::general::Kind::{
    Defective, ExactDefective, ExactTies, Scaled, Ties,
};
use eigencube_testkit::reference::hermitian::Kind as Symmetric;
use eigencube_testkit::reference::hermitian::Kind::{Covariance, Graded, Half, LowRank};

use super::trial::{Answer, Target, Trial, run, stable};
use super::{hermitian, sweep, sweep_up_to};

on_each_frontend!(
    roots_are_right,
    logarithms_are_right,
    signs_are_right,
    roots_of_covariances_are_right,
    logarithms_of_covariances_are_right,
    signs_of_symmetric_matrices_are_right,
    roots_of_graded_matrices_are_right,
    logarithms_of_graded_matrices_are_right,
    signs_of_graded_matrices_are_right,
);

/// `cluster` is the repeated eigenvalue.
fn trial(function: Function, (kind, cluster): (Kind, f64), draw: &mut Draw) -> Trial {
    let (dtype, n) = (draw.dtype, draw.n);
    let (sample, weights) = (kind.sample(draw, cluster), draw.noise(n));
    let (planted, frame, operands) = (&sample.planted, sample.frame(), vec![sample.matrix()]);
    if planted.has_defective_zero() || (planted.is_singular() && function != Sqrt) {
        return Trial { operands, cotangent: weights, answer: None };
    }
    let [value_bound, gradient_bound] = if planted.is_singular() {
        // A zero comes out as a rounding error, whose root passes through the basis.
        [1, 2].map(|passes| 2.0 * dtype.tolerance(n).sqrt() * sample.growth(passes))
    } else {
        // The spectrum is benign, so only the basis magnifies rounding, and once more for a derivative.
        [1, 2].map(|passes| stable(dtype, n, 3.0) * sample.growth(passes))
    };
    let weights = planted.off_null_space(weights);
    let cotangent = frame.inverse().apply(&weights);
    let answer = Answer {
        condition: sample.growth(2),
        value: Target {
            expected: planted.function_value(function),
            frame: frame.inverse(),
            bound: value_bound,
        },
        gradient: Target {
            expected: planted.gradient(function, &weights),
            frame,
            bound: gradient_bound,
        },
    };
    Trial { operands, cotangent, answer: Some(answer) }
}

fn check<F: Frontend>(frontend: &F, function: Function, kinds: &[(Kind, f64)]) {
    sweep(
        kinds,
        |kind, draw| trial(function, kind, draw),
        |dtype, trials| {
            run(frontend, dtype, trials, |x| F::general(&x[0], function.named()).unwrap())
        },
    );
}

fn roots_are_right<F: Frontend>(frontend: &F) {
    let kinds = [
        (ExactTies, 0.0),
        (Scaled, 4.0),
        (ExactDefective, 0.0),
        (Defective, 4.0),
        (ExactDefective, 4.0),
        (Ties, 4.0),
        (ExactTies, 4.0),
    ];
    check(frontend, Sqrt, &kinds);
}

fn logarithms_are_right<F: Frontend>(frontend: &F) {
    let kinds = [
        (Scaled, 4.0),
        (ExactTies, 0.0),
        (ExactDefective, 0.0),
        (Defective, 4.0),
        (ExactDefective, 4.0),
        (Ties, 4.0),
        (ExactTies, 4.0),
    ];
    check(frontend, Log, &kinds);
}

fn signs_are_right<F: Frontend>(frontend: &F) {
    let kinds = [
        (Defective, -4.0),
        (ExactDefective, 0.0),
        (Scaled, -4.0),
        (ExactTies, 0.0),
        (ExactDefective, -4.0),
        (Ties, -4.0),
        (ExactTies, -4.0),
    ];
    check(frontend, Sign, &kinds);
}

/// Over twelve decades, the general call may be this much less accurate than the view.
const GRADED_LOSS: f64 = 256.0;

/// The general call must give Hermitian matrices the answers of the view. The sweeps above cover the large orders.
fn check_symmetric<F: Frontend>(frontend: &F, function: Function, kinds: &[Symmetric]) {
    sweep_up_to(
        33,
        kinds,
        |kind, draw| {
            let mut trial = hermitian::trial(function, kind, draw);
            // Householder's reduction keeps most digits of a sorted graded matrix, where Jacobi's method keeps all.
            for answer in trial.answer.iter_mut().filter(|_| kind == Graded) {
                answer.value.bound *= GRADED_LOSS;
                answer.gradient.bound *= GRADED_LOSS;
            }
            trial
        },
        |dtype, trials| {
            run(frontend, dtype, trials, |x| F::general(&x[0], function.named()).unwrap())
        },
    );
}

const STATISTICS: [Symmetric; 6] =
    [LowRank, Covariance(1e4), Covariance(1e7), Covariance(1e6), Covariance(1e2), Half];

fn roots_of_covariances_are_right<F: Frontend>(frontend: &F) {
    check_symmetric(frontend, Sqrt, &STATISTICS);
}

fn logarithms_of_covariances_are_right<F: Frontend>(frontend: &F) {
    check_symmetric(frontend, Log, &STATISTICS);
}

fn signs_of_symmetric_matrices_are_right<F: Frontend>(frontend: &F) {
    check_symmetric(frontend, Sign, &STATISTICS);
}

fn roots_of_graded_matrices_are_right<F: Frontend>(frontend: &F) {
    check_symmetric(frontend, Sqrt, &[Graded]);
}

fn logarithms_of_graded_matrices_are_right<F: Frontend>(frontend: &F) {
    check_symmetric(frontend, Log, &[Graded]);
}

fn signs_of_graded_matrices_are_right<F: Frontend>(frontend: &F) {
    check_symmetric(frontend, Sign, &[Graded]);
}
