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

/// Begins, once the `output` has its eigenvalues. What this returns replaces that of each graded matrix, once it has its vectors too.
///
/// Unless they [fit on the chip](fits_on_chip), that waits for the device to get as far as this call, or fails those matrices if
/// launches are being captured. It may ask for the `problem` of this `batch` several times.
pub(super) fn refine<'a, F: Real>(
    gpu: &'a Gpu,
    plan: Plan,
    (batch, problem): (Batch, &'a dyn Fn() -> Problem),
    function: Option<&'a ForFunction>,
    output: Decomposition,
) -> Box<dyn FnOnce() + 'a> {
    match jacobi::choose_groups(&gpu.limits, batch) {
        // The thread tier is Jacobi's method already, but gives no scales.
        _ if plan == Plan::Thread && function.is_none() => Box::new(|| ()),
        Some(config) => {
            Box::new(move || jacobi::launch::<F>(gpu, config, &problem(), function, &output))
        }
        None => Box::new(ritz::begin::<F>(gpu, plan, problem, function, output)),
    }
}
