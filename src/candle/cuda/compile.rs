//! From a CubeCL kernel to machine code, through C++, NVRTC and the disk cache. It needs no GPU.

use std::collections::HashMap;

use candle_core::{Error, Result};
use cubecl::{Compiler as _, CubeKernel, define_kernel};
use cubecl_cpp::shared::{CompilationOptions, CppCompiler, CppSupportedFeatures};
use cubecl_cpp::target::Cuda;
use eigencube_kernels::Limits;
use eigencube_kernels::device::cuda_source;
use serde::{Deserialize, Serialize};

use super::nvrtc;
use crate::candle::cache::{Cache, Key};

/// A kernel's code, and how to launch it.
#[derive(Serialize, Deserialize)]
pub(super) struct Binary {
    pub cubin: Vec<u8>,
    pub name: String,
    pub units: (u32, u32, u32),
    pub shared_bytes: u32,
}

pub(super) struct Compiler {
    architecture: String,
    /// All that the code depends on beside its source. Every key starts with it.
    target: String,
    cache: Cache,
}

impl Compiler {
    pub fn new(
        (major, minor): (i32, i32),
        nvrtc: (i32, i32),
        limits: &Limits,
        cache: Cache,
    ) -> Self {
        let architecture = format!("sm_{major}{minor}");
        Self { target: format!("{nvrtc:?} {architecture} {limits:?}"), architecture, cache }
    }

    /// What `load` makes of the kernel's binary.
    ///
    /// Generating the source can take as long as compiling it. So the key of the source is itself stored, under one that this
    /// build of the program can tell from the kernel's id alone.
    pub fn compile<T>(
        &self,
        kernel: &dyn CubeKernel,
        load: impl Fn(&Binary) -> Result<T>,
    ) -> Result<T> {
        let by_id = buildid::build_id().map(|build| {
            Key::of(&format!("{} {build:?} {:?}", self.target, kernel.id().stable_hash()))
        });
        let kept = by_id.and_then(|by_id| self.cache.get(self.cache.get(by_id)?));
        if let Some(Ok(loaded)) = kept.as_ref().map(&load) {
            return Ok(loaded);
        }

        let definition = define_kernel(kernel).map_err(Error::wrap)?;
        let (name, dim) = (definition.settings.kernel_name.clone(), definition.settings.cube_dim);
        // Scalars then go by value, which saves an upload per launch.
        let supports_features = CppSupportedFeatures { grid_constants: true, ..Default::default() };
        let options = CompilationOptions { supports_features, ..Default::default() };
        let cpp =
            CppCompiler::<Cuda>::default().compile(definition, &options).map_err(Error::wrap)?;
        let (source, units) = (cuda_source(cpp.source), (dim.x, dim.y, dim.z));
        let shared_bytes = cpp.shared_memory_size as u32;

        let by_source =
            Key::of(&format!("{} {units:?} {shared_bytes} {}", self.target, renumbered(&source)));
        if let Some(by_id) = by_id {
            self.cache.put(by_id, &by_source);
        }
        self.cache.load_or_make(by_source, load, || {
            // Buffers are `__restrict__`, which is sound only because no kernel passes data between its
            // units through global memory. One that did would need `-D__restrict__=` here.
            Ok(Binary {
                cubin: nvrtc::cubin(&source, &self.architecture)?,
                name,
                units,
                shared_bytes,
            })
        })
    }
}

/// With its variables numbered in the order in which they appear. CubeCL numbers those of shared memory at random.
fn renumbered(source: &str) -> String {
    let mut numbers = HashMap::new();
    let is_between = |c: char| !(c.is_ascii_alphanumeric() || c == '_');
    let renamed = source.split_inclusive(is_between).map(|word| {
        let (name, end) = word.split_at(word.trim_end_matches(is_between).len());
        if name.strip_prefix('v').is_none_or(|digits| digits.parse::<u32>().is_err()) {
            return word.to_string();
        }
        let next = numbers.len();
        format!("v{}{end}", numbers.entry(name).or_insert(next))
    });
    renamed.collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::Arc;

    use cubecl::server::Handle;
    use eigencube_base::{Batch, Dtype, Precision};
    use eigencube_kernels::Matrices;
    use eigencube_kernels::decomp::cholesky::cholesky;
    use eigencube_kernels::device::record::Recorder;
    use eigencube_kernels::device::{Relay, profile};

    use super::*;

    struct Idle;

    impl Relay for Idle {
        fn catch_up(&self) {}

        fn read(&self, _: Handle) -> Vec<u32> {
            Vec::new()
        }

        fn write(&self, _: Handle, _: &[u32]) {}
    }

    #[test]
    fn only_the_numbers_of_variables_are_ignored() {
        assert_eq!(renumbered("v9 = v7[v9] + v7_x * div3 - 7;"), "v0 = v1[v0] + v7_x * div3 - 7;");
    }

    #[test]
    fn a_binary_is_kept_for_its_own_card_and_replaced_if_it_does_not_load() {
        let recorder = Recorder::new(u16::MAX, profile::limits_of("sm_90"));
        let dtype = Dtype { precision: Precision::Single, complex: false };
        let a = Matrices::dense(recorder.name(36).into(), Batch { count: 1, order: 3, dtype });
        recorder.record(Arc::new(Idle), |gpu| cholesky(gpu, &a)).unwrap();
        let kernel = recorder.arrived().remove(0).kernel;

        let folder = tempfile::tempdir().unwrap();
        let compiler = |card| {
            let cache = Cache(Some(folder.path().into()));
            Compiler::new(card, nvrtc::version().unwrap(), &recorder.limits(), cache)
        };
        let code = |binary: &Binary| Ok(binary.cubin.clone());
        let first = compiler((9, 0)).compile(&*kernel, code).unwrap();
        assert!(first.starts_with(b"\x7fELF"));
        assert_ne!(compiler((8, 0)).compile(&*kernel, code).unwrap(), first);

        // NVRTC would refuse this card, so only the cache can answer.
        let unable = Compiler { architecture: "sm_0".into(), ..compiler((9, 0)) };
        assert_eq!(unable.compile(&*kernel, code).unwrap(), first);

        // Both keys are tried before it is compiled again.
        let tries = Cell::new(0);
        let third_loads = |binary: &Binary| match tries.replace(tries.get() + 1) {
            2 => code(binary),
            _ => Err(Error::msg("not for this driver")),
        };
        assert_eq!(compiler((9, 0)).compile(&*kernel, third_loads).unwrap(), first);
    }
}
