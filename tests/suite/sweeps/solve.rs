//! Solves and inverses by each method.

use eigencube::{MatrixFn, Uplo};
use eigencube_testkit::dense::{Dense, hermitian_part, scale_columns};
use eigencube_testkit::frontend::{FactorOp, Frontend, Operand, Outcome, Via};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::{falling, general, times, to_half};
use eigencube_testkit::samples::hermitian::with_spectrum;
use eigencube_testkit::symmetry::Symmetry;
use faer::linalg::solvers::DenseSolveCore;

use super::sweep;
use super::trial::{Answer, Target, Trial, run, stable};

on_each_frontend!(
    solves_are_right,
    solves_by_lu_are_right,
    solves_by_cholesky_are_right,
    triangular_solves_are_right,
    inverses_are_right,
);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Core {
    /// Integers, of rank `n − 1` for an even seed and about `n / 4` for an odd one.
    Singular,
    /// Well conditioned, with repeated eigenvalues of both signs.
    Indefinite,
    Defective,
    Unitary,
    /// Of a Gaussian kernel on a line, whose entries fall steeply away from the diagonal.
    Kernel,
    /// Random, with two diagonals on either side of the main one.
    Banded,
    Covariance(f64),
    /// A covariance of condition 100, rounded to half precision.
    Half,
    /// The same integers as [`Singular`], with no negative eigenvalue.
    Semidefinite,
}

#[derive(Clone, Copy, Debug)]
enum Units {
    Plain,
    /// `D H D`.
    Congruent,
    /// `D H D⁻¹`.
    Similar,
    /// `H D`.
    Columns,
    /// `D₁ H D₂`.
    Independent,
}

use Core::{
    Banded, Covariance, Defective, Half, Indefinite, Kernel, Semidefinite, Singular, Unitary,
};
use Units::{Columns, Congruent, Independent, Plain, Similar};

impl Core {
    fn sample(self, draw: &mut Draw, is_hermitian: bool) -> Dense {
        let (dtype, n) = (draw.dtype, draw.n);
        let alternating =
            |len: usize| -> Vec<f64> { (0..len).map(|k| [1.0, -1.0, 2.0, -2.0][k % 4]).collect() };
        dtype.round(&match self {
            Singular | Semidefinite => {
                let rank = if draw.is_even() { n - 1 } else { n.div_ceil(4) };
                let left = draw.integers(rank);
                let right = if self == Semidefinite {
                    left.clone()
                } else if is_hermitian {
                    scale_columns(&left, &alternating(rank))
                } else {
                    draw.integers(rank)
                };
                &left * right.adjoint()
            }
            Indefinite => with_spectrum(&mut draw.rng, dtype, &alternating(n)),
            Defective => general::Kind::ExactDefective.sample(draw, -4.0).core,
            Unitary => draw.unitary(n),
            Kernel => Dense::from_fn(n, n, |i, j| {
                ((-(i.abs_diff(j).pow(2) as f64)).exp() * f64::from(i.abs_diff(j) < 7)).into()
            }),
            Banded => {
                let noise = draw.noise(n);
                Dense::from_fn(n, n, |i, j| noise[(i, j)] * f64::from(i.abs_diff(j) <= 2))
            }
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
            Columns => Frame { rows: vec![1.0; draw.n], cols: draw.scales() },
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

/// What a method reads of its matrix.
#[derive(Clone, Copy, PartialEq)]
enum Reads {
    All,
    Hermitian,
    /// The samples are then the transposed triangles of QR factorisations, which keep their condition numbers.
    LowerTriangle,
}

fn solve_trial(reads: Reads, (core, units): (Core, Units), draw: &mut Draw) -> Trial {
    let (mut h, frame) = (core.sample(draw, reads == Reads::Hermitian), units.frame(draw));
    if reads == Reads::LowerTriangle {
        h = draw.dtype.round(&h.qr().R().adjoint().to_owned());
        if core == Singular {
            let k = draw.below(draw.n);
            h[(k, k)] = 0.0.into();
        }
    }
    // Random sides lie outside the range of a singular matrix.
    let (side, weights) = (draw.noise(2), draw.noise(2));
    let [row_units, col_units] =
        [&frame.rows, &frame.cols].map(|units| Frame { rows: units.clone(), cols: vec![1.0; 2] });
    let (operands, cotangent) =
        (vec![frame.apply(&h), row_units.apply(&side)], col_units.apply(&weights));
    let answer = (!matches!(core, Singular | Semidefinite)).then(|| {
        let (inverse, condition) = inverted(&h);
        let (x, back): (Dense, Dense) = (&inverse * &side, inverse.adjoint() * &weights);
        let outer = times(&(&back * x.adjoint()), -1.0);
        let gradient = match reads {
            Reads::All => outer,
            Reads::Hermitian => hermitian_part(&outer),
            Reads::LowerTriangle => {
                Dense::from_fn(draw.n, draw.n, |i, j| outer[(i, j)] * f64::from(i >= j))
            }
        };
        let [value_bound, gradient_bound] = bounds(draw, units, condition);
        Answer {
            condition,
            value: Target { expected: x, frame: col_units, bound: value_bound },
            gradient: Target { expected: gradient, frame, bound: gradient_bound },
        }
    });
    Trial { operands, cotangent, answer }
}

/// The `first` kinds, and then covariances of each condition.
fn with_covariances(first: &[(Core, Units)]) -> Vec<(Core, Units)> {
    let covariances = [1e7, 1e2, 1e4, 1e5, 1e6].map(|condition| (Covariance(condition), Plain));
    [first, &covariances, &[(Half, Plain)]].concat()
}

fn outcome<F: Frontend>(op: FactorOp, x: &[Operand<F::Tensor>]) -> Outcome<F> {
    let mut results = F::factor(op, &x[0], &x[x.len() - 1]).unwrap();
    Outcome { value: results.outputs.remove(0), status: results.status }
}

fn sweep_solves<F: Frontend>(frontend: &F, via: Via, reads: Reads, first: &[(Core, Units)]) {
    let make = |kind, draw: &mut Draw| solve_trial(reads, kind, draw);
    sweep(&with_covariances(first), make, |dtype, trials| {
        run(frontend, dtype, trials, |x| outcome(FactorOp::Solve(via), x))
    });
}

const GENERAL: [(Core, Units); 10] = [
    (Unitary, Independent),
    (Singular, Plain),
    (Kernel, Similar),
    (Singular, Independent),
    (Unitary, Similar),
    (Indefinite, Congruent),
    (Defective, Plain),
    (Kernel, Columns),
    (Kernel, Congruent),
    (Banded, Independent),
];

fn solves_by_lu_are_right<F: Frontend>(frontend: &F) {
    for via in [Via::Direct, Via::Lu] {
        sweep_solves(
            frontend,
            via,
            Reads::All,
            &[&GENERAL[..], &[(Covariance(1e3), Independent)]].concat(),
        );
    }
}

fn solves_by_cholesky_are_right<F: Frontend>(frontend: &F) {
    let kinds = [(Covariance(1e3), Congruent), (Semidefinite, Plain), (Semidefinite, Congruent)];
    sweep_solves(frontend, Via::Cholesky(Uplo::Lower), Reads::Hermitian, &kinds);
}

fn triangular_solves_are_right<F: Frontend>(frontend: &F) {
    let kinds = [
        (Covariance(1e3), Independent),
        (Singular, Plain),
        (Covariance(1e2), Similar),
        (Singular, Independent),
    ];
    sweep_solves(frontend, Via::Triangular(Uplo::Lower), Reads::LowerTriangle, &kinds);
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
    let make = |kind, draw: &mut Draw| solve_trial(Reads::Hermitian, kind, draw);
    sweep(&kinds, make, |dtype, trials| {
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
    sweep(&with_covariances(&GENERAL), inverse_trial, |dtype, trials| {
        let powers =
            run(frontend, dtype, trials, |x| F::general(&x[0], MatrixFn::Pow(-1.0)).unwrap());
        let inverses = run(frontend, dtype, trials, |x| outcome(FactorOp::Inv(Via::Direct), x));
        powers.into_iter().zip(inverses).map(|faults| [faults.0, faults.1].concat()).collect()
    });
}
