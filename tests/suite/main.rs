//! Every integration test, in one binary so that the frameworks are linked once.
//!
//! Tests run on each front end and device that the features provide. With a GPU feature of Burn they
//! also run on each kernel tier directly. A GPU feature without a device is a failure.

#![cfg(any(feature = "burn", feature = "candle"))]

#[cfg(feature = "burn")]
mod burn_only;
#[cfg(feature = "candle")]
mod candle_only;
#[cfg(feature = "burn-gpu")]
mod capture;
mod complex;
mod control;
mod defaults;
mod eigh;
mod endurance;
mod every_op;
mod expm;
mod factored;
mod function;
mod interface;
#[cfg(feature = "burn-gpu")]
mod kernels;
mod ldl;
#[cfg(any(feature = "cuda", feature = "rocm", feature = "candle-cuda"))]
mod products;
mod schur;
#[cfg(feature = "candle")]
mod second_derivatives;
#[cfg(feature = "remote-server")]
mod servers;
mod spectral;
#[cfg(feature = "burn-gpu")]
mod spread_panels;
#[cfg(feature = "burn-gpu")]
mod strict_arithmetic;
mod svd;
mod sweeps;
