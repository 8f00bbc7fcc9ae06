//! Functions of Hermitian matrices, and their gradients.

use eigencube_testkit::dense::hermitian_part;
use eigencube_testkit::frontend::{Frontend, View};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::hermitian::Kind::{
    Covariance, Graded, Half, HalfLowRank, LowRank, PaddedWithLarge, PaddedWithZeros, Ties,
};
use eigencube_testkit::reference::hermitian::{Kind, Sample};

use super::sweep;
use super::trial::{Answer, Target, Trial, run, stable};

on_each_frontend!(roots_are_right, logarithms_are_right, inverse_roots_are_right, signs_are_right,);

pub fn trial(function: Function, kind: Kind, draw: &mut Draw) -> Trial {
    let (dtype, n) = (draw.dtype, draw.n);
    let Sample { a, planted, scales, condition } = kind.sample(draw, function == Function::Sign);
    let weights = hermitian_part(&draw.noise(n));
    let is_root = function == Function::Sqrt;
    if planted.is_singular() && !is_root {
        return Trial { operands: vec![a], cotangent: weights, answer: None };
    }
    let [value_bound, gradient_bound] = if kind == HalfLowRank {
        // Each zero moves by a rounding of f16, and its root by the root of that. Where they land decides the
        // gradient, which therefore need only be finite.
        [2.0 * ((n as f64).sqrt() / 2048.0).sqrt(), f64::MAX]
    } else if planted.is_singular() {
        // A zero comes out as a rounding error, whose root the gradient compares with the least true one.
        [1.0, condition].map(|factor| 2.0 * (dtype.tolerance(n) * factor).sqrt())
    } else {
        // A root halves the exponent of the condition. A gradient has up to three factors of the least eigenvalue.
        [if is_root { condition.sqrt() } else { condition }, 3.0 * condition]
            .map(|condition| stable(dtype, n, condition))
    };

    // In these units every diagonal entry of the value counts alike, in the error and in the loss.
    let units: Vec<f64> = scales.iter().map(|scale| scale.powf(-function.degree())).collect();
    let (output, input) = (Frame::congruence(&units), Frame::congruence(&scales));
    let cotangent = output.apply(&planted.off_null_space(weights));
    let answer = Answer {
        condition: match kind {
            // Double precision cannot tell these from negative eigenvalues that are meant.
            HalfLowRank if dtype.is_double() => f64::INFINITY,
            // A root exists however close to zero an eigenvalue is.
            _ if is_root => 1.0,
            _ => condition,
        },
        value: Target {
            expected: output.apply(&planted.function_value(function)),
            frame: output,
            bound: value_bound,
        },
        gradient: Target {
            expected: input.apply(&planted.gradient(function, &cotangent)),
            frame: input,
            bound: gradient_bound,
        },
    };
    Trial { operands: vec![a], cotangent, answer: Some(answer) }
}

/// The `first` kinds reach the largest orders. The usual ones follow.
fn check<F: Frontend>(frontend: &F, function: Function, first: &[Kind]) {
    let covariances = [1e4, 1e7, 1e2, 1e3, 1e5, 1e6].map(Covariance);
    let usual = [Graded, LowRank, Ties, PaddedWithLarge, Half, PaddedWithZeros]
        .into_iter()
        .chain(covariances);
    let kinds: Vec<Kind> =
        first.iter().copied().chain(usual.filter(|kind| !first.contains(kind))).collect();
    sweep(
        &kinds,
        |kind, draw| trial(function, kind, draw),
        |dtype, trials| {
            run(frontend, dtype, trials, |x| {
                F::hermitian(&x[0], View::LOWER, function.named()).unwrap()
            })
        },
    );
}

fn roots_are_right<F: Frontend>(frontend: &F) {
    check(frontend, Function::Sqrt, &[LowRank, HalfLowRank, Covariance(1e7)]);
}

fn logarithms_are_right<F: Frontend>(frontend: &F) {
    check(frontend, Function::Log, &[Graded, Covariance(1e6), Covariance(1e4)]);
}

fn inverse_roots_are_right<F: Frontend>(frontend: &F) {
    check(frontend, Function::InverseSqrt, &[Covariance(1e4), Graded, Covariance(1e7)]);
}

fn signs_are_right<F: Frontend>(frontend: &F) {
    check(frontend, Function::Sign, &[Ties, LowRank, Covariance(1e4)]);
}
