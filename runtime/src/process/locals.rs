//! Lets any thread compile. One with a small stack borrows a larger one. In a thread-local's destructor
//! the thread-locals of Cranelift and MLIR may be gone, so the work moves to a new thread.

use std::{
    panic,
    thread::{self, LocalKey},
};

use crate::{Error, Result, process::threads};

/// The stack of a thread that compiles: as much as a program's main thread usually has.
pub const COMPILER_STACK_BYTES: usize = 8 << 20;

/// Runs `work` on this thread, and on a new stack if too little of its own is left to compile on.
pub fn with_compiler_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(COMPILER_STACK_BYTES / 8, COMPILER_STACK_BYTES, work)
}

/// A thread-local that is first used just before a compiler's own. Thread-locals are destroyed in the
/// reverse of that order, so a destructor of the user's finds this one alive only if those are too.
pub struct Canary;

impl Drop for Canary {
    fn drop(&mut self) {}
}

/// Runs `work` on this thread, or on a new one if `canary` has been destroyed and the host can start one. Where it
/// cannot, Cranelift still works, since it has thread-locals only if another crate asks for its feature `timing`.
pub fn beside_locals<R: Send>(
    canary: &'static LocalKey<Canary>,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    if canary.try_with(|_| ()).is_ok() || !threads::can_start() {
        return with_compiler_stack(work);
    }
    thread::scope(|scope| {
        let started =
            thread::Builder::new().stack_size(COMPILER_STACK_BYTES).spawn_scoped(scope, work);
        let failed =
            |error| Error::Backend(format!("cannot start a thread to compile on: {error}"));
        started.map_err(failed)?.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
