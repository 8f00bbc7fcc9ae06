//! `eigh` and `eigvalsh`.

mod conformance;
pub mod gradients;
