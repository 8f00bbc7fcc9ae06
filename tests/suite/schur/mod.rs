//! `schur`, `eig` and `eigvals`.

mod assertions;
mod conformance;
mod gradients;
mod interface;
#[cfg(feature = "burn")]
mod large_on_cpu;
mod left;
mod sorted;
