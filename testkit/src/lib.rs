//! What eigencube's tests and benchmarks share.
//!
//! A test is written once over [`Frontend`](frontend::Frontend), and [`on_each_frontend!`] runs it on every framework
//! and device that the features provide. [`ops::all`] lists the ops for the checks that all must pass. Results are
//! checked on the host, in complex f64.

// Most items are named for what they do.
#![allow(missing_docs)]

pub mod assertions;
pub mod cases;
pub mod dense;
pub mod frontend;
#[cfg(feature = "burn-gpu")]
pub mod gpu;
pub mod layout;
mod macros;
pub mod named_cases;
pub mod ops;
pub mod process;
pub mod reference;
pub mod residual;
pub mod samples;
#[cfg(feature = "remote-server")]
pub mod server;
pub mod solver;
pub mod symmetry;
#[cfg(feature = "burn")]
pub mod twins;

/// Whether the features are those of a real GPU, where larger orders are quick.
pub const IS_ON_HARDWARE: bool =
    cfg!(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"));

/// Whether they are those of wgpu, whose software device takes seconds to compile a kernel.
pub const IS_ON_WGPU: bool = cfg!(any(feature = "vulkan", feature = "wgpu"));
