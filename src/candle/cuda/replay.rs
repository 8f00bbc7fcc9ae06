//! Gives the buffers of recorded launches their memory, and issues the launches.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::cuda::cudarc::driver::sys::CUdeviceptr;
use candle_core::cuda::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg, SyncOnDrop,
};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Layout, Result, Storage};
use cubecl::CubeCount;
use cubecl::server::{BufferBinding, Handle, KernelResource};
use cubecl_server::memory_management::ManagedMemoryId;

use super::Runtime;
use super::record::Launch;

/// The scalars from a layout's first entry to its last.
pub(super) fn span(layout: &Layout) -> usize {
    1 + layout
        .dims()
        .iter()
        .zip(layout.stride())
        .map(|(len, stride)| (len - 1) * stride)
        .sum::<usize>()
}

pub(super) struct Replay<'a> {
    runtime: &'a Runtime,
    stream: &'a Arc<CudaStream>,
    /// Where the inputs and outputs lie. Any other buffer is workspace.
    addresses: HashMap<ManagedMemoryId, CUdeviceptr>,
    /// On drop, these tell Candle's other streams, if there are any, that the launches use the tensors.
    uses: Vec<SyncOnDrop<'a>>,
}

impl<'a> Replay<'a> {
    pub fn new(runtime: &'a Runtime, stream: &'a Arc<CudaStream>) -> Self {
        Self { runtime, stream, addresses: HashMap::new(), uses: Vec::new() }
    }

    /// A name under which kernels read a tensor, from its first entry on.
    pub fn read(&mut self, storage: &'a Storage, layout: &Layout) -> Handle {
        let Storage::Cuda(cuda) = storage else {
            unreachable!("the inputs of an op share a device")
        };
        let (base, usage) = match &cuda.slice {
            CudaStorageSlice::F32(slice) => slice.device_ptr(self.stream),
            CudaStorageSlice::F64(slice) => slice.device_ptr(self.stream),
            CudaStorageSlice::U32(slice) => slice.device_ptr(self.stream),
            _ => unreachable!("the front end converts or refuses {:?}", storage.dtype()),
        };
        let scalar_bytes = storage.dtype().size_in_bytes();
        let handle = self.runtime.recorder.name(span(layout) * scalar_bytes);
        self.place(&handle, base + (layout.start_offset() * scalar_bytes) as CUdeviceptr, usage);
        handle
    }

    /// Memory for the buffer that `handle` names, as Candle stores `dtype`.
    pub fn alloc(&self, handle: &Handle, dtype: DType) -> Result<CudaStorageSlice> {
        let (pool, len) = (&self.runtime.pool, handle.size() as usize / dtype.size_in_bytes());
        Ok(match dtype {
            DType::F32 => CudaStorageSlice::F32(pool.alloc(self.stream, len)?),
            DType::F64 => CudaStorageSlice::F64(pool.alloc(self.stream, len)?),
            DType::U32 => CudaStorageSlice::U32(pool.alloc(self.stream, len)?),
            other => unreachable!("no op computes in {other:?}"),
        })
    }

    /// Has kernels write what `handle` names to `output`, which came from [`alloc`](Self::alloc).
    pub fn write(&mut self, handle: &Handle, output: &'a mut CudaStorageSlice) {
        let (address, usage) = match output {
            CudaStorageSlice::F32(slice) => slice.device_ptr_mut(self.stream),
            CudaStorageSlice::F64(slice) => slice.device_ptr_mut(self.stream),
            CudaStorageSlice::U32(slice) => slice.device_ptr_mut(self.stream),
            _ => unreachable!("`alloc` makes no other"),
        };
        self.place(handle, address, usage);
    }

    fn place(&mut self, handle: &Handle, address: CUdeviceptr, usage: SyncOnDrop<'a>) {
        self.addresses.insert(handle.clone().binding().memory.id(), address);
        self.uses.push(usage);
    }

    /// Workspace lives from the first launch that names it to the last.
    pub fn issue(mut self, launches: &[Launch]) -> Result<()> {
        let mut last_uses = HashMap::new();
        for (step, launch) in launches.iter().enumerate() {
            last_uses.extend(buffers(launch).map(|buffer| (buffer.memory.id(), step)));
        }
        let mut workspace: Vec<(usize, CudaSlice<u8>)> = Vec::new();
        for (step, launch) in launches.iter().enumerate() {
            for buffer in buffers(launch) {
                let id = buffer.memory.id();
                if !self.addresses.contains_key(&id) {
                    let memory = self.runtime.pool.alloc(self.stream, buffer.size as usize)?;
                    self.addresses.insert(id, memory.device_ptr(self.stream).0);
                    workspace.push((last_uses[&id], memory));
                }
            }
            self.launch(launch)?;
            workspace.retain(|&(last_use, _)| last_use > step);
        }
        Ok(())
    }

    fn launch(&self, launch: &Launch) -> Result<()> {
        let compiled = self.runtime.compiler.get(&*launch.kernel)?;
        let CubeCount::Static(x, y, z) = launch.count else {
            unreachable!("cube counts are known on the host")
        };
        let address = |buffer: &BufferBinding| {
            self.addresses[&buffer.memory.id()] + buffer.offset_start.unwrap_or(0)
        };
        let addresses: Vec<_> = buffers(launch).map(address).collect();
        let scalars = &launch.arguments.info;
        assert_eq!(
            scalars.dynamic_metadata_offset,
            scalars.data.len(),
            "kernels take slices, not tensors"
        );

        let mut builder = self.stream.launch_builder(&compiled.function);
        for address in &addresses {
            builder.arg(address);
        }
        // The driver copies the whole block of scalars from its first word on.
        builder.arg(&scalars.data[0]);
        let config = LaunchConfig {
            grid_dim: (x, y, z),
            block_dim: compiled.units,
            shared_mem_bytes: compiled.shared_bytes,
        };
        // SAFETY: the arguments are CubeCL's own for this kernel, in its order: the buffers, then the
        // scalars. Each address has the size that the kernel crate checked, and stays allocated, in
        // the order of the stream, until after the launch.
        unsafe { builder.launch(config) }.w()?;
        Ok(())
    }
}

fn buffers(launch: &Launch) -> impl Iterator<Item = &BufferBinding> {
    launch.arguments.resources.iter().map(|resource| match resource {
        KernelResource::Buffer(buffer) => buffer,
        KernelResource::TensorMap(_) => unreachable!("kernels take slices, not tensor maps"),
    })
}
