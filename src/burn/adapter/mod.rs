//! Runs any op on Burn tensors.
//!
//! `extension` declares the one call that Burn routes to a backend. `autodiff` records it, `fusion` queues it, and `flex`
//! and `cube` hand it to an engine.

mod autodiff;
#[cfg(feature = "burn-gpu")]
mod cube;
mod extension;
mod flex;
mod framework;
#[cfg(feature = "burn-gpu")]
mod fusion;

pub(super) use framework::Burn;
