//! The CubeCL kernels behind `eigencube`.
//!
//! This crate is internal: it knows no tensor framework, and its interface changes freely.
//! Every entry point takes a [`Gpu`] and buffers, enqueues its launches and returns without a wait.
//!
//! Kernels are launched without bounds checks. The entry points assert that their buffers cover
//! the shapes they are given, and every index inside a kernel derives from those shapes.

// `#[cube]` generates undocumented items, and has no `is_multiple_of` or `div_ceil` to offer.
#![allow(missing_docs, clippy::manual_div_ceil, clippy::needless_range_loop)]

mod buffer;
mod congruence;
pub mod eigh;
pub mod gemm;
mod gpu;
mod householder;
mod matrices;
mod scalar;
pub mod status;
mod team;

pub use buffer::Buffer;
pub use congruence::{Core, congruence};
pub use gpu::{Gpu, Limits};
pub use matrices::{Batch, Dtype, MAX_ENTRIES, Matrices, Precision, Strides};
