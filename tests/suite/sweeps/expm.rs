//! The exponential at norms from 1 to beyond `1 / ε`. Every input is exact, so even the largest has an answer.

use eigencube::MatrixFn;
use eigencube_testkit::dense::Dense;
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::planted::{Planted, with_adjoint};
use eigencube_testkit::reference::table;
use faer::c64;

use super::sweep;
use super::trial::{Answer, Target, Trial, run, stable};

on_each_frontend!(rotations_are_right, markov_chains_are_right, stiff_decays_are_right);

/// A norm near `1 / ε` to this power.
#[derive(Clone, Copy, Debug)]
struct Reach(f64);

/// 0.68 is just short of where f32 may be refused.
const REACHES: [Reach; 8] = [
    Reach(0.3),
    Reach(0.68),
    Reach(1.0),
    Reach(0.5),
    Reach(0.85),
    Reach(1.2),
    Reach(0.0),
    Reach(0.93),
];

/// A matrix, its Jordan form and the condition of its exponential.
type Problem = (Dense, Planted, f64);

fn check<F: Frontend>(frontend: &F, problem: impl Fn(i32, &mut Draw) -> Problem) {
    let make = |Reach(power): Reach, draw: &mut Draw| {
        let (dtype, n) = (draw.dtype, draw.n);
        let (a, planted, condition) = problem((-power * dtype.epsilon().log2()) as i32, draw);
        // Each squaring doubles the error, up to the condition. The derivative's own add as much again.
        let bound = stable(dtype, n, condition);
        let (cotangent, frame) = (draw.noise(n), Frame::plain(n));
        let answer = Answer {
            condition,
            value: Target {
                expected: planted.function_value(Function::Exp),
                frame: frame.clone(),
                bound,
            },
            gradient: Target {
                expected: planted.gradient(Function::Exp, &cotangent),
                frame,
                bound: 2.0 * bound,
            },
        };
        Trial { operands: vec![a], cotangent, answer: Some(answer) }
    };
    sweep(&REACHES, make, |dtype, trials| {
        run(frontend, dtype, trials, |x| F::general(&x[0], MatrixFn::Exp).unwrap())
    });
}

/// From 1 to 1.75 times a power of two, with so few bits that sums of them are exact.
fn rate(exponent: i32, draw: &mut Draw) -> f64 {
    (4 + draw.below(4)) as f64 * 2f64.powi(exponent - 2)
}

fn rotations_are_right<F: Frontend>(frontend: &F) {
    check(frontend, |exponent, draw| {
        let n = draw.n;
        let angles: Vec<f64> = (0..n / 2).map(|_| rate(exponent, draw)).collect();
        let mut values: Vec<c64> = angles
            .iter()
            .flat_map(|&angle| [c64::new(0.0, angle), c64::new(0.0, -angle)])
            .collect();
        values.resize(n, c64::ZERO);
        let planted = Planted::new(with_adjoint(draw.exactly_orthogonal()), values);
        (planted.matrix(), planted, angles.into_iter().fold(0.0, f64::max))
    });
}

/// From every state the chain jumps to state `j` at the same rate, so it forgets its start at the sum of the rates.
fn markov_chains_are_right<F: Frontend>(frontend: &F) {
    check(frontend, |exponent, draw| {
        let n = draw.n;
        let each = exponent - n.next_power_of_two().ilog2() as i32;
        let rates: Vec<f64> = (0..n).map(|_| rate(each, draw)).collect();
        let total: f64 = rates.iter().sum();
        let basis =
            table(n, |i, j| if j == 0 { 1.0 } else { f64::from(i == j) - rates[j] / total });
        let inverse =
            table(
                n,
                |i, j| {
                    if i == 0 { rates[j] / total } else { f64::from(i == j) - f64::from(j == 0) }
                },
            );
        let mut values = vec![-total; n];
        values[0] = 0.0;
        let generator = table(n, |i, j| rates[j] - total * f64::from(i == j));
        (generator, Planted::real([basis, inverse], &values), total)
    });
}

fn stiff_decays_are_right<F: Frontend>(frontend: &F) {
    check(frontend, |exponent, draw| {
        let n = draw.n;
        if !draw.is_even() {
            // Every mode is fast, so the result is small however the rates are rounded.
            let values: Vec<f64> = (0..n).map(|_| -rate(exponent, draw)).collect();
            let planted = Planted::real(with_adjoint(draw.exactly_orthogonal()), &values);
            return (planted.matrix(), planted, 2.0);
        }
        // Rates from 1 up, where each of the first states is fed by one of the last.
        let spread = |k: usize| -(2f64.powi(exponent * k as i32 / (n - 1) as i32));
        let values: Vec<f64> = draw.shuffled().into_iter().map(spread).collect();
        let shear = |sign: f64| {
            table(n, |i, j| f64::from(i == j) + sign * f64::from(i < j && i + j == n - 1))
        };
        let planted = Planted::real([shear(1.0), shear(-1.0)], &values);
        // Only the couplings are rounded here, and the result depends on those linearly.
        (planted.matrix(), planted, 2f64.powi(exponent))
    });
}
