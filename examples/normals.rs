//! Surface normals of a million-point scan, from the 3×3 covariance around each point.
//!
//! ```text
//! cargo run --release --example normals   # add `--features cuda` or `rocm` for a GPU
//! ```
//!
//! The cloud is organised, as a depth camera's is, so a point's neighbours are those beside it in the image.

use std::f32::consts::TAU;
use std::time::Instant;

use burn::prelude::*;
use burn::tensor::Distribution;
use eigencube::prelude::*;

const WINDOW: usize = 5;

/// `[side, side, 3]` each: noisy points on a torus, and its true normals.
fn scan(side: usize, device: &Device) -> [Tensor<3>; 2] {
    let angles = Tensor::arange(0..side as i64, device).float() * (TAU / side as f32);
    let [around, across] = [[side, 1, 1], [1, side, 1]]
        .map(|shape| angles.clone().reshape(shape).expand([side, side, 1]));
    let outwards = |length: Tensor<3>, height| {
        Tensor::cat(
            vec![around.clone().cos() * length.clone(), around.clone().sin() * length, height],
            2,
        )
    };
    let normals = outwards(across.clone().cos(), across.clone().sin());
    let noise = normals.random_like(Distribution::Normal(0.0, 0.5 / side as f64));
    [outwards(across.clone().cos() + 3.0, across.sin()) + noise, normals]
}

/// The points at one place in every window, as `[windows, 3]`.
fn at(cloud: &Tensor<3>, place: usize) -> Tensor<2> {
    let len = cloud.dims()[0] + 1 - WINDOW;
    cloud.clone().narrow(0, place / WINDOW, len).narrow(1, place % WINDOW, len).flatten(0, 1)
}

/// For each window, the direction in which its points vary least. Its sign is arbitrary.
fn normals(cloud: &Tensor<3>) -> Result<Tensor<2>, eigencube::Error> {
    let places = || (0..WINDOW * WINDOW).map(|place| at(cloud, place));
    let mean =
        places().reduce(Tensor::add).expect("a window has points") / (WINDOW * WINDOW) as f32;
    let offsets = places().map(|points| points - mean.clone());
    let outer = |x: Tensor<2>| x.clone().unsqueeze_dim::<3>(2) * x.unsqueeze_dim(1);
    let covariances = offsets.map(outer).reduce(Tensor::add).expect("a window has points");

    let Eigh { vectors, status, .. } = covariances.eigh();
    status.check()?;
    Ok(vectors.narrow(2, 0, 1).squeeze_dim(2))
}

/// The mean and the largest error in degrees.
fn errors(side: usize) -> Result<[f32; 2], eigencube::Error> {
    let device = Device::default();
    device.seed(0);
    println!("scanning {} points on {device:?}", side * side);
    let [cloud, truth] = scan(side, &device);
    let start = Instant::now();
    let normals = normals(&cloud)?;
    println!("{} normals in {:.2?}, with any compilation", normals.dims()[0], start.elapsed());

    let cosines = (normals * at(&truth, WINDOW * WINDOW / 2)).sum_dim(1).abs().clamp_max(1.0);
    let angles = cosines.acos() * (360.0 / TAU);
    Ok([angles.clone().mean().into_scalar(), angles.max().into_scalar()])
}

fn main() -> Result<(), eigencube::Error> {
    let [mean, largest] = errors(1024)?;
    println!("error: {mean:.2}° on average, {largest:.2}° at most");
    Ok(())
}

#[test]
fn normals_are_those_of_the_surface() {
    let [mean, largest] = errors(128).unwrap();
    assert!(mean < 1.0 && largest < 4.0, "{mean} {largest}");
}
