//! `eigh_subset`. Its large matrices are made from their spectra, which are the reference.

use std::f64::consts::PI;
use std::ops::Range;

use eigencube::{Failure, Uplo};
use eigencube_testkit::assertions::{assert_oriented, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype, scale_columns};
use eigencube_testkit::frontend::{Frontend, Request};
use eigencube_testkit::samples::hermitian::Kind;
use eigencube_testkit::solver::eigh::Solved;
use eigencube_testkit::{on_each_cpu, on_each_frontend, on_each_gpu};
use faer::c64;

on_each_frontend!(is_part_of_the_whole_decomposition, refuses_places_that_do_not_exist);

mod large {
    use super::*;

    on_each_cpu!(finds_either_end_by_iteration, is_right_where_iteration_is_not);
    on_each_gpu!(finds_either_end_by_iteration, is_right_where_iteration_is_not);
}

fn request(places: &Range<usize>) -> Request {
    Request { places: Some([places.start, places.end]), ..Request::EIGH }
}

fn is_part_of_the_whole_decomposition<F: Frontend>(frontend: &F) {
    for (dtype, places) in [(Dtype::F32, 0..2), (Dtype::C64, 3..4), (Dtype::F32, 2..5)] {
        let a = frontend.upload(&[0, 1].map(|seed| Kind::Clustered.sample(dtype, 5, seed)), dtype);
        let part = |whole: Solved| Solved {
            values: whole.values[places.clone()].into(),
            vectors: whole.vectors.map(|v| v.get(.., places.clone()).to_owned()),
            ..whole
        };
        let expected: Vec<_> =
            Solved::from_outputs(&F::eigh(&a, Request::EIGH)).into_iter().map(part).collect();
        for a in [a.map(F::variable), a] {
            assert_eq!(Solved::from_outputs(&F::eigh(&a, request(&places))), expected);
        }
    }
}

fn refuses_places_that_do_not_exist<F: Frontend>(frontend: &F) {
    let a = frontend.upload(&[Dense::identity(3, 3)], Dtype::F32);
    for places in [1..1, 2..4] {
        assert_refused(
            F::try_eigh(&a, request(&places)),
            &["eigh_subset", &format!("{places:?}"), "0..3"],
        );
    }
}

/// An order at which this device iterates, and for how many pairs.
fn sizes(frontend: &impl Frontend) -> [usize; 2] {
    if frontend.is_gpu() { [3100, 20] } else { [1000, 3] }
}

/// A matrix with its ascending eigenvalues.
struct Planted {
    a: Dense,
    spectrum: Vec<f64>,
}

impl Planted {
    /// The eigenvectors are those of the discrete cosine transform, with a phase on each row if they are complex.
    fn new(dtype: Dtype, n: usize, value: impl Fn(usize) -> f64) -> Self {
        let mut spectrum: Vec<_> = (0..n).map(value).collect();
        let cosines: Vec<_> = (0..2 * n).map(|m| (PI * m as f64 / n as f64).cos()).collect();
        let wave = |m: usize| {
            (1..n).map(|k| spectrum[k] * cosines[k * m % (2 * n)]).sum::<f64>() + spectrum[0] / 2.0
        };
        let waves: Vec<_> = (0..2 * n).map(|m| wave(m) / n as f64).collect();
        let phases: Vec<_> =
            (0..n).map(|i| c64::cis(f64::from(dtype.is_complex()) * (i * i) as f64)).collect();
        let entry = |i: usize, j: usize| {
            phases[i] * phases[j].conj() * (waves[i.abs_diff(j)] + waves[i + j + 1])
        };
        spectrum.sort_by(f64::total_cmp);
        Self { a: dtype.round(&Dense::from_fn(n, n, entry)), spectrum }
    }

    #[track_caller]
    fn assert_has(&self, solved: &Solved, places: &Range<usize>, dtype: Dtype) {
        let (n, context) = (self.a.nrows(), format!("{dtype:?}, {places:?}"));
        let (v, tolerance) = (solved.vectors.as_ref().unwrap(), dtype.tolerance(1));
        let norm = self.spectrum[n - 1].max(-self.spectrum[0]);
        assert_eq!((solved.failure, v.shape()), (None, (n, places.len())), "{context}");
        let residuals = &self.a * v - scale_columns(v, &solved.values);
        for (at, exact) in self.spectrum[places.clone()].iter().enumerate() {
            let error = (solved.values[at] - exact).abs().max(residuals.col(at).norm_l2()) / norm;
            assert!(
                error <= tolerance,
                "{context}: pair {at} errs by {:.1} ε",
                error / dtype.epsilon()
            );
        }
        let drift = (v.adjoint() * v - Dense::identity(v.ncols(), v.ncols())).norm_max();
        assert!(drift <= tolerance, "{context}: orthogonality {drift:e}");
        assert_oriented(v, dtype, &context);
    }
}

fn finds_either_end_by_iteration<F: Frontend>(frontend: &F) {
    let [n, k] = sizes(frontend);
    // It thins out towards both ends, as that of a random matrix does.
    let without_gaps = |i: usize| (2.0 * i as f64 / (n - 1) as f64 - 1.0).asin();
    let with_spike = |i: usize| if i == 7 { 300.0 } else { without_gaps(i) };
    let decaying = |i: usize| -1e20 / (i + 1) as f64;
    let tied_across_the_end =
        |i: usize| if i < k + 2 { -1e-20 } else { 1e-20 * without_gaps(i).abs() };
    type Spectrum<'a> = &'a dyn Fn(usize) -> f64;
    let cases: [(_, &[Spectrum], _, _); 4] = [
        (Dtype::F32, &[&without_gaps, &with_spike], n - k..n, Uplo::Lower),
        (Dtype::F64, &[&decaying], 1..k, Uplo::Upper),
        (Dtype::C64, &[&tied_across_the_end], 0..k, Uplo::Upper),
        (Dtype::C128, &[&|i| f64::from(i == 0)], n - k..n - 1, Uplo::Lower),
    ];
    for (dtype, spectra, places, uplo) in cases {
        let planted: Vec<_> = spectra.iter().map(|value| Planted::new(dtype, n, value)).collect();
        let is_read = |i, j| if uplo == Uplo::Lower { i >= j } else { i <= j };
        let stored = |Planted { a, .. }: &Planted| {
            Dense::from_fn(n, n, |i, j| if is_read(i, j) { a[(i, j)] } else { f64::NAN.into() })
        };
        let a = frontend.upload(&planted.iter().map(stored).collect::<Vec<_>>(), dtype);
        let solve = |a| Solved::from_outputs(&F::eigh(&a, Request { uplo, ..request(&places) }));
        let solved = solve(a.clone());
        planted
            .iter()
            .zip(&solved)
            .for_each(|(planted, solved)| planted.assert_has(solved, &places, dtype));
        // A tracked call takes the whole decomposition, which is slow for the wider dtypes on a CPU.
        if dtype == Dtype::F32 || frontend.is_gpu() {
            assert!(solved != solve(a.map(F::variable)), "{dtype:?} did not iterate");
        }
    }
}

fn is_right_where_iteration_is_not<F: Frontend>(frontend: &F) {
    let ([n, k], dtype) = (sizes(frontend), Dtype::F32);
    let solve = |batch: &[Dense]| {
        Solved::from_outputs(&F::eigh(&frontend.upload(batch, dtype), request(&(n - k..n))))
    };

    let crowded = Planted::new(dtype, n, |i| (PI * i as f64 / n as f64).cos());
    crowded.assert_has(&solve(std::slice::from_ref(&crowded.a))[0], &(n - k..n), dtype);

    // Padded with a large number, under whose rounding error the other values lie.
    let inner = Planted::new(dtype, n - 1, |i| 1.0 / (i + 1) as f64);
    let padded = Dense::from_fn(n, n, |i, j| {
        if i.max(j) < n - 1 { inner.a[(i, j)] } else { (1e9 * f64::from(i == j)).into() }
    });
    let alone = solve(std::slice::from_ref(&padded)).remove(0);
    for (value, exact) in alone.values.iter().zip(&inner.spectrum[n - k..]) {
        assert!((value - exact).abs() <= dtype.tolerance(1), "{value} should be {exact}");
    }

    let [failed, sound] =
        solve(&[Dense::full(n, n, f64::NAN.into()), crowded.a.clone()]).try_into().unwrap();
    assert_eq!(failed.failure, Some(Failure::NonFinite));
    crowded.assert_has(&sound, &(n - k..n), dtype);
}
