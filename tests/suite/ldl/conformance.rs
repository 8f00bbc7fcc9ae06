//! What every way of factoring must do.

use eigencube::{Failure, Uplo};
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::solver::ldl::LdlSolver;
use eigencube_testkit::symmetry::Symmetry;
use eigencube_testkit::{cases, on_each_frontend};
use faer::{Mat, c64};
use serde::Deserialize;

use super::variants;

macro_rules! with_every_test {
    ($on:ident!($($first:tt)*)) => {
        $on!($($first)*
            hard_cases,
            equals_reference_lapack,
            accurate_on_both_sides_of_each_threshold,
            a_panel_of_any_width_leaves_the_schur_complement,
            extreme_scales_keep_their_pivots,
            failures_stay_with_their_matrix,
        );
    };
}

with_every_test!(on_each_frontend!());

#[cfg(feature = "burn-gpu")]
mod tiers {
    use eigencube_kernels::decomp::ldl::Plan;
    use eigencube_testkit::gpu::ForcedLdl;
    use eigencube_testkit::on_one;

    use super::*;

    with_every_test!(on_one!(on_chip: super::ForcedLdl(None);));
    with_every_test!(on_one!(panels: super::ForcedLdl(Some(super::Plan::Panels));));

    #[test]
    fn workspace_is_one_panel() {
        let (dtype, n) = (Dtype::F64, 130);
        let batch = [Symmetry::PLAIN.random(dtype, n, 0)];
        let (_, peak) = ForcedLdl(Some(Plan::Panels)).measure(dtype, Symmetry::PLAIN, None, &batch);
        // The factors, a panel of 32 columns, and two columns' worth of integers.
        assert!(peak <= (n + 32 + 2) * n * size_of::<f64>(), "{peak} bytes");
    }
}

fn hard_cases(solver: &dyn LdlSolver) {
    let cases = cases::of_op("ldl");
    assert!(cases.len() >= 8);
    for case in cases {
        let (a, symmetry) =
            (case.matrix(), Symmetry { hermitian: case.is_hermitian(), uplo: case.uplo() });
        let results =
            solver.factor(case.dtype, symmetry, None, &[map(&a, |_| f64::NAN.into()), a.clone()]);
        assert_eq!(results[0].failure, Some(Failure::NonFinite));
        let singular =
            case.expect.inertia.filter(|&[.., zeros]| zeros > 0).map(|_| Failure::Singular);
        assert_eq!(results[1].failure, case.failure().or(singular), "{}", case.name);
        if let Some(residual) = case.expect.residual {
            assert_near(
                &results[1].product(symmetry),
                &symmetry.completed(&a),
                residual,
                &case.name,
            );
        }
    }

    // A pivot test that mixes up the two maxima takes a singular 2×2 block here.
    let a = Dense::from_fn(3, 3, |i, j| {
        [[0.5, 1.0, 0.0], [1.0, 2.0, 10.0], [0.0, 10.0, 0.0]][i][j].into()
    });
    let result =
        solver.factor(Dtype::F64, Symmetry::PLAIN, None, std::slice::from_ref(&a)).remove(0);
    assert_eq!((result.failure, &result.ipiv[..]), (None, &[1, -3, -3][..]));
    assert_eq!(result.product(Symmetry::PLAIN), a);
}

#[derive(Deserialize)]
struct Fixture {
    routine: String,
    dtype: Dtype,
    uplo: char,
    n: usize,
    nb: usize,
    a: Vec<Vec<f64>>,
    factors: Vec<Vec<f64>>,
    ipiv: Vec<i64>,
    kb: i64,
    info: i64,
}

fn equals_reference_lapack(solver: &dyn LdlSolver) {
    let fixtures: Vec<Fixture> =
        serde_json::from_str(include_str!("../../data/lapack.json")).unwrap();
    assert!(fixtures.len() > 50);
    for fixture in fixtures {
        let Fixture { routine, dtype, n, nb, .. } = &fixture;
        let uplo = if fixture.uplo == 'L' { Uplo::Lower } else { Uplo::Upper };
        let symmetry = Symmetry { hermitian: routine == "hetrf", uplo };
        let dense = |triangle: &[Vec<f64>]| {
            let mut a = Dense::zeros(*n, *n);
            let places =
                (0..n * n).map(|at| (at / n, at % n)).filter(|&(i, j)| symmetry.reads(i, j));
            for (place, parts) in places.zip(triangle) {
                a[place] = c64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
            }
            a
        };
        let context = format!("{routine} in {dtype:?}, {uplo:?}, order {n}, nb {nb}");
        let result = solver
            .factor(*dtype, symmetry, (routine == "lasyf").then_some(*nb), &[dense(&fixture.a)])
            .remove(0);
        assert_eq!(result.ipiv, fixture.ipiv, "{context}");
        assert_eq!(result.failure, (fixture.info > 0).then_some(Failure::Singular), "{context}");
        assert!(
            result.counts.is_none_or(|counts| counts == (fixture.kb, fixture.info)),
            "{context}: {:?}",
            result.counts
        );
        assert_near(&result.factors, &dense(&fixture.factors), dtype.tolerance(*n), &context);
    }
}

fn accurate_on_both_sides_of_each_threshold(solver: &dyn LdlSolver) {
    for (index, (dtype, symmetry)) in variants().enumerate() {
        // The two triangles share the orders, and swap their shares from one dtype to the next.
        for n in solver.orders().into_iter().skip((index + index / 2) % 2).step_by(2) {
            let batch = [
                symmetry.random(dtype, n, 0),
                symmetry.saddle(dtype, n, 1),
                symmetry.random(dtype, n, 2),
            ];
            let masked = batch.each_ref().map(|a| symmetry.masked(a));
            for (a, result) in batch.iter().zip(solver.factor(dtype, symmetry, None, &masked)) {
                let context = format!("{dtype:?}, {symmetry:?}, order {n}");
                assert_eq!(result.failure, None, "{context}");
                assert_near(&result.product(symmetry), a, dtype.tolerance(n), &context);
            }
        }
    }
}

fn a_panel_of_any_width_leaves_the_schur_complement(solver: &dyn LdlSolver) {
    for (dtype, symmetry) in
        variants().filter(|(dtype, symmetry)| dtype.is_double() && !symmetry.hermitian)
    {
        for (n, widths) in [(13, &[0, 1, 2, 7, 12, 13][..]), (40, &[31, 32, 33, 39][..])] {
            let batch: Vec<_> = (0..5).map(|seed| symmetry.saddle(dtype, n, seed)).collect();
            for &nb in widths {
                for (a, result) in
                    batch.iter().zip(solver.factor(dtype, symmetry, Some(nb), &batch))
                {
                    let (context, (kb, info)) = (
                        format!("{dtype:?}, {symmetry:?}, nb {nb} of {n}"),
                        result.counts.unwrap(),
                    );
                    let least = if nb == n { n } else { nb.saturating_sub(1) };
                    assert!((least..=nb).contains(&(kb as usize)) && info == 0, "{context}: {kb}");
                    assert_eq!(result.ipiv.iter().filter(|&&ipiv| ipiv != 0).count(), kb as usize);
                    assert_near(&result.product(symmetry), a, dtype.tolerance(n), &context);
                }
            }
        }
    }
}

fn extreme_scales_keep_their_pivots(solver: &dyn LdlSolver) {
    for (dtype, symmetry) in variants() {
        let a = symmetry.saddle(dtype, 13, 3);
        let huge = (dtype.largest().log2() - 28.0).floor().exp2();
        let batch = [1.0, huge, 1.0 / huge].map(|scale| map(&a, |x| x * scale));
        let results = solver.factor(dtype, symmetry, None, &batch);
        for (a, result) in batch.iter().zip(&results) {
            assert_eq!((result.failure, &result.ipiv), (None, &results[0].ipiv));
            assert_near(&result.product(symmetry), a, dtype.tolerance(13), &format!("{dtype:?}"));
        }
    }
}

/// Comparing bits across two calls also shows that results are deterministic.
fn failures_stay_with_their_matrix(solver: &dyn LdlSolver) {
    for (dtype, symmetry) in variants() {
        for n in [4, 13] {
            let clean: Vec<_> = (0..9).map(|seed| symmetry.random(dtype, n, seed)).collect();
            let mut spoiled = clean.clone();
            spoiled[1][(n - 1, 0)] = f64::NAN.into();
            spoiled[1][(0, n - 1)] = f64::NAN.into();
            spoiled[3][(2, 2)] = f64::INFINITY.into();
            // Finite, but its Schur complement is not.
            spoiled[5] = Mat::from_fn(n, n, |i, j| {
                (dtype.largest() * if i == j { -0.9 } else { 0.9 }).into()
            });
            spoiled[7] = Mat::from_fn(n, n, |i, j| clean[7][(i, j)] * f64::from(i != 1 && j != 1));
            let expected = solver.factor(dtype, symmetry, None, &clean);
            for (index, result) in solver.factor(dtype, symmetry, None, &spoiled).iter().enumerate()
            {
                let context = format!("{dtype:?}, {symmetry:?}, order {n}, matrix {index}");
                if index % 2 == 0 {
                    assert_eq!(*result, expected[index], "{context}");
                } else if index == 7 {
                    assert_eq!(result.failure, Some(Failure::Singular), "{context}");
                    assert_near(
                        &result.product(symmetry),
                        &spoiled[7],
                        dtype.tolerance(n),
                        &context,
                    );
                } else {
                    assert_eq!(result.failure, Some(Failure::NonFinite), "{context}");
                    assert!(entries(&result.factors).all(|x| x.re.is_nan()), "{context}");
                }
            }
        }
    }
}
