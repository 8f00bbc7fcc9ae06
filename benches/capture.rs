//! Times a training step through `eigh`, `expm` and `svd` on Burn's default device, plain and as a captured graph.
//!
//! ```text
//! cargo bench --bench capture --features cuda
//! ```
//!
//! It fails if a replay does not give the bits of the plain step.

use std::time::Instant;

use burn::tensor::{Device, Distribution, Tensor, capture};
use eigencube::prelude::*;

const SHAPES: [[usize; 2]; 4] = [[1024, 3], [256, 16], [64, 64], [4, 256]];
const REPEATS: usize = 20;

/// The gradient of the weights.
fn step(weights: &Tensor<3>) -> Tensor<3> {
    let w = weights.clone().autodiff().require_grad();
    let rotation = (w.clone() - w.clone().transpose()).expm();
    let values = (w.clone() + w.clone().transpose()).eigh().values;
    let Svd { u, vh, .. } = (rotation + w.clone()).svd();
    let loss = values.square().sum() + (u.precise_matmul(vh) * w.clone()).sum();
    w.grad(&loss.backward()).expect("the loss depends on the weights")
}

fn median_ms(device: &Device, mut run: impl FnMut() -> Tensor<3>) -> f64 {
    let mut times = [(); REPEATS].map(|()| {
        let start = Instant::now();
        let _kept = run();
        device.sync().expect("the device works");
        start.elapsed()
    });
    times.sort();
    1e3 * times[REPEATS / 2].as_secs_f64()
}

fn main() {
    let device = Device::default();
    println!("batch,order,plain ms,replayed ms");
    for [batch, n] in SHAPES {
        let spread = Distribution::Normal(0.0, (n as f64).sqrt().recip());
        let weights = Tensor::<3>::random([batch, n, n], spread, &device);
        let plain = median_ms(&device, || step(&weights));
        let expected = step(&weights).into_data();

        let mut graph = capture(&device, || step(&weights));
        assert!(graph.is_hardware(), "{device:?} did not capture the step");
        // SAFETY: the weights outlive the graph, and this thread alone uses the device.
        let replayed = median_ms(&device, || unsafe { graph.replay() }.clone());
        println!("{batch},{n},{plain:.3},{replayed:.3}");
        assert!(graph.output().to_data() == expected, "the replay has other bits");
    }
}
