//! The Riccati equations, and the discrete Lyapunov equation.

mod riccati;
mod scipy;
mod stein;

use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{Equation, Frontend};
use eigencube_testkit::solver::Mapped;
use faer::linalg::solvers::Solve;

const RICCATI: [Equation; 2] = [Equation::Riccati, Equation::DiscreteRiccati];

/// Each item of the batch holds the operands of one equation.
fn solve<F: Frontend, const N: usize>(
    frontend: &F,
    equation: Equation,
    dtype: Dtype,
    batch: &[[Dense; N]],
) -> Vec<Mapped> {
    let operand = |at: usize| {
        frontend.upload(&batch.iter().map(|item| item[at].clone()).collect::<Vec<_>>(), dtype)
    };
    Mapped::from_outcome(&F::equation(equation, &(0..N).map(operand).collect::<Vec<_>>()).unwrap())
}

/// What a solution leaves of its Riccati equation.
struct Residual {
    entries: Dense,
    /// Its norm over the sum of those of the equation's terms.
    relative: f64,
    is_stable: bool,
}

fn residual(equation: Equation, [a, b, q, r]: &[Dense; 4], x: &Dense) -> Residual {
    let is_discrete = equation == Equation::DiscreteRiccati;
    let (weight, pull) = if is_discrete {
        (r + b.adjoint() * x * b, b.adjoint() * x * a)
    } else {
        (r.clone(), b.adjoint() * x)
    };
    let gain = weight.partial_piv_lu().solve(&pull);
    let [first, second] =
        if is_discrete { [a.adjoint() * x * a, -x] } else { [a.adjoint() * x, x * a] };
    let quadratic = pull.adjoint() * &gain;
    let entries = &first + &second + q - &quadratic;
    let size: f64 = [&first, &second, q, &quadratic].iter().map(|term| term.norm_l2()).sum();
    let modes = (a - b * gain).eigenvalues().unwrap();
    let is_stable =
        modes.iter().all(|mode| if is_discrete { mode.norm() < 1.0 } else { mode.re < 0.0 });
    Residual { relative: entries.norm_l2() / size, entries, is_stable }
}
