//! Decompositions.

pub mod cholesky;
pub mod eigh;
pub mod factored;
pub mod ldl;
pub mod lu;
pub mod pencil;
pub mod qr;
pub mod schur;
pub mod svd;
