//! Views of batches of matrices in device memory, for the host and for kernels.

mod layout;
mod matrices;

pub(crate) use layout::*;
pub use matrices::{Matrices, Strides};
