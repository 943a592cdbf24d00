//! One GPU as its queues and buffers share it. Its lock is taken after a buffer's, never before.

use std::{ops::Range, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream, DriverError, sys::CUresult};
use parking_lot::{Mutex, MutexGuard};
use trilby_lowering::VECTOR_BYTES;
use trilby_runtime::Result;

use crate::{allocation_error, driver, pool::Pool, schedule::Schedule, staging::Staging};

pub(crate) struct Device {
    pub schedule: Mutex<Schedule>,
    pub context: Arc<CudaContext>,
    /// Downloads have a stream of their own, so that they wait for no later dispatch.
    pub downloads: Arc<CudaStream>,
    pub staging: Staging,
    pool: Pool,
}

impl Device {
    /// The GPU that the driver gives this number, in its primary context.
    pub fn open(ordinal: usize) -> Result<Self> {
        let context = CudaContext::new(ordinal).map_err(driver)?;
        // SAFETY: this object has no slice yet. While it tracks their uses, its first stream would
        // wait for the work of every other accelerator.
        let stream = unsafe {
            context.disable_event_tracking();
            let stream = context.new_stream();
            context.enable_event_tracking();
            stream
        };
        Self::new(stream.map_err(driver)?)
    }

    /// The GPU whose first stream has `stream`.
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        let context = stream.context().clone();
        Ok(Self {
            schedule: Mutex::new(Schedule::new(stream)?),
            downloads: context.new_stream().map_err(driver)?,
            staging: Staging::default(),
            pool: Pool::new(&context).map_err(driver)?,
            context,
        })
    }

    /// Makes its context current on this thread.
    #[inline]
    pub fn bind(&self) -> Result<()> {
        self.context.bind_to_thread().map_err(driver)
    }

    /// The schedule, once `stream_id` is settled. Other queues can dispatch while this waits.
    pub fn settled(&self, stream_id: usize) -> Result<MutexGuard<'_, Schedule>> {
        let mut schedule = self.schedule.lock();
        if schedule.streams.len() > 1 {
            let stream = schedule.streams[stream_id].stream.clone();
            MutexGuard::unlocked(&mut schedule, || stream.synchronize()).map_err(driver)?;
        }
        schedule.settle(stream_id, None).map(|()| schedule)
    }

    /// Settles the streams whose work conflicts with a use of `addresses`.
    pub fn settle_users(&self, addresses: &Range<u64>, writes: bool) -> Result<()> {
        let count = self.schedule.lock().streams.len();
        for stream_id in 0..count {
            let conflict = self.schedule.lock().streams[stream_id].uses.conflict(addresses, writes);
            if conflict.is_some() {
                drop(self.settled(stream_id)?);
            }
        }
        Ok(())
    }

    /// Has `queue` write `addresses` on the stream, in order with their other users.
    /// The caller keeps all new users away until this returns.
    pub fn write(
        &self,
        stream_id: usize,
        addresses: Range<u64>,
        queue: impl FnOnce(&CudaStream) -> Result<()>,
    ) -> Result<()> {
        self.bind()?;
        let mut schedule = self.schedule.lock();
        schedule.order(stream_id, &addresses, true, false)?;
        let stream = schedule.streams[stream_id].stream.clone();
        let queued = MutexGuard::unlocked(&mut schedule, || queue(&stream));
        schedule.note_write(stream_id, addresses);
        queued
    }

    /// As [`Self::write`], from a copy of `bytes` that lives until the stream has read it. The driver does not
    /// promise that it has done with pageable memory when it returns.
    pub fn write_from(
        &self,
        stream_id: usize,
        addresses: Range<u64>,
        bytes: &[u8],
        queue: impl FnOnce(&CudaStream, &[u8]) -> Result<(), DriverError>,
    ) -> Result<()> {
        let copy = bytes.to_vec();
        let written =
            self.write(stream_id, addresses, |stream| queue(stream, &copy).map_err(driver));
        written.and(self.schedule.lock().hold(stream_id, copy))
    }

    /// The addresses of at least `len` new bytes, in the order of `stream_id`.
    pub fn allocate(&self, stream_id: usize, len: usize) -> Result<Range<u64>> {
        self.bind()?;
        let (len, mut schedule) = (len.max(1), self.schedule.lock());
        // LLVM widens an aligned load of three elements to four, and ignores the last.
        let padded = len.next_multiple_of(VECTOR_BYTES as usize);
        let allocate = || self.pool.allocate(padded, &schedule.streams[stream_id].stream);
        let start = allocate().or_else(|error| {
            if error.0 != CUresult::CUDA_ERROR_OUT_OF_MEMORY {
                return Err(error);
            }
            // Memory whose release is still queued, or that the pool keeps, may be enough.
            schedule.streams.iter().try_for_each(|stream_id| stream_id.stream.synchronize())?;
            self.pool.trim().and_then(|()| allocate())
        });
        let start = start.map_err(|error| allocation_error(error, len))?;
        schedule.note_write(stream_id, start..start + len as u64);
        Ok(start..start + len as u64)
    }

    /// Frees what was allocated on `stream_id`, once all queued work is done with it.
    ///
    /// # Safety
    /// The addresses must be one whole allocation, which nothing new will use.
    pub unsafe fn free(&self, stream_id: usize, addresses: &Range<u64>) -> Result<()> {
        // SAFETY: the stream follows every queued use, and the caller vouches for the rest.
        self.release(stream_id, addresses, |stream| unsafe {
            self.pool.free(addresses.start, stream)
        })
    }

    /// Forgets what was allocated on `stream_id`, and calls `then` with a stream that follows all its uses.
    pub fn release(
        &self,
        mut stream_id: usize,
        addresses: &Range<u64>,
        then: impl FnOnce(&CudaStream) -> Result<(), DriverError>,
    ) -> Result<()> {
        self.bind()?;
        let mut schedule = self.schedule.lock();
        if schedule.streams.len() > 1 {
            let mut streams = schedule.streams.iter_mut();
            stream_id = streams
                .position(|stream_id| stream_id.uses.conflict(addresses, true).is_some())
                .unwrap_or(stream_id);
            schedule.order(stream_id, addresses, true, false)?;
            schedule
                .streams
                .iter_mut()
                .for_each(|stream_id| stream_id.uses.forget(addresses.clone()));
        }
        // The pool gives back what is beyond its share only when something waits.
        schedule.streams[stream_id].is_busy = true;
        then(&schedule.streams[stream_id].stream).map_err(driver)
    }
}

impl Drop for Device {
    /// Waits for all work. The pool belongs to the GPU, and would keep its memory until the process ends.
    fn drop(&mut self) {
        self.schedule.get_mut().streams.clear();
        _ = self.bind().map(|()| self.pool.trim());
    }
}
