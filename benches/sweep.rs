//! Times `eigh` in f32 at every order from 2 to 4096 in steps of a tenth, on Burn's default device.
//!
//! ```text
//! cargo bench --bench sweep --features cuda > sweep.csv
//! python3 benches/sweep.py sweep.csv docs/sweep.svg
//! ```
//!
//! It prints the rows of the scoreboard, for batches of 1, 64 and one that saturates the device.

use std::time::{Duration, Instant};

use burn::tensor::{Device, Distribution, Tensor};
use eigencube::prelude::*;

const TIME_PER_CELL: Duration = Duration::from_millis(30);

fn main() {
    let device = Device::default();
    let orders =
        std::iter::successors(Some(2), |&n| (n < 4096).then(|| 4096.min(n + (n / 10).max(1))));
    for n in orders {
        let saturating = ((1 << 26) / (n * n)).min(1 << 18);
        // From order 1024 on, 64 matrices saturate it themselves.
        for batch in [1, 64].into_iter().chain((saturating > 64).then_some(saturating)) {
            let entries =
                Tensor::<1>::random([batch * n * n], Distribution::Normal(0.0, 1.0), &device);
            let a = entries.reshape([batch, n, n]);
            println!("eigencube,eigh,f32,{batch},{n},{:.4}", 1e3 * median(&a).as_secs_f64());
        }
    }
}

fn median(a: &Tensor<3>) -> Duration {
    let synchronise = || a.device().sync().expect("the device works");
    let once = || {
        synchronise();
        let start = Instant::now();
        let Eigh { status, .. } = a.clone().eigh();
        synchronise();
        let elapsed = start.elapsed();
        status.check().expect("Gaussian matrices decompose");
        elapsed
    };
    once();
    let mut times = vec![once()];
    while times.len() < 30 && times.iter().sum::<Duration>() < TIME_PER_CELL {
        times.push(once());
    }
    times.sort();
    times[times.len() / 2]
}
