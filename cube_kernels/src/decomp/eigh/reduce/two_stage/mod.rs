//! Tridiagonalisation through a band: Bischof, Lang and Sun, "A framework for symmetric band reduction", TOMS 26 (2000).
//!
//! The first stage is nearly all products, so it reads the matrix once per panel and not once per column. The second keeps the band
//! on the chip.
//!
//! It serves eigenvalues alone, and keeps no reflectors. Vectors would take a second back-transform, which adds to their error.

mod band;
mod chase;
mod panel;

use eigencube_base::Batch;

use super::staged;
use crate::decomp::eigh::reflectors::Panels;
use crate::decomp::eigh::tridiagonal::Reduced;
use crate::device::{Gpu, Limits};
use crate::group::grid_exchange::{Stall, resident_cubes};
use crate::scalar::Real;
use crate::view::Matrices;

/// Whether the device can run all the cubes of each stage at once.
pub(in crate::decomp::eigh) fn two_stages_fit(limits: &Limits, batch: Batch) -> bool {
    let chasing = (limits.shared_bytes / chase::shared_bytes(batch.dtype))
        .min(chase::CUBES_PER_MULTIPROCESSOR);
    limits.spins > 0
        && limits.units >= panel::UNITS
        && batch.order > 1
        && batch.count * panel::cubes(batch.order, batch.dtype) <= resident_cubes(limits)
        && batch.count * chase::cubes(batch.order) <= chasing * resident_cubes(limits)
}

/// For a batch that [fits](two_stages_fit). It synchronises with the device, and gives nothing if its cubes keep missing each other.
pub(in crate::decomp::eigh) fn in_two_stages<F: Real>(
    gpu: &Gpu,
    lower: &Matrices,
) -> Option<Reduced> {
    /// One stage would round differently, so it is the last resort.
    const ATTEMPTS: usize = 4;

    (0..ATTEMPTS).find_map(|_| {
        let (reduced, a, _pending) = staged::load::<F>(gpu, lower, Panels::NONE);
        let (a, stall) = (Matrices::dense(a, lower.batch()), Stall::new(gpu));
        band::reduce::<F>(gpu, &stall, &a);
        chase::reduce::<F>(gpu, &stall, &a, &reduced.tridiagonal);
        (!stall.happened(gpu)).then_some(reduced)
    })
}
