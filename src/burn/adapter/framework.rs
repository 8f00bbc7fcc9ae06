//! Burn's tensors without their rank, as the drivers take them.

use std::sync::Arc;

use burn::backend::ops::{FloatTensorOps, IntTensorOps};
use burn::backend::{Dispatch, DispatchDevice, DispatchTensor, TensorMetadata};
use burn::tensor::{DType, Device, Tensor, TensorData};
#[cfg(feature = "burn-gpu")]
use burn_cubecl::CubeDevice;
use eigencube_base::{Dtype, Precision};
#[cfg(feature = "burn-gpu")]
use eigencube_kernels::device::{largest_buffer, unmet_need};

use super::extension::{Primitive, Run, Tensors};
use crate::graph::{DynOp, Framework};
use crate::types::float::Float;
use crate::types::misuse::{Misuse, fits_gpu, same};

pub(crate) struct Burn;

const FLOATS: [(Float, DType); 5] = [
    (Float::F16, DType::F16),
    (Float::BF16, DType::BF16),
    (Float::F32, DType::F32),
    (Float::Flex32, DType::Flex32),
    (Float::F64, DType::F64),
];

fn dtype(float: Float) -> DType {
    FLOATS.into_iter().find(|pair| pair.0 == float).expect("each float is listed").1
}

fn device(tensor: &DispatchTensor) -> Device {
    Device::new(tensor.device()).without_autodiff()
}

impl Framework for Burn {
    type Tensor = DispatchTensor;
    type Error = Misuse;

    fn dims(tensor: &DispatchTensor) -> Vec<usize> {
        tensor.shape().to_vec()
    }

    fn float(tensor: &DispatchTensor) -> Result<Float, Misuse> {
        let found = FLOATS.into_iter().find(|pair| pair.1 == tensor.dtype());
        found.map(|pair| pair.0).ok_or_else(|| Misuse::Dtype(format!("{:?}", tensor.dtype())))
    }

    fn is_tracked(tensor: &DispatchTensor) -> bool {
        Dispatch::is_tracked(tensor)
    }

    fn same_device(
        what: &'static str,
        [first, second]: [&DispatchTensor; 2],
    ) -> Result<(), Misuse> {
        same(what, "device", device(first), device(second))
    }

    fn check_device(tensor: &DispatchTensor, precision: Precision) -> Result<(), Misuse> {
        let (device, working) = (device(tensor), dtype(precision.into()));
        let lacks = |needs| Misuse::Device { device: format!("{device:?}"), needs };
        match device.as_dispatch() {
            DispatchDevice::Flex(_) => {}
            #[cfg(feature = "burn-gpu")]
            DispatchDevice::Cube(CubeDevice::Cuda(_) | CubeDevice::Hip(_)) => {}
            // wgpu's other compilers are free to regroup arithmetic, and so is this one without our feature.
            #[cfg(feature = "vulkan")]
            DispatchDevice::Cube(gpu) if gpu.client().name() == "wgpu<spirv>" => {}
            _ => {
                return Err(lacks(
                    "the Flex device, or a GPU with eigencube's own `cuda`, `rocm` or `vulkan` \
                     feature; enable the feature or move the tensor",
                ));
            }
        }
        if !device.supports_dtype(working) {
            return Err(Misuse::DtypeOnDevice {
                dtype: working.name().into(),
                device: format!("{device:?}"),
            });
        }
        #[cfg(feature = "burn-gpu")]
        if let DispatchDevice::Cube(gpu) = device.as_dispatch()
            && let Some(needs) = unmet_need(gpu.client().properties(), precision)
        {
            return Err(lacks(needs));
        }
        Ok(())
    }

    fn check_size(tensor: &DispatchTensor, entries: usize, dtype: Dtype) -> Result<(), Misuse> {
        let limit = match device(tensor).as_dispatch() {
            DispatchDevice::Flex(_) => return Ok(()),
            #[cfg(feature = "burn-gpu")]
            DispatchDevice::Cube(gpu) => largest_buffer(gpu.client().properties()),
            _ => u64::MAX,
        };
        fits_gpu(entries)?;
        let bytes = entries as u64 * dtype.entry_bytes() as u64;
        if bytes > limit { Err(Misuse::BufferTooLarge { bytes, limit }) } else { Ok(()) }
    }

    fn cast(tensor: DispatchTensor, float: Float) -> Result<DispatchTensor, Misuse> {
        let dtype = dtype(float);
        Ok(if tensor.dtype() == dtype {
            tensor
        } else {
            Dispatch::float_cast(tensor, dtype.into())
        })
    }

    fn broadcast(tensor: DispatchTensor, dims: &[usize]) -> Result<DispatchTensor, Misuse> {
        let expand =
            if tensor.dtype().is_float() { Dispatch::float_expand } else { Dispatch::int_expand };
        Ok(expand(tensor, dims.into()))
    }

    fn reshape(tensor: DispatchTensor, dims: &[usize]) -> Result<DispatchTensor, Misuse> {
        let reshape =
            if tensor.dtype().is_float() { Dispatch::float_reshape } else { Dispatch::int_reshape };
        Ok(reshape(tensor, dims.into()))
    }

    fn permute(tensor: DispatchTensor, axes: &[usize]) -> Result<DispatchTensor, Misuse> {
        let permute =
            if tensor.dtype().is_float() { Dispatch::float_permute } else { Dispatch::int_permute };
        Ok(permute(tensor, axes))
    }

    /// Burn would fuse `zeros` with an empty neighbour, and then launch neither.
    fn upload(
        words: Vec<i32>,
        dims: &[usize],
        float: Option<Float>,
        like: &DispatchTensor,
    ) -> Result<DispatchTensor, Misuse> {
        let (data, device) = (TensorData::new(words, dims), like.device());
        Ok(match float {
            Some(float) => Dispatch::float_from_data(data.convert_dtype(dtype(float)), &device),
            None => Dispatch::int_from_data(data, &device),
        })
    }

    /// There is nothing to round, and Burn's product keeps the result in the graph.
    fn empty_product(
        [left, right]: [DispatchTensor; 2],
        _: &[usize],
    ) -> Result<DispatchTensor, Misuse> {
        Ok(Dispatch::float_matmul(left, right))
    }

    fn replace_zeros(
        x: DispatchTensor,
        y: &DispatchTensor,
        value: f64,
    ) -> Result<DispatchTensor, Misuse> {
        let dims = Self::dims(&x);
        let [x, y] = [x, y.clone()].map(|tensor| {
            Tensor::<1>::from_dispatch(Dispatch::float_reshape(
                tensor,
                [dims.iter().product::<usize>()].into(),
            ))
        });
        let is_replaced = x.clone().equal_elem(0).bool_and(y.is_finite().bool_not());
        Self::reshape(x.mask_fill(is_replaced, value).into_dispatch(), &dims)
    }

    fn run(
        &self,
        op: Arc<DynOp>,
        inputs: Vec<DispatchTensor>,
    ) -> Result<Vec<DispatchTensor>, Misuse> {
        let primitive = |tensor: DispatchTensor| {
            let is_integer = !tensor.dtype().is_float();
            Primitive::new(tensor, is_integer)
        };
        let outputs = Dispatch::run(Tensors(inputs.into_iter().map(primitive).collect()), op);
        Ok(outputs.0.into_iter().map(Primitive::into_inner).collect())
    }
}
