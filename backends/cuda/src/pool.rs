//! Device memory that is allocated and freed in stream order, and kept for the next buffer.
//! Every method needs the context to be current.

use cudarc::driver::{
    CudaContext, CudaStream, DriverError,
    result::{self, mem_pool},
    sys::{self, CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD},
};

/// The pool keeps freed memory while it holds no more than one part in this many of the GPU's.
const KEPT_SHARE: usize = 4;

/// The GPU's default pool, if it has one: some virtual GPUs do not. All accelerators share it, so
/// what one frees serves the others.
pub(crate) struct Pool(Option<sys::CUmemoryPool>);

// SAFETY: the driver's handles may be used from any thread that has bound their context.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    pub fn new(context: &CudaContext) -> Result<Self, DriverError> {
        if !context.has_async_alloc() {
            return Ok(Self(None));
        }
        let (wanted, mut kept) = ((context.total_mem()? / KEPT_SHARE) as u64, 0u64);
        // SAFETY: the device is the context's, and the threshold is a `u64`.
        unsafe {
            let pool = result::device::get_default_mem_pool(context.cu_device())?;
            mem_pool::get_attribute(
                pool,
                CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut kept).cast(),
            )?;
            kept = kept.max(wanted);
            mem_pool::set_attribute(
                pool,
                CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut kept).cast(),
            )?;
            Ok(Self(Some(pool)))
        }
    }

    pub fn allocate(&self, len: usize, stream: &CudaStream) -> Result<u64, DriverError> {
        // SAFETY: the stream is alive, and a buffer reads only what it has written.
        unsafe {
            match self.0 {
                Some(pool) => mem_pool::alloc_async(pool, len, stream.cu_stream()),
                None => result::malloc_sync(len),
            }
        }
    }

    /// # Safety
    /// `address` must come from [`Self::allocate`], and all its uses precede this on `stream`.
    pub unsafe fn free(&self, address: u64, stream: &CudaStream) -> Result<(), DriverError> {
        // SAFETY: the caller vouches for the address.
        unsafe {
            match self.0 {
                Some(_) => result::free_async(address, stream.cu_stream()),
                None => stream.synchronize().and_then(|()| result::free_sync(address)),
            }
        }
    }

    /// Gives all unused memory back to the driver.
    pub fn trim(&self) -> Result<(), DriverError> {
        // SAFETY: a default pool is never destroyed.
        self.0.map_or(Ok(()), |pool| unsafe { mem_pool::trim_to(pool, 0) })
    }
}
