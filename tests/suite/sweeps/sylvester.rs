//! Sylvester's and Lyapunov's equations, whose solutions are chosen first.

use eigencube_testkit::dense::Dense;
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::{Frame, reciprocals};
use eigencube_testkit::reference::general::Kind;
use eigencube_testkit::reference::general::Kind::{
    Defective, ExactDefective, ExactTies, Scaled, Ties,
};
use eigencube_testkit::reference::{diagonal, falling, times, to_half};
use eigencube_testkit::samples::hermitian::with_spectrum;

use super::sweep;
use super::trial::{Answer, Target, Trial, run, stable};

on_each_frontend!(sylvester_solutions_are_right, lyapunov_solutions_are_right);

#[derive(Clone, Copy, Debug)]
enum Equation {
    Regular(Kind),
    /// An eigenvalue of one side is exactly minus one of the other.
    Singular(Kind),
    /// Diagonal, with rates over many decades.
    Stiff,
    Covariance(f64),
    /// Covariances of condition 100, rounded to half precision.
    Half,
}

use Equation::{Covariance, Half, Regular, Singular, Stiff};

/// A coefficient `D H D⁻¹`.
struct Side {
    core: Dense,
    scales: Vec<f64>,
    /// What its spectrum and its basis each add to the equation's condition.
    spread: f64,
    growth: f64,
}

/// A singular equation has `cluster` as an eigenvalue of this side.
fn side(equation: Equation, draw: &mut Draw, cluster: f64) -> Side {
    let (dtype, n) = (draw.dtype, draw.n);
    let normal = |core: Dense, spread: f64| Side {
        core: dtype.round(&core),
        scales: vec![1.0; n],
        spread,
        growth: 1.0,
    };
    match equation {
        Regular(kind) | Singular(kind) => {
            let sample =
                kind.sample(draw, if matches!(equation, Regular(_)) { 4.0 } else { cluster });
            let growth = sample.growth(2);
            Side { core: sample.core, scales: sample.scales, spread: 3.0, growth }
        }
        Stiff => normal(diagonal(&draw.scales()), 1.0),
        Covariance(spread) => {
            normal(with_spectrum(&mut draw.rng, dtype, &falling(n, spread)), spread)
        }
        Half => normal(to_half(&with_spectrum(&mut draw.rng, dtype, &falling(n, 1e2))), 1e2),
    }
}

fn trial(equation: Equation, draw: &mut Draw, is_lyapunov: bool) -> Trial {
    let (dtype, n) = (draw.dtype, draw.n);
    let a = side(equation, draw, if is_lyapunov { 0.0 } else { 4.0 });
    let b = match is_lyapunov {
        true => Side { core: a.core.adjoint().to_owned(), scales: reciprocals(&a.scales), ..a },
        false => side(equation, draw, -4.0),
    };
    let (input, unknown) = (
        Frame::similarity(&a.scales),
        Frame { rows: a.scales.clone(), cols: reciprocals(&b.scales) },
    );
    let coefficients = [input.apply(&a.core), Frame::similarity(&b.scales).apply(&b.core)];
    let operands = |c: Dense| -> Vec<Dense> { coefficients.iter().cloned().chain([c]).collect() };
    // `y` solves the adjoint equation, whose right side is the cotangent.
    let (x, y) = (draw.noise(n), draw.noise(n));
    if matches!(equation, Singular(_)) {
        return Trial { operands: operands(x), cotangent: y, answer: None };
    }
    let c = unknown.apply(&(&a.core * &x + &x * &b.core));
    let cotangent = unknown.inverse().apply(&(a.core.adjoint() * &y + &y * b.core.adjoint()));
    let mut ascent: Dense = &y * x.adjoint();
    if is_lyapunov {
        ascent += y.adjoint() * &x;
    }
    // A stable solve in both bases, and two of them for the gradient.
    let growth = a.growth.max(b.growth);
    let bound = stable(dtype, n, a.spread) * growth;
    let answer = Answer {
        condition: a.spread * growth,
        value: Target { expected: x, frame: unknown.inverse(), bound },
        gradient: Target { expected: times(&ascent, -1.0), frame: input, bound: 2.0 * bound },
    };
    Trial { operands: operands(c), cotangent, answer: Some(answer) }
}

/// Beyond a condition of 10⁵, rounding the right side to f32 would take the chosen solution's last digit.
const REST: [Equation; 10] = [
    Singular(ExactTies),
    Stiff,
    Covariance(1e4),
    Regular(ExactDefective),
    Regular(Defective),
    Regular(Ties),
    Regular(ExactTies),
    Covariance(1e2),
    Covariance(1e5),
    Half,
];

fn sylvester_solutions_are_right<F: Frontend>(frontend: &F) {
    let kinds: Vec<_> =
        [Singular(ExactDefective), Regular(Scaled)].into_iter().chain(REST).collect();
    sweep(
        &kinds,
        |equation, draw| trial(equation, draw, false),
        |dtype, trials| {
            run(frontend, dtype, trials, |x| F::sylvester(&x[0], Some(&x[1]), &x[2]).unwrap())
        },
    );
}

fn lyapunov_solutions_are_right<F: Frontend>(frontend: &F) {
    let kinds: Vec<_> =
        [Regular(Scaled), Singular(ExactDefective)].into_iter().chain(REST).collect();
    sweep(
        &kinds,
        |equation, draw| trial(equation, draw, true),
        |dtype, trials| run(frontend, dtype, trials, |x| F::sylvester(&x[0], None, &x[2]).unwrap()),
    );
}
