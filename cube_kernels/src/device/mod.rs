//! The device: its limits, its memory, and how launches are laid out on it.

mod buffer;
mod fill;
mod gpu;
mod launch;
mod limits;
#[cfg(feature = "test-hooks")]
mod meter;
pub(crate) mod mma;
#[cfg(feature = "ptx-llvm")]
mod occupancy;
#[cfg(feature = "test-hooks")]
pub mod profile;
#[cfg(feature = "ptx")]
mod ptx;
mod queue;
#[cfg(feature = "record")]
pub mod record;
#[cfg(feature = "spirv")]
mod spirv;
#[cfg(feature = "wgsl")]
mod wgsl;

pub use buffer::Buffer;
pub(crate) use fill::filled_words;
pub use gpu::{Gpu, Relay};
#[cfg(feature = "test-hooks")]
pub use launch::cube_pos;
pub(crate) use launch::*;
pub use limits::{
    F64Rate, Limits, MOST_BUFFERS, TensorCores, Vendor, largest_buffer, runs_kernels,
};

/// The CUDA C++ that a launcher is to compile in place of a kernel's `source`. Only a test's device profile changes it.
pub fn cuda_source(source: String) -> String {
    #[cfg(feature = "test-hooks")]
    if let Some(profile) = profile::current() {
        return (profile.rewrite)(source);
    }
    source
}
