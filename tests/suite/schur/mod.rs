//! `schur`, `eig` and `eigvals`.

mod conformance;
mod gradients;
mod interface;
mod judge;
#[cfg(feature = "burn")]
mod large_on_cpu;
