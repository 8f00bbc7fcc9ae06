//! The Shampoo optimiser behind Burn's `Optimizer` trait, against SGD on handwritten digits.
//!
//! ```text
//! cargo run --release --example shampoo   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Gupta, Koren and Singer, "Shampoo: preconditioned stochastic tensor optimization", ICML 2018.

use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{
    GradientsParams, LearningRate, ModuleOptimizer, Optimizer, RecordState, SgdConfig,
};
// Deriving `RecordState` looks for these two in the root of the crate.
use burn::optim::{StateSink, StateSource};
use burn::prelude::*;
use burn::tensor::activation::relu;
use eigencube::prelude::*;

#[path = "data/digits.rs"]
mod digits;

#[derive(Clone)]
struct Shampoo;

/// The sums of `G Gᵀ` and `Gᵀ G` over the gradients `G` of one parameter.
#[derive(Clone, RecordState)]
struct Statistics {
    left: Tensor<2>,
    right: Tensor<2>,
}

impl Optimizer for Shampoo {
    type State<const D: usize> = Statistics;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        parameter: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Statistics>,
    ) -> (Tensor<D>, Option<Statistics>) {
        let g = gradient.reshape([parameter.dims()[0] as i32, -1]);
        let mut left = g.clone().matmul(g.clone().transpose());
        let mut right = g.clone().transpose().matmul(g.clone());
        if let Some(earlier) = state {
            (left, right) = (left + earlier.left, right + earlier.right);
        }
        // The sums are singular at first, and stay so along pixels that are never inked.
        let root =
            |sum: &Tensor<2>| sum.clone().hermitian(Uplo::Lower).floor(1e-12, 1e-4).powm(-0.25);
        let direction = root(&left).matmul(g).matmul(root(&right)).reshape(parameter.shape());
        (parameter - direction * rate, Some(Statistics { left, right }))
    }

    fn to_device<const D: usize>(state: Statistics, device: &Device) -> Statistics {
        Statistics { left: state.left.to_device(device), right: state.right.to_device(device) }
    }
}

#[derive(Module, Debug)]
struct Classifier {
    hidden: Linear,
    output: Linear,
}

impl Classifier {
    fn forward(&self, images: Tensor<2>) -> Tensor<2> {
        self.output.forward(relu(self.hidden.forward(images)))
    }
}

const BATCH: usize = 128;
const TRAINING_IMAGES: usize = 11 * BATCH;
const GOAL: f32 = 0.88;
const MOST_STEPS: usize = 400;

/// The steps until the images that are held out reach the goal, if they do.
fn train(mut optimizer: ModuleOptimizer, rate: LearningRate) -> Option<usize> {
    let device = Device::default().autodiff();
    device.seed(0);
    let (pixels, labels) = digits::load();
    let images =
        Tensor::<1>::from_data(&pixels[..], &device).reshape([labels.len(), digits::PIXELS]) / 16.0;
    let labels = Tensor::<1, Int>::from_data(&labels[..], &device);

    let layer = |inputs, outputs| LinearConfig::new(inputs, outputs).init(&device);
    let mut model = Classifier { hidden: layer(digits::PIXELS, 32), output: layer(32, 10) };
    let criterion = CrossEntropyLossConfig::new().init(&device);
    for step in 1..=MOST_STEPS {
        let first = step * BATCH % TRAINING_IMAGES;
        let logits = model.forward(images.clone().narrow(0, first, BATCH));
        let loss = criterion.forward(logits, labels.clone().narrow(0, first, BATCH));
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimizer.step(rate, model, gradients);

        let guesses = model.forward(images.clone().slice(TRAINING_IMAGES..)).argmax(1);
        let hits = guesses.squeeze_dim::<1>(1).equal(labels.clone().slice(TRAINING_IMAGES..));
        if hits.float().mean().into_scalar::<f32>() >= GOAL {
            return Some(step);
        }
    }
    None
}

/// The fewest steps of Shampoo and of SGD, each at the best of these rates.
fn race(rates: [&[LearningRate]; 2]) -> [usize; 2] {
    let optimizers: [(_, fn() -> _); 2] =
        [("Shampoo", || Shampoo.into()), ("SGD", || SgdConfig::new().init())];
    std::array::from_fn(|index| {
        let (name, optimizer) = optimizers[index];
        let runs = rates[index].iter().filter_map(|&rate| {
            let steps = train(optimizer(), rate);
            println!(
                "{name:8} rate {rate:4}: {}",
                steps.map_or("never".into(), |steps| format!("{steps} steps"))
            );
            steps
        });
        runs.min().unwrap_or(MOST_STEPS)
    })
}

fn main() {
    println!(
        "Steps to an accuracy of {GOAL} on images that are held out, on {:?}",
        Device::default()
    );
    let rates = [0.125, 0.25, 0.5, 1.0, 2.0];
    let [shampoo, sgd] = race([&rates; 2]);
    println!("At their best rates, Shampoo takes {shampoo} steps and SGD {sgd}.");
}

#[test]
fn shampoo_takes_fewer_steps_than_sgd_at_any_rate() {
    let [shampoo, sgd] = race([&[0.5], &[0.25, 0.5, 1.0, 2.0]]);
    assert!(2 * shampoo <= sgd && sgd < MOST_STEPS, "{shampoo} against {sgd}");
}
