//! The GPU engine: a thin layer over the kernel crate.

mod blas;
mod buffer;
mod eigh;
mod expm;
mod factored;
mod hermitian;
mod lapack;
mod ldl;
mod pencil;
mod pieces;
mod riccati;
mod schur;
mod second_order;
mod svd;
mod triangular;

pub(crate) use buffer::{Buffer, entry_strides};
