//! The Candle front end.

mod adapter;
mod api;
#[cfg(any(feature = "candle-cuda", test))]
mod cache;
#[cfg(feature = "candle-cuda")]
mod cuda;

pub use api::*;
