//! Schur forms on the CPU: faer's Hessenberg reduction, and a QR iteration of our own, since faer's is
//! private. All is computed in double precision, but for those two steps on large matrices of a narrow dtype.
//!
//! The methods are those of the kernels, whose `decomp::schur` cites them.

mod balance;
mod blocks;
mod bulge;
mod decompose;
mod domain;
mod driver;
mod eig;
mod gradient;
mod iteration;
mod multishift;
mod output;
mod sensitivity;
mod small_reflector;
mod steps;
mod swap;
mod vectors;
mod workspace;

pub(super) use self::blocks::Rotation;
pub(super) use self::driver::{balanced_gees, gees, trsen};
pub(super) use self::eig::geev;
pub(super) use self::workspace::SchurWorkspace;
