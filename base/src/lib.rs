//! The types and constants that eigencube's CPU and GPU engines share.
//!
//! This crate is internal, and its interface changes freely. It stands apart from the kernels, so that a build for the CPU needs no
//! CubeCL. A constant belongs here if both engines must agree on it. One that tunes a single engine stays with it.

// Most fields are named for what they hold.
#![allow(missing_docs)]

mod dtype;
pub mod eigh;
pub mod expm;
pub mod function;
pub mod ldl;
pub mod lu;
pub mod qr;
pub mod riccati;
pub mod schur;
mod shape;
pub mod solve;
pub mod status;
pub mod svd;
pub mod ties;

pub use dtype::{Dtype, Precision};
pub use shape::{Batch, GemmShape, MAX_ENTRIES, Shape};
