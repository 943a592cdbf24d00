//! Proves that a work-item will loop for ever unless something outside it changes.
//!
//! It will if it comes back to where it was, and all that its choices on the way depended on is as
//! it was. A counter that decides nothing may differ, and one that could end the loop may not, so a
//! long loop is never taken for an endless one. Watching is slow, so it is done for a small share
//! of the rounds, in ever longer stretches.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Effect, Function, Location, OpKind, PipeOp, Value};
use trilby_lowering::Features;

use crate::{
    frame::Frame,
    item::{Access, Item},
    memory::Address,
    program::guards_poll,
};

/// One round in this many is watched.
const SHARE: u64 = 32;
/// Variables are followed in pieces of this size.
const WORD_BYTES: u64 = 4;

/// What is known about one work-item's looping.
pub(crate) struct Spin<'a> {
    /// The dispatch's count of changes, and the rounds that have gone by without another.
    changes: u64,
    quiet_rounds: u64,
    /// How many of those pass before the first stretch. It is a power of two.
    grace: u64,
    probe: Option<Box<Probe<'a>>>,
    cycle: Option<Box<Cycle>>,
}

/// A path that a work-item takes again and again.
pub(crate) struct Cycle {
    /// Or a meeting of its warpgroup.
    pub has_barrier: bool,
    pub has_warp_op: bool,
    /// The read that it most likely waits on: the last atomic one, or else the last.
    pub read: Option<Access>,
    /// The place of that read, or else of the loop.
    pub location: Location,
}

impl Cycle {
    /// Whether it meets nobody, so that there is no point in running it.
    pub fn is_solitary(&self) -> bool {
        !self.has_barrier && !self.has_warp_op
    }
}

impl<'a> Spin<'a> {
    pub fn new(features: &Features) -> Self {
        let grace = if features.atomics { 2 * SHARE } else { 8 * SHARE };
        Self { changes: 0, quiet_rounds: 0, grace, probe: None, cycle: None }
    }

    /// The cycle that it is in, if that was proved and the count of `changes` has stood since.
    pub fn cycle(&self, changes: u64) -> Option<&Cycle> {
        self.cycle.as_deref().filter(|_| self.changes == changes)
    }

    /// What must be shown each op and access, during a stretch.
    pub fn probe(&mut self) -> Option<&mut Probe<'a>> {
        self.probe.as_deref_mut()
    }

    /// Notes that `item` has gone round a loop.
    pub fn looped(&mut self, item: &Item<'a>, changes: u64) {
        if self.changes != changes {
            *self = Self { changes, quiet_rounds: 0, probe: None, cycle: None, ..*self };
        }
        if self.cycle.is_some() {
            return;
        }
        self.quiet_rounds += 1;
        if let Some(probe) = self.probe.take_if(|probe| probe.has_come_back(item)) {
            self.cycle = Some(Box::new(probe.cycle));
        } else if self.quiet_rounds >= self.grace && self.quiet_rounds.is_power_of_two() {
            let end = self.quiet_rounds + self.quiet_rounds / SHARE;
            self.probe = Some(Box::new(Probe::new(item, end)));
        } else {
            self.probe.take_if(|probe| self.quiet_rounds >= probe.end);
        }
    }
}

/// A piece of a work-item's state. No function is called twice at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Value(*const Function, Value),
    Word(u64),
}

/// A work-item as it was, and what its choices have depended on since.
pub(crate) struct Probe<'a> {
    frames: Vec<Frame<'a>>,
    private: Box<[u8]>,
    /// The count of quiet rounds at which to give up.
    end: u64,
    /// The slots that a choice, an address or an effect has depended on, however indirectly.
    decisive: FxHashSet<Slot>,
    /// What each other slot has been computed from.
    sources: FxHashMap<Slot, FxHashSet<Slot>>,
    cycle: Cycle,
}

impl<'a> Probe<'a> {
    fn new(item: &Item<'a>, end: u64) -> Self {
        let (frames, private) = (item.frames().cloned().collect(), item.private.clone());
        let (decisive, sources, has_barrier, has_warp_op, read) = Default::default();
        let cycle = Cycle { has_barrier, has_warp_op, read, location: item.location() };
        Self { frames, private, end, decisive, sources, cycle }
    }

    /// Follows the op that `item` is about to run.
    pub fn observe(&mut self, item: &Item<'a>) {
        let (function, op) = (item.frame.function, item.frame.current);
        let (operands, results) = (slots(function, &op.operands), slots(function, &op.results));
        let address = |position| Address(item.operand(position) as u64);
        let size = |value: Value| function.ty(value).size();
        self.cycle.has_barrier |= op.kind == OpKind::Barrier || op.kind == PipeOp::Meet.into();
        self.cycle.has_warp_op |= matches!(op.kind, OpKind::Warp(_));
        match &op.kind {
            OpKind::Load | OpKind::Read(_) => {
                self.decide(operands);
                self.flow(results, words(address(0), size(op.results[0])));
            }
            OpKind::Store | OpKind::Write(_) if address(0).is_private() => {
                self.decide(operands.clone().take(1));
                self.flow(words(address(0), size(op.operands[1])), operands.skip(1));
            }
            OpKind::Copy => {
                let size = function.ty(op.operands[0]).pointee().map_or(0, |ty| ty.size());
                let (to, from) = (address(0), address(1));
                self.decide(operands);
                if to.is_private() && (to.0 | from.0) % WORD_BYTES == 0 {
                    self.pass(words(to, size), words(from, size));
                } else {
                    self.decide(words(from, size));
                }
            }
            OpKind::Atomic(..) => self.decide(operands.chain(words(address(0), 8))),
            OpKind::Call(callee) => {
                let callee = item.dispatch.program.routines[*callee].function;
                self.pass(slots(callee, callee.params()), operands);
            }
            OpKind::Return => {
                if let Some(caller) = item.callers.last() {
                    self.pass(slots(caller.function, &caller.current.results), operands);
                }
            }
            OpKind::Jump | OpKind::Branch => {
                if !guards_poll(function, op) {
                    self.decide(operands);
                }
                for target in &op.targets {
                    let params = slots(function, &function[target.block].params);
                    self.pass(params, slots(function, &target.arguments));
                }
            }
            kind => match kind.effect(op.operands.first().map(|&value| function.ty(value))) {
                Effect::None => self.flow(results, operands),
                Effect::Allocates | Effect::Reads | Effect::Acts => self.decide(operands),
            },
        }
    }

    /// Notes an access that `item` has just made.
    pub fn accessed(&mut self, item: &Item<'_>, access: Access) {
        let has_atomic = self.cycle.read.is_some_and(|read| read.atomic.is_some());
        if access.reads && (access.atomic.is_some() || !has_atomic) {
            (self.cycle.read, self.cycle.location) = (Some(access), item.location());
        }
    }

    fn has_come_back(&self, item: &Item<'a>) -> bool {
        let pairs = || self.frames.iter().zip(item.frames());
        let is_unchanged = |slot: &Slot| match *slot {
            Slot::Value(function, value) => pairs()
                .find(|(then, _)| std::ptr::eq(then.function, function))
                .is_none_or(|(then, now)| then.get(value) == now.get(value)),
            Slot::Word(word) => {
                let bytes = (word * WORD_BYTES) as usize..((word + 1) * WORD_BYTES) as usize;
                self.private.get(bytes.clone()) == item.private.get(bytes)
            }
        };
        self.frames.len() == item.frames().count()
            && pairs().all(|(then, now)| then.is_level_with(now))
            && self.decisive.iter().all(is_unchanged)
    }

    /// Each of `to` is computed from all of `from`.
    fn flow(&mut self, to: impl Iterator<Item = Slot>, from: impl Iterator<Item = Slot> + Clone) {
        for slot in to {
            if self.decisive.contains(&slot) {
                self.decide(from.clone());
            } else {
                self.sources.entry(slot).or_default().extend(from.clone());
            }
        }
    }

    /// Each of `to` is a copy of its counterpart in `from`.
    fn pass(&mut self, to: impl Iterator<Item = Slot>, from: impl Iterator<Item = Slot>) {
        to.zip(from).for_each(|(to, from)| self.flow([to].into_iter(), [from].into_iter()));
    }

    fn decide(&mut self, slots: impl Iterator<Item = Slot>) {
        let mut pending: Vec<Slot> = slots.filter(|slot| !self.decisive.contains(slot)).collect();
        while let Some(slot) = pending.pop() {
            self.decisive.insert(slot);
            pending.extend(self.sources.remove(&slot).into_iter().flatten());
        }
    }
}

fn slots<'f>(function: &'f Function, values: &'f [Value]) -> impl Iterator<Item = Slot> + Clone {
    values.iter().map(move |&value| Slot::Value(function, value))
}

/// The slots of these bytes, which have none unless they are the work-item's own.
fn words(address: Address, size: u64) -> impl Iterator<Item = Slot> + Clone {
    let span = address.offset() / WORD_BYTES..(address.offset() + size).div_ceil(WORD_BYTES);
    (if address.is_private() { span } else { 0..0 }).map(Slot::Word)
}
