//! Every integration test, in one binary so that Burn is linked once.
//!
//! Without a GPU feature the suite runs on Flex. With one it also runs on the GPU, through Burn and
//! on each kernel tier directly, and fails if there is no device.

mod complex;
mod conformance;
mod gradients;
mod interface;
#[cfg(feature = "burn-gpu")]
mod kernels;
mod support;
