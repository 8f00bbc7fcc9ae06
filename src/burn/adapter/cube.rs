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
        let gpu = Gpu::new(first.client.clone());
        let outputs = match Launching::choose(&op, first.meta.shape().num_elements()) {
            Launching::InBatches => op.on_gpu(&gpu, buffers),
            Launching::AtTheEnd => {
                let outputs = op.on_gpu(&gpu, buffers);
                gpu.submit();
                outputs
            }
            Launching::OnServerThread => gpu.on_server_thread(|gpu| op.on_gpu(gpu, buffers)),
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

/// How an op's launches reach the device, unless it submits them itself.
enum Launching {
    /// With those of the ops around it, which costs the host least.
    InBatches,
    /// Once they are all made, while Burn's fusion thread goes on.
    AtTheEnd,
    /// Each as it is made, while the fusion thread waits.
    OnServerThread,
}

impl Launching {
    /// For an op whose first input has so many `scalars`.
    fn choose(op: &DynOp, scalars: usize) -> Self {
        /// Up to this order, most ops take a launch or two.
        const SMALL_ORDER: usize = 64;
        /// So many keep the device busy while the fusion thread wakes, or prepares what follows.
        const MANY_SCALARS: usize = 1 << 18;

        let is_large = |role: &Role| matches!(*role, Role::Matrices { rows, cols, .. } if rows.max(cols) > SMALL_ORDER);
        // An op without a status is a short step beside one that has. A backward pass takes the status as an input.
        let [takes_status, gives_status] =
            [&op.inputs, &op.outputs].map(|roles| roles.contains(&Role::Status));
        let is_long = match scalars >= MANY_SCALARS {
            true => gives_status || takes_status,
            false => gives_status && op.inputs.iter().any(is_large),
        };
        if is_long && !op.calls_closure {
            Self::OnServerThread
        } else if scalars >= MANY_SCALARS {
            Self::AtTheEnd
        } else {
            Self::InBatches
        }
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
