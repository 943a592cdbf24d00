//! A buffer's memory on the GPU. It is allocated and freed in stream order.

use std::{ops::Range, sync::Arc};

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result, sys::CUresult};
use trilby_backend_api::{DeviceMemory, Error, Result};

use crate::{driver, queue::Queue};

/// Bytes on the GPU.
pub(crate) struct Allocation {
    memory: CudaSlice<u8>,
    pub address: u64,
}

impl Allocation {
    pub fn new(stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        // SAFETY: any bytes are valid `u8`, and a buffer reads only the parts that are current.
        let memory = unsafe { stream.alloc(len.max(1)) }.map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::out_of_memory(len as u128, "device"),
            _ => driver(error),
        })?;
        let address = memory.device_ptr(stream).0;
        Ok(Self { memory, address })
    }

    /// Waits for the stream, and copies to `bytes`.
    pub fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let from = self.memory.slice(offset..offset + bytes.len());
        let stream = self.memory.stream();
        stream.memcpy_dtoh(&from, bytes).and_then(|()| stream.synchronize()).map_err(driver)
    }

    pub fn set(&self, bytes: Range<usize>, value: u8) -> Result<()> {
        let (start, stream) = self.part(&bytes)?;
        // SAFETY: `part` checked the range.
        unsafe { result::memset_d8_async(start, value, bytes.len(), stream) }.map_err(driver)
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let (start, stream) = self.part(&(offset..offset + bytes.len()))?;
        // SAFETY: `part` checked the range, and the driver has read pageable memory when it returns.
        unsafe { result::memcpy_htod_async(start, bytes, stream) }.map_err(driver)
    }

    /// The address of `bytes`, and the stream, whose context is then current.
    fn part(&self, bytes: &Range<usize>) -> Result<(u64, cudarc::driver::sys::CUstream)> {
        assert!(bytes.end <= self.memory.len(), "a copy stays inside its allocation");
        self.memory.context().bind_to_thread().map_err(driver)?;
        Ok((self.address + bytes.start as u64, self.memory.stream().cu_stream()))
    }
}

pub(crate) struct Mirror {
    pub allocation: Allocation,
    pub queue: Arc<Queue>,
}

impl DeviceMemory for Mirror {
    fn queue(&self) -> usize {
        self.queue.id()
    }

    fn address(&self) -> u64 {
        self.allocation.address
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.allocation.upload(offset, bytes)
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.allocation.download(offset, bytes)
    }

    /// Writes the pattern once, and then doubles what is written.
    fn fill(&self, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        if let [byte] = pattern {
            return self.allocation.set(bytes, *byte);
        }
        let mut filled = pattern.len().min(bytes.len());
        self.allocation.upload(bytes.start, &pattern[..filled])?;
        let (start, stream) = self.allocation.part(&bytes)?;
        while filled < bytes.len() {
            let count = filled.min(bytes.len() - filled);
            // SAFETY: `part` checked the range, and the two pieces of it do not overlap.
            unsafe { result::memcpy_dtod_async(start + filled as u64, start, count, stream) }
                .map_err(driver)?;
            filled += count;
        }
        Ok(())
    }

    fn settle(&self) -> Result<()> {
        self.queue.settle()
    }
}
