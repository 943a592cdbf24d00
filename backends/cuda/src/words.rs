//! The backend's own memory on the GPU: fault records and logs, each used on one stream only.

use std::{ops::Range, sync::Arc};

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};
use trilby_runtime::Result;

use crate::{allocation_error, driver};

/// Words that start as zeros.
pub(crate) struct Words {
    memory: CudaSlice<u8>,
    pub address: u64,
}

impl Words {
    pub fn new(stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<u64>());
        let memory = stream.alloc_zeros(bytes).map_err(|error| allocation_error(error, bytes))?;
        let address = memory.device_ptr(stream).0;
        Ok(Self { memory, address })
    }

    pub fn len(&self) -> usize {
        self.memory.len() / size_of::<u64>()
    }

    /// Waits for the stream, and gives up to `count` words.
    pub fn first(&self, count: usize) -> Result<Vec<u64>> {
        self.read(0..count.min(self.len()))
    }

    /// Waits for the stream, and gives those words.
    pub fn read(&self, part: Range<usize>) -> Result<Vec<u64>> {
        let (mut words, stream) = (vec![0; part.len()], self.memory.stream());
        stream.context().bind_to_thread().map_err(driver)?;
        // SAFETY: the memory has those words, this is its stream, and the copy is waited for.
        unsafe { result::memcpy_dtoh_async(&mut words, self.start(&part), stream.cu_stream()) }
            .map_err(driver)?;
        stream.synchronize().map(|()| words).map_err(driver)
    }

    /// The context must be current.
    pub fn clear(&self, part: Range<usize>) -> Result<()> {
        let (bytes, stream) = (part.len() * size_of::<u64>(), self.memory.stream());
        // SAFETY: the memory has those words, and this is its stream.
        unsafe { result::memset_d8_async(self.start(&part), 0, bytes, stream.cu_stream()) }
            .map_err(driver)
    }

    #[inline]
    pub fn start(&self, part: &Range<usize>) -> u64 {
        assert!(part.end <= self.len(), "a part lies inside the words");
        self.address + (part.start * size_of::<u64>()) as u64
    }
}
