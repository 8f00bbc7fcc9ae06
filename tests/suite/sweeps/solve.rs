//! Solves through `ldl`, and inverses by `powm(-1)`.

use eigencube::{MatrixFn, Uplo};
use eigencube_testkit::dense::{Dense, hermitian_part, scale_columns};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::{falling, general, times, to_half};
use eigencube_testkit::samples::hermitian::with_spectrum;
use eigencube_testkit::symmetry::Symmetry;
use faer::linalg::solvers::DenseSolveCore;

use super::sweep;
use super::trial::{Answer, Target, Trial, run, stable};

on_each_frontend!(solves_are_right, inverses_are_right);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Core {
    /// Integers, of rank `n − 1` for an even seed and about `n / 4` for an odd one.
    Singular,
    /// Well conditioned, with repeated eigenvalues of both signs.
    Indefinite,
    Defective,
    Unitary,
    Covariance(f64),
    /// A covariance of condition 100, rounded to half precision.
    Half,
}

#[derive(Clone, Copy, Debug)]
enum Units {
    Plain,
    /// `D H D`.
    Congruent,
    /// `D H D⁻¹`.
    Similar,
    /// `D₁ H D₂`.
    Independent,
}

use Core::{Covariance, Defective, Half, Indefinite, Singular, Unitary};
use Units::{Congruent, Independent, Plain, Similar};

impl Core {
    fn sample(self, draw: &mut Draw, is_hermitian: bool) -> Dense {
        let (dtype, n) = (draw.dtype, draw.n);
        let alternating =
            |len: usize| -> Vec<f64> { (0..len).map(|k| [1.0, -1.0, 2.0, -2.0][k % 4]).collect() };
        dtype.round(&match self {
            Singular => {
                let rank = if draw.is_even() { n - 1 } else { n.div_ceil(4) };
                let left = draw.integers(rank);
                let right = if is_hermitian {
                    scale_columns(&left, &alternating(rank))
                } else {
                    draw.integers(rank)
                };
                &left * right.adjoint()
            }
            Indefinite => with_spectrum(&mut draw.rng, dtype, &alternating(n)),
            Defective => general::Kind::ExactDefective.sample(draw, -4.0).core,
            Unitary => draw.unitary(n),
            Covariance(condition) => with_spectrum(&mut draw.rng, dtype, &falling(n, condition)),
            Half => to_half(&with_spectrum(&mut draw.rng, dtype, &falling(n, 1e2))),
        })
    }
}

impl Units {
    fn frame(self, draw: &mut Draw) -> Frame {
        match self {
            Plain => Frame::plain(draw.n),
            Congruent => Frame::congruence(&draw.scales()),
            Similar => Frame::similarity(&draw.scales()),
            Independent => Frame { rows: draw.scales(), cols: draw.scales() },
        }
    }
}

/// The inverse, and a condition number that is no less than the usual one.
fn inverted(h: &Dense) -> (Dense, f64) {
    let inverse = h.partial_piv_lu().inverse();
    let condition = h.norm_l2() * inverse.norm_l2();
    (inverse, condition)
}

/// A stable solve, and two of them for a gradient. Pivots are chosen by their sizes, so units can make them worse ones.
fn bounds(draw: &Draw, units: Units, condition: f64) -> [f64; 2] {
    let growth = if matches!(units, Plain) { 1.0 } else { 16.0 };
    [growth, 2.0 * growth].map(|solves| solves * stable(draw.dtype, draw.n, condition))
}

fn solve_trial((core, units): (Core, Units), draw: &mut Draw) -> Trial {
    let (h, frame) = (core.sample(draw, true), units.frame(draw));
    // Random sides lie outside the range of a singular matrix.
    let (side, weights) = (draw.noise(2), draw.noise(2));
    let row_units = Frame { rows: frame.rows.clone(), cols: vec![1.0; 2] };
    let (operands, cotangent) =
        (vec![frame.apply(&h), row_units.apply(&side)], row_units.apply(&weights));
    let answer = (core != Singular).then(|| {
        let (inverse, condition) = inverted(&h);
        let (x, back): (Dense, Dense) = (&inverse * &side, &inverse * &weights);
        let gradient = times(&hermitian_part(&(&back * x.adjoint())), -1.0);
        let [value_bound, gradient_bound] = bounds(draw, units, condition);
        Answer {
            condition,
            value: Target { expected: x, frame: row_units, bound: value_bound },
            gradient: Target { expected: gradient, frame, bound: gradient_bound },
        }
    });
    Trial { operands, cotangent, answer }
}

fn solves_are_right<F: Frontend>(frontend: &F) {
    let mut kinds = vec![
        (Singular, Plain),
        (Indefinite, Congruent),
        (Covariance(1e3), Congruent),
        (Singular, Congruent),
        (Covariance(1e7), Plain),
        (Indefinite, Plain),
        (Half, Plain),
    ];
    kinds.extend([1e2, 1e4, 1e5, 1e6].map(|condition| (Covariance(condition), Plain)));
    let symmetry = Symmetry { hermitian: true, uplo: Uplo::Lower };
    sweep(&kinds, solve_trial, |dtype, trials| {
        run(frontend, dtype, trials, |x| {
            F::solve_with_status(&F::ldl(&x[0], symmetry, None).unwrap(), &x[1])
        })
    });
}

fn inverse_trial((core, units): (Core, Units), draw: &mut Draw) -> Trial {
    let n = draw.n;
    let (h, frame, weights) = (core.sample(draw, false), units.frame(draw), draw.noise(n));
    // This undoes the units of the inverse, whose rows belong to the columns of the matrix.
    let output = Frame { rows: frame.cols.clone(), cols: frame.rows.clone() };
    let (operands, cotangent) = (vec![frame.apply(&h)], output.apply(&weights));
    let answer = (core != Singular).then(|| {
        let (inverse, condition) = inverted(&h);
        let gradient = times(&(inverse.adjoint() * &weights * inverse.adjoint()), -1.0);
        let [value_bound, gradient_bound] = bounds(draw, units, condition);
        Answer {
            condition,
            value: Target { expected: inverse, frame: output, bound: value_bound },
            gradient: Target { expected: gradient, frame, bound: gradient_bound },
        }
    });
    Trial { operands, cotangent, answer }
}

fn inverses_are_right<F: Frontend>(frontend: &F) {
    let mut kinds = vec![
        (Unitary, Independent),
        (Singular, Plain),
        (Singular, Independent),
        (Unitary, Similar),
        (Indefinite, Congruent),
        (Covariance(1e7), Plain),
        (Defective, Plain),
        (Half, Plain),
    ];
    kinds.extend([1e2, 1e4, 1e5, 1e6].map(|condition| (Covariance(condition), Plain)));
    sweep(&kinds, inverse_trial, |dtype, trials| {
        run(frontend, dtype, trials, |x| F::general(&x[0], MatrixFn::Pow(-1.0)).unwrap())
    });
}
