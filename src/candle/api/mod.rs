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
mod schur;
mod solve;
mod status;
mod sylvester;
mod triangular;

pub use cholesky::CandleCholesky;
pub use complex::CandleComplex;
pub use eig::CandleEig;
pub use eigh::CandleEigh;
pub use function::CandleMatrixFn;
pub use hermitian::CandleHermitianFn;
pub use ldl::{CandleLasyf, CandleLdl};
pub use matmul::CandleMatmul;
pub use matrix::CandleMatrix;
pub use qr::CandleQr;
pub use schur::CandleSchur;
pub use solve::CandleSolve;
pub use status::CandleOutput;
pub use sylvester::CandleSylvester;
