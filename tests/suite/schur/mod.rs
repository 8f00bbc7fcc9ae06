//! `schur`, `eig` and `eigvals`.

mod conformance;
mod gradients;
mod interface;
mod judge;
