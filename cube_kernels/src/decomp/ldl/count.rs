//! The integers that callers may ask of a factorisation.

use eigencube_base::ldl::{Count, Spec};

use super::condition::solve_status;
use super::indices::{Listing, list_indices};
use super::problem::Factors;
use super::summary::{Summary, summarize};
use crate::device::{Buffer, Gpu};
use crate::scalar::with_precision;

/// Dense 32-bit integers, [`per_matrix`](Count::per_matrix) for each matrix.
pub fn count(gpu: &Gpu, spec: Spec, factors: &Factors, count: Count) -> Buffer {
    let batch = spec.batch;
    factors.assert_match(spec);
    let (summary, tolerance) = match count {
        Count::Permutation => return list_indices(gpu, spec, &factors.pivots, Listing::Exported),
        Count::Ipiv => return list_indices(gpu, spec, &factors.pivots, Listing::Ipiv),
        Count::SolveStatus => return solve_status(gpu, spec, factors),
        Count::Inertia { tolerance } => (Summary::Inertia, tolerance),
        Count::Eliminated => (Summary::Eliminated, 0.0),
        Count::Info => (Summary::Info, 0.0),
    };
    let output = gpu.alloc::<u32>(batch.count * count.per_matrix(batch.order));
    with_precision!(
        batch.dtype.precision,
        summarize(gpu, spec, factors, summary, tolerance, &output)
    );
    output
}
