//! The primitives that ops are written over. They run below fusion and autodiff, on buffers.
//!
//! Each takes a batch, of sizes that are all at least 1. Results are dense and row-major, and an operand that is
//! borrowed is never overwritten.

pub(crate) mod blas;
mod buffers;
pub(crate) mod fused;
#[cfg(feature = "kernels")]
pub(crate) mod gpu;
pub(crate) mod host;
pub(crate) mod lapack;

pub(crate) use self::buffers::Buffers;

/// A place to compute.
pub(crate) trait Engine: blas::Blas + lapack::Lapack + fused::Fused {}

impl<E: blas::Blas + lapack::Lapack + fused::Fused> Engine for E {}
