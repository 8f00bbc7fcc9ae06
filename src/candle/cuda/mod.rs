//! Our kernels on Candle's CUDA memory and stream.
//!
//! CubeCL's own CUDA runtime cannot share a build with Candle's, nor adopt a foreign pointer or
//! stream. So an op runs against a client that only records its launches, and `replay`
//! issues them from the calling thread, on Candle's stream, with the functions that `compile` makes.
//! That orders them with Candle's own kernels without an event or a wait.

mod compile;
mod pool;
mod replay;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::CudaContext;
use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute::*;
use candle_core::{CudaDevice, CudaStorage, DType, Error, Result, Storage, Tensor};
use eigencube_kernels::Limits;
use eigencube_kernels::device::record::Recorder;

use self::compile::Compiler;
use self::pool::Pool;
use self::replay::{Live, Replay};
use super::placement::all;
use crate::engine::gpu::{Buffer, entry_strides};
use crate::ops::{Op, Role, zip};

const NEVER_POISONED: &str = "nothing panics while it holds the lock";

/// What all of Candle's devices on one GPU share.
struct Runtime {
    recorder: Recorder,
    compiler: Compiler,
    pool: Pool,
}

impl Runtime {
    fn of(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
        static BY_ORDINAL: Mutex<BTreeMap<usize, Arc<Runtime>>> = Mutex::new(BTreeMap::new());
        let mut runtimes = BY_ORDINAL.lock().expect(NEVER_POISONED);
        if let Some(runtime) = runtimes.get(&context.ordinal()) {
            return Ok(runtime.clone());
        }
        // The recorder comes last, because a GPU can register only one.
        let (compiler, pool) = (Compiler::new(context)?, Pool::new(context)?);
        let recorder = Recorder::new(context.ordinal() as u16, limits(context)?);
        let runtime = Arc::new(Self { compiler, pool, recorder });
        runtimes.insert(context.ordinal(), runtime.clone());
        Ok(runtime)
    }
}

fn limits(context: &CudaContext) -> Result<Limits> {
    let attribute = |attribute| context.attribute(attribute).map(|value| value as usize).w();
    Ok(Limits {
        plane: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        units: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        cubes_per_axis: attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        spins: Limits::SPINS,
    })
}

pub(super) fn run<const IN: usize, const OUT: usize>(
    device: &CudaDevice,
    op: &impl Op<IN, OUT>,
    inputs: [&Tensor; IN],
) -> Result<[Storage; OUT]> {
    let stream = device.cuda_stream();
    let runtime = Runtime::of(stream.context())?;
    let inputs = all(zip(inputs, op.inputs(), readable))?;
    let locked = inputs.each_ref().map(Tensor::storage_and_layout);

    let mut replay = Replay::new(runtime.clone(), stream.clone());
    let mut guards = Vec::new();
    let buffers = zip(std::array::from_fn(|index| index), op.inputs(), |index, role| {
        let (storage, layout) = &locked[index];
        let (name, guard) = replay.input(storage, layout, &stream);
        guards.push(guard);
        Buffer { memory: name.into(), strides: strides(&inputs[index], role) }
    });

    // Launches are issued as they arrive, so that the GPU works while a long op is still recorded.
    let replay = Arc::new(Live(Mutex::new(replay)));
    let outputs =
        runtime.recorder.record(replay.clone(), |gpu| op.run(gpu, buffers)).map_err(Error::wrap)?;
    let mut replay = replay.0.lock().expect(NEVER_POISONED);
    replay.finish()?;
    Ok(zip(outputs, op.outputs(), |buffer, role| {
        let dtype = role.dtype(inputs[0].dtype(), DType::U32);
        let slice = replay.output(buffer.memory.into_handle(), dtype);
        Storage::Cuda(CudaStorage { slice, device: device.clone() })
    }))
}

/// The tensor itself if kernels can read it where it lies, and otherwise a dense copy.
fn readable(tensor: &Tensor, role: Role) -> Result<Tensor> {
    let in_place = match role {
        Role::Matrices { .. } => strides(tensor, role).is_some(),
        Role::Values(_) | Role::Row(_) | Role::Integers(_) | Role::Codes => tensor.is_contiguous(),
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
