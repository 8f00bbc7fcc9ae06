//! Arithmetic on complex tensors, against the same arithmetic on the host.

use burn::tensor::{Device, Tensor};
use eigencube::prelude::*;
use faer::{Mat, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::dense::{Dense, Dtype, gaussian};
use crate::support::on_each_device;
use crate::support::tensors::{download, scalars, upload};

on_each_device!(entrywise_arithmetic, matmul_broadcasts_and_differentiates, abs_survives_extremes);

const DTYPE: Dtype = Dtype::C64;

fn sample(seed: u64, rows: usize, cols: usize) -> Dense {
    DTYPE.round(&gaussian(&mut StdRng::seed_from_u64(seed), DTYPE, rows, cols))
}

#[track_caller]
fn assert_equals(actual: &Complex<Tensor<3>>, expected: &[Dense]) {
    let actual = download(&actual.re, Some(&actual.im));
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        let error = (actual - expected).norm_l2() / expected.norm_l2();
        assert!(error <= 4.0 * DTYPE.epsilon(), "error {error:e}");
    }
}

fn entrywise_arithmetic(device: Device) {
    let (a, b) = (sample(0, 2, 3), sample(1, 2, 3));
    let [x, y] = [&a, &b].map(|matrix| || upload(std::slice::from_ref(matrix), DTYPE, &device));
    let zip = |f: fn(c64, c64) -> c64| [Mat::from_fn(2, 3, |i, j| f(a[(i, j)], b[(i, j)]))];
    assert_equals(&x().add(y()), &zip(|a, b| a + b));
    assert_equals(&x().sub(y()), &zip(|a, b| a - b));
    assert_equals(&x().mul(y()), &zip(|a, b| a * b));
    assert_equals(&x().conj(), &zip(|a, _| a.conj()));
    assert_equals(&x().adjoint(), &[a.adjoint().to_owned()]);
    assert_equals(&Complex::new(x().abs(), x().im.zeros_like()), &zip(|a, _| a.norm().into()));
}

fn matmul_broadcasts_and_differentiates(device: Device) {
    let device = device.autodiff();
    let (a, b, g) = (
        [sample(0, 33, 20), sample(1, 33, 20)],
        [sample(2, 20, 7)],
        [sample(3, 33, 7), sample(4, 33, 7)],
    );
    let [x, y] = [&a[..], &b].map(|batch| {
        let Complex { re, im } = upload(batch, DTYPE, &device);
        Complex::new(re.require_grad(), im.require_grad())
    });
    let product = x.clone().matmul(y.clone());
    assert_equals(&product, &[&a[0] * &b[0], &a[1] * &b[0]]);

    let grads = product.mul(upload(&g, DTYPE, &device).conj()).re.sum().backward();
    let grad = |z: Complex<Tensor<3>>| {
        Complex::new(z.re.grad(&grads).unwrap(), z.im.grad(&grads).unwrap())
    };
    assert_equals(&grad(x), &[&g[0] * b[0].adjoint(), &g[1] * b[0].adjoint()]);
    assert_equals(&grad(y), &[a[0].adjoint() * &g[0] + a[1].adjoint() * &g[1]]);
}

fn abs_survives_extremes(device: Device) {
    let device = device.autodiff();
    let re = Tensor::<1>::from_data([0.0, 3e30, -3e-30, f32::NEG_INFINITY], &device).require_grad();
    let im = Tensor::<1>::from_data([0.0, 4e30, 4e-30, 1.0], &device).require_grad();
    let modulus = Complex::new(re.clone(), im.clone()).abs();
    let expected = [0.0, 5e30, 5e-30, f64::INFINITY];
    approx::assert_relative_eq!(
        scalars(&modulus)[..],
        expected,
        epsilon = 0.0,
        max_relative = 1e-6
    );

    let grads = modulus.sum().backward();
    approx::assert_abs_diff_eq!(
        scalars(&re.grad(&grads).unwrap())[..],
        [0.0, 0.6, -0.6, -1.0],
        epsilon = 1e-6
    );
    approx::assert_abs_diff_eq!(
        scalars(&im.grad(&grads).unwrap())[..],
        [0.0, 0.8, 0.8, 0.0],
        epsilon = 1e-6
    );
}
