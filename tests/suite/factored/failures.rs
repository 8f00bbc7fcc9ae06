//! What has no answer gets a status, and what has one gets that answer.

use eigencube::{Failure, MatrixFn, Uplo};
use eigencube_testkit::assertions::{assert_near, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::{FactorOp, Float, Frontend, Operand, Via};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::{diagonal, table, times};
use eigencube_testkit::samples::general::noise;
use faer::c64;
use faer::linalg::solvers::{DenseSolveCore, Solve};

use super::{VIAS, compute, outputs, sample};

on_each_frontend!(
    a_bad_matrix_changes_nothing_for_its_neighbours,
    a_bad_right_hand_side_fails_alone,
    growing_pivots_cost_no_digits,
    any_units_are_solved,
    sparse_matrices_in_mixed_units_are_solved,
    a_solution_without_a_digit_is_refused,
    each_large_matrix_has_its_own_verdict,
    determinants_overflow_only_if_their_value_does,
    misuse_is_named,
);

/// One for each method of LU, on any device.
const ORDERS: [usize; 3] = [4, 13, 230];
/// A GPU spreads the error estimate of such a matrix over the device.
const LARGE: usize = 520;
const F32: Dtype = Dtype::F32;

fn a_bad_matrix_changes_nothing_for_its_neighbours<F: Frontend>(frontend: &F) {
    let (lower, direct) = (Via::Cholesky(Uplo::Lower), Via::Direct);
    let ops = [
        (FactorOp::Cholesky(Uplo::Lower), lower, true),
        (FactorOp::Solve(lower), lower, true),
        (FactorOp::Logdet, lower, true),
        (FactorOp::Solve(direct), direct, true),
        (FactorOp::Inv(Via::Lu), direct, true),
        (FactorOp::Solve(Via::Triangular(Uplo::Lower)), lower, true),
        (FactorOp::Rcond(direct), direct, false),
        (FactorOp::Unpack, direct, false),
        (FactorOp::Qr, direct, false),
    ];
    for (n, (op, via, refuses_singular)) in ORDERS.into_iter().flat_map(|n| ops.map(|op| (n, op))) {
        let [good, _] = sample(via, F32, n, 0);
        let spoiled = |x: f64| {
            Dense::from_fn(
                n,
                n,
                |i, j| if (i, j) == (n - 1, n / 2) { x.into() } else { good[(i, j)] },
            )
        };
        let singular =
            Dense::from_fn(n, n, |i, j| good[(i, j)] * f64::from(i != n - 2 && j != n - 2));
        let evaluate = |batch: &[Dense]| {
            let leaf = frontend.upload(batch, F32).map(F::variable);
            let results =
                F::factor(op, &leaf, &frontend.upload(&vec![noise(F32, n, 1, 0); 4], F32)).unwrap();
            let terms: Vec<_> = results.outputs.iter().map(|output| output.re.clone()).collect();
            (
                F::download(&results.outputs[0]),
                F::gradient(&terms, &leaf),
                F::failures(&results.status),
            )
        };
        let (clean, clean_gradients, _) = evaluate(&vec![good.clone(); 4]);
        let (values, gradients, failures) =
            evaluate(&[spoiled(f64::NAN), good.clone(), spoiled(f64::INFINITY), singular]);
        let expected = [
            Some(Failure::NonFinite),
            None,
            Some(Failure::NonFinite),
            refuses_singular.then_some(Failure::Singular),
        ];
        assert_eq!(failures, expected, "{op:?}, order {n}");
        assert!(values[1] == clean[1] && gradients[1] == clean_gradients[1], "{op:?}, order {n}");
        for (index, failure) in failures.iter().enumerate() {
            assert!(
                entries(&values[index]).all(|x| x.re.is_nan() == failure.is_some()),
                "{op:?}, order {n}, matrix {index}"
            );
            let is_right = |x: c64| if failure.is_some() { x == c64::ZERO } else { x.is_finite() };
            assert!(
                entries(&gradients[index]).all(is_right),
                "{op:?}, order {n}, gradient {index}"
            );
        }
    }
}

fn a_bad_right_hand_side_fails_alone<F: Frontend>(frontend: &F) {
    for (n, via) in [4, 13].into_iter().flat_map(|n| VIAS.map(|via| (n, via))) {
        let ([a, given], b) = (sample(via, F32, n, 0), noise(F32, n, 1, 1));
        let (leaf, sides) =
            (frontend.upload(&[given], F32).map(F::variable), [times(&b, f64::NAN), b.clone()]);
        let gradient = |sides: &[Dense]| {
            let results =
                F::factor(FactorOp::Solve(via), &leaf, &frontend.upload(sides, F32)).unwrap();
            let x = &results.outputs[0];
            (
                F::gradient(std::slice::from_ref(&x.re), &leaf).remove(0),
                F::download(x),
                F::failures(&results.status),
            )
        };
        let ((both, x, failures), (alone, ..)) = (gradient(&sides), gradient(&sides[1..]));
        assert_eq!(failures, [Some(Failure::NonFinite), None], "{via:?}");
        assert_near(&x[1], &a.partial_piv_lu().solve(&b), F32.tolerance(n), "the other solution");
        assert_near(&both, &alone, F32.tolerance(n), "the gradient");
    }
}

/// Well-conditioned matrices on which partial pivoting grows exponentially.
fn growing_pivots_cost_no_digits<F: Frontend>(frontend: &F) {
    for n in [14, 60, 140, 230] {
        let wilkinson = table(n, |i, j| {
            if j == n - 1 {
                1.0 + (i as f64).sin() / 4.0
            } else {
                -f64::from(i > j) + f64::from(i == j)
            }
        });
        // Multiple shooting for a boundary value problem.
        let wright = table(n, |i, j| match (i / 2, j / 2) {
            (row, col) if row == col || (row, col) == (0, n / 2 - 1) => f64::from(i % 2 == j % 2),
            (row, col) if row == col + 1 => -if i % 2 == j % 2 { 0.994 } else { 0.29 },
            _ => 0.0,
        });
        let a = [wilkinson, sample(Via::Lu, F32, n, 0)[0].clone(), wright].map(|a| F32.round(&a));
        let [direct] = outputs(frontend, FactorOp::Inv(Via::Direct), F32, &a, &[]);
        let [adjoint] =
            outputs(frontend, FactorOp::SolveAdjoint, F32, &a, &[Dense::identity(n, n)]);
        let power =
            F::download(&F::general(&frontend.upload(&a, F32), MatrixFn::Pow(-1.0)).unwrap().value);
        let [sign, log] = outputs(frontend, FactorOp::Slogdet(Via::Direct), F32, &a, &[]);
        for (index, a) in a.iter().enumerate() {
            let (exact, context) =
                (a.full_piv_lu().inverse(), format!("matrix {index} of order {n}"));
            for actual in [&direct[index], &adjoint[index].adjoint().to_owned(), &power[index]] {
                assert_near(actual, &exact, F32.tolerance(n), &context);
            }
            let det = sign[index][(0, 0)] * log[index][(0, 0)].exp() / a.determinant();
            assert!((det - 1.0).norm() <= F32.tolerance(n), "{context}: {det}");
        }
    }
}

fn any_units_are_solved<F: Frontend>(frontend: &F) {
    for (n, via) in ORDERS.into_iter().flat_map(|n| VIAS[..6].iter().map(move |&via| (n, via))) {
        let ([core, _], b) = (sample(via, F32, n, 0), noise(F32, n, 1, 1));
        let exact = core.partial_piv_lu().solve(&b);
        let mixed: Vec<_> = (0..n).map(|i| 2f64.powi([-50, 0, 30][i % 3])).collect();
        for units in
            [mixed, vec![2f64.powi(-56); n], vec![2f64.powi(60); n]].map(|units| diagonal(&units))
        {
            let [x] = outputs(
                frontend,
                FactorOp::Solve(via),
                F32,
                &[&units * &core * &units],
                &[&units * &b],
            );
            assert_near(
                &(&units * &x[0]),
                &exact,
                F32.tolerance(n),
                &format!("{via:?}, order {n}"),
            );
        }
    }
    // No scaling of rows and then columns undoes the units of a chain.
    let chain = [table(4, |i, j| f64::from(i == j) + 2f64.powi(30) * f64::from(i + 1 == j))];
    for via in [Via::Direct, Via::Lu, Via::UnitTriangular(Uplo::Upper)] {
        let [inverse] = outputs(frontend, FactorOp::Inv(via), F32, &chain, &[]);
        assert_eq!(
            inverse[0],
            table(4, |i, j| if i <= j { (-2f64.powi(30)).powi((j - i) as i32) } else { 0.0 })
        );
    }
}

/// A long column shrinks only the rows that it touches, so scaling by the largest entries alone picks tiny pivots.
fn sparse_matrices_in_mixed_units_are_solved<F: Frontend>(frontend: &F) {
    let lopsided = table(3, |i, j| [[1e-8, 1.0, 0.0], [1.0, 1.0, 1.0], [1.0, 2.0, -1.0]][i][j]);
    let mut samples = vec![(lopsided, vec![1.0; 3], vec![1.0, 1.0, 2f64.powi(30)])];
    for n in ORDERS {
        let kernel =
            table(n, |i, j| (-(i.abs_diff(j).pow(2) as f64)).exp() * f64::from(i.abs_diff(j) < 7));
        let mut draw = Draw::new(F32, n, 0);
        samples.push((kernel, draw.scales(), draw.scales()));
    }
    for ((core, rows, cols), via) in samples.iter().flat_map(|x| [(x, Via::Direct), (x, Via::Lu)]) {
        let (n, [rows, cols]) = (core.nrows(), [rows, cols].map(|units| diagonal(units)));
        let b = noise(F32, n, 1, 1);
        let [x] =
            outputs(frontend, FactorOp::Solve(via), F32, &[&rows * core * &cols], &[&rows * &b]);
        assert_near(
            &(cols * &x[0]),
            &core.partial_piv_lu().solve(&b),
            F32.tolerance(n),
            &format!("{via:?}, order {n}"),
        );
    }
}

fn each_large_matrix_has_its_own_verdict<F: Frontend>(frontend: &F) {
    let (n, b) = (LARGE, [noise(F32, LARGE, 1, 1)]);
    let good = super::definite(F32, n, 0);
    let dependent = Dense::from_fn(n, n, |i, j| {
        if j == 7 { good[(i, 1)] * 0.3 + good[(i, 2)] * 0.7 } else { good[(i, j)] }
    });
    let damaged =
        Dense::from_fn(
            n,
            n,
            |i, j| if [i, j] == [9, 400] { f64::NAN.into() } else { good[(i, j)] },
        );
    let a = [good, F32.round(&dependent), damaged];
    for (via, middle) in [(Via::Lu, Some(Failure::Singular)), (Via::Triangular(Uplo::Upper), None)]
    {
        let a = if middle.is_some() { a.clone() } else { [0, 0, 2].map(|at| a[at].clone()) };
        let solved = compute(frontend, FactorOp::Solve(via), F32, &a, &b);
        assert_eq!(solved.failures, [None, middle, Some(Failure::NonFinite)], "{via:?}");
    }
}

/// Each row of this triangle multiplies the errors so far by ten. A solution that grows likewise keeps its digits.
fn a_solution_without_a_digit_is_refused<F: Frontend>(frontend: &F) {
    for n in [13, 33, LARGE] {
        let a = [F32
            .round(&table(n, |i, j| if i == j { 1.1 } else { -9.7 * f64::from(i < j && j < 33) }))];
        let growing = noise(F32, n, 1, 0);
        let sides = [F32.round(&(&a[0] * &growing)), growing];
        for via in [Via::Direct, Via::Lu, Via::Triangular(Uplo::Upper)] {
            // Both one matrix for both, and one for each.
            for copies in [1, 2] {
                let solved = compute(
                    frontend,
                    FactorOp::Solve(via),
                    F32,
                    &vec![a[0].clone(); copies],
                    &sides,
                );
                assert_eq!(solved.failures, [Some(Failure::Singular), None], "{via:?}, order {n}");
                assert_near(
                    &solved.outputs[0][1],
                    &a[0].partial_piv_lu().solve(&sides[1]),
                    F32.tolerance(n),
                    "a growing solution",
                );
            }
            let beside = |first: &Dense| {
                Dense::from_fn(n, 2, |i, j| [first[(i, 0)] * 2f64.powi(-40), sides[1][(i, 0)]][j])
            };
            let solved = compute(
                frontend,
                FactorOp::Solve(via),
                F32,
                &vec![a[0].clone(); 2],
                &sides.each_ref().map(beside),
            );
            assert_eq!(
                solved.failures,
                [Some(Failure::Singular), None],
                "{via:?}, two columns of {n}"
            );
        }
    }
}

fn determinants_overflow_only_if_their_value_does<F: Frontend>(frontend: &F) {
    for n in ORDERS {
        let powers = |exponents: [i32; 2]| {
            diagonal(
                &(0..n)
                    .map(|i| 2f64.powi(exponents[2 * i / n] * i32::from(n % 2 == 0 || i > 0)))
                    .collect::<Vec<_>>(),
            )
        };
        let a = [
            powers([100, -100]),
            powers([100, 100]),
            powers([-100, -100]),
            map(&powers([0, 0]), |_| c64::ONE),
        ];
        let det = compute(frontend, FactorOp::Det(Via::Direct), F32, &a, &[]);
        assert_eq!(det.failures, [None, Some(Failure::NonFinite), None, None], "order {n}");
        assert_eq!([0, 2, 3].map(|index| det.outputs[0][index][(0, 0)].re), [1.0, 0.0, 0.0]);

        let slogdet = compute(frontend, FactorOp::Slogdet(Via::Direct), F32, &a, &[]);
        assert_eq!(slogdet.failures, [None, None, None, Some(Failure::Singular)]);
        let [signs, logs] = [0, 1]
            .map(|output| slogdet.outputs[output].iter().map(|x| x[(0, 0)].re).collect::<Vec<_>>());
        let large = (n / 2 * 200) as f64 * 2f64.ln();
        assert_eq!((signs, logs[0], logs[3]), (vec![1.0, 1.0, 1.0, 0.0], 0.0, f64::NEG_INFINITY));
        approx::assert_relative_eq!(logs[1..3], [large, -large], max_relative = 1e-6);
    }
}

#[cfg(feature = "burn")]
#[test]
fn a_subnormal_column_is_not_zero_on_cpu() {
    let a = [table(2, |i, j| [[1e10, 1e-315], [1e10, -1e-315]][i][j])];
    let cpu = eigencube_testkit::frontend::burn::Burn(burn::tensor::Device::flex());
    let [det] = outputs(&cpu, FactorOp::Det(Via::Direct), Dtype::F64, &a, &[]);
    approx::assert_relative_eq!(det[0][(0, 0)].re / -2e-305, 1.0, max_relative = 1e-8);
}

fn misuse_is_named<F: Frontend>(frontend: &F) {
    let zeros = |dims| Operand::real(frontend.zeros(dims));
    let (square, tall) = (zeros([2, 3, 3]), zeros([2, 4, 3]));
    for (op, name) in [
        (FactorOp::Solve(Via::Direct), "solve:"),
        (FactorOp::Solve(Via::Lu), "solve:"),
        (FactorOp::Inv(Via::Direct), "inv:"),
        (FactorOp::Inv(Via::Lu), "inv:"),
        (FactorOp::Det(Via::Direct), "det:"),
        (FactorOp::Slogdet(Via::Lu), "slogdet:"),
        (FactorOp::Rcond(Via::Direct), "rcond:"),
        (FactorOp::Logdet, "cholesky:"),
    ] {
        assert_refused(F::factor(op, &tall, &tall), &[name, "[2, 4, 3]", "square"]);
    }
    let half = Operand::real(frontend.constant(vec![0.0; 6], [2, 3, 1], Float::F16));
    for op in VIAS.map(FactorOp::Solve) {
        assert_refused(F::factor(op, &square, &tall), &["solve:", "[2, 3, 3]", "[2, 4, 3]"]);
        assert_refused(F::factor(op, &square, &zeros([3, 3, 1])), &["solve:", "broadcast"]);
        assert_refused(F::factor(op, &square, &half), &["solve:", "dtype"]);
    }
    assert_refused(
        F::factor(FactorOp::SolveRight(Uplo::Lower), &square, &zeros([2, 3, 4])),
        &["solve_right:", "[2, 3, 4]"],
    );
    assert_refused(
        F::factor(FactorOp::QrFull, &zeros([0, 20_000, 3]), &tall),
        &["qr_full:", "20000", "too large"],
    );
    assert_refused(F::precise_matmul(&square, &tall), &["precise_matmul:", "[2, 4, 3]"]);
}
