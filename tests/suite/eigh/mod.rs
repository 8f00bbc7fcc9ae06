//! `eigh` and `eigvalsh`.

mod conformance;
pub mod gradients;
#[cfg(feature = "burn-gpu")]
mod stages;
