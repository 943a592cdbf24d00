//! Counts of the work that an accelerator has done.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::{Compiling, fork::Epoch};

/// What an accelerator has done so far. A backend that works in host memory copies nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Copies from the host to the device.
    pub uploads: u64,
    /// Copies from the device to the host.
    pub downloads: u64,
    /// The bytes in all uploads.
    pub bytes_uploaded: u64,
    /// The bytes in all downloads.
    pub bytes_downloaded: u64,
    /// Buffers whose memory a kernel has needed. A temporary that is fused away does not count.
    pub allocations: u64,
    /// Dispatches that ran at least one work-item. Those that were fused count as one.
    pub launches: u64,
    /// Sequences of launches that a GPU was given as one CUDA graph.
    pub replays: u64,
    /// Compilations that have ended, those in the background too. A kernel has one for each local size that it sees,
    /// and one for each variant.
    pub compiles: u64,
    /// The time that callers have spent on reflecting and compiling kernels, or on waiting for that.
    pub compile_wait: Duration,
}

/// The live counts of one accelerator. Their address is that accelerator's identity.
#[derive(Debug, Default)]
pub struct Counters {
    /// When the accelerator was made.
    pub epoch: Epoch,
    pub(crate) uploads: Traffic,
    pub(crate) downloads: Traffic,
    pub(crate) allocations: AtomicU64,
    pub(crate) launches: AtomicU64,
    pub(crate) replays: AtomicU64,
    /// What the compilers do for it.
    pub compiling: Arc<Compiling>,
}

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    copies: AtomicU64,
    bytes: AtomicU64,
}

impl Traffic {
    pub fn count(&self, bytes: usize) {
        self.copies.fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }
}

impl Counters {
    /// The counts as they are now.
    pub fn snapshot(&self) -> Stats {
        let (compiles, compile_wait) = self.compiling.totals();
        Stats {
            uploads: self.uploads.copies.load(Relaxed),
            downloads: self.downloads.copies.load(Relaxed),
            bytes_uploaded: self.uploads.bytes.load(Relaxed),
            bytes_downloaded: self.downloads.bytes.load(Relaxed),
            allocations: self.allocations.load(Relaxed),
            launches: self.launches.load(Relaxed),
            replays: self.replays.load(Relaxed),
            compiles,
            compile_wait,
        }
    }
}
