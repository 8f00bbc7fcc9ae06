//! The kernels that are loaded on a GPU, or on their way there.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use candle_core::cuda::cudarc::driver::{CudaContext, CudaFunction};
use candle_core::cuda::cudarc::nvrtc::Ptx;
use candle_core::{Error, Result};
use cubecl::CubeKernel;
use cubecl_server::id::KernelId;

use super::compile::{Binary, Compiler};

pub(super) const NEVER_POISONED: &str = "nothing panics while it holds the lock";

pub(super) struct Loaded {
    pub function: CudaFunction,
    pub units: (u32, u32, u32),
    pub shared_bytes: u32,
}

struct Loader {
    context: Arc<CudaContext>,
    compiler: Compiler,
}

impl Loader {
    fn load(&self, Binary { cubin, name, units, shared_bytes }: &Binary) -> Result<Loaded> {
        let module = self.context.load_module(Ptx::from_binary(cubin.clone())).w()?;
        let function = module.load_function(name).w()?;
        function
            .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, *shared_bytes as i32)
            .w()?;
        Ok(Loaded { function, units: *units, shared_bytes: *shared_bytes })
    }
}

/// A kernel that some thread is compiling, or has compiled.
pub(super) struct Function {
    kernel: Box<dyn CubeKernel>,
    loader: Arc<Loader>,
    /// Held while compiling. A failure is not kept, since it may be a passing lack of memory.
    turn: Mutex<()>,
    loaded: OnceLock<Loaded>,
}

impl Function {
    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }

    /// Compiles it on this thread if no other has begun to, so a busy pool cannot make it wait.
    pub fn wait(&self) -> Result<&Loaded> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let _turn = self.turn.lock().expect(NEVER_POISONED);
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let compile =
            || self.loader.compiler.compile(&*self.kernel, |binary| self.loader.load(binary));
        // A panic on the pool would end the process.
        let loaded = catch_unwind(AssertUnwindSafe(compile)).map_err(|_| {
            Error::msg(format!("the compiler panicked on {}", self.kernel.name()))
        })??;
        Ok(self.loaded.get_or_init(|| loaded))
    }
}

pub(super) struct Functions {
    loader: Arc<Loader>,
    by_id: Mutex<HashMap<KernelId, Arc<Function>>>,
}

impl Functions {
    pub fn new(context: Arc<CudaContext>, compiler: Compiler) -> Self {
        Self { loader: Arc::new(Loader { context, compiler }), by_id: Mutex::default() }
    }

    /// Returns at once. A kernel that is new starts to compile on rayon's pool, beside the others of its op.
    pub fn request(&self, kernel: Box<dyn CubeKernel>) -> Arc<Function> {
        let mut by_id = self.by_id.lock().expect(NEVER_POISONED);
        let function = by_id.entry(kernel.id()).or_insert_with(|| {
            let (loader, turn, loaded) = (self.loader.clone(), Mutex::default(), OnceLock::new());
            let function = Arc::new(Function { kernel, loader, turn, loaded });
            let own = function.clone();
            // Whoever launches it tries again, and reports a failure.
            rayon::spawn(move || drop(own.wait()));
            function
        });
        function.clone()
    }
}
