//! What every way of computing `expm` must do.

use eigencube::Failure;
use eigencube_testkit::assertions::{assert_blank, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, entries, hermitian_part, map};
use eigencube_testkit::reference::exponential::series;
use eigencube_testkit::solver::expm::ExpmSolver;
use eigencube_testkit::{cases, on_each_expm_solver, on_each_frontend};
use faer::{Mat, c64};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{in_other_units, random, shapes, thresholds};

on_each_expm_solver!(
    hard_cases,
    accurate_on_both_sides_of_each_threshold,
    inverts_its_negative,
    skew_matrices_give_orthogonal_ones,
    norms_of_twelve_decades_share_a_batch,
    decay_keeps_its_digits,
    triangular_diagonals_survive_any_number_of_squarings,
    units_do_not_matter,
    balancing_does_not_hide_long_paths,
    a_result_in_range_survives_its_balanced_form_underflowing,
    failures_stay_with_their_matrix,
    underflow_gives_zeros,
);

mod batches {
    use super::*;

    on_each_frontend!(accurate_in_a_batch_above_65535);

    fn accurate_in_a_batch_above_65535(solver: &dyn ExpmSolver) {
        // A period that divides no cube size, so that a misplaced result cannot match.
        const PERIOD: usize = 37;
        for n in [3, 5] {
            let distinct: Vec<_> =
                (0..PERIOD).map(|i| random(Dtype::F32, n, 0.1 * i as f64, i as u64)).collect();
            let batch: Vec<_> = distinct.iter().cycle().take(65_601).cloned().collect();
            let mapped = solver.expm(Dtype::F32, &batch);
            assert_eq!(mapped.len(), batch.len());
            for (a, mapped) in distinct.iter().zip(&mapped) {
                assert_near(mapped.ok(), &series(a), 8.0 * Dtype::F32.tolerance(n), "first period");
            }
            for (index, result) in mapped.iter().enumerate() {
                assert_eq!(*result, mapped[index % PERIOD], "order {n}, matrix {index}");
            }
        }
    }
}

fn hard_cases(solver: &dyn ExpmSolver) {
    let cases = cases::of_op("expm");
    assert!(cases.len() >= 15);
    for case in cases {
        let a = case.full_matrix();
        let batch = [map(&a, |_| f64::NAN.into()), a];
        if let Some(cotangent) = case.cotangent() {
            let cotangents = [cotangent.clone(), cotangent];
            let grad = solver.gradient(case.dtype, &batch, &cotangents).remove(1);
            case.assert_gradient(&if case.is_hermitian() { hermitian_part(&grad) } else { grad });
        } else {
            let mapped = solver.expm(case.dtype, &batch);
            assert_blank(&mapped[0], Failure::NonFinite, case.dtype, &case.name);
            case.assert_value(&mapped[1]);
        }
    }
}

fn accurate_on_both_sides_of_each_threshold(solver: &dyn ExpmSolver) {
    for (dtype, n) in thresholds(solver, 0) {
        let radii = [0.01, 6.0, 1.0];
        let batch = radii.map(|radius| random(dtype, n, radius, n as u64));
        for ((radius, a), mapped) in radii.iter().zip(&batch).zip(solver.expm(dtype, &batch)) {
            let context = format!("{dtype:?}, order {n}, radius {radius}");
            assert_near(mapped.ok(), &series(a), dtype.tolerance(n) * radius.max(1.0), &context);
        }
    }
}

fn inverts_its_negative(solver: &dyn ExpmSolver) {
    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let inputs = (prop::sample::select(&Dtype::ALL), 13..=16usize, -8.0..1.5f64, any::<u64>());
    let result = TestRunner::new(config).run(&inputs, |(dtype, n, octaves, seed)| {
        let a = random(dtype, n, octaves.exp2(), seed);
        let mapped = solver.expm(dtype, &[-&a, a]);
        let (inverse, x) = (mapped[0].ok(), mapped[1].ok());
        let error = (x * inverse - Dense::identity(n, n)).norm_l2();
        prop_assert!(error <= dtype.tolerance(n) * x.norm_l2() * inverse.norm_l2());
        Ok(())
    });
    result.unwrap();
}

/// Skew-Hermitian, with the given 2-norm.
fn skew(dtype: Dtype, n: usize, norm: f64, seed: u64) -> Dense {
    let noise = random(dtype, n, 1.0, seed);
    let skew = &noise - noise.adjoint();
    let scale = norm / skew.singular_values().unwrap()[0];
    dtype.round(&map(&skew, |x| x * scale))
}

fn skew_matrices_give_orthogonal_ones(solver: &dyn ExpmSolver) {
    // Just under the radius of the polynomial, and under its doubles, the error is at its worst.
    let norms = [1e-3, 0.5, 1.0, 1.08, 2.0, 2.9, 5.9, 11.0, 100.0, 3000.0];
    for dtype in Dtype::ALL {
        for n in [2, 3, 16, 65] {
            let batch: Vec<_> =
                norms.iter().zip(0..).map(|(&norm, seed)| skew(dtype, n, norm, seed)).collect();
            for (norm, mapped) in norms.iter().zip(solver.expm(dtype, &batch)) {
                let drift = (mapped.ok().adjoint() * mapped.ok() - Dense::identity(n, n)).norm_l2();
                let bound = 20.0 * dtype.epsilon() * (n as f64).sqrt() * norm.max(1.0);
                assert!(drift <= bound, "{dtype:?}, order {n}, norm {norm}: {drift:e} > {bound:e}");
            }
        }
    }
}

fn norms_of_twelve_decades_share_a_batch(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let batch: Vec<_> = (-9..=3).map(|decade| skew(dtype, n, 10f64.powi(decade), 1)).collect();
        for (a, together) in batch.iter().zip(solver.expm(dtype, &batch)) {
            let context = format!("{dtype:?}, order {n}, norm {:e}", a.norm_l2());
            assert_eq!(together, solver.expm(dtype, std::slice::from_ref(a))[0], "{context}");
            // Off the diagonal, so that the identity cannot hide the error of a tiny matrix.
            let off = |x: &Dense| Mat::from_fn(n, n, |i, j| x[(i, j)] * f64::from(i != j));
            let tolerance = dtype.tolerance(n) * a.norm_l2().max(1.0);
            assert_near(&off(together.ok()), &off(&series(a)), tolerance, &context);
        }
    }
}

/// An alternating series loses digits long before it stops converging.
fn decay_keeps_its_digits(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let rates = [0.9, 2.9, 5.9, 11.9, 23.9, 47.9].map(|rate: f32| f64::from(rate));
        let batch = rates.map(|rate| map(&Dense::identity(n, n), |x| x * -rate));
        for (rate, mapped) in rates.iter().zip(solver.expm(dtype, &batch)) {
            let expected = map(&Dense::identity(n, n), |x| x * (-rate).exp());
            let context = format!("{dtype:?}, order {n}, rate {rate}");
            assert_near(mapped.ok(), &expected, 5.0 * rate * dtype.epsilon(), &context);
        }
    }
}

fn triangular_diagonals_survive_any_number_of_squarings(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let noise = random(dtype, n, 1.0, 2);
        // The last rate alone calls for forty squarings, and no balancing can shrink it.
        let rate = |i: usize| if i + 1 == n { -1e12 } else { [-2.5, 1.25, 0.001, -7.0][i % 4] };
        let upper = dtype.round(&Mat::from_fn(n, n, |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => noise[(i, j)] * 50.0,
            std::cmp::Ordering::Equal => rate(i).into(),
            std::cmp::Ordering::Greater => c64::ZERO,
        }));
        for mapped in solver.expm(dtype, &[upper.transpose().to_owned(), upper.clone()]) {
            for i in 0..n {
                let (actual, expected) = (mapped.ok()[(i, i)], upper[(i, i)].exp());
                let close = (actual - expected).norm() <= 50.0 * dtype.epsilon() * expected.norm();
                assert!(close, "{dtype:?}, order {n}, entry {i}: {actual} should be {expected}");
            }
        }
    }
}

/// Each entry must be right at its own scale. Without balancing, the small ones would underflow.
fn units_do_not_matter(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let reach = if dtype.is_double() { 400 } else { 45 };
        let exponent = |i: usize| [reach, -reach, 0, reach / 3, -reach / 2][i % 5];
        let a = random(dtype, n, 1.0, 3);
        let mapped = solver.expm(dtype, &[a.clone(), in_other_units(&a, exponent)]);
        let restored = in_other_units(mapped[1].ok(), |i| -exponent(i));
        assert_near(&restored, &series(&a), dtype.tolerance(n), &format!("{dtype:?}, order {n}"));
        assert_eq!(mapped[0], solver.expm(dtype, &[a])[0]);
    }
}

/// The corner dominates this exponential, though it is the term of degree 23 of the series.
fn balancing_does_not_hide_long_paths(solver: &dyn ExpmSolver) {
    let (dtype, n) = (Dtype::F64, 24);
    // Light links with heavy ones between them, which balancing spreads out.
    for weights in [[1.0, 64.0], [0.5, 4096.0], [1.0, 1e9]] {
        let a = Mat::from_fn(n, n, |i, j| c64::from(f64::from(j == i + 1) * weights[i % 2]));
        let path = |i: usize, j: usize| {
            (i..j).map(|k| weights[k % 2] / (k - i + 1) as f64).product::<f64>()
        };
        let expected = Mat::from_fn(n, n, |i, j| c64::from(f64::from(j >= i) * path(i, j)));
        assert_near(
            solver.expm(dtype, &[a])[0].ok(),
            &expected,
            dtype.tolerance(n),
            &format!("{weights:?}"),
        );
    }
}

/// `[[a, b], [0, a]]` has the exponential `eᵃ·[[1, b], [0, 1]]`.
fn a_result_in_range_survives_its_balanced_form_underflowing(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let (rate, coupling) =
            if dtype.is_double() { (-760.0, 2f64.powi(330)) } else { (-110.0, 2f64.powi(100)) };
        let mut a = map(&Dense::identity(n, n), |x| x * rate);
        a[(0, n - 1)] = coupling.into();
        let mut expected = Dense::zeros(n, n);
        expected[(0, n - 1)] = (coupling * (rate / 2.0).exp() * (rate / 2.0).exp()).into();
        let tolerance = -5.0 * rate * dtype.epsilon();
        assert_near(solver.expm(dtype, &[a])[0].ok(), &expected, tolerance, &format!("{dtype:?}"));
    }
}

/// Comparing bits across two calls also shows that results are deterministic.
fn failures_stay_with_their_matrix(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let clean: Vec<_> = (0..9).map(|seed| random(dtype, n, 2.0, seed)).collect();
        let mut spoiled = clean.clone();
        spoiled[1][(0, n - 1)] = f64::NAN.into();
        spoiled[3][(n - 1, n - 1)] = f64::NEG_INFINITY.into();
        spoiled[5][(1, 1)] = (dtype.largest().ln() + 3.0).into();
        spoiled[7] = Mat::full(n, n, dtype.largest().into());
        let expected = solver.expm(dtype, &clean);
        for (index, mapped) in solver.expm(dtype, &spoiled).iter().enumerate() {
            let context = format!("{dtype:?}, order {n}, matrix {index}");
            if index % 2 == 1 {
                assert_blank(mapped, Failure::NonFinite, dtype, &context);
            } else {
                assert_eq!(*mapped, expected[index], "{context}");
            }
        }
    }
}

fn underflow_gives_zeros(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let stable = random(dtype, n, 0.1, 4) - Dense::identity(n, n);
        let batch = [1e4, 1e20, dtype.largest() / 2.0].map(|scale| map(&stable, |x| x * scale));
        for mapped in solver.expm(dtype, &batch) {
            assert!(entries(mapped.ok()).all(|x| x == c64::ZERO), "{dtype:?}, order {n}");
        }
    }
}

/// Software Vulkan would take hours over these.
#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod large {
    use eigencube_testkit::on_each_gpu;

    use super::*;

    on_each_gpu!(large_orders_are_accurate);

    fn large_orders_are_accurate(solver: &dyn ExpmSolver) {
        for (dtype, n, count) in [
            (Dtype::F32, 250, 40),
            (Dtype::F32, 650, 3),
            (Dtype::C64, 515, 3),
            (Dtype::F64, 1500, 1),
        ] {
            let batch: Vec<_> =
                (0..count).map(|k| skew(dtype, n, 9.0 / (k + 1) as f64, k)).collect();
            let mapped = solver.expm(dtype, &batch);
            // Along itself, a matrix has the derivative A·exp(A).
            let adjoints: Vec<_> = batch.iter().map(|a| a.adjoint().to_owned()).collect();
            let grads = solver.gradient(dtype, &adjoints, &batch);
            for ((a, mapped), grad) in batch.iter().zip(&mapped).zip(&grads) {
                let (expected, context) = (series(a), format!("{dtype:?}, order {n}"));
                assert_near(mapped.ok(), &expected, 400.0 * dtype.epsilon(), &context);
                assert_near(grad, &(a * &expected), 400.0 * dtype.epsilon(), &context);
            }
        }
    }
}
