//! Matrices of any order: a launch per product, with the sums between products fused into them.
//!
//! The host must know how many squarings to enqueue, so it reads back the number of each matrix while the polynomial is
//! evaluated. A matrix that needs fewer than another returns at once from the further launches.

mod balance_stats;
mod direction;
mod dual;
mod entrywise;
mod norms;
mod output;
mod powers;
mod products;
mod scaling;

use self::balance_stats::BalanceStats;
use self::dual::{Dual, Split};
use super::plan::{Pass, Plan};
use super::problem::Problem;
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;

pub(super) fn solve<F: Real>(gpu: &Gpu, problem: &Problem) -> Buffer {
    let batch = problem.batch();
    let (stats, (exponents, b, second), bound) =
        BalanceStats::balancing::<F, _>(gpu, problem.a, |stats| {
            let direction = problem.direction();
            let exponents =
                direction.map(|direction| direction::exponents::<F>(gpu, direction, stats));
            let apply = |input| scaling::apply::<F>(gpu, input, stats, exponents.as_ref());
            let value = scaling::apply::<F>(gpu, problem.a, stats, None);
            let b = Dual { value, derivative: direction.map(apply) };
            let second = products::product::<F>(gpu, &b, &b);
            gpu.submit();
            (exponents, b, second)
        });
    let third = products::product::<F>(gpu, &second, &b);
    let sixth = products::product::<F>(gpu, &third, &third);
    let powers = [b, second, third, sixth];
    let squarings = norms::squarings::<F>(gpu, problem, &powers, &stats);
    let counts =
        bound.filter(|&bound| bound > 1).map(|_| gpu.start_greatest(&squarings, batch.count));
    let f = polynomial::<F>(gpu, powers, &squarings, &stats);
    let bound = bound.unwrap_or_else(|| captured_squarings::<F>(gpu, problem));
    let most_squarings = counts.map_or(bound, |wait| wait() as usize);

    // Step `k` reads copy `k % 2` and writes the other.
    let errors = gpu.alloc::<F>(batch.total_rows());
    let copies = [f.alloc_like(gpu), f];
    let [odd, even] =
        copies.map(|f| Split { f, d: gpu.alloc::<F>(batch.total_rows()), errors: errors.clone() });
    let copies = [even, odd];
    for step in 0..most_squarings.max(1) {
        let (from, to) = (&copies[step % 2], &copies[1 - step % 2]);
        let undo = |layer, exponents| {
            scaling::undo::<F>(gpu, layer, &stats, exponents, &squarings, step);
        };
        if stats.has_moved {
            undo(&from.f.value, None);
        }
        if let Some(exponents) = &exponents {
            undo(from.f.last(), Some(exponents));
        }
        if step < most_squarings {
            products::square::<F>(gpu, from, to, &squarings, step);
        }
    }
    output::write_output::<F>(gpu, problem, &copies, &squarings, bound)
}

/// The squarings in a captured graph, each of which costs a few launches that are mostly idle.
fn captured_squarings<F: Real>(gpu: &Gpu, problem: &Problem) -> usize {
    /// Enough up to a norm of about 10⁹.
    const OF_VALUE: usize = 32;
    if problem.direction().is_none() {
        return OF_VALUE;
    }
    // A backward pass has no status of its own, so it must take any matrix that the forward pass did. The norm of the adjoint
    // can be larger by a factor of the order.
    let batch = problem.batch();
    let forward = match Plan::choose(&gpu.limits, batch, Pass::Value) {
        Plan::MultiBlock => OF_VALUE,
        Plan::OnChip(_) => F::PRECISION.largest().log2().ceil() as usize + 2,
    };
    forward + batch.order.next_power_of_two().ilog2() as usize
}

/// `exp(B/2ˢ) − I`.
fn polynomial<F: Real>(
    gpu: &Gpu,
    powers: [Dual; 4],
    squarings: &Buffer,
    stats: &BalanceStats,
) -> Dual {
    let [p, q, right, left, f] = powers::combine::<F>(gpu, powers, squarings, stats);
    products::accumulate::<F>(gpu, [&p, &q], &right, Some(&left));
    products::accumulate::<F>(gpu, [&left, &right], &f, None);
    gpu.submit();
    f
}
