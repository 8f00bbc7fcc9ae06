//! Eigenvalues of a tridiagonal without vectors: multisection on Sturm counts, a team per value.
//!
//! Demmel, Dhillon and Ren, "On the correctness of some bisection-like parallel eigenvalue
//! algorithms in floating point arithmetic", ETNA 3 (1995).

use cubecl::prelude::*;

use super::tridiagonal::Tridiagonal;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu};

/// Halvings beyond the precision. Gershgorin's interval is up to six times the norm.
const EXTRA_BITS: f64 = 8.0;

/// The eigenvalues of each tridiagonal, ascending.
pub(super) fn eigenvalues<F: Real>(gpu: &Gpu, batch: Batch, tridiagonal: &Tridiagonal) -> Buffer {
    let values = gpu.alloc::<F>(batch.lines());
    let lanes = gpu.limits.lanes_per_task(batch.lines());
    let rounds = (EXTRA_BITS - F::EPS.log2()) / (lanes as f64 + 1.0).log2();
    // SAFETY: all three buffers hold `batch.lines()` scalars.
    unsafe {
        bisect::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * lanes),
            gpu.flat_dim(),
            tridiagonal.diagonal.arg::<F>(),
            tridiagonal.off.arg::<F>(),
            values.arg::<F>(),
            batch.lines(),
            batch.order,
            lanes,
            rounds.ceil() as usize,
            gpu.limits.plane,
        );
    }
    values
}

#[cube(launch_unchecked)]
fn bisect<F: Real>(
    diagonal: &[F],
    off: &[F],
    values: &mut [F],
    lines: usize,
    n: usize,
    lanes: usize,
    rounds: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), lines - 1);
    let index = line % n;
    let first = line - index;

    let mut low = diagonal[first];
    let mut high = diagonal[first];
    let mut above = F::new(0.0);
    for i in first..first + n {
        let radius = above + off[i].abs();
        low = min(low, diagonal[i] - radius);
        high = max(high, diagonal[i] + radius);
        above = off[i].abs();
    }

    let fraction = F::cast_from(team.lane + 1) / F::cast_from(lanes + 1);
    for _ in 0..rounds {
        let point = min(fma(high - low, fraction, low), high);
        let reached = count_up_to::<F>(diagonal, off, first, n, point) > index;
        high = team.least::<F>(select(reached, point, high));
        low = min(team.greatest::<F>(select(reached, low, point)), high);
    }
    if team.leads() && team.flat_index() < lines {
        values[line] = high;
    }
}

/// How many eigenvalues are at most `point`: the pivots of `T − point·I` that are not positive.
#[cube]
fn count_up_to<F: Real>(diagonal: &[F], off: &[F], first: usize, n: usize, point: F) -> usize {
    let floor = epsilon::<F>() * epsilon::<F>();
    let mut count = 0usize;
    let mut eliminated = F::new(0.0);
    for i in first..first + n {
        let pivot = diagonal[i] - point - eliminated;
        let positive = pivot > F::new(0.0);
        count += usize::cast_from(!positive);
        let guarded = select(positive, max(pivot, floor), min(pivot, -floor));
        eliminated = off[i] * off[i] * reciprocal::<F>(guarded);
    }
    count
}
