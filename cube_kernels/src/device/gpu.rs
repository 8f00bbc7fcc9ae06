//! A device, and the limits that plans are derived from.

use std::sync::Arc;

use cubecl::ir::features::Plane;
use cubecl::ir::{DeviceProperties, ElemType, UIntKind};
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::unexpanded;

use crate::Precision;
use crate::device::buffer::{Buffer, Meter};
use crate::device::profile as imitation;

/// What a plan may ask of a device. Tests lower these to reach the plans of smaller devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Units that can exchange values by shuffle: a power of two, and 1 without plane operations.
    pub plane: usize,
    /// Shared memory per cube.
    pub shared_bytes: usize,
    /// Units per cube.
    pub units: usize,
    pub multiprocessors: usize,
    /// Cubes along one axis of a launch.
    pub cubes_per_axis: usize,
    /// How often a cube may look for a word from another before it gives up. Zero where cubes cannot exchange any.
    pub spins: usize,
}

impl Limits {
    /// Stands in where a runtime does not say. It affects speed only.
    const TYPICAL_MULTIPROCESSORS: u32 = 32;
    /// Some tens of milliseconds, in which other kernels that hold multiprocessors mostly finish.
    pub const SPINS: usize = 1 << 15;

    /// Those that the device reports, unless it [imitates](crate::device::profile) another.
    pub fn of(client: &Client) -> Self {
        imitation::current().map_or_else(|| Self::reported_by(client), |other| other.limits)
    }

    pub fn reported_by(client: &Client) -> Self {
        let hardware = &client.properties().hardware;
        let has_planes = client.features().plane.contains(Plane::Ops);
        let (cubes_x, cubes_y, _) = hardware.max_cube_count;
        let can_exchange = client.features().device_memory_scope
            && hardware.num_streaming_multiprocessors.is_some();
        Self {
            // Where the driver picks the width per kernel, aligned groups of the least width
            // always share a plane.
            plane: if has_planes { hardware.plane_size_min as usize } else { 1 },
            shared_bytes: hardware.max_shared_memory_size,
            units: hardware.max_units_per_cube.min(hardware.max_cube_dim.0) as usize,
            multiprocessors: hardware
                .num_streaming_multiprocessors
                .unwrap_or(Self::TYPICAL_MULTIPROCESSORS) as usize,
            // HIP reports more than it can launch: AMD's dispatch packet counts units, in 32 bits per axis.
            cubes_per_axis: cubes_x.min(cubes_y).min(u16::MAX.into()) as usize,
            spins: if can_exchange { Self::SPINS } else { 0 },
        }
    }

    /// How many lanes to give each of `tasks` tasks: one when that fills the device, else more.
    pub(crate) fn lanes_per_task(&self, tasks: usize) -> usize {
        const BUSY_UNITS_PER_MULTIPROCESSOR: usize = 384;
        let busy = self.multiprocessors * BUSY_UNITS_PER_MULTIPROCESSOR;
        busy.div_ceil(tasks).next_power_of_two().min(self.plane)
    }
}

/// Stands between the kernels and a device, for a client that only records launches. Its methods
/// are called on the launching thread.
pub trait Relay: Send + Sync {
    /// Launches have gathered that are worth starting before the op ends.
    fn catch_up(&self);

    /// Waits for the launches that were passed on, and returns the words in a buffer.
    fn read(&self, buffer: Handle) -> Vec<u32>;

    /// Gives a buffer that no launch has named yet its words.
    fn write(&self, buffer: Handle, words: &[u32]);
}

/// Where kernels run.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) client: Client,
    pub(crate) limits: Limits,
    meter: Arc<Meter>,
    relay: Option<Arc<dyn Relay>>,
}

impl Gpu {
    /// Units per cube in kernels whose units do not cooperate beyond a plane.
    pub(crate) const FLAT_UNITS: usize = 128;

    pub fn new(client: Client) -> Self {
        let limits = Limits::of(&client);
        Self::with_limits(client, limits)
    }

    pub fn with_limits(client: Client, limits: Limits) -> Self {
        Self { client, limits, meter: Arc::default(), relay: None }
    }

    pub fn with_relay(self, relay: Arc<dyn Relay>) -> Self {
        Self { relay: Some(relay), ..self }
    }

    pub(crate) fn notify(&self) {
        if let Some(relay) = &self.relay {
            relay.catch_up();
        }
    }

    /// What the kernels need to compute in `precision` and the device lacks, apart from the float type itself.
    pub fn unmet_need(device: &DeviceProperties, precision: Precision) -> Option<&'static str> {
        let hardware = &device.hardware;
        // The tiles of substitution, and the strips that spread a similarity, have this fixed size.
        if hardware.max_units_per_cube.min(hardware.max_cube_dim.0) < 256 {
            return Some("a GPU that runs workgroups of 256 threads; move the tensor");
        }
        // The kernels read the exponent of an f64 through a u64.
        let lacks_words =
            precision == Precision::Double && !device.supports_type(ElemType::UInt(UIntKind::U64));
        lacks_words.then_some(
            "a GPU with 64-bit integers (`shaderInt64`) to compute in f64; cast to f32 or move the tensor",
        )
    }

    /// The most bytes in one buffer.
    pub fn largest_buffer(device: &DeviceProperties) -> u64 {
        let memory = &device.memory;
        let page = memory.max_page_size / memory.alignment * memory.alignment;
        // Some drivers allocate more, for kernels that ask for 64-bit offsets. CubeCL's never do.
        if is_vulkan(device) { page.min(1 << 32) } else { page }
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The most bytes that buffers allocated here, outputs included, have held at once.
    pub fn peak_bytes(&self) -> usize {
        self.meter.peak()
    }

    /// Has the launches so far issued to the device, where CubeCL would first gather 32 tasks. This
    /// waits for its server thread, not for the device.
    pub fn submit(&self) {
        // A server that is gone is reported by whoever reads the results.
        self.client.exclusive(|| ()).ok();
        self.notify();
    }

    /// Waits for the device, and returns the words in a buffer.
    ///
    /// If that fails, this panics with the cause, which Burn reports as a failure of each of the op's outputs. A
    /// relay keeps the cause for its own front end and returns no words, so a loop must end on an empty answer.
    pub fn read(&self, buffer: &Buffer) -> Vec<u32> {
        let handle = buffer.clone().into_handle();
        if let Some(relay) = &self.relay {
            self.submit();
            return relay.read(handle);
        }
        // This holds from the warm-up on. CubeCL would pass the wait to CUDA, which fails it with a bare code.
        assert!(
            !self.client.is_capturing(),
            "at this size the op waits for the device, so it cannot be captured in a graph"
        );
        let bytes = self.client.read_one(handle).unwrap_or_else(|cause| panic!("{cause}"));
        u32::from_bytes(&bytes).to_vec()
    }

    pub fn upload(&self, words: &[u32]) -> Buffer {
        let Some(relay) = &self.relay else {
            return Buffer::metered(
                self.client.create_from_slice(u32::as_bytes(words)),
                &self.meter,
            );
        };
        let buffer = self.alloc::<u32>(words.len());
        relay.write(buffer.clone().into_handle(), words);
        buffer
    }

    /// Uninitialised memory for `len` scalars. Panics beyond the [largest buffer](Self::largest_buffer), which Burn
    /// reports as a failure of each of the op's outputs.
    pub(crate) fn alloc<T>(&self, len: usize) -> Buffer {
        // No runtime can bind an empty buffer.
        let bytes = len.max(1) * size_of::<T>();
        let limit = Self::largest_buffer(self.client.properties());
        assert!(
            bytes as u64 <= limit,
            "the op needs a buffer of {bytes} bytes, but the device allows {limit} in one allocation"
        );
        Buffer::metered(self.client.empty(bytes), &self.meter)
    }

    /// At least `cubes` cubes, numbered by [`cube_pos`]. Kernels must ignore the surplus.
    pub(crate) fn cubes(&self, cubes: usize) -> CubeCount {
        let rows = cubes.div_ceil(self.limits.cubes_per_axis);
        CubeCount::Static(cubes.div_ceil(rows) as u32, rows as u32, 1)
    }

    /// At least `units` units in cubes of [`flat_dim`](Self::flat_dim), numbered by [`flat_pos`].
    pub(crate) fn flat_cubes(&self, units: usize) -> CubeCount {
        self.cubes(units.div_ceil(Self::FLAT_UNITS))
    }

    pub(crate) fn flat_dim(&self) -> CubeDim {
        cube_dim(Self::FLAT_UNITS)
    }
}

pub(crate) fn cube_dim(units: usize) -> CubeDim {
    CubeDim::new_1d(units as u32)
}

/// This cube's number in its launch.
///
/// Every kernel asks this, which makes it the one place for what every kernel must tell its compiler.
pub(crate) fn cube_pos() -> usize {
    unexpanded!()
}

pub(crate) mod cube_pos {
    use cubecl::prelude::*;

    pub fn expand(scope: &Scope) -> NativeExpand<usize> {
        #[cfg(feature = "spirv")]
        crate::device::spirv::demand_strict_arithmetic(scope);
        CUBE_POS::expand(scope)
    }
}

/// wgpu says so whatever its compiler, but the front end admits no other.
fn is_vulkan(device: &DeviceProperties) -> bool {
    device.identity.fingerprint.starts_with("spirv")
}

/// Whether this kernel is being compiled for Vulkan.
pub(crate) fn targets_vulkan() -> bool {
    unexpanded!()
}

pub(crate) mod targets_vulkan {
    use cubecl::prelude::*;

    pub fn expand(scope: &Scope) -> bool {
        scope.state().device_properties.as_deref().is_some_and(super::is_vulkan)
    }
}

/// This unit's number in its cube, counted so that each aligned run of `plane` units is a run of lanes.
///
/// Vulkan does not tie `UNIT_POS` to the lanes. A kernel may use both numbers, but not as the same one.
#[cube]
pub(crate) fn unit_by_plane(#[comptime] plane: usize) -> usize {
    let vulkan = targets_vulkan();
    if comptime![vulkan && plane > 1] {
        (PLANE_POS * PLANE_DIM + UNIT_POS_PLANE) as usize
    } else {
        UNIT_POS as usize
    }
}

/// This unit's number in a launch of [`Gpu::flat_cubes`].
#[cube]
pub(crate) fn flat_pos() -> usize {
    cube_pos() * Gpu::FLAT_UNITS + UNIT_POS as usize
}

/// The row and column of `unit` in a square of `side` by `side` units.
///
/// A 16-byte load from shared memory takes half the time if neighbouring units read the same address
/// in pairs. Filling the square by quads makes that so for both operands of a product.
#[cube]
pub(crate) fn place_in_square(unit: usize, #[comptime] side: usize) -> (usize, usize) {
    if comptime![side.is_multiple_of(2)] {
        let quad = unit / 4;
        (quad / (side / 2) * 2 + unit / 2 % 2, quad % (side / 2) * 2 + unit % 2)
    } else {
        (unit / side, unit % side)
    }
}

/// No index that passes through [`anchor`] may exceed this.
pub(crate) const ANCHOR_BOUND: usize = 0xf000_0000;

/// `index`, in a form that small constants can be added to for free.
///
/// Indices are 32 bits wide and addresses 64. Unless the compiler can prove that a sum does not
/// wrap, it spends two instructions per access in place of an immediate offset. The bound
/// is there to give the proof.
#[cube]
pub(crate) fn anchor(index: usize) -> usize {
    min(index, ANCHOR_BOUND)
}
