//! The public traits. Each method hands its operands to a driver, and gives the results their types again.

mod call;
mod complex;
mod eig;
mod eigh;
mod factors;
mod function;
mod hermitian;
mod ldl;
mod matrix;
mod rank;
mod schur;
mod status;
mod sylvester;

pub use complex::BurnComplex;
pub use eig::{BurnEig, BurnEigAnyRank};
pub use eigh::{BurnEigh, BurnEighAnyRank};
pub use factors::BurnLdlAnyRank;
pub use function::BurnMatrixFn;
pub use hermitian::BurnHermitianFn;
pub use ldl::{BurnLasyf, BurnLasyfAnyRank, BurnLdl};
pub use matrix::BurnMatrix;
pub use schur::BurnSchur;
pub use status::BurnOutput;
pub use sylvester::BurnSylvester;
