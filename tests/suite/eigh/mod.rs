//! `eigh`, `eigvalsh`, `eigh_subset` and `eigh_generalized`.

mod conformance;
mod generalized;
pub mod gradients;
#[cfg(feature = "burn-gpu")]
mod stages;
#[cfg(any(feature = "cuda", feature = "rocm"))]
mod strain;
mod subset;
