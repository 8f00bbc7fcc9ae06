//! Tensors of Burn's CubeCL backend on the GPU engine.

use burn::backend::Cube;
use burn::backend::tensor::FloatTensor;
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use eigencube_kernels::Gpu;

use super::{Placement, Submit};
use crate::engine::Dtype;
use crate::engine::gpu::{Buffer, entry_strides};

impl Submit for Cube {
    fn submit(output: &FloatTensor<Self>) {
        output.client.flush_queue();
    }
}

impl Placement for CubeBackend {
    type Engine = Gpu;

    fn engine(tensor: &CubeTensor) -> Gpu {
        Gpu::new(tensor.client.clone())
    }

    fn dense(tensor: &mut CubeTensor) -> Buffer {
        *tensor = into_contiguous(tensor.clone());
        Buffer { memory: tensor.handle.clone().into(), strides: None }
    }

    /// Even a fresh tensor may have padded rows, so following strides saves most calls a copy.
    fn matrices(tensor: &mut CubeTensor, dtype: Dtype) -> Buffer {
        let scalars = tensor.handle.size_in_used() as usize / tensor.dtype.size();
        let strides = entry_strides(tensor.meta.shape(), tensor.meta.strides(), scalars, dtype);
        match strides.filter(|_| !tensor.meta.is_tiled()) {
            None => Self::dense(tensor),
            strides => Buffer { memory: tensor.handle.clone().into(), strides },
        }
    }

    fn tensor(buffer: Buffer, shape: Shape, dtype: DType, like: &CubeTensor) -> CubeTensor {
        CubeTensor::new_contiguous(
            like.client.clone(),
            like.device.clone(),
            shape,
            buffer.memory.into_handle(),
            dtype,
        )
    }
}
