//! Device memory.

#[cfg(feature = "test-hooks")]
use std::sync::Arc;

use cubecl::prelude::*;
use cubecl::server::Handle;

#[cfg(feature = "test-hooks")]
use super::meter::{Lease, Meter};

/// A stretch of device memory. Clones share it.
#[derive(Clone, Debug)]
pub struct Buffer {
    handle: Handle,
    #[cfg(feature = "test-hooks")]
    _lease: Option<Arc<Lease>>,
}

impl Buffer {
    #[cfg(feature = "test-hooks")]
    pub(super) fn metered(handle: Handle, meter: &Arc<Meter>) -> Self {
        Self { _lease: Some(Arc::new(meter.lease(handle.size_in_used() as usize))), handle }
    }

    pub fn into_handle(self) -> Handle {
        self.handle
    }

    /// What follows the first `bytes`, which must be a multiple of the device's alignment.
    pub(crate) fn skip(&self, bytes: usize) -> Self {
        let mut rest = self.clone();
        rest.handle = rest.handle.offset_start(bytes as u64);
        rest
    }

    /// How many scalars of type `T` fit.
    pub(crate) fn len<T>(&self) -> usize {
        self.handle.size_in_used() as usize / size_of::<T>()
    }

    /// The whole buffer, as a kernel's slice of `T` or of vectors of `T`.
    pub(crate) fn arg<T>(&self) -> BufferArg {
        // SAFETY: the length is the handle's own.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.len::<T>()) }
    }
}

impl From<Handle> for Buffer {
    fn from(handle: Handle) -> Self {
        Self {
            handle,
            #[cfg(feature = "test-hooks")]
            _lease: None,
        }
    }
}
