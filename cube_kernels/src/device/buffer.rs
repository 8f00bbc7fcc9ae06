//! Device memory, and a meter of how much of it the kernels hold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cubecl::prelude::*;
use cubecl::server::Handle;

/// A stretch of device memory. Clones share it.
#[derive(Clone, Debug)]
pub struct Buffer {
    handle: Handle,
    _lease: Option<Arc<Lease>>,
}

impl Buffer {
    pub(crate) fn metered(handle: Handle, meter: &Arc<Meter>) -> Self {
        let bytes = handle.size_in_used() as usize;
        let live = meter.live.fetch_add(bytes, Relaxed) + bytes;
        meter.peak.fetch_max(live, Relaxed);
        let meter = Arc::clone(meter);
        Self { handle, _lease: Some(Arc::new(Lease { bytes, meter })) }
    }

    pub fn into_handle(self) -> Handle {
        self.handle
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
        Self { handle, _lease: None }
    }
}

/// Counts the bytes in live buffers, which the allocator's pools hide.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    live: AtomicUsize,
    peak: AtomicUsize,
}

impl Meter {
    pub(crate) fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }
}

#[derive(Debug)]
struct Lease {
    bytes: usize,
    meter: Arc<Meter>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.meter.live.fetch_sub(self.bytes, Relaxed);
    }
}
