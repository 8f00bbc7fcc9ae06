//! Candle's CUDA device if there is one, and a training step on it.

use candle_core::{Device, Result, Tensor};
use eigencube::prelude::*;
use eigencube_testkit::frontend::candle::Candle;

use crate::Op;

pub fn frontend() -> Candle {
    Candle(Device::cuda_if_available(0).expect("the device should open"))
}

/// The gradient of the loss of `peers.py`: the sum of every output's magnitudes.
pub fn gradient(op: Op, a: &Tensor) -> Tensor {
    let loss = || match op {
        Op::Eigh => {
            let Eigh { values, vectors, .. } = a.eigh()?;
            sum_of_magnitudes(&values)? + sum_of_magnitudes(&vectors)
        }
        Op::Svd => {
            let Svd { u, values, vh, .. } = a.svd()?;
            (sum_of_magnitudes(&u)? + sum_of_magnitudes(&values))? + sum_of_magnitudes(&vh)
        }
        Op::Polar => sum_of_magnitudes(&a.nearest_orthogonal()?),
        Op::Logm => sum_of_magnitudes(&a.logm()?),
        Op::Sqrtm => sum_of_magnitudes(&a.sqrtm()?),
        Op::Expm => sum_of_magnitudes(&a.expm()?),
        Op::HermitianLogm => sum_of_magnitudes(&a.hermitian(Uplo::Lower)?.logm()?),
        other => unreachable!("no gradient of {other:?} is timed"),
    };
    let mut grads = loss().and_then(|loss| loss.backward()).expect("the step should run");
    grads.remove(a).expect("the loss depends on the input")
}

/// In two steps, because Candle gives each sum to a single block.
fn sum_of_magnitudes(tensor: &Tensor) -> Result<Tensor> {
    let rows = 1usize << tensor.elem_count().trailing_zeros().min(8);
    tensor.abs()?.reshape((rows, ()))?.sum(1)?.sum_all()
}

pub fn matmul(a: &Tensor) -> Tensor {
    a.matmul(a).expect("the call is valid")
}
