//! The Burn front end.

mod adapter;
mod api;

pub use api::*;
