//! The Burn front end.

mod adapter;
mod api;

#[cfg(feature = "remote-server")]
pub use adapter::server_ops;
pub use api::*;
