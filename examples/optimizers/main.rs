//! Muon, Shampoo and SOAP behind Burn's `Optimizer` trait, against SGD on handwritten digits.
//!
//! ```text
//! cargo run --release --example optimizers   # add `--features cuda` or `rocm` for a GPU
//! ```

#[path = "../data/digits.rs"]
mod digits;
mod muon;
mod shampoo;
mod soap;

use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{GradientsParams, LearningRate, ModuleOptimizer, SgdConfig};
// Deriving `RecordState` looks for these in the root of the crate.
use burn::optim::{RecordState, StateSink, StateSource};
use burn::prelude::*;
use burn::tensor::activation::relu;

use self::muon::Muon;
use self::shampoo::Shampoo;
use self::soap::Soap;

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
    let (device, cpu) = (Device::default().autodiff(), Device::flex().autodiff());
    let (pixels, labels) = digits::load();
    let images =
        Tensor::<1>::from_data(&pixels[..], &device).reshape([labels.len(), digits::PIXELS]) / 16.0;
    let labels = Tensor::<1, Int>::from_data(&labels[..], &device);

    // So that every device starts from the same weights. Burn would draw those of the only copy on the destination.
    cpu.seed(0);
    let layer = |inputs, outputs| LinearConfig::new(inputs, outputs).init(&cpu);
    let initial = Classifier { hidden: layer(digits::PIXELS, 32), output: layer(32, 10) };
    let mut model = initial.clone().fork(&device);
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

/// The fewest steps that an optimiser takes at any of these `rates`.
fn fewest_steps(optimizer: fn() -> ModuleOptimizer, rates: &[LearningRate]) -> Option<usize> {
    rates.iter().filter_map(|&rate| train(optimizer(), rate)).min()
}

fn main() {
    println!(
        "Steps to an accuracy of {GOAL} on images that are held out, on {:?}",
        Device::default()
    );
    let optimizers: [(_, fn() -> _); 4] = [
        ("Muon", || Muon.into()),
        ("Shampoo", || Shampoo.into()),
        ("SOAP", || Soap.into()),
        ("SGD", || SgdConfig::new().init()),
    ];
    for (name, optimizer) in optimizers {
        let steps = fewest_steps(optimizer, &[0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0]);
        println!(
            "{name:8} {} at its best rate",
            steps.map_or("never".into(), |steps| steps.to_string())
        );
    }
}

#[cfg(test)]
mod tests {
    use burn::optim::Optimizer;
    use eigencube_testkit::twins::Twin;

    use super::*;

    #[test]
    fn each_takes_fewer_steps_than_sgd_at_any_rate() {
        let sgd = fewest_steps(|| SgdConfig::new().init(), &[0.25, 0.5, 1.0, 2.0]).unwrap();
        let steps =
            [train(Muon.into(), 0.25), train(Shampoo.into(), 0.5), train(Soap.into(), 0.05)];
        assert!(steps.iter().all(|steps| 2 * steps.unwrap() <= sgd), "{steps:?} against {sgd}");
    }

    fn assert_follows(twin: Twin, optimizer: impl Optimizer) {
        let gradients = twin.input::<3>("gradients");
        let (mut parameter, mut state) =
            (gradients.clone().narrow(0, 0, 1).squeeze_dim::<2>(0).zeros_like(), None);
        for gradient in gradients.iter_dim(0) {
            (parameter, state) = optimizer.step(1.0, parameter, gradient.squeeze_dim(0), state);
        }
        twin.assert_agrees("parameter", parameter);
    }

    #[test]
    fn they_agree_with_pytorch() {
        assert_follows(Twin("muon"), Muon);
        assert_follows(Twin("shampoo"), Shampoo);
        assert_follows(Twin("soap"), Soap);
    }
}
