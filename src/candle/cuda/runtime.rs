//! What all of Candle's devices on one GPU share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use candle_core::Result;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::CudaContext;
use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute::*;
use eigencube_kernels::device::record::Recorder;
use eigencube_kernels::device::{F64Rate, Limits, TensorCores, Vendor};

use super::compile::Compiler;
use super::functions::{Functions, NEVER_POISONED};
use super::nvrtc;
use super::pool::Pool;
use crate::candle::cache::Cache;

pub(super) struct Runtime {
    pub recorder: Recorder,
    pub functions: Functions,
    pub pool: Pool,
}

impl Runtime {
    pub fn of(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
        static BY_ORDINAL: Mutex<BTreeMap<usize, Arc<Runtime>>> = Mutex::new(BTreeMap::new());
        let mut runtimes = BY_ORDINAL.lock().expect(NEVER_POISONED);
        if let Some(runtime) = runtimes.get(&context.ordinal()) {
            return Ok(runtime.clone());
        }
        let capability = context.compute_capability().w()?;
        let (pool, limits) = (Pool::new(context)?, limits(context, capability)?);
        let version = nvrtc::version()?;
        // Nothing may fail after this, because a GPU can register only one recorder.
        let recorder = Recorder::new(context.ordinal() as u16, limits);
        let compiler = Compiler::new(capability, version, &recorder.limits(), cache());
        let functions = Functions::new(context.clone(), compiler);
        let runtime = Arc::new(Self { functions, pool, recorder });
        runtimes.insert(context.ordinal(), runtime.clone());
        Ok(runtime)
    }
}

/// In the folder that `EIGENCUBE_CACHE` names, or else the user's own. An empty name turns it off.
fn cache() -> Cache {
    Cache(match std::env::var_os("EIGENCUBE_CACHE") {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => dirs::cache_dir().map(|folder| folder.join("eigencube").join("kernels")),
    })
}

fn limits(context: &CudaContext, (major, minor): (i32, i32)) -> Result<Limits> {
    let attribute = |attribute| context.attribute(attribute).map(|value| value as usize).w();
    let multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let f64_rate = match attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? {
        ..=4 => F64Rate::Fast,
        _ => F64Rate::Slow,
    };
    Ok(Limits {
        vendor: Vendor::Nvidia,
        plane: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        units: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        multiprocessors,
        cubes_per_axis: attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        spins: Limits::SPINS,
        f64_rate,
        tensor_cores: TensorCores::of_cuda((10 * major + minor) as u32, f64_rate),
        launch_flops: Limits::launch_flops(f64_rate, multiprocessors),
    })
}
