//! The Candle front end.

mod adapter;
mod api;
#[cfg(feature = "candle-cuda")]
mod cuda;

pub use api::*;
