//! The CPU engine: faer on each matrix, in parallel over the batch.

mod blas;
mod buffers;
mod cholesky;
mod eigh;
mod entrywise;
mod expm;
mod exponent;
mod factored;
mod function;
mod gemm;
mod grid;
mod hermitian;
mod lapack;
mod ldl;
mod lu;
mod parallel;
mod pencil;
mod per_matrix;
mod probe;
mod qr;
mod reductions;
mod riccati;
mod scalar;
mod schur;
mod second_order;
mod svd;
mod transpose;
mod triangular;
mod vectors;

pub(crate) use self::buffers::{Buffer, Host};
