//! Shapes, dtypes, statuses and misuse, as a Burn user meets them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::tensor::{DType, Device, Tensor, TensorData};
use eigencube::prelude::*;
use eigencube::{Error, Hermitian, MAX_ORDER};

use crate::support::dense::{Dense, Dtype, entries};
use crate::support::judge::{assert_decomposes, completed};
use crate::support::on_each_device;
use crate::support::samples::Kind;
use crate::support::subject::Solved;
use crate::support::tensors::{download, scalars, upload};

on_each_device!(
    every_rank_keeps_its_batch_dimensions,
    empty_batches_and_empty_matrices_work,
    views_give_the_results_of_their_copies,
    the_input_is_left_alone,
    half_precision_is_widened_and_rounded_back,
    half_precision_overflow_is_a_failure,
    status_names_the_first_failure,
    select_replaces_failed_outputs,
    misuse_names_its_cause,
);

fn random(count: u64, n: usize, dtype: Dtype, device: &Device) -> Complex<Tensor<3>> {
    upload(
        &(0..count).map(|seed| Kind::Random.sample(dtype, n, seed)).collect::<Vec<_>>(),
        dtype,
        device,
    )
}

/// Views exist for every rank, so code that is generic over it can make them.
fn lower<const D: usize>(a: Tensor<D>) -> Hermitian<Tensor<D>> {
    a.hermitian(Uplo::Lower)
}

fn every_rank_keeps_its_batch_dimensions(device: Device) {
    let a = random(6, 3, Dtype::C64, &device);
    let flat = scalars(&a.re.clone().eigh().values);

    let single = lower(a.re.clone().narrow(0, 0, 1).reshape([3, 3])).eigh();
    assert_eq!(
        (single.values.dims(), single.vectors.dims(), single.status.ok().dims()),
        ([3], [3, 3], [1, 1])
    );
    assert_eq!(scalars(&single.values), flat[..3]);

    let Eigh { values, vectors, status, .. } = a.re.clone().reshape([2, 1, 3, 1, 3, 3]).eigh();
    assert_eq!((values.dims(), vectors.dims()), ([2, 1, 3, 1, 3], [2, 1, 3, 1, 3, 3]));
    assert_eq!(status.ok().dims(), [2, 1, 3, 1, 1, 1]);
    assert_eq!(scalars(&values), flat);

    assert_eq!(a.re.clone().reshape([1, 2, 3, 3, 3]).eigvalsh().dims(), [1, 2, 3, 3]);
    let nested =
        Complex::new(a.re.clone().reshape([2, 3, 3, 3]), a.im.clone().reshape([2, 3, 3, 3])).eigh();
    assert_eq!((nested.values.dims(), nested.vectors.im.dims()), ([2, 3, 3], [2, 3, 3, 3]));
    assert_eq!(scalars(&nested.vectors.im), scalars(&a.eigh().vectors.im));
}

fn empty_batches_and_empty_matrices_work(device: Device) {
    let device = device.autodiff();
    for [count, n] in [[0, 3], [0, 200], [3, 0], [0, 0]] {
        let a = Tensor::<3>::zeros([count, n, n], &device).require_grad();
        let Eigh { values, vectors, status, .. } = a.clone().eigh();
        assert_eq!((values.dims(), vectors.dims()), ([count, n], [count, n, n]));
        assert_eq!((status.to_vec(), status.check()), (vec![None; count], Ok(())));
        assert_eq!(status.ok().dims(), [count, 1, 1]);
        let loss = status.select(values.clone(), values).sum() + vectors.sum();
        assert_eq!(a.grad(&loss.backward()).unwrap().dims(), [count, n, n]);

        let complex = Complex::new(a.clone(), a);
        assert_eq!(complex.clone().eigvalsh().dims(), [count, n]);
        assert_eq!(complex.eigh().vectors.im.dims(), [count, n, n]);
    }
}

fn views_give_the_results_of_their_copies(device: Device) {
    type View = fn(Tensor<4>) -> Tensor<4>;
    let views: [(&str, View); 7] = [
        ("transposed", |a| a.transpose()),
        ("batch swapped", |a| a.swap_dims(0, 1)),
        ("batch sliced", |a| a.narrow(1, 1, 2)),
        ("corner sliced", |a| {
            a.clone().narrow(2, 1, a.dims()[2] - 1).narrow(3, 0, a.dims()[3] - 1)
        }),
        ("flipped", |a| a.flip([0, 3])),
        ("batch broadcast", |a| a.narrow(0, 1, 1).narrow(1, 2, 1).expand([2, 2, -1, -1])),
        ("row broadcast", |a| a.clone().narrow(2, 1, 1).expand(a.shape())),
    ];
    for n in [4, 13] {
        let Complex { re, im } = random(6, n, Dtype::C64, &device);
        // Not Hermitian, so that reading the wrong triangle shows.
        let (re, im) = ((re + im.clone()).reshape([2, 3, n, n]), im.exp().reshape([2, 3, n, n]));
        for (name, view) in views {
            let a = Complex::new(view(re.clone()), view(im.clone()));
            let real = a.re.clone().eigh();
            let complex = a.clone().eigh();
            let checks = [
                (Dtype::F32, None, &real.values, &real.vectors, None, &real.status),
                (
                    Dtype::C64,
                    Some(&a.im),
                    &complex.values,
                    &complex.vectors.re,
                    Some(&complex.vectors.im),
                    &complex.status,
                ),
            ];
            for (dtype, a_im, values, re, im, status) in checks {
                let solved =
                    Solved::batch(&scalars(values), Some(download(re, im)), status.to_vec());
                for (a, solved) in download(&a.re, a_im).iter().zip(&solved) {
                    assert_decomposes(
                        &completed(a, Uplo::Lower),
                        solved,
                        dtype,
                        &format!("{name}, {dtype:?}, order {n}"),
                    );
                }
            }
        }
    }
}

fn the_input_is_left_alone(device: Device) {
    for n in [3, 13, 131] {
        let a = random(2, n, Dtype::F32, &device).re;
        let before = scalars(&a);
        a.clone().eigh().status.check().unwrap();
        assert_eq!(scalars(&a), before);
    }
}

fn half_precision_is_widened_and_rounded_back(device: Device) {
    let device = device.autodiff();
    for (half, epsilon) in [(DType::F16, 2f64.powi(-10)), (DType::BF16, 2f64.powi(-7))] {
        // Software Vulkan cannot even store bf16.
        if half == DType::BF16 && cfg!(feature = "vulkan") && !device.supports_dtype(half) {
            eprintln!("{device:?} has no bf16, so only f16 is checked on it");
            continue;
        }
        let data = random(2, 5, Dtype::F32, &Device::flex()).re.into_data();
        let a = Tensor::<3>::from_data(data, (&device, half)).require_grad();
        let Eigh { values, vectors, .. } = a.clone().eigh();
        assert_eq!([values.dtype(), vectors.dtype(), a.clone().eigvalsh().dtype()], [half; 3]);
        let wide = a.clone().cast(DType::F32).eigh();
        for (narrow, wide) in
            [(scalars(&values), scalars(&wide.values)), (scalars(&vectors), scalars(&wide.vectors))]
        {
            approx::assert_relative_eq!(
                narrow[..],
                wide[..],
                max_relative = epsilon,
                epsilon = 1e-7
            );
        }

        // The trace has the identity as its gradient.
        let grad = a.grad(&values.sum().backward()).unwrap();
        assert_eq!(grad.dtype(), half);
        for grad in download(&grad, None) {
            assert!(entries(&(grad - Dense::identity(5, 5))).all(|error| error.norm() <= epsilon));
        }
    }
}

fn half_precision_overflow_is_a_failure(device: Device) {
    let data =
        TensorData::from([[[40000.0, 40000.0], [40000.0, 40000.0]], [[40000.0, 0.0], [0.0, 1.0]]]);
    let Outcome { value, status, .. } =
        Tensor::<3>::from_data(data, (&device, DType::F16)).eigvalsh_with_status();
    assert_eq!(status.to_vec(), [Some(Failure::NonFinite), None]);
    let values = scalars(&value);
    assert!(values[..2].iter().all(|value| value.is_nan()));
    assert_eq!(values[2..], [1.0, 40000.0]);
}

/// Four matrices of order 1, of which the middle two fail.
fn partly_failing(device: &Device) -> Tensor<4> {
    Tensor::from_data([[[[2.0]], [[f32::NAN]]], [[[f32::INFINITY]], [[5.0]]]], device)
}

fn status_names_the_first_failure(device: Device) {
    let status = partly_failing(&device).eigh().status;
    let ok: Vec<bool> = status.ok().to_data().iter().collect();
    assert_eq!(ok, [true, false, false, true]);

    let error = status.check().unwrap_err();
    assert!(matches!(
        error,
        Error::Failed {
            op: "eigh",
            index: 1,
            failure: Failure::NonFinite,
            failed: 2,
            total: 4,
            ..
        }
    ));
    let message = error.to_string();
    for part in ["eigh", "matrix 1", "NaN or infinity", "scale it down"] {
        assert!(message.contains(part), "{message}");
    }
}

fn select_replaces_failed_outputs(device: Device) {
    let a = partly_failing(&device);
    let Eigh { values, vectors, status, .. } = Complex::new(a.clone(), a.zeros_like()).eigh();
    let per_matrix = values.clone().reshape([2, 2]);
    assert_eq!(
        scalars(&status.select(values, Tensor::full([1, 1, 1], -1.0, &device))),
        [2.0, -1.0, -1.0, 5.0]
    );
    assert_eq!(
        scalars(&status.select(per_matrix, Tensor::from_data([[7.0, 8.0]], &device))),
        [2.0, 8.0, 7.0, 5.0]
    );

    let vectors = status.select(vectors, Complex::new(a.zeros_like(), a.ones_like()));
    assert_eq!(
        (scalars(&vectors.re), scalars(&vectors.im)),
        (vec![1.0, 0.0, 0.0, 1.0], vec![0.0, 1.0, 1.0, 0.0])
    );
}

#[track_caller]
fn assert_panics<T>(call: impl FnOnce() -> T, parts: &[&str]) {
    let payload = catch_unwind(AssertUnwindSafe(call)).err().expect("the call should panic");
    let message = payload.downcast_ref::<String>().expect("the panic should have a message");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

fn misuse_names_its_cause(device: Device) {
    let zeros = |dims: [usize; 3]| Tensor::<3>::zeros(dims, &device);
    let square = zeros([2, 3, 3]);
    let pair = |dims| Complex::new(zeros(dims), zeros(dims));

    assert_panics(|| zeros([2, 3, 4]).eigh(), &["eigh:", "[2, 3, 4]", "square"]);
    assert_panics(|| pair([0, 3, 4]).eigvalsh(), &["eigvalsh:", "[0, 3, 4]", "square"]);
    assert_panics(|| zeros([0, MAX_ORDER + 1, MAX_ORDER + 1]).eigh(), &["16385", "at most 16384"]);
    assert_panics(
        || Complex::new(square.clone(), zeros([1, 3, 3])).eigh(),
        &["imaginary", "[2, 3, 3]", "[1, 3, 3]"],
    );
    assert_panics(
        || Complex::new(square.clone(), square.clone().cast(DType::F64)).eigh(),
        &["dtype", "F32", "F64"],
    );
    assert_panics(|| lower(square.clone()).tie_tolerance(f64::NAN), &["tie_tolerance", "NaN"]);
    assert_panics(|| pair([2, 3, 4]).matmul(pair([2, 3, 4])), &["matmul:", "[2, 3, 4]"]);
    assert_panics(|| pair([2, 3, 3]).matmul(pair([3, 3, 3])), &["matmul:", "broadcast"]);
    let status = square.clone().eigh().status;
    assert_panics(
        || status.select(zeros([3, 3, 3]), square.clone()),
        &["select:", "[3, 3, 3]", "[2]"],
    );

    if device != Device::flex() {
        let elsewhere = square.clone().to_device(&Device::flex());
        assert_panics(|| Complex::new(square.clone(), elsewhere).eigh(), &["device", "Flex"]);
        assert_panics(
            || zeros([1, 1, 1]).expand([9, 16384, 16384]).eigh(),
            &["too large", "split the batch"],
        );
    }
}
