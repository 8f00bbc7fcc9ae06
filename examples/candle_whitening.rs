//! Learning to whiten correlated data on Candle, by descending on a loss of eigenvalues.
//!
//! ```text
//! cargo run --release --example candle_whitening --no-default-features --features candle
//! ```
//!
//! With `candle-cuda` in place of `candle` it runs on the GPU.

use candle_core::{DType, Device, Result, Tensor, Var};
use eigencube::prelude::*;

const FEATURES: usize = 16;
const STEPS: usize = 300;
const LEARNING_RATE: f64 = 0.02;

fn main() -> Result<()> {
    let device = Device::cuda_if_available(0)?;
    println!("device: {device:?}\n\nstep  condition number");
    for (step, condition) in whiten(&covariance(&device)?)?.iter().enumerate().step_by(30) {
        println!("{step:4}  {condition:16.3}");
    }
    Ok(())
}

/// Neighbouring features are correlated, as in a smooth signal.
fn covariance(device: &Device) -> Result<Tensor> {
    let entries = (0..FEATURES * FEATURES)
        .map(|at| 0.8f32.powi((at / FEATURES).abs_diff(at % FEATURES) as i32));
    Tensor::from_iter(entries, device)?.reshape((FEATURES, FEATURES))
}

/// Trains `W` until `W C Wᵀ` is the identity, and returns its condition number at each step.
///
/// All eigenvalues end up tied, and the gradient stays exact.
fn whiten(covariance: &Tensor) -> Result<Vec<f32>> {
    let weights = Var::from_tensor(&Tensor::eye(FEATURES, DType::F32, covariance.device())?)?;
    let mut conditions = Vec::new();
    for _ in 0..=STEPS {
        let whitened = weights.matmul(covariance)?.matmul(&weights.t()?)?;
        let Outcome { value: values, status, .. } = whitened.eigvalsh_with_status()?;
        let grads = values.log()?.sqr()?.sum_all()?.backward()?;
        let gradient = grads.get(&weights).expect("the loss depends on the weights");
        weights.set(&weights.sub(&(gradient * LEARNING_RATE)?)?)?;

        status.check()?;
        let values = values.to_vec1::<f32>()?;
        conditions.push(values[FEATURES - 1] / values[0]);
    }
    Ok(conditions)
}

#[test]
fn training_whitens_the_data() -> Result<()> {
    let conditions = whiten(&covariance(&Device::cuda_if_available(0)?)?)?;
    assert!(conditions[0] > 50.0 && conditions[STEPS] < 1.05, "{conditions:?}");
    Ok(())
}
