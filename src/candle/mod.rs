//! The Candle front end: check the call, pack the operand, run the op, record it, unpack.
//!
//! `placement` runs an op on the engine of its tensors' device, and `graph` records the results for
//! the backward pass.

mod complex;
#[cfg(feature = "candle-cuda")]
mod cuda;
mod eig;
mod eigh;
mod factors;
mod function;
mod graph;
mod ldl;
mod operand;
mod placement;
mod schur;
mod spectral;
mod status;
mod sylvester;

pub use complex::CandleComplex;
pub use eig::CandleEig;
pub use eigh::CandleEigh;
pub use function::CandleMatrixFn;
pub use ldl::{CandleLasyf, CandleLdl};
pub use operand::CandleMatrix;
pub use schur::CandleSchur;
pub use spectral::CandleHermitianFn;
pub use status::CandleOutput;
pub use sylvester::CandleSylvester;

use crate::types::misuse::Misuse;

/// Candle reports misuse as an error, so we do too.
fn or_error<T>(op: &str, checked: Result<T, Misuse>) -> candle_core::Result<T> {
    checked.map_err(|misuse| candle_core::Error::msg(format!("{op}: {misuse}")))
}

/// Lets `status.check()?` stand in a function that returns Candle's `Result`.
impl From<crate::Error> for candle_core::Error {
    fn from(error: crate::Error) -> Self {
        Self::wrap(error)
    }
}
