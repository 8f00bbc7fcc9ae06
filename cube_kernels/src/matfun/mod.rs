//! Matrix functions.

pub mod expm;
pub mod hermitian;
pub mod triangular;
