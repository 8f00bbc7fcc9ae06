//! Principal components of handwritten digits, then training through eigenvalues.
//!
//! ```text
//! cargo run --release --example pca                   # on the CPU
//! cargo run --release --example pca --features cuda   # or rocm
//! ```
//!
//! `data/README.md` credits the data.

use burn::tensor::{Device, Tensor, TensorData};
use eigencube::prelude::*;

use self::digits::PIXELS;

#[path = "data/digits.rs"]
mod digits;

const COMPONENTS: usize = 10;
const STEPS: usize = 60;
const LEARNING_RATE: f32 = 8.0;

fn main() -> Result<(), eigencube::Error> {
    // Burn's default is a GPU whenever a GPU feature is on.
    let device = Device::default();
    println!("device: {device:?}");

    let covariance = covariance(digits(&device));
    let variances = explained_variances(covariance.clone())?;
    let total: f32 = variances.iter().sum();
    println!("\ncomponent  variance   share");
    for (index, variance) in variances.iter().take(COMPONENTS).enumerate() {
        println!("{:9}  {variance:8.3}  {:5.2}%", index + 1, 100.0 * variance / total);
    }
    let vanishing = variances.iter().filter(|&&variance| variance.abs() < 1e-7 * total).count();
    println!("{vanishing} of {PIXELS} variances vanish, since some pixels are never inked");

    println!("\nLearning a gain per pixel that spreads the variance over more components\n");
    println!("step  effective rank");
    for (step, rank) in flatten_spectrum(covariance)?.iter().enumerate().step_by(10) {
        println!("{step:4}  {rank:14.3}");
    }
    Ok(())
}

/// One row of pixels per image.
fn digits(device: &Device) -> Tensor<2> {
    let (pixels, labels) = digits::load();
    Tensor::from_data(TensorData::new(pixels, [labels.len(), PIXELS]), device)
}

fn covariance(samples: Tensor<2>) -> Tensor<2> {
    let [count, _] = samples.dims();
    let centred = samples.clone() - samples.mean_dim(0);
    // A sum of outer products, because Burn's `matmul` may round to TF32 on a GPU.
    let products = centred.clone().unsqueeze_dim::<3>(2) * centred.unsqueeze_dim(1);
    products.sum_dim(0).squeeze_dim(0) / (count - 1) as f32
}

/// The variance along each principal component, largest first.
fn explained_variances(covariance: Tensor<2>) -> Result<Vec<f32>, eigencube::Error> {
    let Eigh { values, status, .. } = covariance.eigh();
    status.check()?;
    Ok(values.flip([0]).into_data().iter().collect())
}

/// Climbs the entropy of the spectrum, and returns its exponential, the effective rank, at each step.
///
/// The zero eigenvalues are tied throughout, and the gradient stays finite.
fn flatten_spectrum(covariance: Tensor<2>) -> Result<Vec<f32>, eigencube::Error> {
    let covariance = covariance.autodiff();
    let mut log_gains = Tensor::<2>::zeros([1, PIXELS], &covariance.device().without_autodiff());
    let mut ranks = Vec::new();
    for _ in 0..=STEPS {
        let tracked = log_gains.clone().autodiff().require_grad();
        let gains = tracked.clone().exp();
        // Not `transpose`: Burn 0.22's fusion can get the gradient of a broadcast transpose wrong.
        let scaled = gains.clone().reshape([PIXELS, 1]) * covariance.clone() * gains;

        let Outcome { value: values, status, .. } = scaled.eigvalsh_with_status();
        let shares = (values.clone() / values.sum()).clamp_min(1e-9);
        let entropy = -(shares.clone() * shares.log()).sum();
        let gradient = tracked.grad(&entropy.backward()).expect("the entropy depends on the gains");
        log_gains = log_gains + gradient * LEARNING_RATE;

        status.check()?;
        ranks.push(entropy.exp().into_scalar());
    }
    Ok(ranks)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `PCA(svd_solver="full").fit(load_digits().data)` in scikit-learn 1.9.1.
    const VARIANCES: [f64; COMPONENTS] = [
        179.006930, 163.717747, 141.788439, 101.100375, 69.513166, 59.108525, 51.884539, 44.015107,
        40.310995, 37.011798,
    ];
    const FIRST_SHARE: f64 = 0.14890594;

    #[test]
    fn explained_variance_matches_scikit_learn() {
        let samples = digits(&Device::default());
        assert_eq!(samples.dims(), [1797, PIXELS]);
        let variances: Vec<f64> =
            explained_variances(covariance(samples)).unwrap().into_iter().map(f64::from).collect();
        approx::assert_relative_eq!(variances[..COMPONENTS], VARIANCES, max_relative = 1e-5);
        approx::assert_relative_eq!(
            variances[0] / variances.iter().sum::<f64>(),
            FIRST_SHARE,
            max_relative = 1e-5
        );
        // Three pixels are blank in every image.
        approx::assert_abs_diff_eq!(variances[PIXELS - 3..], [0.0; 3], epsilon = 1e-4);
    }

    #[test]
    fn every_step_raises_the_effective_rank() {
        let ranks = flatten_spectrum(covariance(digits(&Device::default()))).unwrap();
        assert!(ranks.is_sorted_by(|before, after| before < after), "{ranks:?}");
        // The same steps in NumPy, in f64.
        approx::assert_relative_eq!(
            [ranks[0], ranks[10], ranks[STEPS]][..],
            [20.553, 24.056, 26.131],
            max_relative = 1e-3
        );
    }
}
