//! Tensors of Burn's CubeCL backend on the GPU engine.

use std::sync::Arc;

use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use eigencube_kernels::Gpu;

use super::extension::{Primitive, Run, Tensors};
use crate::engine::gpu::{Buffer, entry_strides};
use crate::graph::{DynOp, Role};

impl Run for CubeBackend {
    fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        let inputs: Vec<CubeTensor> = inputs.0.into_iter().map(Primitive::into_inner).collect();
        let first = inputs[0].clone();
        let buffers = inputs.into_iter().zip(&op.inputs).map(buffer).collect();
        let outputs = op.on_gpu(&Gpu::new(first.client.clone()), buffers);
        let tensor = |(buffer, role): (Buffer, &Role)| {
            CubeTensor::new_contiguous(
                first.client.clone(),
                first.device.clone(),
                role.dims(first.meta.shape()).into(),
                buffer.memory.into_handle(),
                if role.is_integer() { DType::I32 } else { first.dtype },
            )
        };
        Tensors::outputs(&op, outputs.into_iter().zip(&op.outputs).map(tensor))
    }
}

/// Even a fresh tensor may have padded rows, so following the strides of matrices saves most calls a copy.
fn buffer((tensor, role): (CubeTensor, &Role)) -> Buffer {
    let strides = match *role {
        Role::Matrices { dtype, .. } if !tensor.meta.is_tiled() => {
            let scalars = tensor.handle.size_in_used() as usize / tensor.dtype.size();
            entry_strides(tensor.meta.shape(), tensor.meta.strides(), scalars, dtype)
        }
        _ => None,
    };
    let is_readable = strides.is_some() || *role == Role::Source;
    let tensor = if is_readable { tensor } else { into_contiguous(tensor) };
    Buffer { memory: tensor.handle.into(), strides }
}
