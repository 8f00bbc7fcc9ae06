//! What all of Candle's devices on one GPU share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use candle_core::Result;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::CudaContext;
use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute::*;
use eigencube_kernels::device::record::Recorder;
use eigencube_kernels::device::{F64Rate, Limits, Vendor};

use super::compile::{Compiler, NEVER_POISONED};
use super::pool::Pool;

pub(super) struct Runtime {
    pub recorder: Recorder,
    pub compiler: Compiler,
    pub pool: Pool,
}

impl Runtime {
    pub fn of(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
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
        vendor: Vendor::Nvidia,
        plane: attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        units: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        cubes_per_axis: attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        spins: Limits::SPINS,
        f64_rate: if attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)? <= 4 {
            F64Rate::Fast
        } else {
            F64Rate::Slow
        },
    })
}
