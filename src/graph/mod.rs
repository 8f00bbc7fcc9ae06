//! What stands between the ops and the frameworks, so that neither names the other.
//!
//! An op implements [`Op`], and a framework's adapter implements [`Framework`]. An adapter gets each op as a [`DynOp`],
//! runs it on the engine of its tensors' device, and has [`Backward`] run its backward pass.

mod backward;
mod framework;
mod op;
#[cfg(feature = "remote-server")]
mod registry;
mod role;

pub(crate) use backward::Backward;
pub(crate) use framework::Framework;
pub(crate) use op::{DynOp, Graph, Op, Pass, Signature, Value};
#[cfg(feature = "remote-server")]
pub(crate) use registry::Registered;
pub(crate) use role::Role;

/// Makes ops known to a server. That compiles every op for every dtype, which the unit tests have no use for.
macro_rules! register {
    ($($op:ty),* $(,)?) => {$(
        #[cfg(all(feature = "remote-server", not(test)))]
        inventory::submit! { $crate::graph::Registered::of::<$op, _, _>() }
    )*};
}
pub(crate) use register;
