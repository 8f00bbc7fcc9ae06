//! `eigh` and `eigvalsh`.

mod conformance;
pub mod gradients;
#[cfg(feature = "burn-gpu")]
mod stages;
#[cfg(any(feature = "cuda", feature = "rocm"))]
mod strain;
