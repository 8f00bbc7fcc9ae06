//! What a device allows, which is all that plans are derived from.

use cubecl::ir::features::Plane;
use cubecl::ir::{DeviceProperties, ElemType, FloatKind, PciVendor, UIntKind};
use cubecl::prelude::*;
use eigencube_base::{Dtype, Precision};

/// Who made a device, for what no runtime reports: the registers of a unit, and how many cubes run at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
    Other,
}

/// How a device computes in f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum F64Rate {
    Absent,
    /// A thirtieth of f32's, or less.
    Slow,
    /// About half.
    Fast,
}

impl F64Rate {
    /// For a device that has f64. CubeCL reports no rate, but the cards for data centres are those with the most shared
    /// memory at NVIDIA, and with the wide planes at AMD.
    pub const fn guess(vendor: Vendor, plane: usize, shared_bytes: usize) -> Self {
        match vendor {
            Vendor::Nvidia if shared_bytes >= 160 << 10 => Self::Fast,
            Vendor::Amd if plane >= 64 => Self::Fast,
            _ => Self::Slow,
        }
    }
}

/// The tensor cores that products use. Each kind includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TensorCores {
    None,
    F16,
    F64,
}

impl TensorCores {
    /// For a CUDA device of this compute capability, such as 90. On cards with slow f64, three products in f16 take as long as
    /// one on the ordinary units.
    pub const fn of_cuda(capability: u32, f64_rate: F64Rate) -> Self {
        match (capability, f64_rate) {
            (90.., F64Rate::Fast) if cfg!(feature = "ptx") => Self::F64,
            (80.., F64Rate::Fast) if cfg!(feature = "ptx") => Self::F16,
            _ => Self::None,
        }
    }
}

/// What a plan may ask of a device. Tests lower these to reach the plans of smaller devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub vendor: Vendor,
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
    pub f64_rate: F64Rate,
    pub tensor_cores: TensorCores,
    /// The f32 operations that the device could do, at its peak, in the time that one launch may take. A display's watchdog
    /// resets a device whose launch takes about two seconds.
    pub launch_flops: u64,
}

impl Limits {
    /// Stands in where a runtime does not say. It affects speed only.
    const TYPICAL_MULTIPROCESSORS: u32 = 32;
    /// Some tens of milliseconds, in which other kernels that hold multiprocessors mostly finish.
    pub const SPINS: usize = 1 << 15;

    pub fn reported_by(client: &Client) -> Self {
        let hardware = &client.properties().hardware;
        // WGSL can make the lanes of a plane wait for each other only by a barrier for the whole cube.
        let has_planes =
            client.features().plane.contains(Plane::Ops) && !is_wgsl(client.properties());
        let (cubes_x, cubes_y, _) = hardware.max_cube_count;
        let can_exchange = client.features().device_memory_scope
            && hardware.num_streaming_multiprocessors.is_some();
        let physical = client.properties().identity.physical.as_ref();
        let vendor = match physical.and_then(|card| card.vendor) {
            Some(PciVendor::Nvidia) => Vendor::Nvidia,
            Some(PciVendor::Amd) => Vendor::Amd,
            _ => Vendor::Other,
        };
        // Where the driver picks the width per kernel, aligned groups of the least width always share a plane.
        let plane = if has_planes { hardware.plane_size_min as usize } else { 1 };
        let shared_bytes = hardware.max_shared_memory_size;
        let has_f64 = client.properties().supports_type(ElemType::Float(FloatKind::F64))
            && runs_kernels(client.properties(), Precision::Double);
        let f64_rate =
            if has_f64 { F64Rate::guess(vendor, plane, shared_bytes) } else { F64Rate::Absent };
        let multiprocessors = hardware
            .num_streaming_multiprocessors
            .unwrap_or(Self::TYPICAL_MULTIPROCESSORS) as usize;
        let capability = client.properties().identity.fingerprint.strip_prefix(CUDA_FINGERPRINT);
        let capability = capability.and_then(|digits| digits.parse().ok()).unwrap_or(0);
        Self {
            vendor,
            plane,
            shared_bytes,
            units: hardware.max_units_per_cube.min(hardware.max_cube_dim.0) as usize,
            multiprocessors,
            // HIP reports more than it can launch: AMD's dispatch packet counts units, in 32 bits per axis.
            cubes_per_axis: cubes_x.min(cubes_y).min(u16::MAX.into()) as usize,
            spins: if can_exchange { Self::SPINS } else { 0 },
            f64_rate,
            tensor_cores: TensorCores::of_cuda(capability, f64_rate),
            launch_flops: Self::launch_flops(f64_rate, multiprocessors),
        }
    }

    /// No runtime says whether a device drives a display, but those with fast f64 never do. The slowest of the others, which
    /// report no multiprocessors, take under a second for this.
    pub const fn launch_flops(f64_rate: F64Rate, multiprocessors: usize) -> u64 {
        match f64_rate {
            F64Rate::Fast => u64::MAX,
            F64Rate::Slow | F64Rate::Absent => (multiprocessors as u64) << 33,
        }
    }

    /// How many tasks one launch may hold, if each takes the time of so many real `flops` in `dtype`.
    pub fn tasks_per_launch(&self, flops: u64, dtype: Dtype) -> usize {
        let slowdown = match (dtype.precision, self.f64_rate) {
            (Precision::Double, F64Rate::Slow) => 32,
            _ => 1,
        };
        let each = flops * slowdown * dtype.parts().pow(2) as u64;
        usize::try_from(self.launch_flops / each).unwrap_or(usize::MAX)
    }

    /// All the registers that a unit can have. No runtime reports them, so other makers' devices, and those with narrow
    /// planes, are taken to have half as many.
    pub(crate) fn register_bytes(&self) -> usize {
        match self.vendor {
            Vendor::Nvidia | Vendor::Amd if self.plane >= 32 => 1020,
            _ => 512,
        }
    }

    /// How many lanes to give each of `tasks` tasks: one when that fills the device, else more.
    pub(crate) fn lanes_per_task(&self, tasks: usize) -> usize {
        const BUSY_UNITS_PER_MULTIPROCESSOR: usize = 384;
        let busy = self.multiprocessors * BUSY_UNITS_PER_MULTIPROCESSOR;
        busy.div_ceil(tasks).next_power_of_two().min(self.plane)
    }
}

/// A CUDA device's compute capability follows it.
pub(super) const CUDA_FINGERPRINT: &str = "ptx_sm";

/// In one launch, with the one that holds its scalars. The compile check holds every kernel to it.
pub const MOST_BUFFERS: usize = 16;

/// Whether the device has what the kernels need to compute in `precision`, apart from the float type itself.
pub fn runs_kernels(device: &DeviceProperties, precision: Precision) -> bool {
    let hardware = &device.hardware;
    // The tiles of substitution, and the strips that spread a similarity, have this fixed size.
    let has_units = hardware.max_units_per_cube.min(hardware.max_cube_dim.0) >= 256;
    // The kernels read the exponent of an f64 through a u64.
    let has_words =
        precision == Precision::Single || device.supports_type(ElemType::UInt(UIntKind::U64));
    // Through WGSL, each buffer takes one of a limited number of bindings.
    let has_bindings = !is_wgsl(device) || hardware.max_bindings as usize >= MOST_BUFFERS;
    has_units && has_words && has_bindings
}

/// The most bytes in one buffer.
pub fn largest_buffer(device: &DeviceProperties) -> u64 {
    let memory = &device.memory;
    let page = memory.max_page_size / memory.alignment * memory.alignment;
    // Some drivers allocate more, for kernels that ask for 64-bit offsets. CubeCL's never do.
    if is_wgpu(device) { page.min(1 << 32) } else { page }
}

/// Its fingerprint names SPIR-V whatever its compiler is.
pub(super) fn is_wgpu(device: &DeviceProperties) -> bool {
    device.identity.fingerprint.starts_with("spirv")
}

/// wgpu's other compilers can synchronise a plane.
pub(super) fn is_wgsl(device: &DeviceProperties) -> bool {
    is_wgpu(device) && !device.features.plane.contains(Plane::Sync)
}
