//! Dispatches that are recorded but have not run, as a buffer knows of them. Whatever else wants the
//! same bytes has them run first, so no two recordings ever conflict.

use std::{
    ops::Range,
    ptr,
    sync::{
        Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::Mutex;

/// Dispatches that wait to be run.
pub trait Recording: Send + Sync {
    /// Runs the dispatches, and forgets their pending accesses.
    fn run(&self);
}

/// The recorded uses of one buffer.
#[derive(Default)]
pub(crate) struct PendingAccesses {
    all: Mutex<Vec<PendingAccess>>,
    /// Spares the lock to a buffer that has no pending access.
    any: AtomicBool,
}

struct PendingAccess {
    recording: Weak<dyn Recording>,
    bytes: Range<usize>,
    writes: bool,
}

impl PendingAccesses {
    pub fn add(&self, recording: Weak<dyn Recording>, bytes: Range<usize>, writes: bool) {
        let mut all = self.all.lock();
        all.push(PendingAccess { recording, bytes, writes });
        self.any.store(true, Ordering::Release);
    }

    pub fn remove(&self, recording: *const dyn Recording) {
        let mut all = self.all.lock();
        all.retain(|access| !access.is_of(recording));
        self.any.store(!all.is_empty(), Ordering::Release);
    }

    /// Runs each recording other than `own` that must come before a use of `bytes`.
    #[inline]
    pub fn catch_up(&self, bytes: &Range<usize>, writes: bool, own: Option<&dyn Recording>) {
        let conflicting = |access: &PendingAccess| {
            let conflicts = (writes || access.writes) && overlap(bytes, &access.bytes);
            let is_own = own.is_some_and(|own| access.is_of(own));
            (conflicts && !is_own).then(|| access.recording.upgrade())?
        };
        while self.any.load(Ordering::Acquire) {
            let Some(recording) = self.all.lock().iter().find_map(conflicting) else { return };
            recording.run();
        }
    }
}

impl PendingAccess {
    fn is_of(&self, recording: *const (dyn Recording + '_)) -> bool {
        ptr::addr_eq(self.recording.as_ptr(), recording)
    }
}

/// Whether two ranges have a byte in common.
#[inline]
pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
