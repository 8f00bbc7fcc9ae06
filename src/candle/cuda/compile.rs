//! From a CubeCL kernel to a CUDA function, through C++ and NVRTC.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use candle_core::cuda::cudarc::driver::{CudaContext, CudaFunction};
use candle_core::cuda::cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use candle_core::{Error, Result};
use cubecl::{Compiler as _, CubeKernel, define_kernel};
use cubecl_cpp::shared::{CompilationOptions, CppCompiler, CppSupportedFeatures};
use cubecl_cpp::target::Cuda;
use cubecl_server::id::KernelId;
use eigencube_kernels::device::cuda_source;

pub(super) const NEVER_POISONED: &str = "nothing panics while it holds the lock";

pub(super) struct Compiled {
    pub function: CudaFunction,
    pub units: (u32, u32, u32),
    pub shared_bytes: u32,
}

pub(super) struct Compiler {
    context: Arc<CudaContext>,
    architecture: String,
    compiled: Mutex<HashMap<KernelId, Arc<Compiled>>>,
}

impl Compiler {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let architecture = architecture_flag(context.compute_capability().w()?)?;
        Ok(Self { context: context.clone(), architecture, compiled: Mutex::default() })
    }

    /// Compiles on first use.
    pub fn get(&self, kernel: &dyn CubeKernel) -> Result<Arc<Compiled>> {
        let id = kernel.id();
        if let Some(compiled) = self.compiled.lock().expect(NEVER_POISONED).get(&id) {
            return Ok(compiled.clone());
        }
        let compiled = Arc::new(self.compile(kernel)?);
        Ok(self.compiled.lock().expect(NEVER_POISONED).entry(id).or_insert(compiled).clone())
    }

    fn compile(&self, kernel: &dyn CubeKernel) -> Result<Compiled> {
        let definition = define_kernel(kernel).map_err(Error::wrap)?;
        let settings = definition.settings.clone();
        // Scalars then go by value, which saves an upload per launch.
        let supports_features = CppSupportedFeatures { grid_constants: true, ..Default::default() };
        let options = CompilationOptions { supports_features, ..Default::default() };
        let cpp =
            CppCompiler::<Cuda>::default().compile(definition, &options).map_err(Error::wrap)?;

        // Buffers are `__restrict__`, which is sound only because no kernel passes data between its
        // units through global memory. One that did would need `-D__restrict__=` here.
        let options =
            CompileOptions { options: vec![self.architecture.clone()], ..Default::default() };
        let ptx = compile_ptx_with_opts(cuda_source(cpp.source), options).map_err(Error::wrap)?;
        let function =
            self.context.load_module(ptx).w()?.load_function(&settings.kernel_name).w()?;
        function
            .set_attribute(
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                cpp.shared_memory_size as i32,
            )
            .w()?;
        let units = (settings.cube_dim.x, settings.cube_dim.y, settings.cube_dim.z);
        Ok(Compiled { function, units, shared_bytes: cpp.shared_memory_size as u32 })
    }
}

/// Scoped atomics and `__grid_constant__` both begin at sm_70.
fn architecture_flag((major, minor): (i32, i32)) -> Result<String> {
    if major < 7 {
        return Err(Error::msg(format!(
            "eigencube needs a GPU of sm_70 (Volta) or later, but this one is sm_{major}{minor}; \
             move the tensor to the CPU"
        )));
    }
    Ok(format!("--gpu-architecture=compute_{major}{minor}"))
}

#[cfg(test)]
mod tests {
    use super::architecture_flag;

    #[test]
    fn cards_before_volta_are_refused_by_name() {
        assert!(architecture_flag((6, 1)).unwrap_err().to_string().contains("sm_61"));
        assert_eq!(architecture_flag((7, 0)).unwrap(), "--gpu-architecture=compute_70");
    }
}
