//! Cholesky, LU and triangular matrices, and what is computed from their triangles.
//!
//! Each result is a function of `A`, whose backward pass reuses the factors.

mod cholesky;
mod determinant;
mod direct;
mod factor;
mod inverse;
mod parts;
mod rcond;
mod solver;

pub(crate) use cholesky::cholesky;
pub(crate) use determinant::{det, slogdet};
pub(super) use direct::{gesv, inverse};
pub(crate) use direct::{inv_directly, solve_directly};
pub(crate) use factor::{lu, square, square_lu, triangular, triangular_solve_right};
pub(crate) use inverse::inv;
pub(crate) use parts::unpack;
pub(crate) use rcond::rcond;
