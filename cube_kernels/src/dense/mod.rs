//! The building blocks that several algorithms share. Those that BLAS or LAPACK has keep its name.

pub mod check;
pub mod concat;
pub mod congruence;
pub mod dgmm;
pub mod geam;
pub mod gemm;
pub(crate) mod householder;
pub mod interleave;
pub mod larnv;
pub mod laswp;
pub mod norms;
pub mod one_norm;
pub mod parts;
pub(crate) mod quasi_triangular;
pub mod rescale;
pub mod scales;
pub mod select;
pub mod similarity;
pub(crate) mod staging;
pub(crate) mod substitution;
pub mod triangles;
pub(crate) mod trmm;
pub mod trsm;
