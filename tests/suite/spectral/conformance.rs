//! What every way of computing a Hermitian function must do.

use eigencube::{Failure, MatrixFn, Uplo};
use eigencube_testkit::assertions::{assert_blank, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::View;
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::EighSolver;
use eigencube_testkit::{cases, on_each_frontend};
use faer::{Mat, c64};

use super::{Basis, FUNCTIONS, scalar, spectrum, takes_negatives};

macro_rules! with_every_test {
    ($on:ident!($($first:tt)*)) => {
        $on!($($first)*
            hard_cases,
            principal_values_are_accurate,
            scalars_are_accurate_over_the_whole_range,
            semidefinite_matrices_are_ordinary,
            one_vast_eigenvalue_spares_the_others,
            failures_name_their_cause_and_stay_with_their_matrix,
            floors_raise_eigenvalues,
        );
    };
}

with_every_test!(on_each_frontend!());

/// The front ends reach the others, but not this one on a device that hides its planes.
#[cfg(feature = "burn-gpu")]
mod tiers {
    use eigencube_kernels::decomp::eigh::Tier;
    use eigencube_testkit::gpu::ForcedEigh;
    use eigencube_testkit::on_one;

    use super::*;

    with_every_test!(on_one!(plane: super::ForcedEigh::new(super::Tier::Plane);));
    on_one!(saturated_plane: super::ForcedEigh::saturated(super::Tier::Plane); principal_values_are_accurate);
    on_one!(multi_block: super::ForcedEigh::new(super::Tier::MultiBlock); principal_values_are_accurate);
}

/// An order for each kind of tier: fused in a unit, fused in a plane, and not fused.
fn shapes(solver: &dyn EighSolver) -> impl Iterator<Item = (Dtype, usize)> {
    let shapes = Dtype::ALL.into_iter().flat_map(|dtype| [3, 13, 65].map(|n| (dtype, n)));
    shapes.filter(|&(dtype, n)| solver.fits(dtype, n))
}

fn hard_cases(solver: &dyn EighSolver) {
    let mut cases = cases::hermitian();
    cases.retain(|case| case.cotangent().is_none());
    assert!(cases.len() >= 2);
    for case in cases {
        let batch = [map(&case.matrix(), |_| f64::NAN.into()), case.matrix()];
        let mapped = solver.apply(case.function(), View::LOWER, case.dtype, &batch);
        assert_blank(&mapped[0], Failure::NonFinite, case.dtype, &case.name);
        case.assert_value(&mapped[1]);
    }
}

fn principal_values_are_accurate(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver).chain([(Dtype::F32, 8), (Dtype::F32, 30)]) {
        let basis = Basis::new(dtype, n);
        for (function, uplo) in
            FUNCTIONS.into_iter().zip([Uplo::Lower, Uplo::Upper].into_iter().cycle())
        {
            let spectra = [false, takes_negatives(function, dtype)].map(|signs| spectrum(n, signs));
            let unread = |i: usize, j: usize| if uplo == Uplo::Lower { i < j } else { i > j };
            let stored = spectra.each_ref().map(|w| {
                let a = basis.hermitian(w);
                Mat::from_fn(n, n, |i, j| if unread(i, j) { f64::NAN.into() } else { a[(i, j)] })
            });
            let mapped = solver.apply(function, View { uplo, ..View::LOWER }, dtype, &stored);
            for (w, mapped) in spectra.iter().zip(&mapped) {
                let context = format!("{function:?}, {dtype:?}, order {n}, {uplo:?}, {}", w[0]);
                let expected = basis.with(|k| scalar(function, w[k]));
                assert_near(mapped.ok(), &expected, dtype.tolerance(n), &context);
                if w.iter().all(|&x| scalar(function, x).im == 0.0) {
                    assert_eq!(*mapped.ok(), mapped.ok().adjoint().to_owned(), "{context}");
                }
            }
        }
    }
}

fn scalars_are_accurate_over_the_whole_range(solver: &dyn EighSolver) {
    for dtype in [Dtype::F32, Dtype::F64] {
        let reach = dtype.largest().log2() - 3.0;
        let near_one = (1..20).flat_map(|k| [1.0 + 0.45f64.powi(k), 1.0 - 0.45f64.powi(k)]);
        let sizes: Vec<_> =
            (-200..=200).map(|k| (f64::from(k) / 200.0 * reach).exp2()).chain(near_one).collect();
        for function in FUNCTIONS.into_iter().chain([MatrixFn::Pow(1.0 / 3.0), MatrixFn::Pow(-0.5)])
        {
            let arguments = sizes.iter().flat_map(|&x| match function {
                MatrixFn::Exp => vec![x.ln(), x.min(1.0)],
                _ if takes_negatives(function, dtype) => vec![x, -x],
                _ => vec![x],
            });
            let f = |a: &Dense| map(a, |x| scalar(function, x.re));
            let batch: Vec<_> = arguments
                .map(|x| dtype.round(&Mat::full(1, 1, x.into())))
                .filter(|a| f(a)[(0, 0)].re.abs().log2().abs() <= reach)
                .collect();
            assert!(batch.len() > 150);
            for (a, mapped) in batch.iter().zip(solver.apply(function, View::LOWER, dtype, &batch))
            {
                let context = format!("{function:?} of {:e} in {dtype:?}", a[(0, 0)].re);
                assert_near(mapped.ok(), &f(a), 4.0 * dtype.epsilon(), &context);
            }
        }
    }
}

fn semidefinite_matrices_are_ordinary(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        assert_semidefinite_is_ordinary(solver, dtype, n);
    }
}

fn assert_semidefinite_is_ordinary(solver: &dyn EighSolver, dtype: Dtype, n: usize) {
    let batch = [Kind::RankDeficient, Kind::Zero].map(|kind| kind.sample(dtype, n, 0));
    let context = format!("{dtype:?}, order {n}");
    let of = |function| solver.apply(function, View::LOWER, dtype, &batch);
    for (function, squarings) in
        [(MatrixFn::Sqrt, 1), (MatrixFn::Pow(0.25), 2), (MatrixFn::Pow(1.0), 0)]
    {
        for (a, root) in batch.iter().zip(of(function)) {
            assert_eq!(*root.ok(), root.ok().adjoint().to_owned(), "{context}");
            let power = (0..squarings).fold(root.ok().clone(), |x, _| &x * &x);
            assert_near(&power, a, 2.0 * dtype.tolerance(n), &context);
        }
    }
    for (function, failure) in [
        (MatrixFn::Log, Failure::Singular),
        (MatrixFn::Pow(-0.5), Failure::Singular),
        (MatrixFn::Pow(-1.0), Failure::Singular),
        (MatrixFn::Sign, Failure::NoPrincipalValue),
    ] {
        of(function).iter().for_each(|mapped| assert_blank(mapped, failure, dtype, &context));
    }
}

/// At the scale of the vast one, the logarithm would be singular and the exponential would have no digit.
fn one_vast_eigenvalue_spares_the_others(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let vast = 64.0 / dtype.epsilon();
        let diagonal = |first: f64, rest: f64| -> Dense {
            Mat::from_fn(n, n, |i, j| {
                (f64::from(i == j) * if i == 0 { first } else { rest }).into()
            })
        };
        for (function, a, expected) in [
            (MatrixFn::Log, diagonal(vast, 2.0), diagonal(vast.ln(), 2f64.ln())),
            (MatrixFn::Exp, diagonal(-vast, -1.0), diagonal(0.0, (-1f64).exp())),
        ] {
            let mapped = solver.apply(function, View::LOWER, dtype, &[a]);
            let context = format!("{function:?}, {dtype:?}, order {n}");
            assert_near(mapped[0].ok(), &expected, dtype.tolerance(n), &context);
        }
    }
}

fn failures_name_their_cause_and_stay_with_their_matrix(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let basis = Basis::new(dtype, n);
        let good = basis.hermitian(&spectrum(n, false));
        let with_first = |first| basis.hermitian(&[&[first], &spectrum(n, false)[1..]].concat());
        let mut spoiled = vec![
            (MatrixFn::Log, with_first(f64::INFINITY), Failure::NonFinite),
            (MatrixFn::Exp, with_first(dtype.largest().ln() + 1.0), Failure::NonFinite),
            (MatrixFn::Pow(3.0), with_first(-dtype.largest().sqrt()), Failure::NonFinite),
            (MatrixFn::Log, with_first(0.0), Failure::Singular),
        ];
        if !dtype.is_complex() {
            let cuts = [MatrixFn::Log, MatrixFn::Sqrt, MatrixFn::Pow(-1.5)];
            spoiled
                .extend(cuts.map(|function| (function, with_first(-1e-3), Failure::NoRealResult)));
        }
        for (function, bad, failure) in spoiled {
            let context = format!("{function:?}, {dtype:?}, order {n}");
            let of = |middle| {
                solver.apply(function, View::LOWER, dtype, &[good.clone(), middle, good.clone()])
            };
            let (clean, mixed) = (of(good.clone()), of(bad));
            assert_blank(&mixed[1], failure, dtype, &context);
            assert_eq!((&mixed[0], &mixed[2]), (&clean[0], &clean[2]), "{context}");
        }
    }
}

fn floors_raise_eigenvalues(solver: &dyn EighSolver) {
    for (dtype, n) in shapes(solver) {
        let (basis, mut w) = (Basis::new(dtype, n), spectrum(n, true));
        (w[0], w[2]) = (-4.0, 0.0);
        let batch = [basis.hermitian(&w)];
        for (floor, level) in [((0.6, 0.1), 0.6), ((0.1, 0.2), 0.8)] {
            let view = View { floor: Some(floor), ..View::LOWER };
            let mapped = solver.apply(MatrixFn::Pow(-0.5), view, dtype, &batch);
            let expected = basis.with(|k| w[k].max(level).powf(-0.5).into());
            assert_near(
                mapped[0].ok(),
                &expected,
                dtype.tolerance(n),
                &format!("{dtype:?}, order {n}"),
            );
        }

        // Far under the noise of the eigenvalues, but exact, so a floor or a tolerance can vouch for it.
        let tiny = 2f64.powi(-70);
        let diagonal = |f: &dyn Fn(f64) -> f64| {
            Mat::from_fn(n, n, |i, j| if i == j { f(f64::from(i > 0)).into() } else { c64::ZERO })
        };
        let floored = View { floor: Some((tiny, 0.0)), ..View::LOWER };
        let mapped = solver.apply(MatrixFn::Log, floored, dtype, &[diagonal(&|x| x)]);
        assert_near(
            mapped[0].ok(),
            &diagonal(&|x| x.max(tiny).ln()),
            dtype.tolerance(n),
            "tiny floor",
        );
        let tolerant = View { zero_tolerance: Some(0.01), ..View::LOWER };
        let mapped = solver.apply(MatrixFn::Sqrt, tolerant, dtype, &[diagonal(&|x| x - 0.005)]);
        assert_near(
            mapped[0].ok(),
            &diagonal(&|x| x * 0.995f64.sqrt()),
            dtype.tolerance(n),
            "tolerance",
        );
    }
}

mod large {
    use eigencube_testkit::dense::entries;
    use eigencube_testkit::frontend::Frontend;

    use super::*;

    // Unoptimised, the host takes minutes over this order, and software Vulkan hours.
    const ORDER: usize = if eigencube_testkit::IS_ON_HARDWARE { 2048 } else { 131 };

    on_each_frontend!(a_large_covariance_of_low_rank_trains);

    fn a_large_covariance_of_low_rank_trains<F: Frontend>(frontend: &F) {
        let dtype = Dtype::F32;
        assert_semidefinite_is_ordinary(frontend, dtype, ORDER);
        let batch = [Kind::RankDeficient.sample(dtype, ORDER, 0)];
        for function in [MatrixFn::Sqrt, MatrixFn::Pow(0.25)] {
            let grads =
                frontend.pull_back(dtype, &batch, &[super::super::noise(dtype, ORDER, 0)], |a| {
                    F::hermitian(a, View::LOWER, function).unwrap().value
                });
            assert!(entries(&grads[0]).all(|x| x.is_finite()) && grads[0].norm_l2() > 0.0);
        }
    }
}
