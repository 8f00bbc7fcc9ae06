//! Candle reports misuse as an error, so we do too.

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
