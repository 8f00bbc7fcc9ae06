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

mod buffer;
pub mod collage;
mod congruence;
mod crew;
pub mod eigh;
pub mod expm;
pub mod function;
pub mod gemm;
mod gpu;
mod householder;
pub mod imitation;
pub mod interleave;
pub mod ldl;
mod mailbox;
mod matrices;
pub mod norms;
pub mod parts;
pub mod pencil;
#[cfg(feature = "record")]
pub mod record;
pub mod rescale;
mod scalar;
pub mod scales;
pub mod schur;
pub mod screen;
mod similarity;
pub mod spectral;
#[cfg(feature = "spirv")]
mod spirv;
pub mod status;
mod team;
mod ties;
pub mod triangular;

pub use buffer::Buffer;
pub use congruence::{Core, congruence};
pub use gpu::{Gpu, Limits, Relay};
pub use matrices::{Batch, Dtype, MAX_ENTRIES, Matrices, Precision, Strides};
pub use similarity::similarity;
pub use ties::Ties;
