//! Device memory for outputs and workspace.
//!
//! Candle allocates from CUDA's default pool, which returns all unused memory to the system at every
//! synchronisation. Mapping it again can take longer than a decomposition, so we keep a pool of our own.

use std::sync::Arc;

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::result::mem_pool;
use candle_core::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream, sys};
use candle_core::{Context, Result};

/// The pool gives back unused memory beyond this.
const KEPT_BYTES: u64 = 2 << 30;

const NEEDS_POOLS: &str = "eigencube needs a GPU and a driver with CUDA memory pools";

pub(super) struct Pool(sys::CUmemoryPool);

// SAFETY: the handle is opaque, and the driver's pool functions may be called from any thread.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    pub fn new(context: &CudaContext) -> Result<Self> {
        context.bind_to_thread().w()?;
        let location =
            [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, context.ordinal() as i32];
        let mut kept = KEPT_BYTES;
        // SAFETY: zero is the documented default of every property, and a valid value of its type. A
        // location is a type and an ordinal in every toolkit, though their field names differ. The
        // threshold is a u64, and both pointers outlive their calls.
        unsafe {
            let properties = sys::CUmemPoolProps {
                allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location: std::mem::transmute::<[i32; 2], sys::CUmemLocation>(location),
                ..std::mem::zeroed()
            };
            let pool = mem_pool::create(&properties).w().context(NEEDS_POOLS)?;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            mem_pool::set_attribute(pool, threshold, (&raw mut kept).cast()).w()?;
            Ok(Self(pool))
        }
    }

    /// Uninitialised memory, in the order of `stream`. Dropping it frees it in that order too.
    pub fn alloc(&self, stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<u8>> {
        stream.context().bind_to_thread().w()?;
        // SAFETY: the pool is never destroyed, and the slice is the sole owner of `len` bytes from it.
        unsafe {
            let pointer = mem_pool::alloc_async(self.0, len, stream.cu_stream()).w()?;
            Ok(stream.upgrade_device_ptr(pointer, len))
        }
    }
}
