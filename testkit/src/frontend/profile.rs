//! Runs the suite by the plans of another device, which `EIGENCUBE_PROFILE` names.
//!
//! | Value | Plans |
//! |---|---|
//! | `planes` | Those of this device with its planes in use, which software Vulkan runs but does not advertise |
//! | `watchdog` | The same, with every launch split as far as it can be |
//! | An architecture, such as `gfx942` | Those of that card. Planes of 64 on a device with 32 need `candle-cuda`. |

use eigencube_kernels::Limits;
use eigencube_kernels::device::profile::{self, Profile};

/// Software Vulkan runs planes that it does not advertise. Where advertised ones go unused, as through WGSL, the kernels cannot work with them.
#[cfg(feature = "burn-gpu")]
pub fn with_planes(client: &cubecl::prelude::Client) -> Limits {
    let reported = Limits::reported_by(client);
    if client.features().plane.contains(cubecl::ir::features::Plane::Ops) {
        return reported;
    }
    Limits { plane: client.properties().hardware.plane_size_min as usize, ..reported }
}

/// `own` gives the device's limits with its planes in use.
pub fn begin(own: impl Fn() -> Limits) {
    profile::begin(|| {
        let name = std::env::var("EIGENCUBE_PROFILE").ok()?;
        let limits = match name.as_str() {
            "planes" => own(),
            "watchdog" => Limits { launch_flops: 0, ..own() },
            name => profile::limits_of(name),
        };
        assert!(
            cfg!(feature = "candle-cuda") || limits.plane <= own().plane,
            "the planes of {name} are wider than this device's"
        );
        Some(Profile { limits, rewrite: if limits.plane == 64 { pair_warps } else { |cpp| cpp } })
    });
}

fn pair_warps(cpp: String) -> String {
    let kernel = cpp.find("__global__").expect("the source has a kernel");
    let (head, body) = cpp.split_at(kernel + cpp[kernel..].find('{').expect("it has a body") + 1);
    [include_str!("paired_warps.cuh"), head, "pair_warps();", body].concat()
}
