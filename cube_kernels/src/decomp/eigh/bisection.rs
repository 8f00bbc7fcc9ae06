//! Eigenvalues of a tridiagonal without vectors: multisection on Sturm counts, a lane group per value.
//!
//! Demmel, Dhillon and Ren, "On the correctness of some bisection-like parallel eigenvalue
//! algorithms in floating point arithmetic", ETNA 3 (1995).

use cubecl::prelude::*;
use eigencube_base::Batch;

use super::tridiagonal::{Diagonals, Tridiagonal};
use crate::device::{Buffer, Gpu};
use crate::group::LaneConfig;
use crate::scalar::*;

/// Halvings beyond the precision. Gershgorin's interval is up to six times the norm.
const EXTRA_BITS: f64 = 8.0;

/// The eigenvalues of each tridiagonal, ascending.
pub(super) fn eigenvalues<F: Real>(gpu: &Gpu, batch: Batch, tridiagonal: &Tridiagonal) -> Buffer {
    let values = gpu.alloc::<F>(batch.total_rows());
    let lanes = gpu.limits.lanes_per_task(batch.total_rows());
    let rounds = (EXTRA_BITS - F::EPS.log2()) / (lanes as f64 + 1.0).log2();
    // SAFETY: all three buffers hold `batch.total_rows()` scalars.
    unsafe {
        bisect::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * lanes),
            gpu.flat_dim(),
            tridiagonal.diagonals_arg::<F>(),
            SearchLaunch::new(
                values.arg::<F>(),
                batch.total_rows(),
                batch.order,
                rounds.ceil() as usize,
            ),
            LaneConfig::of(gpu, lanes),
        );
    }
    values
}

/// The eigenvalues to find, `n` per matrix and `total` in all, and the rounds that each takes.
#[derive(CubeType, CubeLaunch)]
struct Search<F: Real> {
    values: Box<[F]>,
    total: usize,
    n: usize,
    rounds: usize,
}

#[cube(launch_unchecked)]
fn bisect<F: Real>(t: Diagonals<F>, search: &mut Search<F>, lanes: LaneConfig) {
    let (group, n) = (lanes.group(), search.n);
    let task = min(group.flat_index(), search.total - 1);
    let index = task % n;
    let first = task - index;

    let mut low = t.diagonal[first];
    let mut high = t.diagonal[first];
    let mut above = F::new(0.0);
    for i in first..first + n {
        let radius = above + t.off[i].abs();
        low = min(low, t.diagonal[i] - radius);
        high = max(high, t.diagonal[i] + radius);
        above = t.off[i].abs();
    }

    let fraction = F::cast_from(group.lane + 1) / F::cast_from(group.lanes + 1);
    for _ in 0..search.rounds {
        let point = min(fma(high - low, fraction, low), high);
        let reached = count_up_to::<F>(&t, first, n, point) > index;
        high = group.least::<F>(select(reached, point, high));
        low = min(group.greatest::<F>(select(reached, low, point)), high);
    }
    if group.leads() && group.flat_index() < search.total {
        search.values[task] = high;
    }
}

/// How many eigenvalues are at most `point`: the pivots of `T − point·I` that are not positive.
#[cube]
fn count_up_to<F: Real>(t: &Diagonals<F>, first: usize, n: usize, point: F) -> usize {
    let floor = epsilon::<F>() * epsilon::<F>();
    let mut count = 0usize;
    let mut eliminated = F::new(0.0);
    for i in first..first + n {
        let pivot = t.diagonal[i] - point - eliminated;
        let positive = pivot > F::new(0.0);
        count += usize::cast_from(!positive);
        let guarded = select(positive, max(pivot, floor), min(pivot, -floor));
        eliminated = t.off[i] * t.off[i] * reciprocal::<F>(guarded);
    }
    count
}
