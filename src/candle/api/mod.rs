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
mod schur;
mod status;
mod sylvester;

pub use complex::CandleComplex;
pub use eig::CandleEig;
pub use eigh::CandleEigh;
pub use function::CandleMatrixFn;
pub use hermitian::CandleHermitianFn;
pub use ldl::{CandleLasyf, CandleLdl};
pub use matrix::CandleMatrix;
pub use schur::CandleSchur;
pub use status::CandleOutput;
pub use sylvester::CandleSylvester;
