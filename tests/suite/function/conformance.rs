//! Accuracy and failure of the named functions, on every front end and tier.

use eigencube::{Failure, MatrixFn};
use eigencube_testkit::assertions::{assert_blank, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::reference::exponential::series;
use eigencube_testkit::samples::general::{Kind, around, from_rows, in_random_basis, noise};
use eigencube_testkit::solver::schur::SchurSolver;
use eigencube_testkit::{cases, on_each_schur_solver};
use faer::{Mat, c64};

on_each_schur_solver!(
    hard_cases,
    defining_equations_hold,
    singular_matrices_have_their_principal_roots,
    hidden_jordan_blocks_are_found_on_the_cut,
    failures_name_their_cause,
    the_negative_axis_is_approached_from_above
);

fn value_of(solver: &dyn SchurSolver, function: MatrixFn, dtype: Dtype, a: &Dense) -> Dense {
    solver.matrix_fn(function, dtype, std::slice::from_ref(a))[0].ok().clone()
}

fn hard_cases(solver: &dyn SchurSolver) {
    let cases: Vec<_> =
        ["logm", "sqrtm", "signm", "powm"].into_iter().flat_map(cases::of_op).collect();
    let values: Vec<_> =
        cases.iter().filter(|case| !case.is_hermitian() && case.cotangent().is_none()).collect();
    assert!(values.len() >= 22);
    for case in values {
        case.assert_value(&solver.matrix_fn(case.function(), case.dtype, &[case.matrix()])[0]);
    }
}

/// The matrices are well conditioned, so each equation holds to the bound of the Schur form, times the factors in it.
fn defining_equations_hold(solver: &dyn SchurSolver) {
    for (dtype, n) in solver.shapes() {
        let (identity, tolerance) = (Dense::identity(n, n), dtype.tolerance(n));
        let defective =
            dtype.round(&(Kind::HiddenJordan.sample(dtype, n, 0) + &identity + &identity));
        let batch =
            [around(3.0, dtype, n, 0), defective, dtype.round(&series(&around(0.0, dtype, n, 1)))];
        let of = |function| {
            solver
                .matrix_fn(function, dtype, &batch)
                .iter()
                .map(|mapped| mapped.ok().clone())
                .collect::<Vec<_>>()
        };
        let [log, root, small, large, sum] = [
            MatrixFn::Log,
            MatrixFn::Sqrt,
            MatrixFn::Pow(-0.375),
            MatrixFn::Pow(2.125),
            MatrixFn::Pow(1.75),
        ]
        .map(of);
        for (index, a) in batch.iter().enumerate() {
            let context = format!("{dtype:?} {n} {index}");
            assert_near(&series(&log[index]), a, 2.0 * tolerance, &format!("log {context}"));
            assert_near(
                &(&root[index] * &root[index]),
                a,
                2.0 * tolerance,
                &format!("root {context}"),
            );
            assert_near(
                &(&small[index] * &large[index]),
                &sum[index],
                2.0 * tolerance,
                &format!("sum {context}"),
            );
            assert_near(
                &series(&map(&log[index], |x| x * -0.375)),
                &small[index],
                2.0 * tolerance,
                &format!("power {context}"),
            );
        }

        let sides = Mat::from_fn(n, n, |i, j| {
            c64::from(if i % 3 == 0 { -3.0 } else { 3.0 } * f64::from(i == j))
        });
        let a = in_random_basis(&(around(0.0, dtype, n, 2) + sides), dtype, 0);
        let (sign, context) =
            (value_of(solver, MatrixFn::Sign, dtype, &a), format!("sign {dtype:?} {n}"));
        assert_near(&(&sign * &sign), &identity, 2.0 * tolerance, &context);
        assert_near(&(&sign * &a), &(&a * &sign), 2.0 * tolerance, &context);
        let trace: c64 = (0..n).map(|i| sign[(i, i)]).sum();
        assert_eq!(trace.re.round(), n as f64 - 2.0 * n.div_ceil(3) as f64, "{context}");
    }
}

fn singular_matrices_have_their_principal_roots(solver: &dyn SchurSolver) {
    let (dtype, tolerance) = (Dtype::F64, Dtype::F64.tolerance(4));
    // A projector is each of its own powers. In the first, the zeros are not neighbours on the diagonal.
    let oblique = from_rows([[0.0, 1.0, 1.0], [0.0, 1.0, 1.0], [0.0, 0.0, 0.0]]);
    for projector in [
        in_random_basis(&oblique, dtype, 0),
        oblique,
        from_rows([[0.5, 0.5], [0.5, 0.5]]),
        Dense::zeros(2, 2),
    ] {
        for (function, p) in [
            (MatrixFn::Sqrt, 0.5),
            (MatrixFn::Pow(0.01), 0.01),
            (MatrixFn::Pow(0.7), 0.7),
            (MatrixFn::Pow(2.5), 2.5),
        ] {
            let actual = value_of(solver, function, dtype, &map(&projector, |x| x * 4.0));
            assert_near(
                &actual,
                &map(&projector, |x| x * 4f64.powf(p)),
                tolerance,
                &format!("{function:?} {projector:?}"),
            );
        }
    }
    // The product of two covariances of few samples, as in the Fréchet distance.
    let covariance = |seed| noise(dtype, 16, 8, seed) * noise(dtype, 16, 8, seed).adjoint();
    let products: Vec<_> = (0..40).map(|seed| covariance(seed) * covariance(seed + 40)).collect();
    for (product, root) in products.iter().zip(solver.matrix_fn(MatrixFn::Sqrt, dtype, &products)) {
        // Their null spaces are oblique, which magnifies rounding.
        assert_near(
            &(root.ok() * root.ok()),
            product,
            dtype.epsilon().powf(2.0 / 3.0),
            "covariances",
        );
    }
}

fn hidden_jordan_blocks_are_found_on_the_cut(solver: &dyn SchurSolver) {
    let dtype = Dtype::F64;
    let hidden = |order: usize, value: f64| -> Vec<Dense> {
        let diagonal = |i| if i < order { value } else { 1.0 + i as f64 };
        let t = Mat::from_fn(4, 4, |i, j| {
            c64::from(diagonal(i) * f64::from(i == j) + f64::from(j == i + 1))
        });
        (0..20).map(|seed| in_random_basis(&t, dtype, seed)).collect()
    };
    for (batch, root, sign) in [
        (hidden(2, 0.0), Some(Failure::Singular), Some(Failure::NoPrincipalValue)),
        (hidden(3, 0.0), Some(Failure::Singular), Some(Failure::NoPrincipalValue)),
        (hidden(4, 0.0), Some(Failure::Singular), Some(Failure::NoPrincipalValue)),
        (hidden(2, -1.0), Some(Failure::NoRealResult), None),
        (hidden(3, 1e-3), None, None),
    ] {
        for (function, expected) in
            [(MatrixFn::Sqrt, root), (MatrixFn::Log, root), (MatrixFn::Sign, sign)]
        {
            let failures: Vec<_> = solver
                .matrix_fn(function, dtype, &batch)
                .iter()
                .map(|mapped| mapped.failure)
                .collect();
            assert_eq!(failures, vec![expected; batch.len()], "{function:?}");
        }
    }
}

fn failures_name_their_cause(solver: &dyn SchurSolver) {
    use Failure::*;
    let dtype = Dtype::F64;
    let hidden = |a| in_random_basis(&a, dtype, 1);
    let batch = [
        around(3.0, dtype, 3, 0),
        Mat::full(3, 3, f64::NAN.into()),
        hidden(from_rows([[-2.0, 1.0, 0.0], [0.0, 1.0, 1.0], [0.0, 0.0, 3.0]])),
        hidden(from_rows([[0.0, 1.0, 0.0], [0.0, 1.0, 1.0], [0.0, 0.0, 3.0]])),
        from_rows([[0.0, 1.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 1.0]]),
        hidden(from_rows([[0.0, -1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 0.0, 3.0]])),
        // Exact, though far under a rounding of the rest.
        from_rows([[1e-40, 0.0, 0.0], [1.0, 1.0, 1.0], [0.0, -1.0, 1.0]]),
    ];
    let (root, pole) = (
        [Some(NoRealResult), None, Some(Singular), None],
        [Some(NoRealResult), Some(Singular), Some(Singular), None],
    );
    let sign = [None, Some(NoPrincipalValue), Some(NoPrincipalValue), Some(NoPrincipalValue)];
    for (function, expected) in [
        (MatrixFn::Sqrt, root),
        (MatrixFn::Pow(0.3), root),
        (MatrixFn::Log, pole),
        (MatrixFn::Pow(-0.3), pole),
        (MatrixFn::Sign, sign),
    ] {
        let results = solver.matrix_fn(function, dtype, &batch);
        let expected = [&[None, Some(NonFinite)], &expected[..], &[None]].concat();
        assert_eq!(
            results.iter().map(|mapped| mapped.failure).collect::<Vec<_>>(),
            expected,
            "{function:?}"
        );
        results.iter().for_each(|mapped| {
            mapped.failure.into_iter().for_each(|failure| assert_blank(mapped, failure, dtype, ""))
        });
        assert_eq!(
            results[0],
            solver.matrix_fn(function, dtype, &vec![batch[0].clone(); batch.len()])[0]
        );
    }
}

fn the_negative_axis_is_approached_from_above(solver: &dyn SchurSolver) {
    let dtype = Dtype::C128;
    let diagonal = |values: [c64; 3]| {
        in_random_basis(&Mat::from_fn(3, 3, |i, j| values[i] * f64::from(i == j)), dtype, 0)
    };
    let rotation = diagonal([-c64::ONE, -c64::ONE, c64::ONE]);
    let angle = c64::new(0.0, std::f64::consts::PI);
    assert_near(
        &value_of(solver, MatrixFn::Log, dtype, &rotation),
        &diagonal([angle, angle, c64::ZERO]),
        dtype.tolerance(3),
        "log",
    );
    assert_near(
        &value_of(solver, MatrixFn::Sqrt, dtype, &rotation),
        &diagonal([c64::I, c64::I, c64::ONE]),
        dtype.tolerance(3),
        "root",
    );
}

mod powers {
    use super::*;

    eigencube_testkit::on_each_frontend!(integer_exponents_take_products, a_half_is_the_root);

    fn integer_exponents_take_products<F: Frontend>(frontend: &F) {
        for (dtype, n) in [(Dtype::F32, 3), (Dtype::C128, 9)] {
            // Its leading entry is zero, so the inverse must pivot.
            let mut a = dtype.round(
                &(Kind::Cycle.sample(dtype, n, 0) + map(&around(0.0, dtype, n, 0), |x| x * 0.1)),
            );
            a[(0, 0)] = c64::ZERO;
            let power = |p| value_of(frontend, MatrixFn::Pow(p), dtype, &a);
            assert_eq!([power(0.0), power(1.0)], [Dense::identity(n, n), a.clone()]);
            let fifth = &a * &a * &a * &a * &a;
            assert_near(&power(5.0), &fifth, dtype.tolerance(n), "fifth");
            assert_near(
                &(power(-5.0) * fifth),
                &Dense::identity(n, n),
                dtype.tolerance(n),
                "inverse",
            );
        }
        let batch = [
            from_rows([[1.0, 2.0], [2.0, 4.0]]),
            Mat::full(2, 2, f64::NAN.into()),
            from_rows([[1e30, 0.0], [0.0, -1.0]]),
        ];
        let failures = |p| {
            frontend
                .matrix_fn(MatrixFn::Pow(p), Dtype::F32, &batch)
                .iter()
                .map(|mapped| mapped.failure)
                .collect::<Vec<_>>()
        };
        let bad = Some(Failure::NonFinite);
        assert_eq!(
            [-1.0, 0.0, 2.0].map(failures),
            [[Some(Failure::Singular), bad, None], [None, bad, None], [None, bad, bad]]
        );
    }

    fn a_half_is_the_root<F: Frontend>(frontend: &F) {
        let [half, root] = [MatrixFn::Pow(0.5), MatrixFn::Sqrt].map(|function| {
            value_of(frontend, function, Dtype::F64, &around(3.0, Dtype::F64, 4, 0))
        });
        assert_eq!(half, root);
    }
}

#[cfg(feature = "burn-gpu")]
#[test]
fn workspace_is_at_most_ten_matrices() {
    let (dtype, n) = (Dtype::F32, 67);
    let solver = eigencube_testkit::gpu::ForcedSchur::multi_block();
    value_of(&solver, MatrixFn::Pow(0.3), dtype, &around(3.0, dtype, n, 0));
    assert!(
        solver.gpu.peak_bytes() <= 10 * n * n * size_of::<f32>(),
        "{} bytes",
        solver.gpu.peak_bytes()
    );
}

#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod large {
    use std::f64::consts::PI;

    use eigencube_testkit::frontend::{Float, Operand};
    use eigencube_testkit::on_each_gpu;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::{Distribution, UnitSphere};

    use super::*;

    on_each_gpu!(large_orders_are_accurate, a_million_rotations_give_their_generators);

    fn large_orders_are_accurate(solver: &dyn SchurSolver) {
        for (dtype, n) in [(Dtype::F32, 515), (Dtype::C128, 300)] {
            let a = around(2.0, dtype, n, 0);
            let [log, root, quarter] = [MatrixFn::Log, MatrixFn::Sqrt, MatrixFn::Pow(0.25)]
                .map(|function| value_of(solver, function, dtype, &a));
            assert_near(&series(&log), &a, dtype.tolerance(n), "log");
            assert_near(&(&root * &root), &a, dtype.tolerance(n), "root");
            assert_near(&(&quarter * &quarter), &root, dtype.tolerance(n), "power");
        }
    }

    fn a_million_rotations_give_their_generators<F: Frontend>(frontend: &F) {
        const COUNT: usize = 1_000_000;
        let rng = &mut StdRng::seed_from_u64(0);
        let axis_angles: Vec<([f64; 3], f64)> = (0..COUNT)
            .map(|_| (UnitSphere.sample(rng), rng.random_range(0.0..=PI - 0.01)))
            .collect();
        let cross = |[x, y, z]: [f64; 3]| [0.0, -z, y, z, 0.0, -x, -y, x, 0.0];
        let rodrigues = |&(axis, angle): &([f64; 3], f64)| {
            (0..9).map(move |at| {
                angle.cos() * f64::from(at % 4 == 0)
                    + angle.sin() * cross(axis)[at]
                    + (1.0 - angle.cos()) * axis[at / 3] * axis[at % 3]
            })
        };
        let rotations = frontend.constant(
            axis_angles.iter().flat_map(rodrigues).collect(),
            [COUNT, 3, 3],
            Float::F32,
        );
        let outcome = F::general(&Operand::real(rotations), MatrixFn::Log).unwrap();
        F::check(&outcome.status).unwrap();
        for (log, (axis, angle)) in F::scalars(&outcome.value.re).chunks(9).zip(axis_angles) {
            let error = log
                .iter()
                .zip(cross(axis))
                .map(|(x, unit)| (x - angle * unit).powi(2))
                .sum::<f64>()
                .sqrt();
            assert!(
                error <= 100.0 * Dtype::F32.epsilon() / (PI - angle),
                "angle {angle}: error {error:e}"
            );
        }
    }
}
