//! The Burn front end: check the call, pack the operand, dispatch, unpack.
//!
//! `extension` declares the calls that Burn routes to a backend. `placement` runs them on an engine,
//! and `autodiff` records them for the backward pass.

mod autodiff;
mod complex;
mod eig;
mod eigh;
mod extension;
mod factors;
mod function;
mod ldl;
mod node;
mod operand;
mod placement;
mod schur;
mod spectral;
mod status;
mod sylvester;

pub use complex::BurnComplex;
pub use eig::BurnEig;
pub use eigh::BurnEigh;
pub use function::BurnMatrixFn;
pub use ldl::{BurnLasyf, BurnLdl};
pub use operand::BurnMatrix;
pub use schur::BurnSchur;
pub use spectral::BurnHermitianFn;
pub use status::BurnOutput;
pub use sylvester::BurnSylvester;

use crate::types::misuse::Misuse;

/// Burn reports misuse by panicking, so we do too.
#[track_caller]
fn or_panic<T>(op: &str, checked: Result<T, Misuse>) -> T {
    match checked {
        Ok(value) => value,
        Err(misuse) => panic!("{op}: {misuse}"),
    }
}
