//! Which method decomposes a batch. The thresholds between methods are all here.

use eigencube_base::svd::Core;
use eigencube_base::{Batch, Precision, Shape};

use super::thread;
use crate::device::{F64Rate, Limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch of Jacobi's method, with a matrix in the registers of each unit.
    Thread,
    /// The same with a column in each lane, which has registers for `capacity` rows.
    Plane { capacity: usize },
    /// For f32: the eigenvectors of `AᴴA` in f64.
    Widened,
    /// The eigenvectors of the Hermitian polar factor. A tall matrix is first reduced to its `R`, which has a plan of its own.
    Qdwh,
}

const LARGEST_THREAD_SIDE: usize = 4;
/// The longer side is rounded up to these.
const CAPACITIES: [usize; 5] = [8, 12, 16, 24, 32];
/// A lane holds three columns at once.
const MOST_COLUMN_BYTES: usize = 256;

/// The largest matrix whose gradient one unit takes. It holds about five at once.
const TINY_GRADIENT_BYTES: usize = 128;

/// Whether one unit takes the backward pass of each square. It does not pin the phases of complex vectors.
pub(super) fn has_tiny_gradient(Batch { order, dtype, .. }: Batch, core: Core) -> bool {
    let is_known = core != Core::Modulus && !(core == Core::Triplets && dtype.complex);
    is_known
        && order <= LARGEST_THREAD_SIDE
        && order * order * dtype.entry_bytes() <= TINY_GRADIENT_BYTES
}

impl Plan {
    pub fn choose(limits: &Limits, shape @ Shape { rows, cols, dtype, .. }: Shape) -> Self {
        if rows.max(cols) <= LARGEST_THREAD_SIDE
            && thread::shared_bytes(shape) <= limits.shared_bytes
        {
            return Self::Thread;
        }
        let fits = |capacity: &usize| {
            limits.plane >= rows.min(cols).max(2)
                && capacity * dtype.entry_bytes() <= MOST_COLUMN_BYTES
        };
        match CAPACITIES.into_iter().find(|&capacity| rows.max(cols) <= capacity).filter(fits) {
            Some(capacity) => Self::Plane { capacity },
            None if dtype.precision == Precision::Single && limits.f64_rate == F64Rate::Fast => {
                Self::Widened
            }
            None => Self::Qdwh,
        }
    }
}
