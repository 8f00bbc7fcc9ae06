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

/// An op on so many keeps the device busy while Burn prepares what follows. The launches of smaller ones are cheaper in batches.
const SUBMITTED_SCALARS: usize = 1 << 18;

impl Run for CubeBackend {
    fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        let inputs: Vec<CubeTensor> = inputs.0.into_iter().map(Primitive::into_inner).collect();
        let first = inputs[0].clone();
        let buffers = inputs.into_iter().zip(&op.inputs).map(buffer).collect();
        let gpu = Gpu::new(first.client.clone());
        let outputs = if takes_many_launches(&op) && !op.calls_closure {
            gpu.on_server_thread(|gpu| op.on_gpu(gpu, buffers))
        } else {
            let outputs = op.on_gpu(&gpu, buffers);
            if first.meta.shape().num_elements() >= SUBMITTED_SCALARS {
                gpu.submit();
            }
            outputs
        };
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

/// A guess, which bears only on speed. Burn's fusion thread had better go on to the next op than wait for a short one.
fn takes_many_launches(op: &DynOp) -> bool {
    /// Up to this order, most ops take a launch or two.
    const SMALL_ORDER: usize = 64;
    let is_large = |role: &Role| matches!(*role, Role::Matrices { rows, cols, .. } if rows.max(cols) > SMALL_ORDER);
    // An op without a status is a short step beside one that has.
    op.outputs.contains(&Role::Status) && op.inputs.iter().any(is_large)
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
