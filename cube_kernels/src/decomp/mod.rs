//! Decompositions.

pub mod eigh;
pub mod ldl;
pub mod pencil;
pub mod schur;
