//! The limits of other devices, and a way for tests to run their plans through the front ends.

use std::sync::OnceLock;

use crate::Limits;

const fn card(plane: usize, shared_kib: usize, multiprocessors: usize) -> Limits {
    Limits {
        plane,
        shared_bytes: shared_kib << 10,
        units: 1024,
        multiprocessors,
        cubes_per_axis: 65535,
        spins: Limits::SPINS,
    }
}

/// A card of each architecture: MI250X (one die), MI300X, RX 7900 XTX, T4, A100 and H100.
pub const ARCHITECTURES: [(&str, Limits); 6] = [
    ("gfx90a", card(64, 64, 110)),
    ("gfx942", card(64, 64, 304)),
    ("gfx1100", card(32, 64, 48)),
    ("sm_75", card(32, 64, 40)),
    ("sm_80", card(32, 163, 108)),
    ("sm_90", card(32, 227, 132)),
];

/// Panics unless the architecture is one of [`ARCHITECTURES`].
pub fn limits_of(architecture: &str) -> Limits {
    let found = ARCHITECTURES.iter().find(|(name, _)| *name == architecture);
    found.unwrap_or_else(|| panic!("unknown architecture {architecture:?}")).1
}

/// What every device of this process is taken for.
#[derive(Clone, Copy, Debug)]
pub struct Imitation {
    pub limits: Limits,
    /// Applied to each kernel's CUDA C++ by a launcher that compiles it itself.
    pub rewrite: fn(String) -> String,
}

static CURRENT: OnceLock<Option<Imitation>> = OnceLock::new();

/// Only the first call counts, and it must precede every op.
pub fn begin(choose: impl FnOnce() -> Option<Imitation>) {
    CURRENT.get_or_init(choose);
}

pub fn current() -> Option<&'static Imitation> {
    CURRENT.get()?.as_ref()
}
