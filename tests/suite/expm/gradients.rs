//! The gradient of `expm` against the doubled matrix, closed forms and finite differences.

use eigencube::MatrixFn;
use eigencube_testkit::assertions::{assert_matches_differences, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::{Frontend, Operand};
use eigencube_testkit::layout::Layout;
use eigencube_testkit::reference::exponential::{series, series_derivative};
use eigencube_testkit::solver::Mapped;
use eigencube_testkit::solver::expm::ExpmSolver;
use eigencube_testkit::{on_each_expm_solver, on_each_frontend};
use faer::Mat;

use super::{in_other_units, random, shapes, thresholds};

on_each_expm_solver!(
    matches_the_doubled_matrix_at_each_threshold,
    exact_at_zero_and_at_the_identity,
    the_size_of_the_cotangent_does_not_matter,
    units_do_not_matter,
    balancing_does_not_push_the_cotangent_out_of_range,
    failed_matrices_get_exactly_zero,
);

fn expected(a: &Dense, cotangent: &Dense) -> Dense {
    series_derivative(&a.adjoint().to_owned(), cotangent)
}

fn matches_the_doubled_matrix_at_each_threshold(solver: &dyn ExpmSolver) {
    for (dtype, n) in thresholds(solver, 2) {
        let radii = [5.0, 0.2];
        let batch = radii.map(|radius| random(dtype, n, radius, n as u64));
        let cotangents = [1, 2].map(|seed| random(dtype, n, 1.0, 100 + seed));
        for (k, grad) in solver.gradient(dtype, &batch, &cotangents).iter().enumerate() {
            let tolerance = dtype.tolerance(n) * radii[k].max(1.0);
            let context = format!("{dtype:?}, order {n}, radius {}", radii[k]);
            assert_near(grad, &expected(&batch[k], &cotangents[k]), tolerance, &context);
        }
    }
}

fn exact_at_zero_and_at_the_identity(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let g = random(dtype, n, 1.0, 0);
        let batch = [Mat::zeros(n, n), Mat::identity(n, n)];
        let grads = solver.gradient(dtype, &batch, &[g.clone(), g.clone()]);
        for (grad, factor) in grads.iter().zip([1.0, 1f64.exp()]) {
            let context = format!("{dtype:?}, order {n}");
            assert_near(grad, &map(&g, |x| x * factor), 4.0 * dtype.epsilon(), &context);
        }
    }
}

fn the_size_of_the_cotangent_does_not_matter(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        // A cotangent near either end of the normal range, against an exponential towards the other.
        let octaves = dtype.largest().log2().floor() - 20.0;
        for sign in [1.0, -1.0] {
            let (scale, shift) = ((sign * octaves).exp2(), (-sign * 0.4 * octaves).round());
            let identity = Dense::identity(n, n);
            let a = dtype.round(&(random(dtype, n, 1.0, 1) + map(&identity, |x| x * shift)));
            let centred = &a - map(&identity, |x| x * shift);
            let g = random(dtype, n, 1.0, 2);
            let grad = solver.gradient(dtype, &[a], &[map(&g, |x| x * scale)]).remove(0);
            assert_near(
                &map(&grad, |x| x / scale / shift.exp()),
                &expected(&centred, &g),
                5.0 * shift.abs() * dtype.epsilon(),
                &format!("{dtype:?}, order {n}, scale {scale:e}"),
            );
        }
    }
}

fn units_do_not_matter(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let reach = if dtype.is_double() { 200 } else { 24 };
        let exponent = |i: usize| [reach, -reach, 0, reach / 3][i % 4];
        let (a, g) = (random(dtype, n, 1.0, 3), random(dtype, n, 1.0, 4));
        let (scaled_a, scaled_g) =
            (in_other_units(&a, exponent), in_other_units(&g, |i| -exponent(i)));
        let grad = solver.gradient(dtype, &[scaled_a], &[scaled_g]).remove(0);
        let context = format!("{dtype:?}, order {n}");
        assert_near(
            &in_other_units(&grad, exponent),
            &expected(&a, &g),
            dtype.tolerance(n),
            &context,
        );
    }
}

/// For `A = aI + N` with `N² = 0`, the derivative along `G` is `eᵃ·(G + (NG + GN)/2 + NGN/6)`.
fn balancing_does_not_push_the_cotangent_out_of_range(solver: &dyn ExpmSolver) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::C64, 13)] {
        // The rate, log₂ of the coupling, and log₂ of the cotangent's corner along it and against it.
        for (rate, coupling, along, against) in [
            (-50.0, 60, -30, None),
            (0.0, 119, -30, None),
            (-100.0, 66, 30, Some(30)),
            (-130.0, 0, 100, Some(100)),
        ] {
            let corner = |i, j, octaves: i32| {
                Dense::from_fn(n, n, |r, c| {
                    (f64::from((r, c) == (i, j)) * 2f64.powi(octaves)).into()
                })
            };
            let nilpotent = corner(n - 1, 0, coupling);
            let g = corner(n - 1, 0, along)
                + against.map_or(Dense::zeros(n, n), |octaves| corner(0, n - 1, octaves));
            let a = nilpotent.adjoint() + map(&Dense::identity(n, n), |x| x * rate);
            let sum = &g
                + map(&(&nilpotent * &g + &g * &nilpotent), |x| x / 2.0)
                + map(&(&nilpotent * &g * &nilpotent), |x| x / 6.0);
            assert_near(
                &solver.gradient(dtype, &[a], &[g])[0],
                &map(&sum, |x| x * f64::exp(rate)),
                (50.0 - 5.0 * rate) * dtype.epsilon(),
                &format!("{dtype:?}, rate {rate}"),
            );
        }
    }
}

fn failed_matrices_get_exactly_zero(solver: &dyn ExpmSolver) {
    for (dtype, n) in shapes() {
        let clean = [0, 1, 2].map(|seed| random(dtype, n, 1.0, seed));
        let (mut spoiled, mut cotangents) = (clean.clone(), clean.clone());
        spoiled[0][(1, 0)] = f64::NAN.into();
        spoiled[2][(1, 1)] = 1e4.into();
        cotangents[2] = map(&clean[2], |_| f64::NAN.into());
        let kept = solver.gradient(dtype, &clean, &clean).remove(1);
        assert_eq!(
            solver.gradient(dtype, &spoiled, &cotangents),
            [Mat::zeros(n, n), kept, Mat::zeros(n, n)],
            "{dtype:?}, order {n}"
        );
    }
}

mod views {
    use super::*;

    on_each_frontend!(
        every_layout_matches_finite_differences,
        a_broadcast_batch_sums_its_gradients
    );

    fn every_layout_matches_finite_differences<F: Frontend>(frontend: &F) {
        for (dtype, n) in [(Dtype::F64, 3), (Dtype::C128, 13), (Dtype::F64, 66)] {
            let [batch, cotangents, directions] =
                [0, 2, 4].map(|seed| [seed, seed + 1].map(|seed| random(dtype, n, 1.5, seed)));
            for layout in Layout::ALL {
                let context = format!("{dtype:?}, order {n}, {layout:?}");
                let expm = |stored: &Operand<F::Tensor>| {
                    F::general(&stored.map(|part| layout.view::<F>(part)), MatrixFn::Exp).unwrap()
                };
                let stored = layout.stored(&batch);
                let mapped = Mapped::from_outcome::<F>(&expm(&frontend.upload(&stored, dtype)));
                assert_near(mapped[1].ok(), &series(&batch[1]), dtype.tolerance(n), &context);

                let grads = frontend.pull_back(dtype, &stored, &cotangents, |a| expm(a).value);
                let grad = &layout.viewed(&grads)[1];
                let value = |a: Dense| frontend.expm(dtype, &[a]).remove(0).value;
                assert_matches_differences(
                    value,
                    &batch[1],
                    &directions[1],
                    &cotangents[1],
                    grad,
                    &context,
                );
            }
        }
    }

    fn a_broadcast_batch_sums_its_gradients<F: Frontend>(frontend: &F) {
        let (dtype, n) = (Dtype::F64, 3);
        let [a, g, h] = [0, 1, 2].map(|seed| random(dtype, n, 1.0, seed));
        let grads =
            frontend.pull_back(dtype, std::slice::from_ref(&a), &[g.clone(), h.clone()], |a| {
                F::general(&a.map(|part| F::broadcast(part, [2, n, n])), MatrixFn::Exp)
                    .unwrap()
                    .value
            });
        assert_near(&grads[0], &expected(&a, &(g + h)), dtype.tolerance(n), "broadcast");
    }
}
