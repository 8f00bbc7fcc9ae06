//! Times whole steps of the examples on Burn's default device. `jobs.py` times their twins in PyTorch.
//!
//! ```text
//! cargo bench --bench jobs --features cuda -- [JOB ...]
//! ```
//!
//! It prints `eigencube,job,ms`: the median wall time of one step, the final synchronisation included.

// Each example has a `main` of its own.
#![allow(dead_code)]

#[path = "../examples/gaussian_process.rs"]
mod gaussian_process;
#[path = "../examples/kabsch.rs"]
mod kabsch;
#[path = "../examples/kalman.rs"]
mod kalman;
#[path = "../examples/optimizers/muon.rs"]
mod muon;
#[path = "../examples/optimizers/shampoo.rs"]
mod shampoo;
#[path = "../examples/optimizers/soap.rs"]
mod soap;

use std::time::Instant;

use burn::optim::{Optimizer, RecordState, StateSink, StateSource};
use burn::tensor::{Device, Distribution, Tensor};

/// The matrices of one layer of GPT-2.
const LAYER: [[usize; 2]; 4] = [[768, 2304], [768, 768], [768, 3072], [3072, 768]];
const REPEATS: usize = 5;

/// It returns its results, since Burn may skip the work on a tensor that is dropped.
type Step = Box<dyn Fn() -> Vec<Tensor<1>>>;

fn random<const D: usize>(dims: [usize; D]) -> Tensor<D> {
    Tensor::random(dims, Distribution::Normal(0.0, 1.0), &Device::default())
}

fn of_optimizer(optimizer: impl Optimizer) -> Step {
    let layer = LAYER.map(|dims| {
        let (parameter, state) = optimizer.step(1.0, random(dims), random(dims), None);
        (parameter, random(dims), state)
    });
    Box::new(move || {
        let step = |(parameter, gradient, state)| {
            optimizer.step::<2>(1.0, parameter, gradient, state).0.flatten(0, 1)
        };
        layer.clone().map(step).into()
    })
}

/// The losses of a `leaf`, and their gradient.
fn with_gradient(leaf: Tensor<3>, losses: impl Fn(Tensor<3>) -> Tensor<1> + 'static) -> Step {
    Box::new(move || {
        let leaf = leaf.clone().autodiff().require_grad();
        let losses = losses(leaf.clone());
        let gradient = leaf.grad(&losses.clone().sum().backward()).expect("the loss depends on it");
        vec![losses, gradient.flatten(0, 2)]
    })
}

fn constant<const D: usize>(dims: [usize; D]) -> Tensor<D> {
    random(dims).autodiff()
}

fn main() {
    let jobs: [(_, fn() -> Step); 6] = [
        ("muon", || of_optimizer(muon::Muon)),
        ("shampoo", || of_optimizer(shampoo::Shampoo)),
        ("soap", || of_optimizer(soap::Soap)),
        ("kabsch", || {
            let to = constant([16384, 32, 3]);
            with_gradient(random([16384, 32, 3]), move |from| {
                kabsch::aligned_distances(from, to.clone())
            })
        }),
        ("gaussian_process", || {
            let (x, y) = (constant([1, 2048, 3]), constant([1, 2048]));
            with_gradient(random([1, 1, 3]) * 0.2, move |logs| {
                gaussian_process::losses(x.clone(), y.clone(), logs)
            })
        }),
        ("kalman", || {
            let (h, observations) = (constant([256, 4, 8]), constant([256, 4, 50]));
            with_gradient(random([256, 8, 8]) * 0.3, move |f| {
                kalman::losses(f, h.clone(), observations.clone())
            })
        }),
    ];
    // Cargo passes `--bench`.
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    for name in &chosen {
        assert!(jobs.iter().any(|job| job.0 == name), "there is no job {name}");
    }
    for (name, job) in
        jobs.into_iter().filter(|job| chosen.is_empty() || chosen.iter().any(|name| name == job.0))
    {
        let step = job();
        for result in step() {
            assert!(result.is_finite().all().into_scalar::<bool>(), "{name} has failed");
        }
        let mut times = [(); REPEATS].map(|()| {
            let start = Instant::now();
            let _kept = step();
            Device::default().sync().expect("the device works");
            start.elapsed()
        });
        times.sort();
        println!("eigencube,{name},{:.3}", 1e3 * times[REPEATS / 2].as_secs_f64());
    }
}
