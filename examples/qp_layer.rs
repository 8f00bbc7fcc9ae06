//! A quadratic program with equality constraints as a layer, trained to find the costs behind decisions.
//!
//! ```text
//! cargo run --release --example qp_layer   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Amos and Kolter, "OptNet: differentiable optimization as a layer in neural networks", ICML 2017.

use burn::module::Param;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

/// For each column of `p` and `b`, the `x` that minimises `xᵀQx/2 + pᵀx` subject to `Ax = b`.
///
/// The system of `x` and the multipliers is symmetric but indefinite, which is what `ldl` is for.
fn solve_qp(q: Tensor<2>, p: Tensor<2>, a: Tensor<2>, b: Tensor<2>) -> Tensor<2> {
    let [constraints, variables] = a.dims();
    let corner = Tensor::zeros([constraints; 2], &a.device());
    let rows =
        vec![Tensor::cat(vec![q, a.clone().transpose()], 1), Tensor::cat(vec![a, corner], 1)];
    Tensor::cat(rows, 0).ldl().solve(Tensor::cat(vec![-p, b], 0)).narrow(0, 0, variables)
}

/// Four towns, and six lines that each leave one and enter another. The last town's balance follows from the rest.
const GRID: [[f32; 6]; 3] = [
    [1.0, 1.0, 1.0, 0.0, 0.0, 0.0],
    [-1.0, 0.0, 0.0, 1.0, 1.0, 0.0],
    [0.0, -1.0, 0.0, -1.0, 0.0, 1.0],
];
const RESISTANCES: [f32; 6] = [1.0, 2.0, 0.5, 4.0, 0.25, 1.0];

/// The currents that deliver each column of `supplies` with the least loss.
fn currents(resistances: Tensor<1>, supplies: Tensor<2>) -> Tensor<2> {
    let device = supplies.device();
    let losses = Tensor::eye(6, &device) * resistances.unsqueeze();
    solve_qp(
        losses,
        Tensor::zeros([6, supplies.dims()[1]], &device),
        Tensor::from_data(GRID, &device),
        supplies,
    )
}

/// Learns the resistances from observed currents, which fix them up to a common factor.
fn train(steps: usize) -> Vec<f32> {
    let device = Device::default().autodiff();
    device.seed(0);
    let supplies = Tensor::random([3, 32], Distribution::Normal(0.0, 1.0), &device);
    let observed = currents(Tensor::from_data(RESISTANCES, &device), supplies.clone());

    let mut logs = Param::from_tensor(Tensor::<1>::zeros([6], &device));
    let mut optimizer = AdamConfig::new().init();
    for step in 0..steps {
        let loss =
            (currents(logs.val().exp(), supplies.clone()) - observed.clone()).square().mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &logs);
        logs = optimizer.step(0.05, logs, gradients);
        if step % 25 == 0 {
            println!("step {step:3}  loss {:.2e}", loss.into_scalar::<f32>());
        }
    }
    (logs.val() - logs.val().mean()).exp().into_data().iter().collect()
}

fn main() {
    println!("device: {:?}", Device::default());
    println!("learnt {:.3?}\ntrue   {RESISTANCES:.3?}", train(200));
}

#[test]
fn the_layer_solves_its_program() {
    // The point of the plane x + y + z = 3 that is nearest to (1, 2, 6).
    let device = Device::default();
    let p = -Tensor::from_data([[1.0], [2.0], [6.0]], &device);
    let x = solve_qp(
        Tensor::eye(3, &device),
        p,
        Tensor::ones([1, 3], &device),
        Tensor::full([1, 1], 3, &device),
    );
    let x: Vec<f32> = x.into_data().iter().collect();
    approx::assert_relative_eq!(x[..], [-1.0, 0.0, 4.0], epsilon = 1e-5);
}

#[test]
fn training_finds_the_resistances() {
    approx::assert_relative_eq!(train(200)[..], RESISTANCES, max_relative = 0.01);
}
