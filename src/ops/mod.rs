//! Each op, written once for all frameworks and engines.
//!
//! An op is a *driver* and its passes. The driver checks a call, answers empty input, packs the operands, applies an
//! [`Op`](crate::graph::Op) and unpacks the results, of which the status comes last.
//!
//! For a real loss, the gradient of a complex `X` is `gX = ∂/∂Re X + i·∂/∂Im X`, so that
//! `d loss = Re tr(gXᴴ dX)`.

mod algebra;
mod completion;
pub(crate) mod eig;
pub(crate) mod eigh;
mod expm;
pub(crate) mod factored;
pub(crate) mod function;
pub(crate) mod hermitian;
pub(crate) mod ldl;
pub(crate) mod matmul;
pub(crate) mod operand;
mod parts;
mod power;
pub(crate) mod qr;
pub(crate) mod riccati;
pub(crate) mod schur;
mod schur_function;
pub(crate) mod solve;
pub(crate) mod stein;
pub(crate) mod svd;
pub(crate) mod sylvester;
mod ties;
