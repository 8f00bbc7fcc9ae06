//! Gaussian elimination with partial pivoting, into the [stored form](eigencube_base::lu).
//!
//! faer's own LU multiplies by each pivot's reciprocal, so it has no factors for a singular matrix.

mod eliminate;
mod equilibrate;
mod factor;

pub(super) use factor::{factor, parts};
