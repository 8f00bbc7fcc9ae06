//! Matrices of any order: a launch per product, with the sums between products fused into them.
//!
//! The host must know how many squarings to enqueue, so it reads back a bound from the sizes of the
//! entries. Each matrix then takes its own number, and the launches beyond that return at once.
//! Splitting operands for tensor cores does not, so where products do that, the host reads back the numbers too.

mod balance_stats;
mod direction;
mod dual;
mod norms;
mod output;
mod powers;
mod products;
mod scaling;

use eigencube_base::GemmShape;

use self::balance_stats::BalanceStats;
use self::dual::{Dual, Split};
use super::plan::{Pass, Plan};
use super::problem::Problem;
use crate::dense::gemm::halves;
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;

pub(super) fn solve<F: Real>(gpu: &Gpu, problem: &Problem) -> Buffer {
    let batch = problem.batch();
    let (stats, most_squarings) = BalanceStats::balancing::<F>(gpu, problem.a);
    let mut most_squarings =
        most_squarings.unwrap_or_else(|| captured_squarings::<F>(gpu, problem));
    let direction = problem
        .direction()
        .map(|direction| (direction, direction::exponents::<F>(gpu, direction, &stats)));
    let apply = |input, exponents| scaling::apply::<F>(gpu, input, &stats, exponents);
    let b = Dual {
        value: apply(problem.a, None),
        derivative: direction
            .as_ref()
            .map(|(direction, exponents)| apply(direction, Some(exponents))),
    };
    let (f, squarings) = polynomial::<F>(gpu, problem, b, &stats);
    let splits = halves::suits(&gpu.limits, GemmShape::square(batch));
    if splits && most_squarings > 1 && !gpu.is_capturing() {
        let counts = gpu.read(&squarings).into_iter().take(batch.count);
        most_squarings = counts.max().unwrap_or(0) as usize;
    }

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
        if let Some((_, exponents)) = &direction {
            undo(from.f.last(), Some(exponents));
        }
        if step < most_squarings {
            products::square::<F>(gpu, from, to, &squarings, step);
        }
    }
    output::write_output::<F>(gpu, problem, &copies, &squarings, most_squarings)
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

/// `exp(B/2ˢ) − I`, and how often each matrix is to be squared.
fn polynomial<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    b: Dual,
    stats: &BalanceStats,
) -> (Dual, Buffer) {
    let second = products::product::<F>(gpu, &b, &b);
    // The device has stood idle since the sizes were read.
    gpu.submit();
    let third = products::product::<F>(gpu, &second, &b);
    let sixth = products::product::<F>(gpu, &third, &third);
    let powers = [b, second, third, sixth];
    let squarings = norms::squarings::<F>(gpu, problem, &powers, stats);

    let [p, q, right, left, f] = powers::combine::<F>(gpu, powers, &squarings, stats);
    products::accumulate::<F>(gpu, [&p, &q], &right, Some(&left));
    products::accumulate::<F>(gpu, [&left, &right], &f, None);
    gpu.submit();
    (f, squarings)
}
