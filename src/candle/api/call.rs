//! Candle reports misuse as an error, so we do too.

use candle_core::{DType, Tensor};

use crate::candle::adapter::{Candle, Error};
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;

/// Runs a `driver` for the public `method`, which a misuse then names.
pub(super) fn call<T>(
    method: &'static str,
    driver: impl FnOnce(&Candle) -> Result<T, Error>,
) -> candle_core::Result<T> {
    driver(&Candle { method }).map_err(|error| match error {
        Error::Misuse(misuse) => candle_core::Error::msg(format!("{method}: {misuse}")),
        Error::Candle(error) => error,
    })
}

/// The same, for a driver that gives matrices and their status.
pub(super) fn outcome<M: Matrix>(
    method: &'static str,
    driver: impl FnOnce(&Candle) -> Result<(Operand<M::Raw>, M::Raw), Error>,
) -> candle_core::Result<Outcome<M>> {
    Ok(Outcome::from_raw(method, call(method, driver)?))
}

/// i64 from an engine's integers, which are i32 stored as u32.
pub(super) fn signed(words: &Tensor) -> candle_core::Result<Tensor> {
    // Candle's CUDA kernels cannot be launched on nothing.
    if words.elem_count() == 0 {
        return Tensor::zeros(words.shape(), DType::I64, words.device());
    }
    // The top bit is worth −2³¹, not 2³¹.
    let unsigned = words.to_dtype(DType::F64)?;
    let top_bit = (&unsigned / 2f64.powi(31))?.floor()?;
    (unsigned - top_bit * 2f64.powi(32))?.to_dtype(DType::I64)
}
