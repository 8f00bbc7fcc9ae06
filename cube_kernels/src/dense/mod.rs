//! The building blocks that several algorithms share.

pub mod check;
pub mod congruence;
pub mod geam;
pub mod gemm;
pub mod householder;
pub mod interleave;
pub mod norms;
pub mod parts;
pub mod rescale;
pub mod scales;
pub mod similarity;
