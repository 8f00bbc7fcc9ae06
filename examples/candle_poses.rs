//! The mean of noisy rigid poses, through `logm` and `expm`, on Candle.
//!
//! ```text
//! cargo run --release --example candle_poses --no-default-features --features candle
//! ```
//!
//! With `candle-cuda` in place of `candle` it runs on the GPU. The mean of the matrices themselves is not
//! a pose. This one is: the pose from which the logarithms of all the others sum to zero.

use candle_core::{Device, Result, Tensor};
use eigencube::prelude::*;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, StandardNormal};

/// The mean of `[count, 4, 4]` poses, which must lie within half a turn of each other.
fn mean_pose(poses: &Tensor) -> Result<Tensor> {
    let mut mean = poses.get(0)?;
    for round in 0..20 {
        let Outcome { value: twists, status, .. } =
            mean.powm(-1.0)?.broadcast_matmul(poses)?.matrix_fn(MatrixFn::Log)?;
        status.check()?;
        let step = twists.mean(0)?;
        mean = mean.matmul(&step.expm()?)?;

        let size = norm(&step)?;
        println!("round {round}: step {size:.1e}");
        if size < 1e-12 {
            break;
        }
    }
    Ok(mean)
}

fn norm(a: &Tensor) -> Result<f64> {
    a.sqr()?.sum_all()?.sqrt()?.to_scalar()
}

/// The generator of a turn about `(x, y, z)` and a move along `(u, v, w)`.
fn twist([x, y, z, u, v, w]: [f64; 6]) -> [[f64; 4]; 4] {
    [[0.0, -z, y, u], [z, 0.0, -x, v], [-y, x, 0.0, w], [0.0; 4]]
}

/// A pose, and the twists that disturb it into `count` measurements.
fn scene(count: usize, device: &Device) -> Result<(Tensor, Tensor)> {
    let pose = Tensor::new(&twist([0.4, -1.1, 2.0, 3.0, 0.5, -2.0]), device)?.expm()?;
    let mut rng = StdRng::seed_from_u64(0);
    let mut noise = |_| 0.3 * Distribution::<f64>::sample(&StandardNormal, &mut rng);
    let twists = (0..count).flat_map(|_| twist(std::array::from_fn(&mut noise))).flatten();
    Ok((pose, Tensor::from_iter(twists, device)?.reshape((count, 4, 4))?))
}

fn main() -> Result<()> {
    let (truth, noise) = scene(10_000, &Device::cuda_if_available(0)?)?;
    let poses = truth.broadcast_matmul(&noise.expm()?)?;
    println!("error of the mean pose:   {:.4}", norm(&(mean_pose(&poses)? - &truth)?)?);
    println!("error of the mean matrix: {:.4}", norm(&(poses.mean(0)? - &truth)?)?);
    Ok(())
}

#[test]
fn noise_that_cancels_leaves_the_true_pose() -> Result<()> {
    let (truth, noise) = scene(20, &Device::cuda_if_available(0)?)?;
    let poses = truth.broadcast_matmul(&Tensor::cat(&[&noise, &noise.neg()?], 0)?.expm()?)?;
    assert!(norm(&(mean_pose(&poses)? - &truth)?)? < 1e-11);
    assert!(norm(&(poses.mean(0)? - &truth)?)? > 0.1);
    Ok(())
}
