//! A linear-quadratic regulator as a layer, trained to find the costs behind an expert's controller.
//!
//! ```text
//! cargo run --release --example lqr   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! East, Gallieri, Masci, Koutník and Cannon, "Infinite-horizon differentiable model predictive control", ICLR 2020.

use burn::module::Param;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use eigencube::prelude::*;

/// The `K` for which `u = −K x` steers `x′ = A x + B u` at the least sum of `xᵀQx + uᵀRu`.
fn gain<const D: usize>(a: Tensor<D>, b: Tensor<D>, q: Tensor<D>, r: Tensor<D>) -> Tensor<D> {
    let cost_to_go = a.clone().solve_discrete_riccati(b.clone(), q, r.clone());
    let pull = b.clone().transpose().precise_matmul(cost_to_go);
    (r + pull.clone().precise_matmul(b)).solve(pull.precise_matmul(a))
}

const EXPERT_COSTS: [f32; 2] = [5.0, 0.2];

/// Learns the costs of a pendulum's angle and speed from the controller that holds it upright.
fn train() -> Vec<f32> {
    let device = Device::default().autodiff();
    let (a, b) = (
        Tensor::<2>::from_data([[1.0, 0.1], [0.1, 1.0]], &device),
        Tensor::from_data([[0.0], [0.1]], &device),
    );
    let controller = |costs: Tensor<1>| {
        gain(
            a.clone(),
            b.clone(),
            Tensor::eye(2, &device) * costs.unsqueeze(),
            Tensor::eye(1, &device) * 0.1,
        )
    };
    let expert = controller(Tensor::from_data(EXPERT_COSTS, &device));

    let mut logs = Param::from_tensor(Tensor::<1>::zeros([2], &device));
    let mut optimizer = AdamConfig::new().with_beta_2(0.9).init();
    for step in 0..150 {
        let loss = (controller(logs.val().exp()) - expert.clone()).square().sum();
        let gradients = GradientsParams::from_grads(loss.backward(), &logs);
        logs = optimizer.step(0.1 * (1.0 - f64::from(step) / 150.0), logs, gradients);
    }
    logs.val().exp().into_data().iter().collect()
}

fn main() {
    println!("learnt {:.3?}\ntrue   {EXPERT_COSTS:.3?}", train());
}

#[test]
fn training_finds_the_costs() {
    approx::assert_relative_eq!(train()[..], EXPERT_COSTS, max_relative = 0.02);
}

#[test]
fn it_agrees_with_pytorch() {
    let twin = eigencube_testkit::twins::Twin("lqr");
    let operands @ [a, b, q, r] =
        &["a", "b", "q", "r"].map(|name| twin.input::<3>(name).require_grad());
    let gain = gain(a.clone(), b.clone(), q.clone(), r.clone());
    let gradients = gain.clone().square().sum().backward();
    for (name, operand) in ["of_a", "of_b", "of_q", "of_r"].into_iter().zip(operands) {
        twin.assert_agrees(name, operand.grad(&gradients).unwrap());
    }
    twin.assert_agrees("gain", gain);
}
