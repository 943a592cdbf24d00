//! The threads that finish asynchronous dispatches. They run nothing else, so none of them can be
//! waiting for such a dispatch, as the threads of a pool that the program shares could.

use std::{
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    sync::{Condvar, PoisonError},
    time::Duration,
};

use trilby_runtime::{COMPILER_STACK_BYTES, Mutex, fork::PerEpoch, new_thread};

/// Most of them only wait for a GPU, so there may be more than cores. Each has a compiler's stack.
const MAX_THREADS: usize = 16;
/// How long a thread waits for another job before it ends.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    has_job: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    /// The threads that are not running a job.
    idle: usize,
}

/// Has another thread run `job`, or this one if there can be no other.
pub(super) fn run(job: impl FnOnce() + Send + 'static) {
    static POOL: PerEpoch<Pool> = PerEpoch::new();
    let pool = POOL.get(Pool::default);
    let Ok(builder) = new_thread() else { return job() };
    let mut state = pool.state.lock();
    if state.jobs.len() >= state.idle && state.threads < MAX_THREADS {
        let builder = builder.name("trilby".into()).stack_size(COMPILER_STACK_BYTES);
        let started = usize::from(builder.spawn(|| pool.serve()).is_ok());
        (state.threads, state.idle) = (state.threads + started, state.idle + started);
    }
    if state.threads == 0 {
        drop(state);
        return job();
    }
    state.jobs.push_back(Box::new(job));
    drop(state);
    pool.has_job.notify_one();
}

impl Pool {
    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            let waited = self.has_job.wait_timeout_while(state, LINGER, |it| it.jobs.is_empty());
            (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            state.idle -= 1;
            let Some(job) = state.jobs.pop_front() else { return state.threads -= 1 };
            drop(state);
            // The job's future learns of a panic by hearing nothing.
            _ = panic::catch_unwind(AssertUnwindSafe(job));
            state = self.state.lock();
            state.idle += 1;
        }
    }
}
