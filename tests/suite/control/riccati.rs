//! `solve_riccati` and `solve_discrete_riccati`.

use eigencube::Failure;
use eigencube_testkit::assertions::{assert_blank, assert_near, assert_pulls_back, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::{Equation, Float, Frontend, Operand};
use eigencube_testkit::samples::general::{around, from_rows, in_random_basis, noise};
use eigencube_testkit::solver::Mapped;
use eigencube_testkit::{on_each_cpu, on_each_frontend};

use super::{RICCATI, residual, solve};

on_each_frontend!(
    solutions_are_stabilising,
    hard_cases,
    units_change_nothing,
    gradients_match_differences,
    failures_stay_in_their_equation,
    a_system_without_inputs_has_its_lyapunov_solution,
    misuse_is_named,
);

fn gram(dtype: Dtype, n: usize, rank: usize, seed: u64) -> Dense {
    let factor = noise(dtype, n, rank, seed);
    dtype.round(&(&factor * factor.adjoint()))
}

/// About half its modes are unstable in continuous time, and a few in discrete time.
fn system(dtype: Dtype, n: usize, m: usize, seed: u64) -> [Dense; 4] {
    let [q, r] = [(n, 1), (m, 2)].map(|(order, at)| {
        dtype.round(&(gram(dtype, order, order, seed + at) + Dense::identity(order, order)))
    });
    [around(0.1, dtype, n, seed), noise(dtype, n, m, seed + 3), q, r]
}

fn solutions_are_stabilising<F: Frontend>(frontend: &F) {
    for (dtype, n, m) in
        [(Dtype::F32, 8, 4), (Dtype::F64, 35, 20), (Dtype::C64, 1, 3), (Dtype::C128, 3, 2)]
    {
        let batch = [0, 10, 20].map(|seed| system(dtype, n, m, seed));
        for equation in RICCATI {
            for (operands, solved) in batch.iter().zip(solve(frontend, equation, dtype, &batch)) {
                let (x, context) = (solved.ok(), format!("{equation:?}, {dtype:?}"));
                let left = residual(equation, operands, x);
                assert!(
                    left.is_stable && left.relative <= dtype.tolerance(n),
                    "{context}: {:e}",
                    left.relative
                );
                assert_eq!(*x, x.adjoint().to_owned(), "{context}");
            }
        }
    }
}

fn hard_cases<F: Frontend>(frontend: &F) {
    let (last, one) = (Dense::from_fn(2, 1, |i, _| (i as f64).into()), from_rows([[1.0]]));
    let diagonal = |x, y| from_rows([[x, 0.0], [0.0, y]]);
    let (shift, golden) = (from_rows([[0.0, 1.0], [0.0, 0.0]]), 5f64.sqrt());
    // The double integrator, with a weight `q` on each state and `r` on the input.
    let integrator = |q: f64, r: f64| {
        let (corner, speed) = ((q * r).sqrt(), (r * (q + 2.0 * (q * r).sqrt())).sqrt());
        let x = from_rows([[corner * speed / r, corner], [corner, speed]]);
        (RICCATI[0], [shift.clone(), last.clone(), diagonal(q, q), from_rows([[r]])], x)
    };
    let two_inputs = |a, q, r| [a, diagonal(1.0, 1.0), q, r];
    let cases = [
        integrator(1e6, 1.0),
        integrator(1.0, 1e6),
        integrator(1e6, 1e-6),
        integrator(1e-6, 1e6),
        // `A` is singular.
        (
            RICCATI[1],
            [shift.clone(), last.clone(), from_rows([[1.0, 2.0], [2.0, 4.0]]), one.clone()],
            from_rows([[1.0, 2.0], [2.0, 2.0 + golden]]),
        ),
        (
            RICCATI[1],
            [from_rows([[1.0, 1.0], [0.0, 0.0]]), last.clone(), diagonal(1.0, 1.0), one],
            from_rows([[3.0, 2.0], [2.0, 3.0]]),
        ),
        // `R` is singular, so the state is gone after one step.
        (
            RICCATI[1],
            two_inputs(diagonal(2.0, 3.0), diagonal(1.0, 5.0), diagonal(0.0, 0.0)),
            diagonal(1.0, 5.0),
        ),
        // `Q` does not see the unstable mode, and has a skew part that counts for nothing.
        (
            RICCATI[0],
            two_inputs(
                diagonal(2.0, -1.0),
                from_rows([[0.0, 0.5], [-0.5, 3.0]]),
                diagonal(1.0, 1.0),
            ),
            diagonal(4.0, 1.0),
        ),
        (
            RICCATI[1],
            two_inputs(diagonal(2.0, 0.5), diagonal(0.0, 0.0), diagonal(1e12, 1e12)),
            diagonal(3e12, 0.0),
        ),
        // The solution is far under the reciprocal of `G`.
        (
            RICCATI[1],
            two_inputs(diagonal(0.5, 0.0), diagonal(3e-30, 1e-30), diagonal(1.0, 1.0)),
            diagonal(4e-30, 1e-30),
        ),
        (
            RICCATI[1],
            two_inputs(diagonal(0.999, 0.5), diagonal(0.0, 0.0), diagonal(1.0, 1.0)),
            diagonal(0.0, 0.0),
        ),
    ];
    for dtype in [Dtype::F32, Dtype::F64].into_iter().filter(|&dtype| frontend.stores(dtype.into()))
    {
        for (index, (equation, operands, expected)) in cases.iter().enumerate() {
            let solved =
                solve(frontend, *equation, dtype, std::slice::from_ref(operands)).remove(0);
            let context = format!("{dtype:?}, case {index}");
            assert_eq!(solved.failure, None, "{context}");
            assert_near(&solved.value, expected, dtype.tolerance(2), &context);
        }
    }
}

fn units_change_nothing<F: Frontend>(frontend: &F) {
    let (dtype, n, m) = (Dtype::F32, 8, 4);
    let plain @ [a, b, q, r] = &system(dtype, n, m, 0);
    let scaled = |m: &Dense, row: &dyn Fn(usize) -> f64, col: &dyn Fn(usize) -> f64| {
        Dense::from_fn(m.nrows(), m.ncols(), |i, j| m[(i, j)] * row(i) * col(j))
    };
    let (state, input, cost) = (
        |i: usize| 2f64.powi(11 * i as i32 % 41 - 20),
        |j: usize| 2f64.powi(9 * j as i32 - 12),
        2f64.powi(20),
    );
    for equation in RICCATI {
        let rate = if equation == Equation::Riccati { 2f64.powi(-17) } else { 1.0 };
        let (per_state, priced) = (|i| rate / state(i), |i| rate * cost * state(i));
        let in_units = [
            scaled(a, &per_state, &state),
            scaled(b, &per_state, &input),
            scaled(q, &priced, &state),
            scaled(r, &|i| rate * cost * input(i), &input),
        ];
        let solved = solve(frontend, equation, dtype, &[in_units]);
        let restored = scaled(solved[0].ok(), &|i| 1.0 / (cost * state(i)), &|j| 1.0 / state(j));
        let left = residual(equation, plain, &restored);
        assert!(
            left.is_stable && left.relative <= dtype.tolerance(n),
            "{equation:?}: {:e}",
            left.relative
        );
    }
}

fn gradients_match_differences<F: Frontend>(frontend: &F) {
    for (equation, dtype) in
        RICCATI.into_iter().flat_map(|equation| [(equation, Dtype::F64), (equation, Dtype::C128)])
    {
        let [given, other] = [0, 10].map(|seed| system(dtype, 3, 2, seed));
        for varied in 0..4 {
            // The others have two matrices, so that the varied one is broadcast.
            let solution = |x: &Operand<F::Tensor>| {
                let mut operands = [0, 1, 2, 3]
                    .map(|at| frontend.upload(&[given[at].clone(), other[at].clone()], dtype));
                operands[varied] = x.clone();
                let x = F::equation(equation, &operands).unwrap().value;
                x.map(|x| F::add(&F::narrow(x, 0, 0, 1), &F::narrow(x, 0, 1, 1)))
            };
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &given[varied],
                solution,
                &format!("{equation:?}, {dtype:?}, operand {varied}"),
            );
        }
    }
}

fn failures_stay_in_their_equation<F: Frontend>(frontend: &F) {
    let (dtype, zeros) = (Dtype::F32, Dense::zeros);
    let good = system(dtype, 3, 2, 0);
    let with = |changes: &[(usize, &Dense)]| {
        let mut operands = good.clone();
        changes.iter().for_each(|&(at, m)| operands[at] = m.clone());
        operands
    };
    let unstable = from_rows([[2.0, 0.0, 0.0], [1.0, 0.3, 0.0], [0.0, 1.0, -0.5]]);
    let misses_it = Dense::from_fn(3, 2, |i, j| f64::from(i == j + 1).into());
    // Its modes ±i are undamped in both kinds of time.
    let oscillator = in_random_basis(
        &from_rows([[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, -0.5]]),
        dtype,
        0,
    );
    let blind_to_it = in_random_basis(&from_rows([[0.0; 3], [0.0; 3], [0.0, 0.0, 1.0]]), dtype, 0);
    let mut cases = vec![
        (with(&[(0, &unstable), (1, &misses_it)]), Failure::NoStabilisingSolution),
        (with(&[(0, &oscillator), (1, &zeros(3, 2))]), Failure::NoStabilisingSolution),
        (with(&[(0, &oscillator), (2, &zeros(3, 3))]), Failure::NoStabilisingSolution),
        (with(&[(0, &oscillator), (2, &blind_to_it)]), Failure::NoStabilisingSolution),
        (with(&[(1, &zeros(3, 2)), (3, &zeros(2, 2))]), Failure::Singular),
    ];
    cases.extend(
        (0..4).map(|at| (with(&[(at, &map(&good[at], |_| f64::NAN.into()))]), Failure::NonFinite)),
    );
    for equation in RICCATI {
        let operands: [_; 4] = std::array::from_fn(|at| {
            let batch: Vec<_> =
                cases.iter().map(|case| &case.0[at]).chain([&good[at]]).cloned().collect();
            frontend.upload(&batch, dtype).map(F::variable)
        });
        let outcome = F::equation(equation, &operands).unwrap();
        let solved = Mapped::from_outcome(&outcome);
        let gradients =
            F::gradients(&[outcome.value.re], &operands.each_ref().map(|operand| &operand.re));
        for (index, (_, failure)) in cases.iter().enumerate() {
            assert_blank(&solved[index], *failure, dtype, &format!("{equation:?}, case {index}"));
            for gradient in &gradients {
                assert_eq!(F::download(&Operand::real(gradient.clone()))[index].norm_l1(), 0.0);
            }
        }
        assert_eq!(
            solved[cases.len()],
            solve(frontend, equation, dtype, std::slice::from_ref(&good))[0]
        );
    }
}

fn a_system_without_inputs_has_its_lyapunov_solution<F: Frontend>(frontend: &F) {
    let scalar = |x| Operand::real(frontend.constant(vec![x; 2], [2, 1, 1], Float::F32));
    let [b, r] = [[1, 1, 0], [1, 0, 0]].map(|dims| Operand::real(frontend.zeros(dims)));
    for (equation, expected) in RICCATI.into_iter().zip([3.0, 4.0]) {
        let x = F::equation(equation, &[scalar(-0.5), b.clone(), scalar(3.0), r.clone()])
            .unwrap()
            .value;
        approx::assert_relative_eq!(F::scalars(&x.re)[..], [expected; 2], max_relative = 1e-6);
    }
}

fn misuse_is_named<F: Frontend>(frontend: &F) {
    let call = |shapes: [[usize; 3]; 4]| {
        F::equation(RICCATI[1], &shapes.map(|dims| Operand::real(frontend.zeros(dims))))
    };
    let (square, tall, small) = ([2, 3, 3], [2, 3, 2], [2, 2, 2]);
    for shapes in [
        [square, [2, 2, 3], square, small],
        [square, tall, small, small],
        [square, tall, square, [3, 2, 2]],
    ] {
        assert_refused(call(shapes), &["solve_discrete_riccati", "[..., n, m]"]);
    }
    assert_refused(call([tall, tall, square, small]), &["solve_discrete_riccati", "square"]);
}

/// The f64 solution of the same numbers is the reference.
mod sweep {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    on_each_cpu!(single_precision_is_right_or_refused);

    fn single_precision_is_right_or_refused<F: Frontend>(frontend: &F) {
        let (dtype, rng) = (Dtype::F32, &mut StdRng::seed_from_u64(0));
        for seed in (0..3000).step_by(10) {
            let n = [2, 3, 4, 8][rng.random_range(0..4)];
            let (m, rank, equation) = (
                rng.random_range(n / 2..=n),
                rng.random_range(1..=n),
                RICCATI[rng.random_range(0..2)],
            );
            let mut operands = system(dtype, n, m, seed);
            operands[2] = gram(dtype, n, rank, seed + 1);
            for (at, decades) in [(0, 0.5), (2, 3.0), (3, 3.0)] {
                let factor = 10f64.powf(rng.random_range(-decades..decades));
                operands[at] = dtype.round(&map(&operands[at], |x| x * factor));
            }
            let [single, double] = [dtype, Dtype::F64].map(|dtype| {
                solve(frontend, equation, dtype, std::slice::from_ref(&operands)).remove(0)
            });
            let left = residual(equation, &operands, double.ok());
            assert!(left.is_stable && left.relative <= 1e-12, "seed {seed}: {:e}", left.relative);
            // The weights cost as many digits as they differ by.
            let [_, b, q, r] = operands.each_ref().map(Dense::norm_l2);
            if single.failure.is_none() || q * b * b / r < 0.01 / dtype.epsilon() {
                assert_near(single.ok(), &double.value, 0.01, &format!("seed {seed}"));
            }
        }
    }
}
