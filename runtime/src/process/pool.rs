//! Threads for one kind of job. They run nothing else, so none of them can be waiting for such a job, as the threads
//! of a pool that the program shares could.

use std::{
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    sync::{Condvar, PoisonError},
    time::Duration,
};

use crate::{COMPILER_STACK_BYTES, Mutex, new_thread};

/// Threads that start when there are jobs, and end when there are none. Each has a compiler's stack.
pub struct Pool {
    state: Mutex<State>,
    has_job: Condvar,
    max_threads: usize,
    linger: Duration,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    /// The threads that are not running a job.
    idle: usize,
}

impl Pool {
    /// A pool whose threads `linger` for another job before they end.
    pub fn new(max_threads: usize, linger: Duration) -> Self {
        Self { state: Mutex::default(), has_job: Condvar::new(), max_threads, linger }
    }

    /// Has another thread run `job`, or this one if there can be no other. One that `is_urgent` goes before those that wait.
    pub fn run(&'static self, is_urgent: bool, job: impl FnOnce() + Send + 'static) {
        let Ok(builder) = new_thread() else { return job() };
        let mut state = self.state.lock();
        if state.jobs.len() >= state.idle
            && state.threads < self.max_threads + usize::from(is_urgent)
        {
            let builder = builder.name("trilby".into()).stack_size(COMPILER_STACK_BYTES);
            let started = usize::from(builder.spawn(|| self.serve()).is_ok());
            (state.threads, state.idle) = (state.threads + started, state.idle + started);
        }
        if state.threads == 0 {
            drop(state);
            return job();
        }
        let place = if is_urgent { 0 } else { state.jobs.len() };
        state.jobs.insert(place, Box::new(job));
        drop(state);
        self.has_job.notify_one();
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            let waited =
                self.has_job.wait_timeout_while(state, self.linger, |it| it.jobs.is_empty());
            (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            state.idle -= 1;
            let Some(job) = state.jobs.pop_front() else { return state.threads -= 1 };
            drop(state);
            // Whoever needs the job's result learns of a panic by hearing nothing.
            _ = panic::catch_unwind(AssertUnwindSafe(job));
            state = self.state.lock();
            state.idle += 1;
        }
    }
}
