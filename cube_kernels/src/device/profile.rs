//! Device profiles: the limits of other cards, by which tests can have the front ends plan.

use std::sync::OnceLock;

use super::limits::{F64Rate, Limits, TensorCores, Vendor};

const fn card(vendor: Vendor, plane: usize, shared_kib: usize, multiprocessors: usize) -> Limits {
    let f64_rate = F64Rate::guess(vendor, plane, shared_kib << 10);
    Limits {
        vendor,
        plane,
        shared_bytes: shared_kib << 10,
        units: 1024,
        multiprocessors,
        cubes_per_axis: 65535,
        spins: Limits::SPINS,
        f64_rate,
        tensor_cores: TensorCores::None,
        launch_flops: Limits::launch_flops(f64_rate, multiprocessors),
    }
}

const fn nvidia(capability: u32, shared_kib: usize, multiprocessors: usize) -> Limits {
    let card = card(Vendor::Nvidia, 32, shared_kib, multiprocessors);
    Limits { tensor_cores: TensorCores::of_cuda(capability, card.f64_rate), ..card }
}

/// A card of each architecture: MI250X (one die), MI300X, RX 7900 XTX, T4, A100 and H100.
pub const ARCHITECTURES: [(&str, Limits); 6] = [
    ("gfx90a", card(Vendor::Amd, 64, 64, 110)),
    ("gfx942", card(Vendor::Amd, 64, 64, 304)),
    ("gfx1100", card(Vendor::Amd, 32, 64, 48)),
    ("sm_75", nvidia(75, 64, 40)),
    ("sm_80", nvidia(80, 163, 108)),
    ("sm_90", nvidia(90, 227, 132)),
];

/// Devices that differ from those in their limits alone: an RTX 4090, which has 99 KB of shared memory and slow f64, and the
/// least that WebGPU promises.
const SMALLER_DEVICES: [(&str, Limits); 2] = [
    ("sm_89", nvidia(89, 99, 128)),
    (
        "webgpu",
        Limits { units: 256, spins: 0, f64_rate: F64Rate::Absent, ..card(Vendor::Other, 1, 16, 8) },
    ),
];

/// Panics unless the name is in [`ARCHITECTURES`] or `SMALLER_DEVICES`.
pub fn limits_of(name: &str) -> Limits {
    let found = ARCHITECTURES.iter().chain(&SMALLER_DEVICES).find(|device| device.0 == name);
    found.unwrap_or_else(|| panic!("unknown architecture {name:?}")).1
}

/// What every device of this process is taken for.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    pub limits: Limits,
    /// Applied to each kernel's CUDA C++ by a launcher that compiles it itself.
    pub rewrite: fn(String) -> String,
}

static CURRENT: OnceLock<Option<Profile>> = OnceLock::new();

/// Only the first call counts, and it must precede every op.
pub fn begin(choose: impl FnOnce() -> Option<Profile>) {
    CURRENT.get_or_init(choose);
}

pub fn current() -> Option<&'static Profile> {
    CURRENT.get()?.as_ref()
}
