//! Burn's tensors without their rank, as the drivers take them.

use std::ops::Range;
use std::sync::Arc;

#[cfg(any(feature = "burn-gpu", feature = "remote"))]
use burn::backend::DispatchDevice;
use burn::backend::ops::{FloatTensorOps, IntTensorOps};
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{DType, Slice, Tensor, TensorData};
use eigencube_base::{Dtype, Precision};
#[cfg(feature = "burn-gpu")]
use eigencube_kernels::device::largest_buffer;

use super::placement::{self, Placement, device};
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
        Placement::of(&device, precision)?;
        // Asking a server would wait for all the work that it has been sent.
        #[cfg(feature = "remote")]
        if matches!(device.as_dispatch(), DispatchDevice::Remote(_)) {
            return Ok(());
        }
        if device.supports_dtype(working) {
            return Ok(());
        }
        Err(Misuse::DtypeOnDevice { dtype: working.name().into(), device: format!("{device:?}") })
    }

    fn check_size(tensor: &DispatchTensor, entries: usize, dtype: Dtype) -> Result<(), Misuse> {
        let device = device(tensor);
        let limit = match device.as_dispatch() {
            #[cfg(feature = "burn-gpu")]
            DispatchDevice::Cube(gpu)
                if Placement::of(&device, dtype.precision)? == Placement::Own =>
            {
                Some(largest_buffer(gpu.client().properties()))
            }
            // The server may have a GPU.
            #[cfg(feature = "remote")]
            DispatchDevice::Remote(_) => Some(u64::MAX),
            _ => None,
        };
        let Some(limit) = limit else { return Ok(()) };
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

    fn narrow_last(tensor: DispatchTensor, range: Range<usize>) -> Result<DispatchTensor, Misuse> {
        let mut slices: Vec<Slice> =
            Self::dims(&tensor).into_iter().map(|len| (0..len).into()).collect();
        *slices.last_mut().expect("it has an axis") = range.into();
        Ok(Dispatch::float_slice(tensor, &slices))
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
        placement::run(op, inputs)
    }
}
