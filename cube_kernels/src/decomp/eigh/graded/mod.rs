//! Small eigenvalues of graded matrices, accurate to their own [scales](eigencube_base::eigh).
//!
//! Householder's reduction errs by ε‖A‖ in every eigenvalue. That is all that a matrix of even rows determines, but
//! one in mixed units, or padded with a large number, determines its small eigenvalues far better. So a matrix is
//! decomposed again if its rows are that uneven: by [`jacobi`] if it fits shared memory, and else by [`ritz`].

mod criteria;
mod jacobi;
mod ritz;

use eigencube_base::Batch;

use super::plan::Plan;
use super::problem::{Decomposition, ForFunction, Problem};
use crate::device::{Gpu, Limits};
use crate::scalar::Real;

/// Whether [`refine`] needs one launch and no synchronisation, and can replace a fused value.
pub(super) fn fits_on_chip(limits: &Limits, batch: Batch) -> bool {
    jacobi::choose_groups(limits, batch).is_some()
}

/// Replaces the `output` of each graded matrix. Unless it [fits on the chip](fits_on_chip), it synchronises with
/// the device, or fails those matrices if launches are being captured. It may ask for the `problem` of this `batch` several times.
pub(super) fn refine<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    (batch, problem): (Batch, &dyn Fn() -> Problem),
    function: Option<&ForFunction>,
    output: &Decomposition,
) {
    match jacobi::choose_groups(&gpu.limits, batch) {
        Some(config) => jacobi::launch::<F>(gpu, config, &problem(), function, output),
        None => ritz::refine::<F>(gpu, plan, problem, function, output),
    }
}
