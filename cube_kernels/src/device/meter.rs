//! Counts the bytes in live buffers, which the allocator's pools hide.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug, Default)]
pub(super) struct Meter {
    live: AtomicUsize,
    peak: AtomicUsize,
}

impl Meter {
    pub(super) fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// Counts `bytes` until the lease is dropped.
    pub(super) fn lease(self: &Arc<Self>, bytes: usize) -> Lease {
        let live = self.live.fetch_add(bytes, Relaxed) + bytes;
        self.peak.fetch_max(live, Relaxed);
        Lease { bytes, meter: self.clone() }
    }
}

#[derive(Debug)]
pub(super) struct Lease {
    bytes: usize,
    meter: Arc<Meter>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.meter.live.fetch_sub(self.bytes, Relaxed);
    }
}
