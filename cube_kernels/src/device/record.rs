//! A CubeCL client that runs nothing, and only notes the launches that it is given.
//!
//! Generated `launch` functions take nothing but a client, and a client needs a server.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use cubecl::ir::features::{Features, Plane};
use cubecl::ir::{
    DeviceIdentity, DeviceProperties, ElemType, FloatKind, HardwareProperties,
    MemoryDeviceProperties, PciVendor, PhysicalDevice, TargetProperties,
};
use cubecl::prelude::Client;
use cubecl_common::bytes::Bytes;
use cubecl_common::device::{DeviceId, DeviceService, ServerUtilitiesHandle, ServiceId};
use cubecl_common::profile::{ProfileDuration, TimingMethod};
use cubecl_environment::backtrace::BackTrace;
use cubecl_environment::future::DynFut;
use cubecl_environment::stream::StreamId;
use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;
use cubecl_server::dry_run::LaunchMode;
use cubecl_server::kernel::CubeKernel;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    ManagedMemoryHandle, MemoryAllocationMode, StreamMemoryReport,
};
use cubecl_server::server::*;
use cubecl_server::storage::{ComputeStorage, ManagedResource, StorageHandle, StorageId};

use super::gpu::{Gpu, Relay};
use super::limits::{CUDA_FINGERPRINT, F64Rate, Limits, TensorCores, Vendor};

const NEVER_POISONED: &str = "nothing panics while it holds the lock";

const NAME: &str = "eigencube-recorder";

/// A launch whose buffers are only names and sizes so far.
pub struct Launch {
    pub kernel: Box<dyn CubeKernel>,
    pub count: CubeCount,
    pub arguments: KernelArguments,
}

/// The launches that have arrived, each with the stream of the thread that made it.
type Inbox = Arc<Mutex<Vec<(StreamId, Launch)>>>;

thread_local! {
    /// Not CubeCL's current stream, which a program can make its threads share.
    static STREAM: StreamId = StreamId::allocate();
}

pub struct Recorder {
    pub(super) client: Client,
    inbox: Inbox,
}

impl Recorder {
    /// CubeCL keeps a thread per device id. This type is none of its own runtimes'.
    const DEVICE_TYPE: u16 = 0xe1c0;

    /// For a device with these `limits`. Each `index` can be used once in a process.
    pub fn new(index: u16, limits: Limits) -> Self {
        let device = DeviceId { type_id: Self::DEVICE_TYPE, index_id: index };
        let (utilities, _) = ServerUtilities::init(
            ServiceId::of::<RecordingServer>(device),
            NAME,
            properties(limits),
            TargetProperties::default(),
            Arc::default(),
            ContiguousMemoryLayoutPolicy::new(1),
        );
        let inbox = Inbox::default();
        let server = RecordingServer { utilities: Arc::new(utilities), inbox: inbox.clone() };
        Self { client: Client::init(device, server), inbox }
    }

    /// Those that its launches are planned by.
    pub fn limits(&self) -> Limits {
        Gpu::new(self.client.clone()).limits
    }

    /// A name for `bytes` bytes that exist already.
    pub fn name(&self, bytes: usize) -> Handle {
        Handle::new(self.client.service_id(), StreamId::current(), bytes as u64)
    }

    /// Runs `work`. The relay catches up now and then, and once all the launches have arrived.
    pub fn record<T>(&self, relay: Arc<dyn Relay>, work: impl FnOnce(&Gpu) -> T) -> Answer<T> {
        let gpu = Gpu::new(self.client.clone()).with_relay(relay.clone());
        let (outcome, flushed) = STREAM.with(|stream| {
            stream.executes(|| (catch_unwind(AssertUnwindSafe(|| work(&gpu))), self.client.flush()))
        });
        // Also after a panic, so that this thread's next op finds no launches left behind.
        relay.catch_up();
        let result = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        flushed.map(|()| result)
    }

    /// Takes the launches of this thread that have arrived so far, in order.
    pub fn arrived(&self) -> Vec<Launch> {
        let own = STREAM.with(|stream| *stream);
        let mut inbox = self.inbox.lock().expect(NEVER_POISONED);
        inbox.extract_if(.., |(stream, _)| *stream == own).map(|(_, launch)| launch).collect()
    }
}

/// What plans and the compiler ask about the device.
fn properties(limits: Limits) -> DeviceProperties {
    let [plane, units, cubes, multiprocessors] =
        [limits.plane, limits.units, limits.cubes_per_axis, limits.multiprocessors]
            .map(|limit| limit as u32);
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: plane,
        plane_size_max: plane,
        max_bindings: 32,
        max_shared_memory_size: limits.shared_bytes,
        max_cube_count: (cubes, cubes, 1),
        max_units_per_cube: units,
        max_cube_dim: (units, 1, 1),
        num_streaming_multiprocessors: Some(multiprocessors),
        num_cpu_cores: None,
        last_level_cache_size: None,
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        max_vector_size: usize::MAX,
        cube_mma_reserved_shared_memory: 0,
    };
    let features = Features {
        plane: Plane::Ops.into(),
        alignment: true,
        device_memory_scope: limits.spins > 0,
        ..Features::default()
    };
    let mut card = PhysicalDevice::default();
    card.vendor = match limits.vendor {
        Vendor::Nvidia => Some(PciVendor::Nvidia),
        Vendor::Amd => Some(PciVendor::Amd),
        Vendor::Other => None,
    };
    let fingerprint = match limits.tensor_cores {
        TensorCores::None => NAME.into(),
        TensorCores::F16 => format!("{CUDA_FINGERPRINT}80"),
        TensorCores::F64 => format!("{CUDA_FINGERPRINT}90"),
    };
    let identity = DeviceIdentity { fingerprint, name: NAME.into(), physical: Some(card) };
    let memory = MemoryDeviceProperties::new(u64::MAX, 1);
    let mut properties =
        DeviceProperties::new(features, memory, hardware, TimingMethod::System, identity);
    cubecl_cpp::register_supported_types(&mut properties);
    if limits.f64_rate == F64Rate::Absent {
        properties.features.types.elem.remove(&ElemType::Float(FloatKind::F64));
    }
    properties
}

/// The server. It passes launches on, and holds no memory.
struct RecordingServer {
    utilities: Arc<ServerUtilities>,
    inbox: Inbox,
}

impl std::fmt::Debug for RecordingServer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("RecordingServer")
    }
}

type Answer<T> = Result<T, ServerError>;

fn no_memory() -> IoError {
    IoError::UnsupportedIoOperation { backtrace: BackTrace::capture() }
}

impl Server for RecordingServer {
    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        count: CubeCount,
        arguments: KernelArguments,
        stream: StreamId,
        _: LaunchMode,
    ) {
        self.inbox
            .lock()
            .expect(NEVER_POISONED)
            .push((stream, Launch { kernel, count, arguments }));
    }

    fn logger(&self) -> Arc<ServerLogger> {
        self.utilities.logger.clone()
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        self.utilities.clone()
    }

    fn initialize_memory(&mut self, _: ManagedMemoryHandle, _: u64, _: StreamId) -> Answer<()> {
        Ok(())
    }

    fn read(&mut self, _: Vec<CopyDescriptor>, _: StreamId) -> DynFut<Answer<Vec<Bytes>>> {
        Box::pin(async { Err(no_memory().into()) })
    }

    fn write(&mut self, _: Vec<(CopyDescriptor, Bytes)>, _: StreamId) {
        unreachable!("uploads go through the relay");
    }

    fn sync(&mut self, _: Vec<BufferBinding>, _: StreamId) -> DynFut<Answer<()>> {
        Box::pin(async { Ok(()) })
    }

    fn check(&mut self, _: Vec<BufferBinding>, _: StreamId) -> Answer<()> {
        Ok(())
    }

    fn flush(&mut self, _: StreamId) -> Answer<()> {
        Ok(())
    }

    fn memory_report(&mut self, _: StreamId) -> Option<StreamMemoryReport> {
        None
    }

    fn memory_cleanup(&mut self, _: StreamId) -> Answer<()> {
        Ok(())
    }

    fn allocation_mode(&mut self, _: MemoryAllocationMode, _: StreamId) {}

    /// CubeCL asks for this when its profile log is on. Nothing runs here, so it takes no time.
    fn start_profile(&mut self, _: StreamId) -> Answer<ProfilingToken> {
        Ok(ProfilingToken { id: 0 })
    }

    fn end_profile(
        &mut self,
        _: StreamId,
        _: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        let now = cubecl_environment::time::Instant::now();
        Ok(ProfileDuration::new_system_time(now, now))
    }
}

impl ServerCommunication for RecordingServer {}

impl DeviceService for RecordingServer {
    fn init(_: DeviceId) -> Self {
        unreachable!("`Recorder::new` registers the server before any client asks for it")
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        self.utilities.clone()
    }
}

impl ServerStorage for RecordingServer {
    type Storage = NoStorage;

    fn get_resource(&mut self, _: BufferBinding, _: StreamId) -> Answer<ManagedResource<()>> {
        Err(no_memory().into())
    }
}

/// A server must name a storage. This one has no values.
enum NoStorage {}

impl ComputeStorage for NoStorage {
    type Resource = ();

    fn alignment(&self) -> usize {
        match *self {}
    }

    fn get(&mut self, _: &StorageHandle) -> Result<(), IoError> {
        match *self {}
    }

    fn alloc(&mut self, _: u64) -> Result<StorageHandle, IoError> {
        match *self {}
    }

    fn dealloc(&mut self, _: StorageId) {}

    fn flush(&mut self) {}

    fn bytes_allocated(&self) -> u64 {
        match *self {}
    }
}
