//! The singular value decomposition, and the ops that are built on it.

mod call;
mod decompose;
mod function;
mod least_squares;
mod low_rank;
mod pull_back;
mod scalars;

pub(crate) use self::decompose::{svd, svdvals};
pub(crate) use self::function::{nearest_orthogonal, nearest_rotation, pinv, polar};
pub(crate) use self::least_squares::lstsq;
pub(crate) use self::low_rank::svd_lowrank;
pub(crate) use self::scalars::{matrix_rank, scalar};
