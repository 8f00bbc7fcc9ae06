//! The eigenvalues of Hermitian matrices, and the gradients of their eigenvectors.

use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{Frontend, Request};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::frame::Frame;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::hermitian::Kind::{
    Covariance, Graded, Half, LowRank, PaddedWithLarge, PaddedWithZeros, RankOne, Ties,
};
use eigencube_testkit::reference::hermitian::{Kind, Sample};
use eigencube_testkit::reference::{projector, times};
use eigencube_testkit::solver::eigh::Solved;

use super::trial::{Target, stable};
use super::{Faults, excess, sweep};

on_each_frontend!(
    eigenvalues_are_right_with_and_without_vectors,
    projectors_on_clusters_have_their_gradients,
    simple_vectors_have_their_gradients,
);

#[derive(Clone, Copy)]
struct Eigenvalue {
    value: f64,
    /// The size of the rows that its vector lies in, to which its error is relative.
    size: f64,
}

/// In ascending order.
fn eigenvalues(sample: &Sample) -> Vec<Eigenvalue> {
    let (basis, scales) = (sample.planted.basis(), &sample.scales);
    let size = |k: usize| -> f64 {
        scales.iter().enumerate().map(|(i, &scale)| (basis[(i, k)] * scale).norm_sqr()).sum()
    };
    let values = sample.planted.values.iter().enumerate();
    let mut spectrum: Vec<_> =
        values.map(|(k, w)| Eigenvalue { value: w.re, size: size(k) }).collect();
    spectrum.sort_by(|x, y| x.value.total_cmp(&y.value));
    spectrum
}

fn value_faults(dtype: Dtype, expected: &[Eigenvalue], [full, bare]: [&Solved; 2]) -> Faults {
    if let Some(failure) = full.failure.or(bare.failure) {
        return vec![format!("refused as {failure:?}")];
    }
    let exact: Vec<f64> = expected.iter().map(|eigenvalue| eigenvalue.value).collect();
    let distance = |x: &[f64], y: &[f64]| {
        let errors = x.iter().zip(y).zip(expected).map(|((x, y), own)| (x - y).abs() / own.size);
        errors.map(f64::abs).max_by(f64::total_cmp).unwrap()
    };
    // The documented backward error, of the scaled matrix.
    let bound = dtype.tolerance(expected.len());
    let faults = [
        excess("a value of eigh", distance(&full.values, &exact), bound),
        excess("a value of eigvalsh", distance(&bare.values, &exact), bound),
        excess("their agreement", distance(&full.values, &bare.values), bound),
    ];
    faults.into_iter().flatten().collect()
}

fn eigenvalues_are_right_with_and_without_vectors<F: Frontend>(frontend: &F) {
    let kinds = [
        Graded,
        PaddedWithLarge,
        Covariance(1e7),
        LowRank,
        Ties,
        PaddedWithZeros,
        Covariance(1e4),
        Half,
    ];
    let make = |kind: Kind, draw: &mut Draw| {
        let is_indefinite = draw.below(2) == 1;
        kind.sample(draw, is_indefinite)
    };
    sweep(&kinds, make, |dtype, samples: &[Sample]| {
        let batch: Vec<Dense> = samples.iter().map(|sample| sample.a.clone()).collect();
        let a = frontend.upload(&batch, dtype);
        let [full, bare] = [Request::EIGH, Request::EIGVALSH]
            .map(|request| Solved::from_outputs(&F::eigh(&a, request)));
        let faults =
            |(sample, (full, bare))| value_faults(dtype, &eigenvalues(sample), [full, bare]);
        samples.iter().zip(full.iter().zip(&bare)).map(faults).collect()
    });
}

/// A loss on the projector of one eigenvalue.
struct Loss {
    a: Dense,
    weights: Dense,
    /// Which columns span it.
    columns: Vec<bool>,
    gradient: Target,
}

/// Takes a repeated eigenvalue or a simple one, if the sample has such a one whose projector is well determined.
fn loss(kind: Kind, draw: &mut Draw, is_repeated: bool) -> Loss {
    let (dtype, n, is_indefinite) = (draw.dtype, draw.n, draw.below(2) == 1);
    let sample = kind.sample(draw, is_indefinite);
    let spectrum = eigenvalues(&sample);
    // How far rounding the scaled matrix rotates a vector towards those of other eigenvalues.
    let condition = |own: Eigenvalue| {
        let others = spectrum.iter().filter(|other| other.value != own.value);
        others
            .map(|other| (own.size * other.size).sqrt() / (own.value - other.value).abs())
            .fold(0.0, f64::max)
    };
    let columns = |own: Eigenvalue| -> Vec<bool> {
        spectrum.iter().map(|other| other.value == own.value).collect()
    };
    let is_tied =
        |own: Eigenvalue| spectrum.iter().filter(|other| other.value == own.value).count() > 1;
    let shuffled = draw.shuffled().into_iter().map(|k| spectrum[k]);
    let chosen = shuffled
        .filter(|&own| condition(own) < 1e-4 / dtype.epsilon())
        .min_by_key(|&own| is_tied(own) != is_repeated)
        .expect("some eigenvalue stands apart");

    // These weights give the scaled gradient a size near 1.
    let weights = times(&hermitian_part(&draw.noise(n)), condition(chosen).recip());
    let frame = Frame::congruence(&sample.scales);
    let expected = frame.apply(&sample.planted.gradient(Function::at(chosen.value), &weights));
    // The gap and both vectors each carry the condition once.
    let bound = stable(dtype, n, 3.0 * condition(chosen));
    Loss {
        a: sample.a,
        weights,
        columns: columns(chosen),
        gradient: Target { expected, frame, bound },
    }
}

fn check_gradients<F: Frontend>(frontend: &F, kinds: &[Kind], is_repeated: bool) {
    sweep(
        kinds,
        |kind, draw| loss(kind, draw, is_repeated),
        |dtype, losses: &[Loss]| {
            let (batch, weights): (Vec<Dense>, Vec<Dense>) =
                losses.iter().map(|loss| (loss.a.clone(), loss.weights.clone())).unzip();
            let a = frontend.upload(&batch, dtype);
            let gradients =
                projector::of_eigh(frontend, &a, &weights, |index, j| losses[index].columns[j]);
            losses
                .iter()
                .zip(&gradients)
                .map(|(loss, actual)| loss.gradient.faults(actual))
                .collect()
        },
    );
}

fn projectors_on_clusters_have_their_gradients<F: Frontend>(frontend: &F) {
    check_gradients(frontend, &[Ties, LowRank, PaddedWithLarge, PaddedWithZeros, RankOne], true);
}

fn simple_vectors_have_their_gradients<F: Frontend>(frontend: &F) {
    let kinds = [
        PaddedWithLarge,
        Graded,
        Ties,
        LowRank,
        PaddedWithZeros,
        Covariance(1e7),
        Covariance(1e2),
        Half,
    ];
    check_gradients(frontend, &kinds, false);
}
