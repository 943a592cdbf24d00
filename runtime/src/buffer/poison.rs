//! Remembers which bytes a faulted dispatch could have written, so that they never pass for a result.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rangemap::RangeMap;
use smallvec::SmallVec;
use trilby_lowering::Access;

use crate::{Error, Fault, Mutex, View};

/// A fault as buffers hold it, or the error that kept a recorded dispatch from running.
#[derive(Clone, Debug)]
pub struct Taint(Arc<(Error, AtomicBool)>);

impl Taint {
    /// One that the user has not seen yet.
    pub fn new(error: impl Into<Error>) -> Self {
        Self(Arc::new((error.into(), AtomicBool::new(false))))
    }

    /// The error to give to the user, who has then seen it.
    pub fn deliver(&self) -> Error {
        self.0.1.store(true, Ordering::Relaxed);
        self.0.0.clone()
    }

    /// Whether anything else holds it, such as a buffer.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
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

/// The parts of buffers that one launch may read and write.
#[derive(Default)]
pub struct Footprint(SmallVec<[Part; 6]>);

struct Part {
    taints: Arc<Taints>,
    bytes: Range<usize>,
    access: Access,
    /// Which of a fused kernel's members has it. They are in order.
    member: u8,
}

impl Footprint {
    #[inline]
    pub(crate) fn add(&mut self, view: &View<'_>, access: Access, member: u8) {
        self.0.push(Part { taints: view.taints().clone(), bytes: view.bytes(), access, member });
    }

    /// For each member of a fused kernel in turn, or else for the one kernel: its parts, each with what
    /// tells its buffer from all others while this lives.
    pub fn members(
        &self,
    ) -> impl Iterator<Item = impl Iterator<Item = (usize, &Range<usize>, Access)> + Clone> {
        self.0.chunk_by(|a, b| a.member == b.member).map(|parts| {
            parts.iter().map(|part| (Arc::as_ptr(&part.taints).addr(), &part.bytes, part.access))
        })
    }

    /// A fault that one of the inputs holds.
    #[inline]
    pub fn inherited(&self) -> Option<Taint> {
        inherited(&self.0)
    }

    /// Makes all the outputs give `taint`.
    pub fn spoil(&self, taint: &Taint) {
        spoil(&self.0, taint);
    }

    /// Spoils what a launch that has run computed from spoiled inputs, or all its outputs if it has
    /// its `own` fault. It may have faulted on those inputs, and then the cause is what counts.
    pub fn follow(&self, own: Option<Fault>) -> Option<Taint> {
        let mut first = None;
        for parts in self.0.chunk_by(|a, b| a.member == b.member) {
            first = first.or(inherited(parts).inspect(|taint| spoil(parts, taint)));
        }
        let Some(own) = own else { return first };
        Some(first.unwrap_or_else(|| Taint::new(own))).inspect(|taint| self.spoil(taint))
    }

    /// What the outputs hold if that is `error`, which the user has then not seen after all.
    pub(crate) fn withheld(&self, error: &Error) -> Option<Taint> {
        let outputs = self.0.iter().filter(|part| part.access.writes);
        let is_same = |taint: &Taint| match (&taint.0.0, error) {
            (Error::Fault(held), Error::Fault(given)) => held == given,
            _ => false,
        };
        let taint = outputs.filter_map(|part| part.taints.find(&part.bytes)).find(is_same)?;
        taint.0.1.store(false, Ordering::Relaxed);
        Some(taint)
    }
}

#[inline]
fn inherited(parts: &[Part]) -> Option<Taint> {
    parts.iter().filter(|part| part.access.reads).find_map(|part| part.taints.find(&part.bytes))
}

fn spoil(parts: &[Part], taint: &Taint) {
    for part in parts.iter().filter(|part| part.access.writes) {
        part.taints.set(part.bytes.clone(), Some(taint));
    }
}
