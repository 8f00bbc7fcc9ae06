//! The CubeCL kernels behind `eigencube`.
//!
//! This crate is internal: it knows no tensor framework, and its interface changes freely.
//! Every entry point takes a [`Gpu`] and buffers, and enqueues its launches. It waits only if it says so.
//!
//! Kernels are launched without bounds checks. The entry points assert that their buffers cover
//! the shapes they are given, and every index inside a kernel derives from those shapes.

// `#[cube]` generates undocumented items, and an argument `_n` for the size `N` beside our order `n`.
// It has no iterators, `div_ceil` or `is_multiple_of` to offer, and cannot join a compile-time `if` to
// a run-time one.
#![allow(
    missing_docs,
    clippy::collapsible_if,
    clippy::duplicate_underscore_argument,
    clippy::manual_div_ceil,
    clippy::manual_is_multiple_of,
    clippy::needless_range_loop
)]

pub mod decomp;
pub mod dense;
pub mod device;
mod group;
pub mod matfun;
pub mod scalar;
pub mod status;
mod view;

pub use dense::congruence::{Core, congruence};
pub use dense::similarity::similarity;
pub use device::buffer::Buffer;
pub use device::gpu::{Gpu, Limits, Relay};
pub use scalar::ties::Ties;
pub use view::{Batch, Dtype, MAX_ENTRIES, Matrices, Precision, Strides};
