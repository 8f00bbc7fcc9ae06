//! Where a unit stands in its launch.

use cubecl::prelude::*;
use cubecl::unexpanded;

/// Units per cube in kernels whose units do not cooperate beyond a plane.
pub(crate) const FLAT_UNITS: usize = 128;

pub(crate) fn cube_dim(units: usize) -> CubeDim {
    CubeDim::new_1d(units as u32)
}

/// This cube's number in its launch.
///
/// Every kernel asks this, which makes it the one place for what every kernel must tell its compiler.
pub fn cube_pos() -> usize {
    unexpanded!()
}

pub mod cube_pos {
    use cubecl::prelude::*;

    pub fn expand(scope: &Scope) -> NativeExpand<usize> {
        #[cfg(any(feature = "spirv", feature = "wgsl"))]
        if let Some(device) = scope.state().device_properties.clone() {
            use crate::device::limits::{is_wgpu, is_wgsl};
            match (is_wgpu(&device), is_wgsl(&device)) {
                #[cfg(feature = "wgsl")]
                (true, true) => crate::device::wgsl::demand_strict_arithmetic(scope),
                #[cfg(feature = "spirv")]
                (true, false) => crate::device::spirv::demand_strict_arithmetic(scope),
                _ => {}
            }
        }
        CUBE_POS::expand(scope)
    }
}

/// Asks that a multiprocessor have the registers for so many `cubes` of this kernel. Only CUDA through LLVM heeds it.
pub(crate) fn resident(_cubes: usize) {
    unexpanded!()
}

pub(crate) mod resident {
    use cubecl::prelude::*;

    #[allow(unused_variables)]
    pub fn expand(scope: &Scope, cubes: usize) {
        #[cfg(feature = "ptx-llvm")]
        if let Some(device) = scope.state().device_properties.clone()
            && device.identity.fingerprint.starts_with(crate::device::limits::CUDA_FINGERPRINT)
        {
            crate::device::occupancy::demand_resident_cubes(scope, cubes);
        }
    }
}

/// Whether this kernel is being compiled for wgpu, through SPIR-V or WGSL.
pub(crate) fn targets_wgpu() -> bool {
    unexpanded!()
}

pub(crate) mod targets_wgpu {
    use cubecl::prelude::*;

    pub fn expand(scope: &Scope) -> bool {
        scope.state().device_properties.as_deref().is_some_and(crate::device::limits::is_wgpu)
    }
}

/// This unit's number in its cube, counted so that each aligned run of `plane` units is a run of lanes.
///
/// wgpu does not tie `UNIT_POS` to the lanes. A kernel may use both numbers, but not as the same one.
#[cube]
pub(crate) fn unit_by_plane(#[comptime] plane: usize) -> usize {
    let wgpu = targets_wgpu();
    if comptime![wgpu && plane > 1] {
        (PLANE_POS * PLANE_DIM + UNIT_POS_PLANE) as usize
    } else {
        UNIT_POS as usize
    }
}

/// This unit's number in a launch of [`flat_cubes`](super::Gpu::flat_cubes).
#[cube]
pub(crate) fn flat_pos() -> usize {
    cube_pos() * FLAT_UNITS + UNIT_POS as usize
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
