//! Candle's tensors as the drivers take them.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use eigencube_base::{Dtype, Precision};

use super::record;
use crate::graph::{DynOp, Framework};
use crate::types::float::Float;
use crate::types::misuse::{Misuse, fits_gpu};

pub(crate) struct Candle {
    /// The public method that was called, for the errors of its backward pass.
    pub method: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Misuse(#[from] Misuse),
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

const FLOATS: [(Float, DType); 4] = [
    (Float::F16, DType::F16),
    (Float::BF16, DType::BF16),
    (Float::F32, DType::F32),
    (Float::F64, DType::F64),
];

fn dtype(float: Float) -> DType {
    FLOATS.into_iter().find(|pair| pair.0 == float).expect("it came from a Candle tensor").1
}

impl Framework for Candle {
    type Tensor = Tensor;
    type Error = Error;

    fn dims(tensor: &Tensor) -> Vec<usize> {
        tensor.dims().into()
    }

    fn float(tensor: &Tensor) -> Result<Float, Misuse> {
        let found = FLOATS.into_iter().find(|pair| pair.1 == tensor.dtype());
        found.map(|pair| pair.0).ok_or_else(|| Misuse::Dtype(format!("{:?}", tensor.dtype())))
    }

    fn is_tracked(tensor: &Tensor) -> bool {
        tensor.track_op()
    }

    fn same_device(what: &'static str, tensors: [&Tensor; 2]) -> Result<(), Misuse> {
        if tensors[0].device().same_device(tensors[1].device()) {
            return Ok(());
        }
        let [first, second] = tensors.map(|tensor| format!("{:?}", tensor.device()));
        Err(Misuse::Mismatch { what, property: "device", first, second })
    }

    fn check_device(tensor: &Tensor, _: Precision) -> Result<(), Misuse> {
        has_engine(tensor.device())
    }

    fn check_size(tensor: &Tensor, entries: usize, _: Dtype) -> Result<(), Misuse> {
        if tensor.device().is_cuda() { fits_gpu(entries) } else { Ok(()) }
    }

    fn cast(tensor: Tensor, float: Float) -> Result<Tensor, Error> {
        Ok(tensor.to_dtype(dtype(float))?)
    }

    fn broadcast(tensor: Tensor, dims: &[usize]) -> Result<Tensor, Error> {
        Ok(tensor.broadcast_as(dims)?)
    }

    fn reshape(tensor: Tensor, dims: &[usize]) -> Result<Tensor, Error> {
        Ok(tensor.reshape(dims)?)
    }

    /// Candle's own `matmul` refuses most permuted tensors, so this lays it out.
    fn permute(tensor: Tensor, axes: &[usize]) -> Result<Tensor, Error> {
        Ok(tensor.permute(axes)?.contiguous()?)
    }

    /// Laid out, as in `permute`.
    fn narrow_last(tensor: Tensor, range: Range<usize>) -> Result<Tensor, Error> {
        Ok(tensor.narrow(tensor.rank() - 1, range.start, range.len())?.contiguous()?)
    }

    fn upload(
        words: Vec<i32>,
        dims: &[usize],
        float: Option<Float>,
        like: &Tensor,
    ) -> Result<Tensor, Error> {
        let dtype = float.map_or(DType::U32, dtype);
        // Candle's CUDA kernels cannot be launched on nothing.
        if words.is_empty() {
            return Ok(Tensor::zeros(dims, dtype, like.device())?);
        }
        Ok(Tensor::from_vec(bytemuck::cast_vec::<_, u32>(words), dims, like.device())?
            .to_dtype(dtype)?)
    }

    fn empty_product([left, _]: [Tensor; 2], dims: &[usize]) -> Result<Tensor, Error> {
        Ok(Tensor::zeros(dims, left.dtype(), left.device())?)
    }

    fn replace_zeros(x: Tensor, y: &Tensor, value: f64) -> Result<Tensor, Error> {
        // A number times zero is zero only if it is finite.
        let is_replaced = (x.eq(0.0)? * (y.detach() * 0.0)?.ne(0.0)?)?;
        Ok(is_replaced.where_cond(&(x.zeros_like()? + value)?, &x)?)
    }

    fn run(&self, op: Arc<DynOp>, inputs: Vec<Tensor>) -> Result<Vec<Tensor>, Error> {
        Ok(record::run(self.method, &op, inputs)?)
    }
}

/// Falling back to the CPU, as Metal does, would hide a large loss of speed on CUDA.
fn has_engine(device: &Device) -> Result<(), Misuse> {
    if device.is_cuda() && !cfg!(feature = "candle-cuda") {
        let needs = "eigencube's own `candle-cuda` feature for that; enable it or move the tensor";
        return Err(Misuse::Device { device: "CUDA".into(), needs });
    }
    Ok(())
}

/// Off macOS, and without CUDA, Candle's devices are empty stand-ins that anyone can construct.
#[cfg(all(test, not(target_os = "macos"), not(feature = "candle-cuda")))]
mod tests {
    use super::*;

    #[test]
    fn only_cuda_is_refused_and_told_its_feature() {
        assert!(has_engine(&Device::Metal(candle_core::MetalDevice)).is_ok());
        let refusal = has_engine(&Device::Cuda(candle_core::CudaDevice)).unwrap_err();
        assert!(refusal.to_string().contains("`candle-cuda` feature"));
    }
}
