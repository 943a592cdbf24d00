//! Poison: remembers which bytes a faulted dispatch could have written, so that they never pass for a result.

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

use crate::{Error, Fault, Mutex, Region};

/// A fault as buffers hold it, or the error that kept a recorded dispatch from running.
#[derive(Clone, Debug)]
pub struct Poison(Arc<(Error, AtomicBool)>);

impl Poison {
    /// Poison whose error the user has not seen yet.
    pub fn new(error: impl Into<Error>) -> Self {
        Self(Arc::new((error.into(), AtomicBool::new(false))))
    }

    /// The error to give to the user, who has then seen it.
    pub fn deliver(&self) -> Error {
        self.0.1.store(true, Ordering::Relaxed);
        if let Error::Fault(fault) = &self.0.0 {
            fault.count_delivery();
        }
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

impl PartialEq for Poison {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Poison {}

/// The poisoned bytes of one buffer. Queued work shares it, so it can outlive the buffer.
#[derive(Default)]
pub(crate) struct PoisonMap {
    poisoned: Mutex<RangeMap<usize, Poison>>,
    /// Spares the lock to buffers that have never met a fault.
    was_poisoned: AtomicBool,
}

impl PoisonMap {
    #[inline]
    pub fn was_poisoned(&self) -> bool {
        self.was_poisoned.load(Ordering::Acquire)
    }

    #[inline]
    pub fn find(&self, bytes: &Range<usize>) -> Option<Poison> {
        if !self.was_poisoned() {
            return None;
        }
        let poison_map = self.poisoned.lock();
        let first = poison_map.overlapping(bytes).next().filter(|_| !bytes.is_empty());
        first.map(|(_, poison)| poison.clone())
    }

    pub fn set(&self, bytes: Range<usize>, poison: Option<&Poison>) {
        match poison {
            _ if bytes.is_empty() => {}
            Some(poison) => {
                self.poisoned.lock().insert(bytes, poison.clone());
                self.was_poisoned.store(true, Ordering::Release);
            }
            None => self.poisoned.lock().remove(bytes),
        }
    }
}

/// The parts of buffers that one launch may read and write.
#[derive(Default)]
pub struct Footprint(SmallVec<[Part; 6]>);

struct Part {
    poison_map: Arc<PoisonMap>,
    bytes: Range<usize>,
    access: Access,
    /// Which of a fused kernel's members has this part. The parts are in the order of their members.
    member: u8,
}

impl Footprint {
    #[inline]
    pub(crate) fn add(&mut self, region: &Region<'_>, access: Access, member: u8) {
        self.0.push(Part {
            poison_map: region.poison_map().clone(),
            bytes: region.bytes(),
            access,
            member,
        });
    }

    /// For each member of a fused kernel in turn, or else for the one kernel: its parts, each with what
    /// tells its buffer from all others while this lives.
    pub fn members(
        &self,
    ) -> impl Iterator<Item = impl Iterator<Item = (usize, &Range<usize>, Access)> + Clone> {
        self.0.chunk_by(|a, b| a.member == b.member).map(|parts| {
            parts
                .iter()
                .map(|part| (Arc::as_ptr(&part.poison_map).addr(), &part.bytes, part.access))
        })
    }

    /// A fault that one of the inputs holds.
    #[inline]
    pub fn inherited(&self) -> Option<Poison> {
        inherited(&self.0)
    }

    /// Makes all the outputs give `poison`.
    pub fn poison(&self, poison: &Poison) {
        poison_outputs(&self.0, poison);
    }

    /// Poisons what a launch that has run computed from poisoned inputs, or all its outputs if it has
    /// its `own` fault. It may have faulted on those inputs, and then the cause is what counts.
    pub fn follow(&self, own: Option<Fault>) -> Option<Poison> {
        let mut first = None;
        for parts in self.0.chunk_by(|a, b| a.member == b.member) {
            first = first.or(inherited(parts).inspect(|poison| poison_outputs(parts, poison)));
        }
        let Some(own) = own else { return first };
        Some(first.unwrap_or_else(|| Poison::new(own))).inspect(|poison| self.poison(poison))
    }

    /// The poison that the outputs hold, if its error is `error`, which the user has then not seen after all.
    pub(crate) fn withheld(&self, error: &Error) -> Option<Poison> {
        let outputs = self.0.iter().filter(|part| part.access.writes);
        let is_same = |poison: &Poison| match (&poison.0.0, error) {
            (Error::Fault(held), Error::Fault(given)) => held == given,
            _ => false,
        };
        let poison = outputs.filter_map(|part| part.poison_map.find(&part.bytes)).find(is_same)?;
        poison.0.1.store(false, Ordering::Relaxed);
        Some(poison)
    }
}

#[inline]
fn inherited(parts: &[Part]) -> Option<Poison> {
    parts.iter().filter(|part| part.access.reads).find_map(|part| part.poison_map.find(&part.bytes))
}

fn poison_outputs(parts: &[Part], poison: &Poison) {
    for part in parts.iter().filter(|part| part.access.writes) {
        part.poison_map.set(part.bytes.clone(), Some(poison));
    }
}
