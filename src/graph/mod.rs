//! What stands between the ops and the frameworks, so that neither names the other.
//!
//! An op implements [`Op`], and a framework's adapter implements [`Framework`]. An adapter gets each op as a [`DynOp`],
//! runs it on the engine of its tensors' device, and has [`Backward`] run its backward pass.

mod backward;
mod framework;
mod op;
mod role;

pub(crate) use backward::Backward;
pub(crate) use framework::Framework;
pub(crate) use op::{DynOp, Graph, Op, Pass, Signature, Value};
pub(crate) use role::Role;
