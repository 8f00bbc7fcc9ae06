//! An orthogonal layer as a Burn `Module`, in a recurrent network that must remember across a long gap.
//!
//! ```text
//! cargo run --release --example orthogonal_rnn   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! The exponential of a skew matrix is a rotation whatever the optimiser does to it, so signals and
//! gradients neither fade nor explode. Lezcano-Casado and Martínez-Rubio, "Cheap orthogonal constraints in
//! neural networks", ICML 2019.

use burn::module::Param;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

const WIDTH: usize = 8;
const SIGNALS: usize = 6;
const GAP: usize = 40;
const STEPS: usize = 120;

#[derive(Module, Debug)]
struct Orthogonal {
    generator: Param<Tensor<2>>,
}

impl Orthogonal {
    fn new(width: usize, device: &Device) -> Self {
        let generator = Tensor::random([width, width], Distribution::Normal(0.0, 0.5), device);
        Self { generator: Param::from_tensor(generator) }
    }

    /// Call this once for a whole sequence.
    fn weight(&self) -> Tensor<2> {
        (self.generator.val() - self.generator.val().transpose()).expm()
    }
}

/// Writes a signal into its state, steps through the gap, and reads the signal back.
#[derive(Module, Debug)]
struct Memory<Recurrence: Module> {
    write: Linear,
    recurrence: Recurrence,
    read: Linear,
}

/// Returns the last squared error, which is 1 for a network that remembers nothing, and the last weight.
fn train<R: Module + burn::module::ModuleDisplay>(
    recurrence: R,
    weight: fn(&R) -> Tensor<2>,
) -> (f32, Tensor<2>) {
    let device = Device::default().autodiff();
    let layer = |inputs, outputs| LinearConfig::new(inputs, outputs).init(&device);
    let mut model =
        Memory { write: layer(SIGNALS, WIDTH), recurrence, read: layer(WIDTH, SIGNALS) };
    let (mut optimizer, mut error) = (AdamConfig::new().init(), f32::NAN);
    for step in 0..STEPS {
        let signals = Tensor::<2>::random([32, SIGNALS], Distribution::Normal(0.0, 1.0), &device);
        let weight = weight(&model.recurrence);
        let state = (0..GAP)
            .fold(model.write.forward(signals.clone()), |state, _| state.matmul(weight.clone()));
        let loss = (model.read.forward(state) - signals).square().mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimizer.step(0.02 * (1.0 - step as f64 / STEPS as f64), model, gradients);

        error = loss.into_scalar();
        if step % 20 == 0 {
            println!("  step {step:3}  error {error:.4}");
        }
    }
    (error, weight(&model.recurrence))
}

/// The errors with the constraint and without it, and the weight under the constraint.
fn compare() -> ([f32; 2], Tensor<2>) {
    let device = Device::default().autodiff();
    device.seed(0);
    println!("orthogonal weights");
    let (constrained, weight) = train(Orthogonal::new(WIDTH, &device), Orthogonal::weight);
    println!("the weights of a plain linear layer");
    let free = LinearConfig::new(WIDTH, WIDTH).init(&device).weight;
    ([constrained, train(free, Param::val).0], weight)
}

fn main() {
    println!("device: {:?}", Device::default());
    let ([orthogonal, free], _) = compare();
    println!(
        "error after a gap of {GAP}: {orthogonal:.4} with orthogonal weights, {free:.4} without"
    );
}

#[test]
fn the_constraint_lets_the_network_remember() {
    let ([orthogonal, free], weight) = compare();
    assert!(orthogonal < 0.1 && free > 0.5, "{orthogonal} against {free}");
    let gram = (weight.clone().unsqueeze_dim::<3>(0) * weight.clone().unsqueeze_dim(1)).sum_dim(2);
    let drift = gram.squeeze_dim::<2>(2) - Tensor::eye(WIDTH, &weight.device());
    assert!(drift.abs().max().into_scalar::<f32>() < 1e-5);
}
