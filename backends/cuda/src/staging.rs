//! Large copies of pageable memory. The driver stages those on one thread, at a fraction of what the
//! bus carries. Here several threads each fill one pinned block while the GPU empties their other block.

use std::{num::NonZero, slice, sync::Arc, thread};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError, result};
use parking_lot::Mutex;
use trilby_runtime::new_thread;

type Result<T = ()> = std::result::Result<T, DriverError>;

/// The smallest copy that repays starting the threads.
pub(crate) const MIN_BYTES: usize = 16 << 20;
const BLOCK_BYTES: usize = 2 << 20;
const MAX_THREADS: usize = 16;

/// The pinned blocks that no copy is using.
#[derive(Default)]
pub(crate) struct Staging(Mutex<Vec<[Block; 2]>>);

impl Staging {
    /// Copies in the order of `stream`, and waits until that is done.
    ///
    /// # Safety
    /// There must be that many bytes at `to`, which nothing else uses meanwhile.
    pub unsafe fn upload(&self, stream: &CudaStream, to: u64, bytes: &[u8]) -> Result {
        let parts = Mutex::new((to..).step_by(BLOCK_BYTES).zip(bytes.chunks(BLOCK_BYTES)));
        let next = || parts.lock().next();
        self.share(stream, bytes.len(), |[one, other]| {
            let (mut block, mut spare) = (one, other);
            while let Some((to, part)) = next() {
                block.wait(part.len())?.copy_from_slice(part);
                block.send(stream, to, part.len())?;
                (block, spare) = (spare, block);
            }
            Ok(())
        })
    }

    /// As [`Self::upload`], the other way.
    ///
    /// # Safety
    /// There must be that many bytes at `from`, which nothing writes meanwhile.
    pub unsafe fn download(&self, stream: &CudaStream, from: u64, bytes: &mut [u8]) -> Result {
        let len = bytes.len();
        let parts = Mutex::new((from..).step_by(BLOCK_BYTES).zip(bytes.chunks_mut(BLOCK_BYTES)));
        let request = |block: &mut Block| {
            let next = parts.lock().next();
            next.map(|(from, part)| block.fetch(stream, from, part.len()).map(|()| part))
                .transpose()
        };
        self.share(stream, len, |[one, other]| {
            let mut requested = request(one)?;
            let (mut block, mut spare) = (one, other);
            while let Some(part) = requested {
                requested = request(spare)?;
                part.copy_from_slice(block.wait(part.len())?);
                (block, spare) = (spare, block);
            }
            Ok(())
        })
    }

    /// Runs `work` on as many threads as `len` bytes repay. Any one thread would finish the job.
    fn share(
        &self,
        stream: &CudaStream,
        len: usize,
        work: impl Fn(&mut [Block; 2]) -> Result + Sync,
    ) -> Result {
        let context = stream.context();
        let run = |mut blocks: [Block; 2]| {
            context.bind_to_thread()?;
            work(&mut blocks)?;
            blocks.iter().try_for_each(|block| block.copied.synchronize())?;
            self.0.lock().push(blocks);
            Ok(())
        };
        let take = || -> Result<_> {
            let idle = self.0.lock().pop();
            idle.map_or_else(|| Ok([Block::new(context)?, Block::new(context)?]), Ok)
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let (own, count) = (take()?, (len / (2 * BLOCK_BYTES)).min(cores).min(MAX_THREADS));
        thread::scope(|scope| {
            let help = || take().map_or(Ok(()), run);
            let spawn = |_| new_thread().ok()?.spawn_scoped(scope, help).ok();
            let helpers: Vec<_> = (1..count).filter_map(spawn).collect();
            let join = |helper: thread::ScopedJoinHandle<'_, _>| {
                helper.join().expect("copies do not panic")
            };
            helpers.into_iter().map(join).fold(run(own), Result::and)
        })
    }
}

/// Pinned bytes, and the end of the last copy between them and the GPU.
struct Block {
    bytes: *mut u8,
    copied: CudaEvent,
}

// SAFETY: it owns its bytes.
unsafe impl Send for Block {}

impl Block {
    fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let copied = context.new_event(None)?;
        // SAFETY: the context is current, and the bytes are set before they are lent.
        unsafe {
            let bytes = result::malloc_host(BLOCK_BYTES, 0)?.cast::<u8>();
            bytes.write_bytes(0, BLOCK_BYTES);
            Ok(Self { bytes, copied })
        }
    }

    /// Its first bytes, once the GPU is done with them.
    fn wait(&mut self, len: usize) -> Result<&mut [u8]> {
        self.copied.synchronize()?;
        // SAFETY: it owns that many bytes, and no copy is under way.
        Ok(&mut unsafe { slice::from_raw_parts_mut(self.bytes, BLOCK_BYTES) }[..len])
    }

    fn send(&mut self, stream: &CudaStream, to: u64, len: usize) -> Result {
        // SAFETY: `to` is a part of the copy, and the bytes are next used after the event.
        unsafe { result::memcpy_htod_async(to, self.wait(len)?, stream.cu_stream()) }?;
        self.copied.record(stream)
    }

    fn fetch(&mut self, stream: &CudaStream, from: u64, len: usize) -> Result {
        // SAFETY: `from` is a part of the copy, and the bytes are next used after the event.
        unsafe { result::memcpy_dtoh_async(self.wait(len)?, from, stream.cu_stream()) }?;
        self.copied.record(stream)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.copied.synchronize().is_ok() {
            // SAFETY: the bytes came from `malloc_host`, and no copy is under way.
            _ = unsafe { result::free_host(self.bytes.cast()) };
        }
    }
}
