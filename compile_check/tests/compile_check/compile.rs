//! From a kernel to what a device would load.

use cubecl::ir::amd::GfxArch;
use cubecl::ir::nvidia::SmArch;
use cubecl::{Compiler, CubeKernel, define_kernel};
use cubecl_cpp::shared::{CompilationOptions, CppCompiler};
use cubecl_cpp::target::Hip;
use cubecl_llvm::{LlvmTarget, PlironArtifact, PlironCompiler, PlironOptions};

/// What a compiled kernel asks of a device.
pub struct Demands {
    pub shared_bytes: usize,
    /// Per unit: spilled registers, and arrays that did not fit registers. PTX shows only the second.
    pub scratch_bytes: usize,
}

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub fn for_architecture(kernel: &dyn CubeKernel, architecture: &str) -> Outcome<Demands> {
    match architecture.strip_prefix("sm_") {
        Some(version) => ptx(kernel, SmArch::new(version.parse()?, true)),
        None => code_object(kernel, GfxArch::parse(architecture)),
    }
}

/// The source that CubeCL's `hip-cpp` feature would hand to AMD's compiler.
pub fn hip_source(kernel: &dyn CubeKernel, plane: usize) -> Outcome<Demands> {
    let options = CompilationOptions { warp_size: plane, ..Default::default() };
    let cpp = CppCompiler::<Hip>::default().compile(define_kernel(kernel)?, &options)?;
    Ok(Demands { shared_bytes: cpp.shared_memory_size, scratch_bytes: 0 })
}

fn through_llvm(
    kernel: &dyn CubeKernel,
    target: LlvmTarget,
    options: PlironOptions,
) -> Outcome<PlironArtifact> {
    Ok(PlironCompiler { target }.compile(define_kernel(kernel)?, &options)?)
}

fn code_object(kernel: &dyn CubeKernel, arch: GfxArch) -> Outcome<Demands> {
    /// In the MessagePack note that describes the kernel to the loader.
    const SCRATCH_KEY: &[u8] = b".private_segment_fixed_size";

    let options = PlironOptions { arch: Some(arch), ..Default::default() };
    let PlironArtifact::AmdGpuCode(module) = through_llvm(kernel, LlvmTarget::AmdGpu, options)?
    else {
        unreachable!("the target was AMD's")
    };
    let object: &[u8] = &module.code_object;
    let key = object.windows(SCRATCH_KEY.len()).position(|window| window == SCRATCH_KEY);
    let mut value = &object[key.ok_or("the code object has no note")? + SCRATCH_KEY.len()..];
    Ok(Demands {
        shared_bytes: module.shared_memory_size,
        scratch_bytes: rmp::decode::read_int(&mut value)?,
    })
}

fn ptx(kernel: &dyn CubeKernel, arch: SmArch) -> Outcome<Demands> {
    let options = PlironOptions { sm_arch: Some(arch), grid_constants: true, ..Default::default() };
    let PlironArtifact::NvptxCode(module) = through_llvm(kernel, LlvmTarget::Nvptx, options)?
    else {
        unreachable!("the target was NVIDIA's")
    };
    let ptx = String::from_utf8(module.ptx.iter().map(|&byte| byte as u8).collect())?;
    let depot = ptx.split_once("__local_depot0[").and_then(|(_, rest)| rest.split_once(']'));
    Ok(Demands {
        shared_bytes: module.shared_memory_size,
        scratch_bytes: depot.map_or(Ok(0), |(bytes, _)| bytes.parse())?,
    })
}
