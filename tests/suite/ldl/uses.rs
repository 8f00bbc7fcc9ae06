//! What a factorisation is used for, through each front end.

use eigencube::{Failure, Uplo};
use eigencube_testkit::assertions::{assert_near, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::{Float, Frontend, Operand, Packed};
use eigencube_testkit::layout::Layout;
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::symmetry::Symmetry;
use eigencube_testkit::{cases, on_each_frontend};
use faer::{Mat, Side, c64};

use super::variants;

on_each_frontend!(
    hard_cases_have_their_inertia,
    solves_are_backward_stable,
    batches_broadcast_and_views_are_read_in_place,
    a_batch_above_65535_is_solved,
    inertia_and_determinant_follow_the_spectrum,
    a_tolerance_finds_the_rank,
    unpacked_factors_multiply_back,
    lapack_form_round_trips,
    invalid_pivots_are_refused,
    a_singular_matrix_has_no_solution,
    a_bad_side_or_an_overflow_fails_alone,
    empty_and_half_precision_matrices_work,
    misuse_names_its_cause,
);

fn factored<F: Frontend>(
    frontend: &F,
    dtype: Dtype,
    symmetry: Symmetry,
    batch: &[Dense],
) -> F::Ldl {
    F::ldl(&frontend.upload(batch, dtype), symmetry, None).unwrap()
}

fn solved<F: Frontend>(frontend: &F, dtype: Dtype, ldl: &F::Ldl, sides: &[Dense]) -> Vec<Dense> {
    F::download(&F::solve(ldl, &frontend.upload(sides, dtype)).unwrap())
}

#[track_caller]
fn assert_solves(a: &Dense, x: &Dense, b: &Dense, dtype: Dtype, context: &str) {
    let error = (a * x - b).norm_l2() / (a.norm_l2() * x.norm_l2() + b.norm_l2());
    assert!(error <= dtype.tolerance(a.nrows()), "{context}: backward error {error:e}");
}

fn hard_cases_have_their_inertia<F: Frontend>(frontend: &F) {
    for case in cases::of_op("ldl") {
        let symmetry = Symmetry { hermitian: case.is_hermitian(), uplo: case.uplo() };
        let (a, inertia) =
            (symmetry.completed(&case.matrix()), case.expect.inertia.unwrap_or([0; 3]));
        let ldl = factored(frontend, case.dtype, symmetry, &[case.matrix()]);
        assert_eq!(F::inertia(&ldl, 0.0).unwrap(), inertia, "{}", case.name);
        if F::check(&F::ldl_status(&ldl)).is_ok() {
            let b = case.dtype.round(&(&a * noise(case.dtype, a.nrows(), 2, 0)));
            let x = solved(frontend, case.dtype, &ldl, std::slice::from_ref(&b)).remove(0);
            assert_solves(&a, &x, &b, case.dtype, &case.name);
        }
    }
}

fn solves_are_backward_stable<F: Frontend>(frontend: &F) {
    for (dtype, symmetry) in variants() {
        for (n, cols) in [(1, 1), (4, 37), (13, 2), (131, 1), (97, 20)] {
            let batch = [symmetry.random(dtype, n, 0), symmetry.saddle(dtype, n, 1)];
            let sides = [2, 3].map(|seed| noise(dtype, n, cols, seed));
            let solutions =
                solved(frontend, dtype, &factored(frontend, dtype, symmetry, &batch), &sides);
            for ((a, x), b) in batch.iter().zip(&solutions).zip(&sides) {
                assert_solves(a, x, b, dtype, &format!("{dtype:?}, {symmetry:?}, order {n}"));
            }
        }
    }
}

fn batches_broadcast_and_views_are_read_in_place<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F32, Dtype::C128] {
        let batch = [0, 1, 2].map(|seed| Symmetry::PLAIN.saddle(dtype, 13, seed));
        let sides = [3, 4, 5].map(|seed| noise(dtype, 13, 13, seed));
        for (layout, (matrices, columns)) in
            Layout::ALL.into_iter().zip([(1, 3), (3, 1), (3, 3), (3, 3)])
        {
            let view = |batch: &[Dense]| {
                frontend.upload(&layout.stored(batch), dtype).map(|part| layout.view::<F>(part))
            };
            let ldl = F::ldl(&view(&batch[..matrices]), Symmetry::PLAIN, None).unwrap();
            let solutions = F::download(&F::solve(&ldl, &view(&sides[..columns])).unwrap());
            assert_eq!(solutions.len(), 3);
            for (k, x) in solutions.iter().enumerate() {
                assert_solves(
                    &batch[k % matrices],
                    x,
                    &sides[k % columns],
                    dtype,
                    &format!("{layout:?}"),
                );
            }
        }
    }
}

fn a_batch_above_65535_is_solved<F: Frontend>(frontend: &F) {
    // A period that divides no cube size, so that a misplaced result cannot match.
    const PERIOD: usize = 37;
    let (dtype, b) = (Dtype::F32, [noise(Dtype::F32, 3, 1, 0)]);
    let distinct: Vec<_> =
        (0..PERIOD).map(|seed| Symmetry::PLAIN.random(dtype, 3, seed as u64)).collect();
    let batch: Vec<_> = distinct.iter().cycle().take(65_601).cloned().collect();
    let solutions =
        solved(frontend, dtype, &factored(frontend, dtype, Symmetry::PLAIN, &batch), &b);
    assert_eq!(solutions.len(), batch.len());
    distinct
        .iter()
        .zip(&solutions)
        .for_each(|(a, x)| assert_solves(a, x, &b[0], dtype, "first period"));
    assert!(solutions.iter().enumerate().all(|(index, x)| *x == solutions[index % PERIOD]));
}

fn inertia_and_determinant_follow_the_spectrum<F: Frontend>(frontend: &F) {
    for (dtype, symmetry) in variants() {
        // The determinant of the last is far out of range.
        let (n, scales) = (13, [1.0, 1.0, 2f64.powi(-60)]);
        let batch = [0, 1, 2].map(|seed| symmetry.saddle(dtype, n, seed));
        let scaled: Vec<_> =
            batch.iter().zip(scales).map(|(a, scale)| map(a, |x| x * scale)).collect();
        let ldl = factored(frontend, dtype, symmetry, &scaled);
        let (signs, logs) = F::slogdet(&ldl);
        for (k, a) in batch.iter().enumerate() {
            let (determinant, context) = (a.determinant(), format!("{dtype:?}, {symmetry:?}"));
            let singular_values = a.singular_values().unwrap();
            let tolerance = dtype.tolerance(n) * singular_values[0] / singular_values[n - 1];
            let log = determinant.norm().ln() + n as f64 * scales[k].ln();
            assert!(
                (F::scalars(&logs)[k] - log).abs() <= tolerance + 4.0 * dtype.epsilon() * log.abs(),
                "{context}"
            );
            let sign = Mat::full(1, 1, determinant / determinant.norm());
            assert_near(&F::download(&signs)[k], &sign, tolerance, &context);
            if symmetry.hermitian || !dtype.is_complex() {
                let spectrum = a.self_adjoint_eigenvalues(Side::Lower).unwrap();
                let positive = spectrum.iter().filter(|&&value| value > 0.0).count() as i64;
                assert_eq!(
                    F::inertia(&ldl, 0.0).unwrap()[3 * k..][..3],
                    [positive, n as i64 - positive, 0]
                );
            }
        }
    }
}

fn a_tolerance_finds_the_rank<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F64, Dtype::C128] {
        let (x, y) = (noise(dtype, 13, 5, 0), noise(dtype, 13, 3, 1));
        let symmetry = Symmetry { hermitian: true, uplo: Uplo::Upper };
        let ldl = factored(frontend, dtype, symmetry, &[&x * x.adjoint() - &y * y.adjoint()]);
        assert_eq!(F::inertia(&ldl, 1e-9).unwrap(), [5, 3, 5]);
    }
}

fn unpacked_factors_multiply_back<F: Frontend>(frontend: &F) {
    for (dtype, symmetry) in variants() {
        let (n, context) = (13, format!("{dtype:?}, {symmetry:?}"));
        let a = symmetry.saddle(dtype, n, 4);
        let (parts, p) = F::unpack(&factored(frontend, dtype, symmetry, std::slice::from_ref(&a)));
        let [l, d] = parts.map(|part| F::download(&part).remove(0));
        let permuted = Mat::from_fn(n, n, |i, j| a[(p[i] as usize, p[j] as usize)]);
        assert_near(&(&l * &d * symmetry.star(&l)), &permuted, dtype.tolerance(n), &context);
        for (i, j) in (0..n * n).map(|at| (at / n, at % n)) {
            assert!(
                symmetry.reads(i, j) && i != j || l[(i, j)] == f64::from(i == j).into(),
                "{context}"
            );
            assert!(i.abs_diff(j) <= 1 || d[(i, j)] == c64::ZERO, "{context}");
        }
    }
}

fn lapack_form_round_trips<F: Frontend>(frontend: &F) {
    for (dtype, symmetry) in variants() {
        let batch = [symmetry.saddle(dtype, 13, 5), Mat::zeros(13, 13)];
        let ldl = factored(frontend, dtype, symmetry, &batch);
        let Packed { factors, ipiv } = F::to_lapack(&ldl);
        let masked: Vec<_> =
            F::download(&factors).iter().map(|factors| symmetry.masked(factors)).collect();
        let again = F::ldl(&frontend.upload(&masked, dtype), symmetry, Some(&ipiv)).unwrap();
        assert_eq!(F::failures(&F::ldl_status(&again)), [None, Some(Failure::Singular)]);
        let b = [noise(dtype, 13, 2, 6)];
        assert_eq!(solved(frontend, dtype, &again, &b)[0], solved(frontend, dtype, &ldl, &b)[0]);
        assert_eq!(F::to_lapack(&again).ipiv, ipiv);
    }
}

fn invalid_pivots_are_refused<F: Frontend>(frontend: &F) {
    let a = Operand::real(frontend.zeros([1, 3, 3]));
    let invalid = [
        [0, 2, 3],
        [4, 2, 3],
        [1, 1, 3],
        [1, 2, -3],
        [-2, -3, 3],
        [-1, -1, 3],
        [-9, -9, 3],
        [i32::MIN.into(), 2, 3],
    ];
    for ipiv in invalid {
        assert_refused(F::ldl(&a, Symmetry::PLAIN, Some(&ipiv)), &["ldl_from_lapack:", "ipiv["]);
    }
    assert_refused(
        F::ldl(&a, Symmetry { uplo: Uplo::Upper, ..Symmetry::PLAIN }, Some(&[-1, 2, 3])),
        &["ipiv[0] = -1"],
    );
    assert_refused(F::ldl(&a, Symmetry::PLAIN, Some(&[1, 2])), &["[1, 3]", "[1, 2]"]);
    // Valid pivots, but 2×2 blocks that no factorisation makes.
    let blocks = frontend.upload(&[Mat::identity(2, 2), Mat::full(2, 2, c64::ONE)], Dtype::F32);
    let ldl = F::ldl(&blocks, Symmetry::PLAIN, Some(&[-2; 4])).unwrap();
    assert_eq!(
        F::failures(&F::ldl_status(&ldl)),
        [Some(Failure::NonFinite), Some(Failure::Singular)]
    );
}

fn a_singular_matrix_has_no_solution<F: Frontend>(frontend: &F) {
    let (dtype, good) = (Dtype::F32, Symmetry::PLAIN.random(Dtype::F32, 4, 0));
    let batch = [Mat::full(4, 4, c64::ONE), good.clone(), Mat::full(4, 4, f64::NAN.into())];
    let (ldl, b) = (factored(frontend, dtype, Symmetry::PLAIN, &batch), [noise(dtype, 4, 1, 1)]);
    assert_eq!(
        F::failures(&F::ldl_status(&ldl)),
        [Some(Failure::Singular), None, Some(Failure::NonFinite)]
    );
    let x = solved(frontend, dtype, &ldl, &b);
    assert!(entries(&x[0]).chain(entries(&x[2])).all(|x| x.re.is_nan()));
    assert_solves(&good, &x[1], &b[0], dtype, "neighbour");

    let (signs, logs) = F::slogdet(&ldl);
    let (signs, logs) = (F::scalars(&signs.re), F::scalars(&logs));
    assert_eq!((signs[0], logs[0]), (0.0, f64::NEG_INFINITY));
    assert!(signs[2].is_nan() && logs[2].is_nan());
    assert_eq!(F::inertia(&ldl, 0.0).unwrap()[..3], [1, 0, 3]);
}

fn a_bad_side_or_an_overflow_fails_alone<F: Frontend>(frontend: &F) {
    let a = Operand::real(F::variable(&frontend.constant(vec![0.25], [1; 3], Float::F32)));
    let b = Operand::real(frontend.constant(vec![f64::NAN, 2.0, 3e38], [3, 1, 1], Float::F32));
    let ldl = F::ldl(&a, Symmetry::PLAIN, None).unwrap();
    let failed = Some(Failure::NonFinite);
    assert_eq!(F::failures(&F::solve_with_status(&ldl, &b).status), [failed, None, failed]);
    let x = F::solve(&ldl, &b).unwrap().re;
    assert!(matches!(F::scalars(&x)[..], [first, 8.0, last] if first.is_nan() && last.is_nan()));
    assert_eq!(F::scalars(&F::gradients(&[x], &[&a.re])[0]), [-32.0]);

    // The solution of this one exceeds f16.
    let [a, b] = [1e-3, 6e4].map(|x| Operand::real(frontend.constant(vec![x], [1; 3], Float::F16)));
    let ldl = F::ldl(&a, Symmetry::PLAIN, None).unwrap();
    assert_eq!(F::failures(&F::solve_with_status(&ldl, &b).status), [failed]);
}

fn empty_and_half_precision_matrices_work<F: Frontend>(frontend: &F) {
    for [count, n, cols] in [[0, 3, 2], [2, 0, 2], [2, 3, 0]] {
        let a = Operand::real(frontend.zeros([count, n, n]));
        let ldl = F::ldl(&a, Symmetry::PLAIN, None).unwrap();
        let x = F::solve(&ldl, &Operand::real(frontend.zeros([count, n, cols]))).unwrap();
        assert_eq!(F::dims(&x.re), [count, n, cols]);
        assert_eq!(F::inertia(&ldl, 0.0).unwrap(), [0, 0, n as i64].repeat(count));
        assert_eq!(
            (F::unpack(&ldl).1.len(), F::dims(&F::slogdet(&ldl).1)),
            (count * n, [count, 1, 1])
        );
        assert_eq!(F::lasyf(&a, Uplo::Upper, 0).unwrap().kb, vec![0; count]);
    }
    let (sign, log) = F::slogdet(
        &F::ldl(&Operand::real(frontend.zeros([1, 0, 0])), Symmetry::PLAIN, None).unwrap(),
    );
    assert_eq!((F::scalars(&sign.re), F::scalars(&log)), (vec![1.0], vec![0.0]));

    let half = |scalars: &[f64], cols| {
        Operand::real(frontend.constant(scalars.to_vec(), [1, 2, cols], Float::F16))
    };
    let ldl = F::ldl(&half(&[0.0, 2.0, 2.0, 0.0], 2), Symmetry::PLAIN, None).unwrap();
    let x = F::solve(&ldl, &half(&[4.0, 6.0], 1)).unwrap().re;
    assert_eq!((F::float(&x), F::scalars(&x)), (Float::F16, vec![3.0, 2.0]));
}

fn misuse_names_its_cause<F: Frontend>(frontend: &F) {
    let real = |dims| Operand::real(frontend.zeros(dims));
    assert_refused(F::ldl(&real([2, 3, 4]), Symmetry::PLAIN, None), &["[2, 3, 4]", "square"]);
    assert_refused(F::lasyf(&real([2, 3, 3]), Uplo::Lower, 4), &["lasyf:", "nb = 4", "3"]);
    let ldl = F::ldl(&real([2, 3, 3]), Symmetry::PLAIN, None).unwrap();
    assert_refused(F::solve(&ldl, &real([2, 4, 1])), &["solve:", "[2, 3, 3]", "[2, 4, 1]"]);
    assert_refused(F::solve(&ldl, &real([3, 3, 1])), &["solve:", "broadcast"]);
    let double = frontend.upload(&[Mat::zeros(3, 1)], Dtype::F64);
    assert_refused(F::solve(&ldl, &double), &["solve:", "F32", "F64"]);
    assert_refused(F::inertia(&ldl, -1.0), &["inertia:", "-1"]);
    let complex = factored(frontend, Dtype::C64, Symmetry::PLAIN, &[Mat::zeros(3, 3)]);
    assert_refused(F::inertia(&complex, 0.0), &["inertia:", "complex symmetric"]);
}
