//! Batches: recorded dispatches that own their arguments, so that they can outlast the borrows that they were made
//! with.

use std::{
    ops::Range,
    ptr,
    sync::{
        Arc, Weak,
        atomic::{self, Ordering},
    },
};

use crate::{Argument, Kernel, KernelCall, NDRange, Native, Region, Storage, overlap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::Bits;
use trilby_lowering::Access;

use crate::graph::Recorder;

/// The most dispatches in a batch. A GPU works on one batch while the host makes the next.
const MAX_DISPATCHES: usize = 128;
/// The most memory that a batch may keep from being freed.
const MAX_HELD_BYTES: usize = 256 << 20;
/// The size from which a buffer counts as large. Smaller ones cannot add up to much more than [`MAX_HELD_BYTES`].
const LARGE_BYTES: usize = MAX_HELD_BYTES / MAX_DISPATCHES;

#[derive(Default)]
pub(crate) struct Batch {
    pub dispatches: Vec<Dispatch>,
    /// The buffers, in the order of their first use. Each is let go after its last use.
    slots: Vec<Option<Slot>>,
    /// The position of each buffer's slot, by its address.
    positions: FxHashMap<usize, usize>,
}

pub(crate) struct Dispatch {
    pub kernel: Arc<Kernel>,
    pub range: NDRange,
    pub group_bytes: u64,
    pub operands: SmallVec<[Operand; 4]>,
    pub native: Option<OwnNative>,
}

pub(crate) struct OwnNative(pub Box<dyn Native>);

// SAFETY: whoever records a dispatch vouches that its function can be used on any thread.
unsafe impl Send for OwnNative {}
// SAFETY: as above.
unsafe impl Sync for OwnNative {}

pub(crate) enum Operand {
    Scalar(Bits),
    Bytes(Vec<u8>),
    Buffer(Part),
}

/// Part of a buffer, and what one dispatch may do to it.
pub(crate) struct Part {
    pub slot: usize,
    pub bytes: Range<usize>,
    pub len: u64,
    pub exclusive: bool,
    pub access: Access,
}

/// A buffer, and the accesses to it that are pending.
struct Slot {
    storage: Arc<Storage>,
    pending: SmallVec<[(Range<usize>, bool); 2]>,
    recorder: Weak<Recorder>,
    is_temporary: bool,
}

impl Batch {
    /// Whether the batch has to run before `call` is added.
    #[inline]
    pub fn is_full_for(&self, call: &KernelCall<'_>) -> bool {
        let is_new_and_large = |(region, _): (&Region<'_>, _)| {
            region.storage().size() > LARGE_BYTES && !self.positions.contains_key(&address(region))
        };
        self.dispatches.len() == MAX_DISPATCHES
            || call.regions().any(is_new_and_large)
                && self.holds_much(|storage| !storage.is_blank())
    }

    /// Whether the buffers that only it keeps alive are large, counting those that `counts` accepts.
    pub fn holds_much(&self, counts: impl Fn(&Storage) -> bool) -> bool {
        let held =
            self.slots.iter().flatten().filter(|slot| slot.is_dropped() && counts(&slot.storage));
        held.map(|slot| slot.storage.size()).sum::<usize>() > MAX_HELD_BYTES
    }

    pub fn push(
        &mut self,
        call: &KernelCall<'_>,
        native: Option<Box<dyn Native>>,
        recorder: &Weak<Recorder>,
    ) {
        let operand = |(argument, access): (&Argument<'_>, Access)| match *argument {
            Argument::Scalar(bits) => Operand::Scalar(bits),
            Argument::Bytes(ref bytes) => Operand::Bytes(bytes.clone()),
            Argument::Buffer { region, len, exclusive } => {
                let slot = self.add_pending(&region, access.writes, recorder);
                Operand::Buffer(Part { slot, bytes: region.bytes(), len, exclusive, access })
            }
        };
        let operands = call.accesses().map(operand).collect();
        self.dispatches.push(Dispatch {
            kernel: call.kernel().clone(),
            range: call.range(),
            group_bytes: call.group_bytes(),
            operands,
            native: native.map(OwnNative),
        });
    }

    fn add_pending(
        &mut self,
        region: &Region<'_>,
        writes: bool,
        recorder: &Weak<Recorder>,
    ) -> usize {
        let position = *self.positions.entry(address(region)).or_insert(self.slots.len());
        if position == self.slots.len() {
            let (storage, recorder) = (region.storage().share(), recorder.clone());
            let pending = SmallVec::new();
            self.slots.push(Some(Slot { storage, pending, recorder, is_temporary: false }));
        }
        let pending = &mut self.slots[position].as_mut().expect("nothing has run yet").pending;
        if !pending.iter().any(|(bytes, written)| *bytes == region.bytes() && *written >= writes) {
            pending.push((region.bytes(), writes));
            region.add_pending(recorder.clone(), writes);
        }
        position
    }

    /// Takes the whole batch, leaving room for as much again.
    pub fn take(&mut self) -> Self {
        let dispatches = Vec::with_capacity(self.dispatches.len());
        std::mem::replace(self, Self { dispatches, ..Self::default() })
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// Notes which buffers hold zeros that nothing but the batch's dispatches can ever see. Another
    /// thread may drop a buffer at any time, so a plan and its key must both come from this one look.
    pub fn find_temporaries(&mut self) {
        for slot in self.slots.iter_mut().flatten() {
            slot.is_temporary = slot.is_dropped() && slot.storage.is_blank();
        }
    }

    /// Whether [`Self::find_temporaries`] last found the buffer in `slot` to be a temporary.
    pub fn is_temporary(&self, slot: usize) -> bool {
        self.slots[slot].as_ref().is_some_and(|slot| slot.is_temporary)
    }

    #[inline]
    pub fn region(&self, part: &Part) -> Region<'_> {
        let slot = self.slots[part.slot].as_ref().expect("a buffer is kept until its last use");
        slot.storage.region(part.bytes.clone())
    }

    pub fn let_go(&mut self, slot: usize) {
        self.slots[slot] = None;
    }
}

impl Dispatch {
    /// Each buffer, with the position of its parameter.
    pub fn parts(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.operands.iter().enumerate().filter_map(|(position, operand)| match operand {
            Operand::Buffer(part) => Some((position, part)),
            Operand::Scalar(_) | Operand::Bytes(_) => None,
        })
    }

    /// The name of the parameter at `position`.
    pub fn name_of(&self, position: usize) -> &str {
        let entry = self.kernel.ssa().entry();
        entry.name_of(entry.params()[position]).map_or("_", |name| name.as_str())
    }
}

impl Part {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.slot == other.slot && overlap(&self.bytes, &other.bytes)
    }

    /// Whether the order of the two uses matters.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let follows = |a: &Self, b: &Self| a.access.writes && (b.access.reads || b.access.writes);
        self.overlaps(other) && (follows(self, other) || follows(other, self))
    }
}

impl Slot {
    fn is_dropped(&self) -> bool {
        let is_last = Arc::strong_count(&self.storage) == 1;
        // What the other owners did to the buffer before they dropped it must show.
        atomic::fence(Ordering::Acquire);
        is_last
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.storage.release(self.recorder.as_ptr());
    }
}

fn address(region: &Region<'_>) -> usize {
    ptr::from_ref(region.storage()).addr()
}
