//! Tensors of Burn's CubeCL backend on the GPU engine.

use burn::backend::Cube;
use burn::backend::tensor::FloatTensor;
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use eigencube_kernels::{Gpu, Strides};

use super::{Placement, Submit};
use crate::engine::Dtype;
use crate::engine::cube::Buffer;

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
        match entry_strides(tensor, dtype) {
            None => Self::dense(tensor),
            strides => Buffer { memory: tensor.handle.clone().into(), strides },
        }
    }

    fn floats(buffer: Buffer, shape: Shape, like: &CubeTensor) -> CubeTensor {
        adopt(buffer, shape, like, like.dtype)
    }

    fn codes(buffer: Buffer, shape: Shape, like: &CubeTensor) -> CubeTensor {
        adopt(buffer, shape, like, DType::I32)
    }
}

fn adopt(buffer: Buffer, shape: Shape, like: &CubeTensor, dtype: DType) -> CubeTensor {
    CubeTensor::new_contiguous(
        like.client.clone(),
        like.device.clone(),
        shape,
        buffer.memory.into_handle(),
        dtype,
    )
}

/// The strides in entries, if three of them describe the tensor and kernels can index it so.
fn entry_strides(tensor: &CubeTensor, dtype: Dtype) -> Option<Strides> {
    let scalars = tensor.handle.size_in_used() / tensor.dtype.size() as u64;
    if tensor.meta.is_tiled() || scalars > u32::MAX.into() {
        return None;
    }
    let (dims, strides) = (tensor.meta.shape(), tensor.meta.strides());
    let (batch_strides, &[row, col]) = strides.split_last_chunk()?;

    // Each batch dimension must continue where the one inside it ends.
    let mut axes = dims.iter().zip(batch_strides).rev().filter(|&(&len, _)| len > 1).peekable();
    let matrix = axes.peek().map_or(0, |&(_, &stride)| stride);
    axes.try_fold(matrix, |expected, (&len, &stride)| {
        (stride == expected).then_some(stride * len)
    })?;

    if !dtype.complex {
        return Some(Strides { matrix, row, col });
    }
    let pairs_align = col == 1 && matrix % 2 == 0 && row % 2 == 0;
    pairs_align.then_some(Strides { matrix: matrix / 2, row: row / 2, col })
}
