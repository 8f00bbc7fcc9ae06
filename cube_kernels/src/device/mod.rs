//! The device: its limits, its memory, and how launches are laid out on it.

pub(crate) mod buffer;
pub(crate) mod gpu;
pub mod profile;
#[cfg(feature = "record")]
pub mod record;
#[cfg(feature = "spirv")]
pub(crate) mod spirv;
