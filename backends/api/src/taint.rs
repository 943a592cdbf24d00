//! Remembers which bytes a faulted dispatch could have written, so that they never pass for a result.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use rangemap::RangeMap;
use smallvec::SmallVec;
use trilby_lowering::Access;

use crate::{Error, Fault, View};

/// A fault as buffers hold it.
#[derive(Clone, Debug)]
pub struct Taint(Arc<(Fault, AtomicBool)>);

impl Taint {
    /// A fault that the user has not seen yet.
    pub fn new(fault: Fault) -> Self {
        Self(Arc::new((fault, AtomicBool::new(false))))
    }

    /// The error to give to the user, who has then seen it.
    pub fn deliver(&self) -> Error {
        self.0.1.store(true, Ordering::Relaxed);
        self.0.0.clone().into()
    }

    /// Whether the user has seen it.
    pub fn is_delivered(&self) -> bool {
        self.0.1.load(Ordering::Relaxed)
    }
}

impl PartialEq for Taint {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Taint {}

/// The spoiled bytes of one buffer. Queued work shares it, so it can outlive the buffer.
#[derive(Default)]
pub(crate) struct Taints {
    spoiled: Mutex<RangeMap<usize, Taint>>,
    /// Spares the lock to buffers that have never met a fault.
    was_spoiled: AtomicBool,
}

impl Taints {
    #[inline]
    pub fn find(&self, bytes: &Range<usize>) -> Option<Taint> {
        if !self.was_spoiled.load(Ordering::Acquire) {
            return None;
        }
        let taints = self.spoiled.lock();
        let first = taints.overlapping(bytes).next().filter(|_| !bytes.is_empty());
        first.map(|(_, taint)| taint.clone())
    }

    pub fn set(&self, bytes: Range<usize>, taint: Option<&Taint>) {
        match taint {
            _ if bytes.is_empty() => {}
            Some(taint) => {
                self.spoiled.lock().insert(bytes, taint.clone());
                self.was_spoiled.store(true, Ordering::Release);
            }
            None => self.spoiled.lock().remove(bytes),
        }
    }
}

/// The parts of buffers that one dispatch may read and write.
#[derive(Default)]
pub struct Footprint(SmallVec<[Part; 6]>);

type Part = (Arc<Taints>, Range<usize>, Access);

impl Footprint {
    #[inline]
    pub(crate) fn add(&mut self, view: &View<'_>, access: Access) {
        self.0.push((view.taints().clone(), view.bytes(), access));
    }

    /// A fault that one of the inputs holds.
    #[inline]
    pub fn inherited(&self) -> Option<Taint> {
        let mut inputs = self.0.iter().filter(|(.., access)| access.reads);
        inputs.find_map(|(taints, bytes, _)| taints.find(bytes))
    }

    /// Makes all the outputs give `taint`.
    pub fn spoil(&self, taint: &Taint) {
        for (taints, bytes, _) in self.0.iter().filter(|(.., access)| access.writes) {
            taints.set(bytes.clone(), Some(taint));
        }
    }
}
