//! The ops that a server can rebuild from a name and some bytes.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::op::{DynOp, Op};

pub(crate) struct Registered {
    /// That of its [`DynOp`].
    pub name: fn() -> &'static str,
    /// The inverse of [`DynOp::encode`]. It ignores trailing bytes.
    pub decode: fn(&[u8]) -> postcard::Result<Arc<DynOp>>,
}

inventory::collect!(Registered);

impl Registered {
    #[cfg_attr(test, allow(dead_code))]
    pub const fn of<O: Op<IN, OUT> + DeserializeOwned, const IN: usize, const OUT: usize>() -> Self
    {
        Self {
            name: std::any::type_name::<O>,
            decode: |bytes| postcard::from_bytes::<O>(bytes).map(DynOp::new),
        }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>()
    }
}
