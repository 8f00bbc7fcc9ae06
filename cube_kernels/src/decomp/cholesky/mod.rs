//! `A = L Lᴴ` for positive definite matrices: Golub and Van Loan, *Matrix Computations*, 4th ed., §4.2.
//!
//! Each row and column is scaled by a power of two that brings the diagonal near 1. That changes no rounding, and keeps
//! subnormal and huge matrices in range.

mod blocked;
mod on_chip;
mod panel;

use eigencube_base::Batch;

use self::on_chip::OnChip;
use crate::device::{Buffer, Gpu, Limits};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch, with a row in the registers of each unit.
    OnChip(OnChip),
    /// A launch for each panel.
    Blocked,
}

impl Plan {
    pub fn choose(limits: &Limits, batch: Batch) -> Self {
        OnChip::choose(limits, batch).map_or(Self::Blocked, Self::OnChip)
    }
}

/// The dense `L` for the lower triangle of `a`, and the status. A pivot that is not positive is `SINGULAR`. A matrix that
/// failed becomes NaN.
pub fn cholesky(gpu: &Gpu, a: &Matrices) -> (Matrices, Buffer) {
    fn run<F: Real>(gpu: &Gpu, a: &Matrices) -> (Matrices, Buffer) {
        let batch = a.batch();
        let (l, status) = (Matrices::alloc(gpu, batch), gpu.alloc::<u32>(batch.count));
        match Plan::choose(&gpu.limits, batch) {
            Plan::OnChip(config) => on_chip::factor::<F>(gpu, config, [a, &l], &status),
            Plan::Blocked => blocked::factor::<F>(gpu, [a, &l], &status),
        }
        (l, status)
    }
    let output = with_precision!(a.shape().dtype.precision, run(gpu, a));
    gpu.submit();
    output
}
