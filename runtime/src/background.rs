//! The work of compilers that no caller waits for, and the counts of all their work.

use std::{
    cell::Cell,
    fmt,
    num::NonZero,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use crate::{InCompiler, Mutex, Pool, fork::PerEpoch, process::exit, with_compiler_stack};

static POOL: PerEpoch<Pool> = PerEpoch::new();

thread_local! {
    /// Whether this thread's time is counted already, or is no caller's.
    static IS_COUNTED: Cell<bool> = const { Cell::new(false) };
}

/// Work that runs at most once, and not at all if this is dropped first.
pub struct Job {
    work: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    is_started: AtomicBool,
}

impl Job {
    /// Has another thread do it, unless that has been asked before. One that `is_short` goes before the others.
    pub fn start(self: &Arc<Self>, is_short: bool) {
        if self.is_started.swap(true, Relaxed) || exit::has_begun() {
            return;
        }
        let job = Arc::downgrade(self);
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        // A thread that lingered would keep the child of a fork from its parent's accelerators.
        let pool = POOL.get(|| Pool::new(cores().div_ceil(2), Duration::ZERO));
        pool.run(is_short, move || {
            if let Some(job) = job.upgrade().filter(|_| !exit::has_begun()) {
                uncounted(|| job.finish());
            }
        });
    }

    /// Does it, or waits for the thread that is at it.
    fn finish(&self) {
        let mut work = self.work.lock();
        if let Some(work) = work.take() {
            // Nothing needs its result.
            _ = panic::catch_unwind(AssertUnwindSafe(|| with_compiler_stack(work)));
        }
    }
}

/// What the compilers have done for one accelerator, and what they could still do.
#[derive(Default)]
pub struct Compiling {
    count: AtomicU64,
    waited_nanoseconds: AtomicU64,
    jobs: Mutex<Vec<Weak<Job>>>,
}

impl Compiling {
    /// A job that does `work` once it is started, or at [`Self::catch_up`].
    pub fn job(&self, work: impl FnOnce() + Send + 'static) -> Arc<Job> {
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        let work = move || tracing::dispatcher::with_default(&subscriber, work);
        let job =
            Arc::new(Job { work: Mutex::new(Some(Box::new(work))), is_started: false.into() });
        let mut jobs = self.jobs.lock();
        if jobs.len() == jobs.capacity() {
            jobs.retain(|job| job.strong_count() > 0);
        }
        jobs.push(Arc::downgrade(&job));
        job
    }

    /// Has all jobs done, and those that they lead to.
    pub fn catch_up(&self) {
        loop {
            let all = Vec::from_iter(self.jobs.lock().iter().filter_map(Weak::upgrade));
            if all.is_empty() {
                return;
            }
            self.wait(|| {
                all.iter().skip(1).for_each(|job| job.start(false));
                all.iter().for_each(|job| job.finish());
            });
            // Until now another thread that catches up had to see them too.
            let is_open =
                |job: &Weak<Job>| all.iter().all(|done| Arc::as_ptr(done) != job.as_ptr());
            self.jobs.lock().retain(is_open);
        }
    }

    /// Runs `work`, and counts its time as a caller's wait.
    pub fn wait<R>(&self, work: impl FnOnce() -> R) -> R {
        let start = (!IS_COUNTED.get()).then(Instant::now);
        let result = uncounted(work);
        let time = start.map_or(0, |start| start.elapsed().as_nanos());
        self.waited_nanoseconds.fetch_add(time as u64, Relaxed);
        result
    }

    pub(crate) fn count_one(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    /// How many compilations have ended, and how long callers have waited.
    pub(crate) fn totals(&self) -> (u64, Duration) {
        (self.count.load(Relaxed), Duration::from_nanos(self.waited_nanoseconds.load(Relaxed)))
    }
}

impl fmt::Debug for Compiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compiling").field(&self.totals()).finish()
    }
}

/// Drops what a job has held, which may be the last of an accelerator. It leaks once an exit takes the driver apart.
pub fn let_go<T>(held: T) {
    match InCompiler::enter() {
        Ok(_inside) => drop(held),
        Err(_) => std::mem::forget(held),
    }
}

/// Runs `work`, whose waits are not those of a caller.
pub(crate) fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_COUNTED.set(self.0);
        }
    }

    let _restore = Restore(IS_COUNTED.replace(true));
    work()
}

/// How many threads are at jobs, unless there have never been any, or this one compiles too and so cannot wait for them.
#[cfg(unix)]
pub(crate) fn threads() -> Option<usize> {
    POOL.peek().filter(|_| !IS_COUNTED.get()).map(Pool::threads)
}
