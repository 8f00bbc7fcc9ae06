//! The public traits. Each method hands its operands to a driver, and gives the results their types again.

mod call;
mod cholesky;
mod complex;
mod eig;
mod eigh;
mod function;
mod hermitian;
mod ldl;
mod ldl_factors;
mod lu;
mod matmul;
mod matrix;
mod qr;
mod rank;
mod schur;
mod solve;
mod status;
mod sylvester;
mod triangular;

pub use cholesky::BurnCholesky;
pub use complex::BurnComplex;
pub use eig::{BurnEig, BurnEigAnyRank};
pub use eigh::{BurnEigh, BurnEighAnyRank};
pub use function::BurnMatrixFn;
pub use hermitian::BurnHermitianFn;
pub use ldl::{BurnLasyf, BurnLasyfAnyRank, BurnLdl};
pub use ldl_factors::BurnLdlAnyRank;
pub use lu::BurnLuAnyRank;
pub use matmul::BurnMatmul;
pub use matrix::BurnMatrix;
pub use qr::BurnQr;
pub use schur::BurnSchur;
pub use solve::BurnSolve;
pub use status::BurnOutput;
pub use sylvester::BurnSylvester;
