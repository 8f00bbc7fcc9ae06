//! Runs any op on Burn tensors.
//!
//! `extension` declares the one call that Burn routes to a backend, and `placement` brings the operands to a backend that
//! answers it. `autodiff` records the call, `fusion` queues it, and `remote` sends it to a `server`. `flex`, `copies` and `cube`
//! hand it to an engine.

mod autodiff;
#[cfg(any(feature = "ndarray", feature = "remote"))]
mod copies;
#[cfg(feature = "burn-gpu")]
mod cube;
mod extension;
#[cfg(feature = "burn")]
mod flex;
mod framework;
#[cfg(feature = "burn-gpu")]
mod fusion;
#[cfg(any(feature = "burn-gpu", feature = "remote"))]
mod ir;
mod placement;
#[cfg(feature = "remote")]
mod remote;
#[cfg(feature = "remote-server")]
mod server;

pub(super) use framework::Burn;
#[cfg(feature = "remote-server")]
pub use server::server_ops;
