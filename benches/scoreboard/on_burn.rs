//! Burn's default device, and a training step on it.

use burn::tensor::{Device, Tensor};
use eigencube::prelude::*;
use eigencube_testkit::frontend::burn::Burn;

use crate::Op;

pub fn frontend() -> Burn {
    Burn(Device::default())
}

/// The gradient of the loss of `peers.py`: the sum of every output's magnitudes.
pub fn gradient(op: Op, a: &Tensor<3>) -> Tensor<3> {
    let loss = match op {
        Op::Eigh => {
            let Eigh { values, vectors, .. } = a.clone().eigh();
            sum_of_magnitudes(values) + sum_of_magnitudes(vectors)
        }
        Op::Svd => {
            let Svd { u, values, vh, .. } = a.clone().svd();
            sum_of_magnitudes(u) + sum_of_magnitudes(values) + sum_of_magnitudes(vh)
        }
        Op::Polar => sum_of_magnitudes(a.clone().nearest_orthogonal()),
        Op::Logm => sum_of_magnitudes(a.clone().logm()),
        Op::Sqrtm => sum_of_magnitudes(a.clone().sqrtm()),
        Op::Expm => sum_of_magnitudes(a.clone().expm()),
        Op::HermitianLogm => sum_of_magnitudes(a.clone().hermitian(Uplo::Lower).logm()),
        other => unreachable!("no gradient of {other:?} is timed"),
    };
    a.grad(&loss.backward()).expect("the loss depends on the input")
}

/// Flattened, because Burn pads short rows and then cannot vectorise over them.
fn sum_of_magnitudes<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    tensor.reshape([-1]).abs().sum()
}

pub fn matmul(a: &Tensor<3>) -> Tensor<3> {
    a.clone().matmul(a.clone())
}
