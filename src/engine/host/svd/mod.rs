//! The singular value decomposition, by faer.

mod driver;
mod scales;
mod solver;
mod steps;

pub(super) use driver::decompose;
