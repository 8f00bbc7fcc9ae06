//! Where an op runs: on its tensors' device, or else on the CPU between two transfers.

use std::sync::Arc;

#[cfg(feature = "burn")]
use burn::backend::ops::FloatTensorOps;
use burn::backend::ops::IntTensorOps;
use burn::backend::{Dispatch, DispatchDevice, DispatchTensor, TensorMetadata};
use burn::tensor::{DType, Device, IntDType};
#[cfg(feature = "burn-gpu")]
use burn_cubecl::CubeDevice;
use eigencube_base::Precision;

use super::extension::{Primitive, Run, Tensors};
use crate::graph::DynOp;
use crate::types::misuse::Misuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placement {
    /// The device's backend takes the op.
    Own,
    /// Flex takes it. Burn records the transfers, so gradients make the same trip.
    #[cfg(feature = "burn")]
    Fallback,
}

pub(super) fn device(tensor: &DispatchTensor) -> Device {
    Device::new(tensor.device()).without_autodiff()
}

impl Placement {
    /// For a `device` without autodiff.
    #[cfg_attr(not(any(feature = "vulkan", feature = "wgpu")), allow(unused_variables))]
    pub fn of(device: &Device, precision: Precision) -> Result<Self, Misuse> {
        match device.as_dispatch() {
            #[cfg(feature = "burn")]
            DispatchDevice::Flex(_) => Ok(Self::Own),
            #[cfg(feature = "ndarray")]
            DispatchDevice::NdArray(_) => Ok(Self::Own),
            #[cfg(feature = "remote")]
            DispatchDevice::Remote(_) => Ok(Self::Own),
            #[cfg(feature = "burn-gpu")]
            DispatchDevice::Cube(CubeDevice::Cuda(_) | CubeDevice::Hip(_)) => Ok(Self::Own),
            #[cfg(any(feature = "vulkan", feature = "wgpu"))]
            DispatchDevice::Cube(gpu) if wgpu_runs_kernels(&gpu.client(), precision) => {
                Ok(Self::Own)
            }
            // Without their features, this crate cannot name the other devices, and has only their descriptions.
            _ => Self::of_other(format!("{device:?}")),
        }
    }

    fn of_other(device: String) -> Result<Self, Misuse> {
        // On these two, falling back would hide a large loss of speed.
        let needs = if device.contains("Cube(Cuda(") {
            "eigencube's own `cuda` feature for that; enable it or move the tensor"
        } else if device.contains("Cube(Hip(") {
            "eigencube's own `rocm` feature for that; enable it or move the tensor"
        } else {
            #[cfg(feature = "burn")]
            return Ok(Self::Fallback);
            #[cfg(not(feature = "burn"))]
            "eigencube's default feature, `burn`, for that; enable it or move the tensor"
        };
        Err(Misuse::Device { device, needs })
    }
}

/// Each of wgpu's compilers is free to regroup arithmetic, unless a feature of ours stops it.
#[cfg(any(feature = "vulkan", feature = "wgpu"))]
fn wgpu_runs_kernels(client: &cubecl::prelude::Client, precision: Precision) -> bool {
    let is_strict = (cfg!(feature = "vulkan") && client.name() == "wgpu<spirv>")
        || (cfg!(feature = "wgpu") && client.name() == "wgpu<wgsl>");
    is_strict && eigencube_kernels::device::runs_kernels(client.properties(), precision)
}

pub(super) fn run(
    op: Arc<DynOp>,
    inputs: Vec<DispatchTensor>,
) -> Result<Vec<DispatchTensor>, Misuse> {
    let is_double = inputs[0].dtype() == DType::F64;
    let (own, precision) =
        (device(&inputs[0]), if is_double { Precision::Double } else { Precision::Single });
    Ok(match Placement::of(&own, precision)? {
        Placement::Own => dispatch(op, inputs),
        #[cfg(feature = "burn")]
        Placement::Fallback => transfer(dispatch(op, transfer(inputs, &Device::flex())), &own),
    })
}

fn dispatch(op: Arc<DynOp>, inputs: Vec<DispatchTensor>) -> Vec<DispatchTensor> {
    // The engines take i32. A mask may become another integer, and LibTorch hands over all of its own as i64.
    let primitive = |tensor: DispatchTensor| match tensor.dtype() {
        dtype if dtype.is_float() => Primitive::Float(tensor),
        DType::I32 => Primitive::Int(tensor),
        _ => Primitive::Int(Dispatch::int_cast(tensor, IntDType::I32)),
    };
    let outputs = Dispatch::run(Tensors(inputs.into_iter().map(primitive).collect()), op);
    outputs.0.into_iter().map(Primitive::into_inner).collect()
}

#[cfg(feature = "burn")]
fn transfer(tensors: Vec<DispatchTensor>, to: &Device) -> Vec<DispatchTensor> {
    let moved = |tensor: DispatchTensor| {
        let to = to.clone().with_autodiff_context_from(&Device::new(tensor.device()));
        match tensor.dtype().is_float() {
            true => Dispatch::float_to_device(tensor, to.as_dispatch()),
            false => Dispatch::int_to_device(tensor, to.as_dispatch()),
        }
    };
    tensors.into_iter().map(moved).collect()
}

#[cfg(all(test, feature = "burn"))]
mod tests {
    use super::*;

    #[test]
    fn only_cuda_and_rocm_are_refused_and_told_their_feature() {
        let of = |device: &str| Placement::of_other(format!("Device<{device}>"));
        assert!(of("Cube(Cuda(Cuda(0)))").unwrap_err().to_string().contains("`cuda` feature"));
        assert!(of("Cube(Hip(AmdDevice(0)))").unwrap_err().to_string().contains("`rocm` feature"));
        for device in ["Cube(Cpu(CpuDevice))", "Cube(Metal(DefaultDevice))", "LibTorch(Cuda(0))"] {
            assert_eq!(of(device).unwrap(), Placement::Fallback, "{device}");
        }
    }

    /// The descriptions above are those that Burn gives.
    #[cfg(feature = "burn-gpu")]
    #[test]
    fn burn_describes_its_gpus_as_expected() {
        for gpu in [CubeDevice::Cuda(Default::default()), CubeDevice::Hip(Default::default())] {
            let description = format!("{:?}", Device::new(DispatchDevice::Cube(gpu)));
            assert!(Placement::of_other(description.clone()).is_err(), "{description}");
        }
    }
}
