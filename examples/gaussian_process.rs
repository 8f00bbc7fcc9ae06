//! Gaussian process regression, which learns its length scales by their marginal likelihood.
//!
//! ```text
//! cargo run --release --example gaussian_process   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Rasmussen and Williams, *Gaussian Processes for Machine Learning* (2006), Algorithm 2.1.

use burn::module::Param;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

const NOISE_VARIANCE: f64 = 0.01;

/// Twice the negative log-likelihood of each process, less a constant. `x` is `[processes, points, features]`, `y` is
/// `[processes, points]`, and the `log_lengths` are `[processes, 1, features]`.
pub fn losses(x: Tensor<3>, y: Tensor<2>, log_lengths: Tensor<3>) -> Tensor<1> {
    let (x, noise) =
        (x / log_lengths.exp(), Tensor::eye(y.dims()[1], &y.device()) * NOISE_VARIANCE);
    let gaps = x.clone().unsqueeze_dim::<4>(2) - x.unsqueeze_dim(1);
    let kernel = (gaps.square().sum_dim(3).squeeze_dim::<3>(3) * -0.5).exp() + noise.unsqueeze();

    let factor = kernel.cholesky();
    (factor.solve_vector(y.clone()) * y).sum_dim(1).flatten(0, 1) + factor.logdet().flatten(0, 2)
}

fn main() {
    let device = Device::default().autodiff();
    let x = Tensor::<3>::random([1, 256, 3], Distribution::Uniform(-2.0, 2.0), &device);
    // The first feature matters most, and the last not at all.
    let y = (x.clone() * Tensor::from_data([[[3.0, 1.0, 0.0]]], &device))
        .sin()
        .sum_dim(2)
        .squeeze_dim::<2>(2);
    let y = y.random_like(Distribution::Normal(0.0, NOISE_VARIANCE.sqrt())) + y;

    let mut log_lengths = Param::from_tensor(Tensor::<3>::zeros([1, 1, 3], &device));
    let mut optimizer = AdamConfig::new().init();
    for step in 0..=100 {
        let loss = losses(x.clone(), y.clone(), log_lengths.val()).sum();
        let gradients = GradientsParams::from_grads(loss.backward(), &log_lengths);
        log_lengths = optimizer.step(0.1, log_lengths, gradients);
        if step % 20 == 0 {
            let lengths: Vec<f32> = log_lengths.val().exp().into_data().iter().collect();
            println!(
                "step {step:3}  loss {:8.1}  lengths {lengths:.2?}",
                loss.into_scalar::<f32>()
            );
        }
    }
}

#[test]
fn it_agrees_with_pytorch() {
    let twin = eigencube_testkit::twins::Twin("gaussian_process");
    let log_lengths = twin.input("log_lengths").require_grad();
    let losses = losses(twin.input("x"), twin.input("y"), log_lengths.clone());
    twin.assert_agrees("gradient", log_lengths.grad(&losses.clone().sum().backward()).unwrap());
    twin.assert_agrees("losses", losses);
}
