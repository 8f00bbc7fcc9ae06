//! Matrix functions.

pub mod expm;
pub mod hermitian;
pub mod riccati;
pub mod triangular;
