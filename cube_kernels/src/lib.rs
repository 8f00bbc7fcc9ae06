//! The CubeCL kernels behind `eigencube`.
//!
//! This crate is internal: it knows no tensor framework, and its interface changes freely.
//! Every entry point takes a [`Gpu`] and views or buffers, and enqueues its launches. It synchronises with the device only
//! if it says so.
//!
//! Kernels are launched without bounds checks. [`Matrices`] are checked against their buffer when they are made, the entry
//! points check their other buffers, and every index inside a kernel derives from those sizes.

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
mod scalar;
mod view;

pub use device::{Buffer, Gpu, Limits};
pub use view::{Matrices, Strides};
