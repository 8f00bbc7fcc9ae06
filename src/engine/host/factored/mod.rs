//! What is computed from triangular factors. The kernels' module of this name explains the methods.

mod determinant;
mod estimate;
mod factors;
mod one_norm;
mod steps;
mod triangle;

pub(super) use factors::solve;
pub(super) use triangle::trsm;
