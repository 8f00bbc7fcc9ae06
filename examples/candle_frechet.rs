//! The Fréchet distance between two sets of features, as in FID, on Candle.
//!
//! ```text
//! cargo run --release --example candle_frechet --no-default-features --features candle
//! ```
//!
//! With `candle-cuda` in place of `candle` it runs on the GPU. Dowson and Landau, "The Fréchet distance
//! between multivariate normal distributions", J. Multivariate Anal. 12 (1982).

use candle_core::{DType, Device, Result, Tensor};
use eigencube::prelude::*;

#[path = "data/digits.rs"]
mod digits;

/// The mean and the covariance of rows.
fn moments(features: &Tensor) -> Result<(Tensor, Tensor)> {
    let mean = features.mean_keepdim(0)?;
    let centred = features.broadcast_sub(&mean)?;
    Ok((mean, (centred.t()?.matmul(&centred)? / (features.dim(0)? - 1) as f64)?))
}

/// The squared distance `‖μ₁ − μ₂‖² + tr(Σ₁ + Σ₂ − 2 (Σ₁Σ₂)^½)`, which is differentiable.
fn frechet(first: &Tensor, second: &Tensor) -> Result<Tensor> {
    let ((mean_1, sigma_1), (mean_2, sigma_2)) = (moments(first)?, moments(second)?);
    // `Σ₁^½ Σ₂ Σ₁^½` has the eigenvalues of `Σ₁Σ₂`, and is symmetric. Singular covariances need no jitter.
    let root = sigma_1.hermitian(Uplo::Lower)?.sqrtm()?;
    let cross = root.matmul(&sigma_2)?.matmul(&root)?.hermitian(Uplo::Lower)?.sqrtm()?;
    let spread = ((sigma_1 + sigma_2)? - (cross * 2.0)?)?;
    let identity = Tensor::eye(spread.dim(0)?, spread.dtype(), spread.device())?;
    (mean_1 - mean_2)?.sqr()?.sum_all()? + (spread * identity)?.sum_all()?
}

/// The images of one digit. Their pixels stand for a network's features.
fn images_of(digit: i32, device: &Device) -> Result<Tensor> {
    let (pixels, labels) = digits::load();
    let images = pixels.chunks(digits::PIXELS).zip(labels).filter(|&(_, label)| label == digit);
    let chosen = images.flat_map(|(image, _)| image).copied();
    Tensor::from_iter(chosen, device)?.reshape(((), digits::PIXELS))?.to_dtype(DType::F64)
}

fn distance(first: i32, second: i32, device: &Device) -> Result<f64> {
    frechet(&images_of(first, device)?, &images_of(second, device)?)?.to_scalar()
}

fn main() -> Result<()> {
    let device = Device::cuda_if_available(0)?;
    println!("Squared distances between the images of each pair of digits, on {device:?}");
    for first in 0..10 {
        let row = (0..=first)
            .map(|second| Ok(format!("{:6.0}", distance(first, second, &device)?.max(0.0))));
        println!("{first}: {}", row.collect::<Result<String>>()?);
    }
    Ok(())
}

#[test]
fn distances_match_scipy() -> Result<()> {
    // With `scipy.linalg.sqrtm(sigma_1 @ sigma_2).real` in SciPy 1.18.1.
    let device = Device::cuda_if_available(0)?;
    for (first, second, expected) in [(0, 1, 2366.563657), (3, 8, 927.285609), (4, 9, 2035.841589)]
    {
        approx::assert_relative_eq!(
            distance(first, second, &device)?,
            expected,
            max_relative = 1e-7
        );
    }
    approx::assert_abs_diff_eq!(distance(5, 5, &device)?, 0.0, epsilon = 1e-4);
    Ok(())
}
