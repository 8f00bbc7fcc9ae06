//! Gradients against finite differences and closed forms.

use eigencube::Uplo;
use eigencube_testkit::assertions::assert_close;
use eigencube_testkit::dense::{Dense, Dtype, entries, gaussian, hermitian_part, map};
use eigencube_testkit::frontend::{Float, Frontend, Operand, Request};
use eigencube_testkit::layout::Layout;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::hermitian::{Kind, with_spectrum};
use faer::Mat;
use rand::SeedableRng;
use rand::rngs::StdRng;

on_each_frontend!(
    match_finite_differences,
    sum_over_a_broadcast_batch,
    single_precision_matches_double,
    exact_for_a_projector_on_repeated_eigenvalues,
    finite_for_any_loss_at_repeated_eigenvalues,
    tie_tolerance_decides_what_is_a_tie,
    failed_matrices_get_exactly_zero,
    shared_weights_train_past_a_failed_matrix,
);

/// Which outputs a loss sees.
#[derive(Clone, Copy, Debug)]
pub enum Sees {
    Both,
    Vectors,
    ValuesOfEigh,
    Eigvalsh,
}

/// The terms of a linear loss with arbitrary weights, so that it depends on each column's phase.
pub fn loss<F: Frontend>(
    frontend: &F,
    a: &Operand<F::Tensor>,
    uplo: Uplo,
    sees: Sees,
) -> Vec<F::Tensor> {
    let [count, n, _] = F::dims(&a.re);
    let rng = &mut StdRng::seed_from_u64(9);
    let mut weighted = |output: &F::Tensor| {
        let rows = F::dims(output)[1];
        let weights = entries(&Dtype::F32.round(&gaussian(rng, Dtype::F64, count * rows, n)))
            .map(|x| x.re)
            .collect();
        F::mul(output, &frontend.constant(weights, [count, rows, n], F::float(output)))
    };
    let with_vectors = !matches!(sees, Sees::Eigvalsh);
    let outputs = F::eigh(a, Request { uplo, with_vectors, ..Request::EIGH });
    let mut terms = Vec::new();
    if !matches!(sees, Sees::Vectors) {
        terms.push(weighted(&F::as_rows(&outputs.values)));
    }
    if matches!(sees, Sees::Both | Sees::Vectors) {
        terms.extend(outputs.vectors.unwrap().parts().map(weighted));
    }
    terms
}

pub fn gradient<F: Frontend>(
    frontend: &F,
    batch: &[Dense],
    dtype: Dtype,
    terms: impl Fn(&Operand<F::Tensor>) -> Vec<F::Tensor>,
) -> Vec<Dense> {
    let leaf = frontend.upload(batch, dtype).map(F::variable);
    F::gradient(&terms(&leaf), &leaf)
}

/// Two matrices whose eigenvalues are well apart.
pub fn separated(dtype: Dtype, n: usize) -> Vec<Dense> {
    many_separated(dtype, 2, n)
}

fn many_separated(dtype: Dtype, count: usize, n: usize) -> Vec<Dense> {
    let rng = &mut StdRng::seed_from_u64(n as u64);
    let spectrum: Vec<_> = (0..n).map(|i| i as f64 - 0.4 * n as f64).collect();
    (0..count).map(|_| dtype.round(&with_spectrum(rng, dtype, &spectrum))).collect()
}

fn match_finite_differences<F: Frontend>(frontend: &F) {
    const STEP: f64 = 1e-5;
    let rng = &mut StdRng::seed_from_u64(0);
    // The long batch fills two cubes of the thread tier, and part of a third.
    let shapes = [
        (2, 1, Uplo::Lower),
        (131, 3, Uplo::Upper),
        (2, 4, Uplo::Lower),
        (2, 13, Uplo::Upper),
        (2, 70, Uplo::Lower),
    ];
    for dtype in [Dtype::F64, Dtype::C128] {
        for (round, (count, n, uplo)) in shapes.into_iter().enumerate() {
            let batch = many_separated(dtype, count, n);
            // Over the rounds, each loss meets each layout.
            let layouts = Layout::ALL.into_iter().cycle().skip(round);
            for (sees, layout) in [Sees::Both, Sees::Vectors, Sees::ValuesOfEigh, Sees::Eigvalsh]
                .into_iter()
                .zip(layouts)
            {
                let context = format!("{dtype:?}, order {n}, {sees:?}, {layout:?}");
                let grads =
                    layout.viewed(&gradient(frontend, &layout.stored(&batch), dtype, |stored| {
                        loss(frontend, &stored.map(|part| layout.view::<F>(part)), uplo, sees)
                    }));
                assert!(
                    grads.iter().all(|grad| *grad == grad.adjoint().to_owned()),
                    "{context}: not Hermitian"
                );

                let directions: Vec<_> =
                    (0..count).map(|_| hermitian_part(&gaussian(rng, dtype, n, n))).collect();
                let at = |step: f64| {
                    let moved: Vec<_> = batch
                        .iter()
                        .zip(&directions)
                        .map(|(a, e)| a + map(e, |x| x * step))
                        .collect();
                    loss(frontend, &frontend.upload(&moved, dtype), uplo, sees)
                        .iter()
                        .flat_map(F::scalars)
                        .sum::<f64>()
                };
                let numeric = (at(STEP) - at(-STEP)) / (2.0 * STEP);
                let products =
                    grads.iter().flat_map(entries).zip(directions.iter().flat_map(entries));
                let analytic: f64 = products.map(|(g, e)| (g.conj() * e).re).sum();
                let close =
                    approx::relative_eq!(analytic, numeric, epsilon = 1e-7, max_relative = 1e-6);
                assert!(close, "{context}: {analytic} against {numeric}");
            }
        }
    }
}

fn sum_over_a_broadcast_batch<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F64, Dtype::C128] {
        let a = separated(dtype, 4).remove(0);
        let terms = |a: &Operand<F::Tensor>| loss(frontend, a, Uplo::Lower, Sees::Both);
        let copies = gradient(frontend, &[a.clone(), a.clone()], dtype, terms);
        let broadcast = gradient(frontend, &[a], dtype, |a| {
            terms(&a.map(|part| F::broadcast(part, [2, 4, 4])))
        });
        assert_close(&broadcast, &[&copies[0] + &copies[1]], 1e-14, &format!("{dtype:?}"));
    }
}

/// A product rounded to TF32 would be off by 1e-3.
fn single_precision_matches_double(frontend: &impl Frontend) {
    for (single, double) in [(Dtype::F32, Dtype::F64), (Dtype::C64, Dtype::C128)] {
        for n in [2, 3, 4, 5, 6, 7, 32] {
            let batch = separated(single, n);
            let of = |dtype| {
                gradient(frontend, &batch, dtype, |a| loss(frontend, a, Uplo::Lower, Sees::Both))
            };
            assert_close(&of(single), &of(double), 5e-5, &format!("{single:?}, order {n}"));
        }
    }
}

fn exact_for_a_projector_on_repeated_eigenvalues<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F64, Dtype::C128] {
        let rng = &mut StdRng::seed_from_u64(1);
        let a = with_spectrum(rng, dtype, &[1.0, 1.0, 3.0, 3.0]);
        let g = hermitian_part(&gaussian(rng, dtype, 4, 4));
        // The loss tr(G P), for the projector P = U Uᴴ on the lower pair, has the gradient 2 G U in U.
        let grads = gradient(frontend, std::slice::from_ref(&a), dtype, |a| {
            let low =
                F::eigh(a, Request::EIGH).vectors.unwrap().map(|part| F::narrow(part, 2, 0, 2));
            let weights =
                frontend.upload(&[map(&(&g * &F::download(&low)[0]), |x| x * 2.0)], dtype);
            low.parts().zip(weights.parts()).map(|(part, weights)| F::mul(part, weights)).collect()
        });
        // Here P = (3I − A)/2, and perturbation theory gives (P G Q + Q G P)/(1 − 3) with Q = I − P.
        let identity = Dense::identity(4, 4);
        let p = map(&(map(&identity, |x| x * 3.0) - &a), |x| x / 2.0);
        let q = &identity - &p;
        assert_close(
            &grads,
            &[map(&(&p * &g * &q + &q * &g * &p), |x| x / -2.0)],
            1e-12,
            &format!("{dtype:?}"),
        );
    }
}

fn finite_for_any_loss_at_repeated_eigenvalues(frontend: &impl Frontend) {
    for dtype in Dtype::ALL {
        for n in [3, 13] {
            let mut batch = [Kind::Zero, Kind::Clustered, Kind::RankDeficient]
                .map(|kind| kind.sample(dtype, n, 0))
                .to_vec();
            batch.push(Mat::identity(n, n));
            let grads =
                gradient(frontend, &batch, dtype, |a| loss(frontend, a, Uplo::Lower, Sees::Both));
            assert!(grads.iter().flat_map(entries).all(|x| x.is_finite()), "{dtype:?}, order {n}");
        }
    }
}

fn tie_tolerance_decides_what_is_a_tie<F: Frontend>(frontend: &F) {
    let coupling_gradient = |tolerance: f64| {
        let a = Operand::real(F::variable(&frontend.constant(
            vec![1.0, 0.0, 0.0, 1.125],
            [1, 2, 2],
            Float::F32,
        )));
        let vectors = F::eigh(&a, Request { tie_tolerance: Some(tolerance), ..Request::EIGH })
            .vectors
            .unwrap()
            .re;
        F::gradient(&[F::narrow(&F::narrow(&vectors, 1, 0, 1), 2, 1, 1)], &a)[0][(0, 1)].re
    };
    // V₀₁ = a₀₁/gap, shared between the entry and its transpose.
    approx::assert_relative_eq!(coupling_gradient(0.1), 4.0, max_relative = 1e-6);
    assert_eq!(coupling_gradient(0.12), 0.0);
}

fn failed_matrices_get_exactly_zero(frontend: &impl Frontend) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::C128, 13)] {
        let clean = separated(dtype, n);
        let mut spoiled = clean.clone();
        spoiled[0][(1, 0)] = f64::NAN.into();
        for sees in [Sees::Both, Sees::Eigvalsh] {
            let of =
                |batch| gradient(frontend, batch, dtype, |a| loss(frontend, a, Uplo::Lower, sees));
            assert_eq!(
                of(&spoiled),
                [Mat::zeros(n, n), of(&clean).remove(1)],
                "{dtype:?}, {sees:?}"
            );
        }
    }
}

fn shared_weights_train_past_a_failed_matrix<F: Frontend>(frontend: &F) {
    let (dtype, n) = (Dtype::F64, 5);
    let weight_gradient = |data: &[Dense]| {
        gradient(frontend, &[Kind::Random.sample(dtype, n, 5)], dtype, |weights| {
            let shared = F::mul(&weights.re, &F::transpose(&weights.re));
            let outputs = F::eigh(
                &frontend.upload(data, dtype).map(|data| F::add(data, &shared)),
                Request::EIGH,
            );
            let zero = Operand::real(frontend.zeros([1, 1, 1]));
            let selected = |output| F::select(&outputs.status, &output, &zero).unwrap().re;
            let (values, vectors) = (
                selected(Operand::real(F::as_rows(&outputs.values))),
                selected(outputs.vectors.clone().unwrap()),
            );
            // The weights come in again, after the op.
            vec![F::mul(&F::mul(&F::mul(&vectors, &vectors), &values), &weights.re)]
        })
    };
    let good = separated(dtype, n);
    let with_bad = [good[0].clone(), map(&good[0], |_| f64::INFINITY.into()), good[1].clone()];
    assert_close(&weight_gradient(&with_bad), &weight_gradient(&good), 1e-12, "shared weights");
}
