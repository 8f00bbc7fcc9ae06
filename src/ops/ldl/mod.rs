//! `P A Pᵀ = L D L*`, and what is computed from it.
//!
//! `*` is the transpose or the adjoint, and `proj(M) = (M + M*)/2`. The factors never have a gradient. Each result is a
//! function of `A`, whose backward pass reuses them.

mod factor;
mod results;
mod solver;

pub(crate) use factor::{Symmetric, factor, from_lapack};
pub(crate) use results::{count, inertia, part, slogdet};
