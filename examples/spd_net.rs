//! A network on symmetric positive definite matrices, which tells digits by covariance descriptors.
//!
//! ```text
//! cargo run --release --example spd_net   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! Huang and Van Gool, "A Riemannian network for SPD matrix learning", AAAI 2017.

use burn::module::Param;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

#[path = "data/digits.rs"]
mod digits;

const ORDER: usize = 16;
/// Above the rank of any descriptor, so every matrix that is rectified has tied zero eigenvalues.
const MAPPED_ORDER: usize = 10;
const BATCH: usize = 64;
const TRAINING_IMAGES: usize = 22 * BATCH;

/// For each image, the covariance of its rows and its columns side by side: 16 features, seen 8 times.
fn descriptors(images: Tensor<3>) -> Tensor<3> {
    let features = Tensor::cat(vec![images.clone(), images.transpose()], 2);
    let centred = features.clone() - features.mean_dim(1);
    centred.clone().transpose().matmul(centred) / 7.0
}

#[derive(Module, Debug)]
struct SpdNet {
    map: Param<Tensor<3>>,
    output: Linear,
}

impl SpdNet {
    fn forward(&self, covariances: Tensor<3>) -> Tensor<2> {
        let mapped = self.map.val().transpose().matmul(covariances).matmul(self.map.val());
        // The floor is the eigenvalue rectifier. It shares one decomposition with the logarithm.
        let tangent = mapped.hermitian(Uplo::Lower).floor(1e-2, 0.0).logm();
        self.output.forward(tangent.flatten(1, 2))
    }
}

/// The loss of each step, and the final accuracy on the images that are held out.
fn train(steps: usize) -> (Vec<f32>, f32) {
    let device = Device::default().autodiff();
    device.seed(0);
    let (pixels, labels) = digits::load();
    let inputs = descriptors(
        Tensor::<1>::from_data(&pixels[..], &device).reshape([labels.len(), 8, 8]) / 16.0,
    );
    let labels = Tensor::<1, Int>::from_data(&labels[..], &device);

    let map = Tensor::random([1, ORDER, MAPPED_ORDER], Distribution::Normal(0.0, 0.25), &device);
    let output = LinearConfig::new(MAPPED_ORDER * MAPPED_ORDER, 10).init(&device);
    let mut model = SpdNet { map: Param::from_tensor(map), output };
    let (mut optimizer, criterion) =
        (AdamConfig::new().init(), CrossEntropyLossConfig::new().init(&device));
    let mut losses = Vec::new();
    for step in 0..steps {
        let first = step * BATCH % TRAINING_IMAGES;
        let logits = model.forward(inputs.clone().narrow(0, first, BATCH));
        let loss = criterion.forward(logits, labels.clone().narrow(0, first, BATCH));
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimizer.step(0.02, model, gradients);

        losses.push(loss.into_scalar());
        if step % 20 == 0 {
            println!("step {step:3}  loss {:.3}", losses[step]);
        }
    }
    let guesses = model.forward(inputs.slice(TRAINING_IMAGES..)).argmax(1).squeeze_dim::<1>(1);
    (losses, guesses.equal(labels.slice(TRAINING_IMAGES..)).float().mean().into_scalar())
}

fn main() {
    println!("device: {:?}", Device::default());
    let (_, accuracy) = train(300);
    println!("accuracy on images that are held out: {accuracy:.3}");
}

#[test]
fn it_learns_from_singular_descriptors_without_nan() {
    let (losses, accuracy) = train(60);
    assert!(losses.iter().all(|loss| loss.is_finite()), "{losses:?}");
    assert!(losses[0] > 2.0 && accuracy > 0.8, "{accuracy} after {losses:?}");
}
