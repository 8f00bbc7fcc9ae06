//! Gradients against finite differences and closed forms.

use burn::tensor::{DType, Device, Tensor};
use eigencube::prelude::*;
use faer::Mat;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::dense::{Dense, Dtype, entries, gaussian, hermitian_part, map};
use crate::support::on_each_device;
use crate::support::samples::{Kind, with_spectrum};
use crate::support::tensors::{download, upload};

on_each_device!(
    match_finite_differences,
    single_precision_matches_double,
    checkpointing_changes_nothing,
    exact_for_a_projector_on_repeated_eigenvalues,
    finite_for_any_loss_at_repeated_eigenvalues,
    tie_tolerance_decides_what_is_a_tie,
    failed_matrices_get_exactly_zero,
    shared_weights_train_past_a_failed_matrix,
);

type Pair = Complex<Tensor<3>>;

/// Which outputs a loss sees.
#[derive(Clone, Copy, Debug)]
enum Sees {
    Both,
    Vectors,
    ValuesOfEigh,
    Eigvalsh,
}

/// A real batch is decomposed as a real tensor, and given a zero imaginary part afterwards.
fn eigh(a: Pair, dtype: Dtype, uplo: Uplo) -> (Tensor<2>, Pair) {
    if dtype.is_complex() {
        let Eigh { values, vectors, .. } = a.hermitian(uplo).eigh();
        (values, vectors)
    } else {
        let Eigh { values, vectors, .. } = a.re.hermitian(uplo).eigh();
        (values, Complex::new(vectors, a.im.zeros_like()))
    }
}

/// A linear loss with arbitrary weights, so that it depends on each column's phase.
fn loss(a: Pair, dtype: Dtype, uplo: Uplo, sees: Sees) -> Tensor<1> {
    let [count, n, _] = a.re.dims();
    let rng = &mut StdRng::seed_from_u64(9);
    let weights: Vec<_> = (0..count).map(|_| gaussian(rng, Dtype::C128, n, n)).collect();
    let weights = upload(&weights, dtype, &a.re.device());
    let of_values =
        |values: Tensor<2>| (values * weights.im.clone().narrow(1, 0, 1).reshape([count, n])).sum();
    let of_vectors = |v: Pair| (v.re * weights.re.clone() + v.im * weights.im.clone()).sum();
    match sees {
        Sees::Eigvalsh if dtype.is_complex() => of_values(a.hermitian(uplo).eigvalsh()),
        Sees::Eigvalsh => of_values(a.re.hermitian(uplo).eigvalsh()),
        Sees::ValuesOfEigh => of_values(eigh(a, dtype, uplo).0),
        Sees::Vectors => of_vectors(eigh(a, dtype, uplo).1),
        Sees::Both => {
            let (values, vectors) = eigh(a, dtype, uplo);
            of_values(values) + of_vectors(vectors)
        }
    }
}

/// `device` must have autodiff.
fn gradient(
    batch: &[Dense],
    dtype: Dtype,
    device: &Device,
    loss: impl Fn(Pair) -> Tensor<1>,
) -> Vec<Dense> {
    let Complex { re, im } = upload(batch, dtype, device);
    let a = Complex::new(re.require_grad(), im.require_grad());
    let grads = loss(a.clone()).backward();
    let im = dtype.is_complex().then(|| a.im.grad(&grads).unwrap());
    download(&a.re.grad(&grads).unwrap(), im.as_ref())
}

/// Two matrices whose eigenvalues are well apart.
fn separated(dtype: Dtype, n: usize) -> Vec<Dense> {
    let rng = &mut StdRng::seed_from_u64(n as u64);
    let spectrum: Vec<_> = (0..n).map(|i| i as f64 - 0.4 * n as f64).collect();
    (0..2).map(|_| dtype.round(&with_spectrum(rng, dtype, &spectrum))).collect()
}

#[track_caller]
fn assert_close(actual: &[Dense], expected: &[Dense], tolerance: f64, context: &str) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        let error = (actual - expected).norm_l2();
        assert!(
            error <= tolerance * expected.norm_l2(),
            "{context}: error {error:e} in {:e}",
            expected.norm_l2()
        );
    }
}

fn match_finite_differences(device: Device) {
    const STEP: f64 = 1e-5;
    let rng = &mut StdRng::seed_from_u64(0);
    for dtype in [Dtype::F64, Dtype::C128] {
        for (n, uplo) in [
            (1, Uplo::Lower),
            (3, Uplo::Upper),
            (4, Uplo::Lower),
            (13, Uplo::Upper),
            (70, Uplo::Lower),
        ] {
            let batch = separated(dtype, n);
            for sees in [Sees::Both, Sees::Vectors, Sees::ValuesOfEigh, Sees::Eigvalsh] {
                let context = format!("{dtype:?}, order {n}, {sees:?}");
                let grads = gradient(&batch, dtype, &device.clone().autodiff(), |a| {
                    loss(a, dtype, uplo, sees)
                });
                assert!(
                    grads.iter().all(|grad| *grad == grad.adjoint().to_owned()),
                    "{context}: not Hermitian"
                );

                let directions = [(); 2].map(|()| hermitian_part(&gaussian(rng, dtype, n, n)));
                let at = |step: f64| {
                    let moved: Vec<_> = batch
                        .iter()
                        .zip(&directions)
                        .map(|(a, e)| a + map(e, |x| x * step))
                        .collect();
                    loss(upload(&moved, dtype, &device), dtype, uplo, sees).into_scalar::<f64>()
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

/// A product rounded to TF32 would be off by 1e-3.
fn single_precision_matches_double(device: Device) {
    for (single, double) in [(Dtype::F32, Dtype::F64), (Dtype::C64, Dtype::C128)] {
        for n in [3, 32] {
            let batch = separated(single, n);
            let of = |dtype, device: Device| {
                gradient(&batch, dtype, &device.autodiff(), |a| {
                    loss(a, dtype, Uplo::Lower, Sees::Both)
                })
            };
            assert_close(
                &of(single, device.clone()),
                &of(double, Device::flex()),
                5e-5,
                &format!("{single:?}, order {n}"),
            );
        }
    }
}

fn checkpointing_changes_nothing(device: Device) {
    for (dtype, sees) in
        [(Dtype::F64, Sees::Both), (Dtype::C128, Sees::Vectors), (Dtype::F64, Sees::Eigvalsh)]
    {
        let batch = separated(dtype, 4);
        // Steps that checkpointing recomputes, before the decomposition and after it.
        let model = |a: Pair| {
            let input = Complex::new(a.re.square() * 2.0, a.im.clone() * a.im.abs());
            (loss(input, dtype, Uplo::Lower, sees) + 1.0).square()
        };
        let plain = gradient(&batch, dtype, &device.clone().autodiff(), model);
        let checkpointed =
            gradient(&batch, dtype, &device.clone().autodiff().gradient_checkpointing(), model);
        assert_close(&checkpointed, &plain, 1e-13, &format!("{dtype:?}, {sees:?}"));
    }
}

fn exact_for_a_projector_on_repeated_eigenvalues(device: Device) {
    for dtype in [Dtype::F64, Dtype::C128] {
        let rng = &mut StdRng::seed_from_u64(1);
        let a = with_spectrum(rng, dtype, &[1.0, 1.0, 3.0, 3.0]);
        let g = hermitian_part(&gaussian(rng, dtype, 4, 4));
        let device = device.clone().autodiff();
        // tr(G P) for the projector P on the lower pair.
        let grads = gradient(std::slice::from_ref(&a), dtype, &device, |a| {
            let vectors = eigh(a, dtype, Uplo::Lower).1;
            let low = Complex::new(vectors.re.narrow(2, 0, 2), vectors.im.narrow(2, 0, 2));
            let projector = low.clone().matmul(low.adjoint());
            projector.mul(upload(std::slice::from_ref(&g), dtype, &device).conj()).re.sum()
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

fn finite_for_any_loss_at_repeated_eigenvalues(device: Device) {
    for dtype in Dtype::ALL {
        for n in [3, 13] {
            let mut batch = [Kind::Zero, Kind::Clustered, Kind::RankDeficient]
                .map(|kind| kind.sample(dtype, n, 0))
                .to_vec();
            batch.push(Mat::identity(n, n));
            let grads = gradient(&batch, dtype, &device.clone().autodiff(), |a| {
                loss(a, dtype, Uplo::Lower, Sees::Both)
            });
            assert!(grads.iter().flat_map(entries).all(|x| x.is_finite()), "{dtype:?}, order {n}");
        }
    }
}

fn tie_tolerance_decides_what_is_a_tie(device: Device) {
    let device = device.autodiff();
    let coupling_gradient = |tolerance: f64| {
        let a = Tensor::<2>::from_data([[1.0, 0.0], [0.0, 1.125]], &device).require_grad();
        let vectors = a.clone().hermitian(Uplo::Lower).tie_tolerance(tolerance).eigh().vectors;
        let grad = a.grad(&vectors.slice([0..1, 1..2]).sum().backward()).unwrap();
        grad.slice([0..1, 1..2]).into_scalar::<f32>()
    };
    // V₀₁ = a₀₁/gap, shared between the two mirror entries.
    approx::assert_relative_eq!(coupling_gradient(0.1), 4.0, max_relative = 1e-6);
    assert_eq!(coupling_gradient(0.12), 0.0);
}

fn failed_matrices_get_exactly_zero(device: Device) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::C128, 13)] {
        let clean = separated(dtype, n);
        let mut spoiled = clean.clone();
        spoiled[0][(1, 0)] = f64::NAN.into();
        for sees in [Sees::Both, Sees::Eigvalsh] {
            let of = |batch| {
                gradient(batch, dtype, &device.clone().autodiff(), |a| {
                    loss(a, dtype, Uplo::Lower, sees)
                })
            };
            assert_eq!(
                of(&spoiled),
                [Mat::zeros(n, n), of(&clean).remove(1)],
                "{dtype:?}, {sees:?}"
            );
        }
    }
}

fn shared_weights_train_past_a_failed_matrix(device: Device) {
    let device = device.autodiff();
    let n = 5;
    let weight_gradient = |data: &[Dense]| {
        let weights = Kind::Random.sample(Dtype::F64, n, 5);
        gradient(&[weights], Dtype::F64, &device, |weights| {
            let shared = weights.re.clone().matmul(weights.re.transpose());
            let Eigh { values, vectors, status, .. } =
                (upload(data, Dtype::F64, &device).re + shared).eigh();
            let values = status.select(values, Tensor::ones([1, 1], (&device, DType::F64)));
            let vectors = status.select(vectors.clone(), vectors.zeros_like());
            (vectors.clone() * vectors.square() * values.square().unsqueeze_dim(1)).sum()
        })
    };
    let good = separated(Dtype::F64, n);
    let with_bad = [good[0].clone(), map(&good[0], |_| f64::INFINITY.into()), good[1].clone()];
    assert_close(&weight_gradient(&with_bad), &weight_gradient(&good), 1e-12, "shared weights");
}
