//! Shares the units of a launch among threads.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use trilby::{
    Result,
    backend::{AlignedBytes, Chosen, HostLaunch, KernelCall, Program},
};

use crate::Code;

/// Fewer work-items than this are done sooner than a thread starts.
const ITEMS_PER_THREAD: u64 = 1024;

/// Several turns for each thread even out units that take different times.
const TURNS_PER_THREAD: u64 = 16;

/// Runs `call` on up to `cores` threads, of which the caller's is one.
///
/// # Safety
/// `chosen` must be what `Programs::get` gave for `call`. It may lack checks that another call needs.
pub unsafe fn launch(call: &KernelCall<'_>, chosen: &Chosen<Code>, cores: usize) -> Result<()> {
    // If this memory is lacking, the buffers are still untouched.
    Worker::new(call, chosen)?;
    call.launch_on_host(chosen, cores, |program, launch| {
        let threads =
            (launch.units() * launch.unit_size()).div_ceil(ITEMS_PER_THREAD).min(cores as u64);
        let mut own = Worker::new(call, program)?;
        let helpers = (1..threads).map_while(|_| Worker::new(call, program).ok());
        let (next, turn) =
            (&AtomicU64::new(0), launch.units().div_ceil(threads * TURNS_PER_THREAD));
        thread::scope(|scope| {
            for mut helper in helpers {
                // The other threads do the share of one that cannot start.
                _ = thread::Builder::new().spawn_scoped(scope, move || {
                    // SAFETY: the launch and the worker are of one program, which suits `call`.
                    unsafe { helper.work(launch, next, turn) }
                });
            }
            // SAFETY: as for the helpers.
            unsafe { own.work(launch, next, turn) };
        });
        Ok(())
    })
}

/// One thread's memory.
struct Worker<'a> {
    code: &'a Code,
    scratch: AlignedBytes,
    /// The group memory that the dispatch adds to what the kernel declares.
    added: AlignedBytes,
}

impl<'a> Worker<'a> {
    fn new(call: &KernelCall<'_>, Program { code, entry, .. }: &'a Program<Code>) -> Result<Self> {
        let (mut scratch, mut added) = (AlignedBytes::default(), AlignedBytes::default());
        scratch.fit(code.scratch.size, code.scratch.align)?;
        added.fit(call.group_bytes(), entry.added_align)?;
        Ok(Self { code, scratch, added })
    }

    /// Takes `turn` units at a time from `next`. They begin in order, so a group may wait for an earlier one.
    ///
    /// # Safety
    /// `launch` must be of the worker's call and program, and that program must suit that call.
    unsafe fn work(&mut self, launch: &HostLaunch<'_>, next: &AtomicU64, turn: u64) {
        loop {
            let first = next.fetch_add(turn, Relaxed);
            if first >= launch.units() {
                return;
            }
            launch.run(first..first + turn, |slots| {
                let (scratch, added) = (self.scratch.start(), self.added.start());
                // SAFETY: the slots follow the entry's parameters, the launch lends the buffers, and both memories are
                // large enough, aligned and this thread's own. The entry checks each access that could go astray.
                unsafe { (self.code.library.entry)(slots.as_ptr(), scratch, added) }
            });
        }
    }
}
