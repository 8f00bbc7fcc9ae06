//! Gives the buffers of recorded launches their memory, and issues the launches.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::cuda::cudarc::driver::result::memcpy_dtoh_async;
use candle_core::cuda::cudarc::driver::sys::CUdeviceptr;
use candle_core::cuda::cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use candle_core::cuda::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg, SyncOnDrop,
};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Layout, Result, Storage};
use cubecl::CubeCount;
use cubecl::server::{BufferBinding, Handle, KernelArguments, KernelResource};
use cubecl_server::memory_management::{ManagedMemoryId, WeakMemoryBinding};
use eigencube_kernels::device::Relay;
use eigencube_kernels::device::record::Launch;

use super::functions::{Function, NEVER_POISONED};
use super::runtime::Runtime;

/// The scalars from a layout's first entry to its last.
pub(super) fn span(layout: &Layout) -> usize {
    1 + layout
        .dims()
        .iter()
        .zip(layout.stride())
        .map(|(len, stride)| (len - 1) * stride)
        .sum::<usize>()
}

pub(super) struct Replay {
    runtime: Arc<Runtime>,
    stream: Arc<CudaStream>,
    addresses: HashMap<ManagedMemoryId, CUdeviceptr>,
    /// Workspace and outputs. Each lives from the first launch that names it until nothing does.
    allocations: HashMap<ManagedMemoryId, (WeakMemoryBinding, CudaSlice<u8>)>,
    /// The launches from the first whose kernel is still compiling. Recording goes on meanwhile, and finds further kernels.
    waiting: VecDeque<Waiting>,
    /// After an error, nothing more is issued.
    progress: Result<()>,
}

struct Waiting {
    function: Arc<Function>,
    count: CubeCount,
    arguments: KernelArguments,
}

/// A replay that runs beside the recording.
pub(super) struct Live(pub Mutex<Replay>);

impl Relay for Live {
    fn catch_up(&self) {
        // After a panic this still runs, to take the launches that are left.
        self.0.lock().unwrap_or_else(PoisonError::into_inner).catch_up();
    }

    fn read(&self, buffer: Handle) -> Vec<u32> {
        self.0.lock().expect(NEVER_POISONED).read(buffer)
    }

    fn is_capturing(&self) -> bool {
        self.0.lock().expect(NEVER_POISONED).refuse_capture().is_err()
    }

    fn write(&self, buffer: Handle, words: &[u32]) {
        let mut replay = self.0.lock().expect(NEVER_POISONED);
        if replay.progress.is_ok() {
            replay.progress = replay.write(&buffer.binding(), words);
        }
    }
}

impl Replay {
    pub fn new(runtime: Arc<Runtime>, stream: Arc<CudaStream>) -> Self {
        Self {
            runtime,
            stream,
            addresses: HashMap::new(),
            allocations: HashMap::new(),
            waiting: VecDeque::new(),
            progress: Ok(()),
        }
    }

    /// A name under which kernels read a tensor, from its first entry on. Dropping the guard tells
    /// Candle's other streams, if there are any, that the launches so far use the tensor.
    pub fn input<'a>(
        &mut self,
        storage: &'a Storage,
        layout: &Layout,
        stream: &'a CudaStream,
    ) -> (Handle, SyncOnDrop<'a>) {
        let Storage::Cuda(cuda) = storage else {
            unreachable!("the inputs of an op share a device")
        };
        let (base, guard) = match &cuda.slice {
            CudaStorageSlice::F32(slice) => slice.device_ptr(stream),
            CudaStorageSlice::F64(slice) => slice.device_ptr(stream),
            CudaStorageSlice::U32(slice) => slice.device_ptr(stream),
            _ => unreachable!("the front end converts or refuses {:?}", storage.dtype()),
        };
        let scalar_bytes = storage.dtype().size_in_bytes();
        let handle = self.runtime.recorder.name(span(layout) * scalar_bytes);
        let address = base + (layout.start_offset() * scalar_bytes) as CUdeviceptr;
        self.addresses.insert(handle.clone().binding().memory.id(), address);
        (handle, guard)
    }

    /// Issues the launches that have arrived, as far as their kernels are loaded.
    fn catch_up(&mut self) {
        for Launch { kernel, count, arguments } in self.runtime.recorder.arrived() {
            let function = self.runtime.functions.request(kernel);
            self.waiting.push_back(Waiting { function, count, arguments });
            self.issue_while(Function::is_loaded);
        }
    }

    fn issue_while(&mut self, is_due: impl Fn(&Function) -> bool) {
        while let Some(launch) = self.waiting.pop_front_if(|launch| is_due(&launch.function)) {
            if self.progress.is_ok() {
                self.progress = buffers(&launch)
                    .try_for_each(|buffer| self.allocate(buffer))
                    .and_then(|()| self.launch(&launch));
            }
            drop(launch);
            self.allocations.retain(|_, (name, _)| name.is_alive());
        }
    }

    /// Synchronises the stream. After an error it gives no words, and `finish` reports the error.
    fn read(&mut self, name: Handle) -> Vec<u32> {
        self.issue_while(|_| true);
        if self.progress.is_ok() {
            match self.download(&name.binding()) {
                Ok(words) => return words,
                Err(error) => self.progress = Err(error),
            }
        }
        Vec::new()
    }

    /// It goes by the address, since an input's memory is Candle's.
    fn download(&self, buffer: &BufferBinding) -> Result<Vec<u32>> {
        self.refuse_capture()?;
        let mut words = vec![0; buffer.size_in_used() as usize / size_of::<u32>()];
        self.stream.context().bind_to_thread().w()?;
        // SAFETY: the buffer has that many words, and `words` is not touched until the stream has ended the copy. An
        // input is locked for the whole op, and an allocation lives as long as its name.
        unsafe { memcpy_dtoh_async(&mut words, self.address(buffer), self.stream.cu_stream()) }
            .w()?;
        self.stream.synchronize().w()?;
        Ok(words)
    }

    fn write(&mut self, buffer: &BufferBinding, words: &[u32]) -> Result<()> {
        self.refuse_capture()?;
        self.allocate(buffer)?;
        let (_, memory) =
            self.allocations.get_mut(&buffer.memory.id()).expect("it was just allocated");
        self.stream.memcpy_htod(bytemuck::cast_slice::<u32, u8>(words), memory).w()
    }

    /// CUDA would record a copy to or from the host, and not carry it out.
    fn refuse_capture(&self) -> Result<()> {
        if self.stream.capture_status().w()? != CU_STREAM_CAPTURE_STATUS_NONE {
            candle_core::bail!(
                "at this size the op synchronises with the device, so it cannot be captured in a graph"
            );
        }
        Ok(())
    }

    /// Issues the remaining launches, and returns the first error.
    pub fn finish(&mut self) -> Result<()> {
        self.issue_while(|_| true);
        std::mem::replace(&mut self.progress, Ok(()))
    }

    /// What the launches wrote under a name, as Candle stores `dtype`.
    pub fn output(&mut self, name: Handle, dtype: DType) -> CudaStorageSlice {
        let (_, bytes) = self
            .allocations
            .remove(&name.binding().memory.id())
            .expect("a launch writes each output");
        match dtype {
            DType::F32 => CudaStorageSlice::F32(self.retype(bytes)),
            DType::F64 => CudaStorageSlice::F64(self.retype(bytes)),
            DType::U32 => CudaStorageSlice::U32(self.retype(bytes)),
            other => unreachable!("no op computes in {other:?}"),
        }
    }

    fn retype<T>(&self, bytes: CudaSlice<u8>) -> CudaSlice<T> {
        let len = bytes.len() / size_of::<T>();
        // SAFETY: `leak` gives up the only owner of the memory, which the pool aligns for any type.
        let mut slice = unsafe { self.stream.upgrade_device_ptr(bytes.leak(), len) };
        // Dropping the guard makes Candle's other streams, if there are any, wait for the launches.
        drop(slice.device_ptr_mut(&self.stream));
        slice
    }

    fn allocate(&mut self, buffer: &BufferBinding) -> Result<()> {
        let id = buffer.memory.id();
        if !self.addresses.contains_key(&id) {
            let memory = self.runtime.pool.alloc(&self.stream, buffer.size as usize)?;
            self.addresses.insert(id, memory.device_ptr(&self.stream).0);
            self.allocations.insert(id, (buffer.memory.downgrade(), memory));
        }
        Ok(())
    }

    fn address(&self, buffer: &BufferBinding) -> CUdeviceptr {
        self.addresses[&buffer.memory.id()] + buffer.offset_start.unwrap_or(0)
    }

    fn launch(&self, launch: &Waiting) -> Result<()> {
        let compiled = launch.function.wait()?;
        let CubeCount::Static(x, y, z) = launch.count else {
            unreachable!("cube counts are known on the host")
        };
        let addresses: Vec<_> = buffers(launch).map(|buffer| self.address(buffer)).collect();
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

fn buffers(launch: &Waiting) -> impl Iterator<Item = &BufferBinding> {
    launch.arguments.resources.iter().map(|resource| match resource {
        KernelResource::Buffer(buffer) => buffer,
        KernelResource::TensorMap(_) => unreachable!("kernels take slices, not tensor maps"),
    })
}
