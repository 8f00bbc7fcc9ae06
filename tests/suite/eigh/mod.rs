//! `eigh`, `eigvalsh`, `eigh_subset` and `eigh_generalized`.

mod conformance;
mod generalized;
pub mod gradients;
#[cfg(feature = "burn-gpu")]
mod stages;
#[cfg(any(feature = "cuda", feature = "rocm"))]
mod strain;
mod subset;
#[cfg(feature = "cuda")]
mod two_stages;
