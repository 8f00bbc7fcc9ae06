//! A device to launch on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use cubecl::future::reader::read_sync;
use cubecl::prelude::*;
use cubecl::server::Handle;

use super::buffer::Buffer;
use super::launch::{FLAT_UNITS, cube_dim};
use super::limits::{Limits, is_wgpu, largest_buffer};
use super::queue::flush_queue;
#[cfg(feature = "test-hooks")]
use super::{meter::Meter, profile};

/// Stands between the kernels and a device, for a client that only records launches. Its methods
/// are called on the launching thread.
pub trait Relay: Send + Sync {
    /// Launches have gathered that are worth starting before the op ends.
    fn catch_up(&self);

    /// Synchronises with the launches that were passed on, and returns the words in a buffer.
    fn read(&self, buffer: Handle) -> Vec<u32>;

    /// Whether a [`read`](Self::read) would fail, because the launches go into a graph.
    fn is_capturing(&self) -> bool {
        false
    }

    /// Gives a buffer that no launch has named yet its words.
    fn write(&self, buffer: Handle, words: &[u32]);
}

/// Where kernels run.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) client: Client,
    pub(crate) limits: Limits,
    #[cfg(feature = "test-hooks")]
    meter: Option<Arc<Meter>>,
    relay: Option<Arc<dyn Relay>>,
    is_on_server_thread: bool,
}

impl Gpu {
    pub fn new(client: Client) -> Self {
        let limits = Limits::reported_by(&client);
        Self {
            client,
            #[cfg(feature = "test-hooks")]
            limits: profile::current().map_or(limits, |profile| profile.limits),
            #[cfg(not(feature = "test-hooks"))]
            limits,
            #[cfg(feature = "test-hooks")]
            meter: None,
            relay: None,
            is_on_server_thread: false,
        }
    }

    /// A device that plans by other `limits`, and counts its [peak bytes](Self::peak_bytes).
    #[cfg(feature = "test-hooks")]
    pub fn with_limits(client: Client, limits: Limits) -> Self {
        Self { limits, meter: Some(Arc::default()), ..Self::new(client) }
    }

    pub fn with_relay(self, relay: Arc<dyn Relay>) -> Self {
        Self { relay: Some(relay), ..self }
    }

    pub(crate) fn notify(&self) {
        if let Some(relay) = &self.relay {
            relay.catch_up();
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The most bytes that buffers allocated here, outputs included, have held at once.
    #[cfg(feature = "test-hooks")]
    pub fn peak_bytes(&self) -> usize {
        self.meter.as_ref().expect("only `with_limits` counts bytes").peak()
    }

    /// Has the launches so far issued to the device, where CubeCL would first gather 32 tasks.
    pub fn submit(&self) {
        match &self.relay {
            None if self.is_on_server_thread => {}
            None => flush_queue(&self.client),
            Some(relay) => {
                // It can issue only what the server has noted. A server that is gone is reported by whoever reads the results.
                self.client.exclusive(|| ()).ok();
                relay.catch_up();
            }
        }
    }

    /// Runs `work` on CubeCL's server thread, and waits until it has made its launches. That costs some microseconds once, but no launch
    /// then waits for others to gather, and no [`read`](Self::read) passes between threads. The device serves no other thread meanwhile.
    pub fn on_server_thread<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send) -> T {
        let gpu = Self { is_on_server_thread: true, ..self.clone() };
        // CubeCL would bury the message of a panic in an error of its own.
        let outcome = self.client.exclusive(|| catch_unwind(AssertUnwindSafe(|| work(&gpu))));
        outcome
            .unwrap_or_else(|cause| panic!("{cause}"))
            .unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Follows each step of a loop of launches. Before the `first` the device may have run dry, and it would stand idle while the
    /// others are prepared.
    pub(crate) fn pass_on(&self, first: bool) {
        if first { self.submit() } else { self.notify() }
    }

    /// Follows a launch that is one piece of a long task. wgpu would pass the pieces on as one job, for a watchdog to time.
    pub fn end_piece(&self) {
        if is_wgpu(self.client.properties()) && !self.is_capturing() {
            // A failure is reported by whoever reads the results.
            self.client.flush().ok();
        }
    }

    /// Whether launches are being captured in a graph, which rules out a [`read`](Self::read). The graph is replayed on other
    /// matrices, so it must hold the launches that any could need, or else fail those that need more.
    pub fn is_capturing(&self) -> bool {
        self.relay.is_none() && self.client.is_capturing()
    }

    /// Whether a [`read`](Self::read) can succeed. An op asks this if it reads only in order to be faster.
    pub(crate) fn can_read(&self) -> bool {
        !self.is_capturing() && !self.relay.as_ref().is_some_and(|relay| relay.is_capturing())
    }

    /// Synchronises with the device, and returns the words in an input, or in a buffer that this op has written.
    ///
    /// If that fails, this panics with the cause, which Burn reports as a failure of each of the op's outputs. A
    /// relay keeps the cause for its own front end and returns no words, so a loop must end on an empty answer.
    pub fn read(&self, buffer: &Buffer) -> Vec<u32> {
        self.start_read(buffer)()
    }

    /// Gives a [`read`](Self::read) its place among the launches. The caller waits for it later, and can meanwhile give the
    /// device more to do. A relay waits at once.
    pub(crate) fn start_read(&self, buffer: &Buffer) -> Box<dyn FnOnce() -> Vec<u32> + '_> {
        let handle = buffer.clone().into_handle();
        if let Some(relay) = &self.relay {
            self.submit();
            let words = relay.read(handle);
            return Box::new(|| words);
        }
        // This holds from the warm-up on. CubeCL would pass the call to CUDA, which fails it with a bare code.
        assert!(
            !self.is_capturing(),
            "at this size the op synchronises with the device, so it cannot be captured in a graph"
        );
        let copies = self.client.read_async(vec![handle]);
        Box::new(|| {
            let bytes = read_sync(copies).unwrap_or_else(|cause| panic!("{cause}"));
            u32::from_bytes(&bytes[0]).to_vec()
        })
    }

    /// [Reads](Self::read) the largest of `count` words.
    pub(crate) fn greatest(&self, words: &Buffer, count: usize) -> u32 {
        self.start_greatest(words, count)()
    }

    /// [Starts](Self::start_read) to.
    pub(crate) fn start_greatest(
        &self,
        words: &Buffer,
        count: usize,
    ) -> impl FnOnce() -> u32 + use<'_> {
        let wait = self.start_read(words);
        move || wait().into_iter().take(count).fold(0, u32::max)
    }

    /// [Reads](Self::read) whether any of `count` words is not zero.
    pub(crate) fn any(&self, flags: &Buffer, count: usize) -> bool {
        self.greatest(flags, count) != 0
    }

    pub fn upload(&self, words: &[u32]) -> Buffer {
        let Some(relay) = &self.relay else {
            return self.adopt(self.client.create_from_slice(u32::as_bytes(words)));
        };
        let buffer = self.alloc::<u32>(words.len());
        relay.write(buffer.clone().into_handle(), words);
        buffer
    }

    /// Uninitialised memory for `len` scalars. Panics beyond the [largest buffer](largest_buffer), which Burn
    /// reports as a failure of each of the op's outputs.
    pub(crate) fn alloc<T>(&self, len: usize) -> Buffer {
        // No runtime can bind an empty buffer.
        let bytes = len.max(1) * size_of::<T>();
        let limit = largest_buffer(self.client.properties());
        assert!(
            bytes as u64 <= limit,
            "the op needs a buffer of {bytes} bytes, but the device allows {limit} in one allocation"
        );
        self.adopt(self.client.empty(bytes))
    }

    fn adopt(&self, handle: Handle) -> Buffer {
        #[cfg(feature = "test-hooks")]
        if let Some(meter) = &self.meter {
            return Buffer::metered(handle, meter);
        }
        handle.into()
    }

    /// At least `cubes` cubes, numbered by `cube_pos`. Kernels must ignore the surplus.
    pub(crate) fn cubes(&self, cubes: usize) -> CubeCount {
        let rows = cubes.div_ceil(self.limits.cubes_per_axis);
        CubeCount::Static(cubes.div_ceil(rows) as u32, rows as u32, 1)
    }

    /// At least `units` units in cubes of [`flat_dim`](Self::flat_dim), numbered by `flat_pos`.
    pub(crate) fn flat_cubes(&self, units: usize) -> CubeCount {
        self.cubes(units.div_ceil(FLAT_UNITS))
    }

    pub(crate) fn flat_dim(&self) -> CubeDim {
        cube_dim(FLAT_UNITS)
    }
}
