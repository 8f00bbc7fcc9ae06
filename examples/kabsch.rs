//! Kabsch alignment: the distance between two clouds of points, whatever their pose, as a loss.
//!
//! ```text
//! cargo run --release --example kabsch   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Kabsch, "A solution for the best rotation to relate two sets of vectors", Acta Cryst. A32 (1976).

use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

/// For `[clouds, points, 3]` each, the mean squared distance between matching points after the best rigid motion.
pub fn aligned_distances(from: Tensor<3>, to: Tensor<3>) -> Tensor<1> {
    let [from, to] = [from, to].map(|cloud| cloud.clone() - cloud.mean_dim(1));
    let rotation = from.clone().transpose().precise_matmul(to.clone()).nearest_rotation();
    (from.precise_matmul(rotation) - to).square().sum_dim(2).mean_dim(1).flatten(0, 2)
}

fn main() {
    let device = Device::default().autodiff();
    let random = |dims| Tensor::<3>::random(dims, Distribution::Normal(0.0, 1.0), &device);
    let (shapes, turns) = (random([16384, 32, 3]), random([16384, 3, 3]).nearest_rotation());
    let mut guesses = shapes.clone().precise_matmul(turns) + random([16384, 32, 3]) * 0.5;
    for step in 0..8 {
        let tracked = guesses.detach().require_grad();
        let distances = aligned_distances(tracked.clone(), shapes.clone());
        let gradient =
            tracked.grad(&distances.clone().sum().backward()).expect("the loss depends on it");
        guesses = tracked - Tensor::from_inner(gradient) * 8.0;
        println!(
            "step {step}  mean squared distance {:.2e}",
            distances.mean().into_scalar::<f32>()
        );
    }
}

#[test]
fn it_agrees_with_pytorch() {
    let twin = eigencube_testkit::twins::Twin("kabsch");
    let from = twin.input("from").require_grad();
    let distances = aligned_distances(from.clone(), twin.input("to"));
    twin.assert_agrees("gradient", from.grad(&distances.clone().sum().backward()).unwrap());
    twin.assert_agrees("distances", distances);
}
