//! A batch of Kalman filters, which learn their dynamics from the likelihood of what they observe.
//!
//! ```text
//! cargo run --release --example kalman   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Kalman, "A new approach to linear filtering and prediction problems", J. Basic Eng. 82 (1960).

use burn::module::Param;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

/// The variance of the noise in each state and in each observation.
const NOISE: f64 = 0.1;

/// Twice the negative log-likelihood of each filter, less a constant, for `x′ = F x + noise` and `y = H x + noise`. `f` is
/// `[filters, n, n]`, `h` is `[filters, m, n]`, and the `observations` are `[filters, m, steps]`.
pub fn losses(f: Tensor<3>, h: Tensor<3>, observations: Tensor<3>) -> Tensor<1> {
    let ([filters, m, n], device) = (h.dims(), h.device());
    let [of_state, of_sensor] =
        [n, m].map(|order| Tensor::<2>::eye(order, &device).unsqueeze::<3>() * NOISE);
    let (mut mean, mut covariance) = (Tensor::zeros([filters, n, 1], &device), of_state.clone());
    let mut loss = Tensor::zeros([filters, 1, 1], &device);
    for y in observations.iter_dim(2) {
        let cross = h.clone().precise_matmul(covariance.clone());
        let factor =
            (cross.clone().precise_matmul(h.clone().transpose()) + of_sensor.clone()).cholesky();
        let surprise = y - h.clone().precise_matmul(mean.clone());
        let weighted = factor.solve(surprise.clone());
        loss = loss + (surprise * weighted.clone()).sum_dim(1) + factor.logdet();

        mean = f.clone().precise_matmul(mean + cross.clone().transpose().precise_matmul(weighted));
        let updated = covariance - cross.clone().transpose().precise_matmul(factor.solve(cross));
        let moved = f.clone().precise_matmul(updated).precise_matmul(f.clone().transpose());
        // No observation damps the skew part that rounding leaves, so an unstable `F` would make it grow.
        covariance = (moved.clone() + moved.transpose()) / 2.0 + of_state.clone();
    }
    loss.flatten(0, 2)
}

fn main() {
    let device = Device::default().autodiff();
    let (truth, h) = (
        Tensor::<3>::from_data([[[0.9, 0.3], [-0.3, 0.9]]], &device),
        Tensor::<2>::eye(2, &device),
    );
    let noise =
        || Tensor::<3>::random([256, 2, 1], Distribution::Normal(0.0, NOISE.sqrt()), &device);
    let states = std::iter::successors(Some(noise()), |x| {
        Some(truth.clone().precise_matmul(x.clone()) + noise())
    });
    let observations = Tensor::cat(states.take(50).map(|x| x + noise()).collect(), 2);

    // All filters share one matrix.
    let mut f = Param::from_tensor(h.clone().unsqueeze::<3>() * 0.5);
    let mut optimizer = AdamConfig::new().init();
    for step in 0..=60 {
        let loss = losses(f.val(), h.clone().expand([256, 2, 2]), observations.clone()).mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &f);
        f = optimizer.step(0.03, f, gradients);
        if step % 20 == 0 {
            println!(
                "step {step:2}  loss {:6.1}  F {:.2?}",
                loss.into_scalar::<f32>(),
                f.val().into_data().iter().collect::<Vec<f32>>()
            );
        }
    }
}

#[test]
fn it_agrees_with_pytorch() {
    let twin = eigencube_testkit::twins::Twin("kalman");
    let f = twin.input("f").require_grad();
    let losses = losses(f.clone(), twin.input("h"), twin.input("observations"));
    twin.assert_agrees("gradient", f.grad(&losses.clone().sum().backward()).unwrap());
    twin.assert_agrees("losses", losses);
}
