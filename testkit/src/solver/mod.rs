//! What the conformance tests run against: a front end on a device, or the kernels under a forced plan.
//!
//! Each algorithm has a trait from matrices on the host to results on the host. Every front end implements them all, and
//! the module `gpu` has the forced plans.

pub mod eigh;
pub mod expm;
pub mod ldl;
mod mapped;
pub mod schur;

pub use mapped::Mapped;
