//! Matrices of any order: a launch per product, with the sums between products fused into them.
//!
//! The host must know how many squarings to enqueue, so it reads back a bound from the survey of the
//! entries. Each matrix then takes its own number, and the launches beyond that return at once.

mod direction;
mod entrywise;
mod norms;
mod products;
mod survey;

use self::survey::Survey;
use super::{Problem, Task};
use crate::scalar::Real;
use crate::{Batch, Buffer, Gpu};

/// Dense matrices, and their derivatives if those are wanted.
struct Dual {
    value: Buffer,
    derivative: Option<Buffer>,
}

impl Dual {
    fn alloc_like<F: Real>(&self, gpu: &Gpu, batch: Batch) -> Self {
        let alloc = || gpu.alloc::<F>(batch.scalars());
        Self { value: alloc(), derivative: self.derivative.as_ref().map(|_| alloc()) }
    }

    fn layers(&self) -> impl Iterator<Item = &Buffer> {
        std::iter::once(&self.value).chain(&self.derivative)
    }

    /// The layer that the caller asked for.
    fn last(&self) -> &Buffer {
        self.derivative.as_ref().unwrap_or(&self.value)
    }
}

/// What [`squaring`](super::squaring) works on.
struct Split {
    f: Dual,
    /// A number per line. Before the first squaring it is not written, and counts as ones.
    d: Buffer,
    /// Of each diagonal entry, in roundings. Both copies share them, and until then they count as zeros.
    errors: Buffer,
}

pub(super) fn solve<F: Real>(gpu: &Gpu, problem: &Problem) -> Buffer {
    let batch = problem.batch;
    let (survey, most_squarings) = Survey::balancing::<F>(gpu, batch, problem.a);
    let direction = match problem.task {
        Task::Value { .. } => None,
        Task::Derivative { direction } => {
            Some((direction, direction::excess::<F>(gpu, batch, direction, &survey)))
        }
    };
    let enter = |input, excess| entrywise::enter::<F>(gpu, batch, input, &survey, excess);
    let b = Dual {
        value: enter(problem.a, None),
        derivative: direction.as_ref().map(|(direction, excess)| enter(direction, Some(excess))),
    };
    let (f, squarings) = polynomial::<F>(gpu, problem, b, &survey);

    // Step `k` reads copy `k % 2` and writes the other.
    let errors = gpu.alloc::<F>(batch.lines());
    let copies = [f.alloc_like::<F>(gpu, batch), f];
    let [odd, even] =
        copies.map(|f| Split { f, d: gpu.alloc::<F>(batch.lines()), errors: errors.clone() });
    let copies = [even, odd];
    for step in 0..most_squarings.max(1) {
        let (from, to) = (&copies[step % 2], &copies[1 - step % 2]);
        let leave = |layer, excess| {
            entrywise::leave::<F>(gpu, batch, layer, &survey, excess, &squarings, step);
        };
        if survey.has_moved {
            leave(&from.f.value, None);
        }
        if let Some((_, excess)) = &direction {
            leave(from.f.last(), Some(excess));
        }
        products::square::<F>(gpu, batch, from, to, &squarings, step);
    }
    entrywise::publish::<F>(gpu, problem, &copies, &squarings, most_squarings)
}

/// `exp(B/2ˢ) − I`, and how often each matrix is to be squared.
fn polynomial<F: Real>(gpu: &Gpu, problem: &Problem, b: Dual, survey: &Survey) -> (Dual, Buffer) {
    let batch = problem.batch;
    let second = products::product::<F>(gpu, batch, &b, &b);
    // The device has stood idle since the survey was read.
    gpu.submit();
    let third = products::product::<F>(gpu, batch, &second, &b);
    let sixth = products::product::<F>(gpu, batch, &third, &third);
    let powers = [b, second, third, sixth];
    let squarings = norms::squarings::<F>(gpu, problem, &powers, survey);

    let [p, q, right, left, f] = entrywise::combine::<F>(gpu, batch, powers, &squarings, survey);
    products::accumulate::<F>(gpu, batch, [&p, &q], &right, Some(&left));
    products::accumulate::<F>(gpu, batch, [&left, &right], &f, None);
    gpu.submit();
    (f, squarings)
}
