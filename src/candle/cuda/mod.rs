//! Our kernels on Candle's CUDA memory and stream.
//!
//! CubeCL's own CUDA runtime cannot share a build with Candle's, nor adopt a foreign pointer or
//! stream. So an op runs against a client that only records its launches, and `replay`
//! issues them from the calling thread, on Candle's stream, with the functions that `compile` makes and `functions` loads.
//! That orders them with Candle's own kernels without an event or a synchronisation.

mod compile;
mod functions;
mod nvrtc;
mod pool;
mod replay;
mod runtime;

use std::sync::{Arc, Mutex};

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
use candle_core::{CudaDevice, CudaStorage, DType, Error, Result, Storage, Tensor};

use self::functions::NEVER_POISONED;
use self::replay::{Live, Replay};
use self::runtime::Runtime;
use crate::engine::gpu::{Buffer, entry_strides};
use crate::graph::{DynOp, Role};

/// Scoped atomics and `__grid_constant__` both begin at sm_70.
pub(super) fn runs_kernels(device: &CudaDevice) -> Result<bool> {
    Ok(device
        .cuda_stream()
        .context()
        .attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        .w()?
        >= 7)
}

pub(super) fn execute(device: &CudaDevice, op: &DynOp, inputs: &[Tensor]) -> Result<Vec<Storage>> {
    let stream = device.cuda_stream();
    let runtime = Runtime::of(stream.context())?;
    let inputs: Vec<_> = inputs.iter().zip(&op.inputs).map(readable).collect::<Result<_>>()?;
    let locked: Vec<_> = inputs.iter().map(Tensor::storage_and_layout).collect();

    let mut replay = Replay::new(runtime.clone(), stream.clone());
    let (mut buffers, mut guards) = (Vec::new(), Vec::new());
    for ((input, (storage, layout)), &role) in inputs.iter().zip(&locked).zip(&op.inputs) {
        let (name, guard) = replay.input(storage, layout, &stream);
        guards.push(guard);
        buffers.push(Buffer { memory: name.into(), strides: strides(input, role) });
    }

    // Launches are issued as they arrive, so that the GPU works while a long op is still recorded.
    let replay = Arc::new(Live(Mutex::new(replay)));
    let outputs = runtime
        .recorder
        .record(replay.clone(), |gpu| op.on_gpu(gpu, buffers))
        .map_err(Error::wrap)?;
    let mut replay = replay.0.lock().expect(NEVER_POISONED);
    replay.finish()?;
    let storage = |(buffer, role): (Buffer, &Role)| {
        let dtype = if role.is_integer() { DType::U32 } else { inputs[0].dtype() };
        let slice = replay.output(buffer.memory.into_handle(), dtype);
        Storage::Cuda(CudaStorage { slice, device: device.clone() })
    };
    Ok(outputs.into_iter().zip(&op.outputs).map(storage).collect())
}

/// The tensor itself if kernels can read it where it lies, and otherwise a dense copy.
fn readable((tensor, &role): (&Tensor, &Role)) -> Result<Tensor> {
    let in_place = match role {
        Role::Matrices { .. } => strides(tensor, role).is_some(),
        Role::Values(_) | Role::Row(_) | Role::Integers(_) | Role::Status => tensor.is_contiguous(),
        Role::Source => true,
    };
    if in_place { Ok(tensor.clone()) } else { tensor.detach().force_contiguous() }
}

fn strides(tensor: &Tensor, role: Role) -> Option<eigencube_kernels::Strides> {
    let Role::Matrices { dtype, .. } = role else { return None };
    let layout = tensor.layout();
    // A complex entry is loaded whole, so it must be aligned.
    let aligned = layout.start_offset().is_multiple_of(dtype.parts());
    entry_strides(layout.dims(), layout.stride(), replay::span(layout), dtype).filter(|_| aligned)
}
