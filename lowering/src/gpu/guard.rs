//! The entry guard: keeps a kernel that is queued behind a fault from looping for ever on the poison in its inputs.
//!
//! A queue's fault records lie in a row, the earliest last, and after them comes an *alarm* that any fault
//! sets. A GPU's entry is given its record as a slice that reaches to the alarm. A guarded entry also takes
//! [`Upstream`]. If the alarm is set it looks at those records, and ends before its first loop if one holds a fault.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    Param,
    analysis::{loops, post_dominance::PostDominance, steering::Derived},
    entry::{
        Frame, RECORD_WORDS,
        faults::{cold_block, word},
    },
};

/// The words of bits in an [`Upstream`]. Each is one more parameter of a guarded entry.
const WORDS: usize = 8;
/// The most bytes of parameters that leave room for those of the guard, with plenty to spare.
const MAX_ARGUMENT_BYTES: u64 = 2 << 10;

/// What keeps a kernel from running on inputs that hold a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Nothing: it ends whatever its buffers hold.
    Needless,
    /// Its entry, which takes [`Param::Upstream`].
    OnEntry,
    /// The host, since its arguments leave no room for more.
    OnHost,
}

/// The records of the dispatches whose faults would poison something, by their numbers in their queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Upstream {
    bits: [u64; WORDS],
    /// Whether it also has a record whose number is too high for a bit.
    pub overflows: bool,
}

impl Upstream {
    /// The set of only this record.
    pub fn of(record: usize) -> Self {
        let mut own = Self::default();
        match own.bits.get_mut(record / 64) {
            Some(word) => *word = 1 << (record % 64),
            None => own.overflows = true,
        }
        own
    }

    /// The records of both sets.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let bits = std::array::from_fn(|n| self.bits[n] | other.bits[n]);
        Self { bits, overflows: self.overflows | other.overflows }
    }

    /// The value of [`Param::Upstream`]: first how many records an entry need consider, and then a bit for each.
    pub fn word(&self, position: usize) -> u64 {
        if let Some(position) = position.checked_sub(1) {
            return self.bits[position];
        }
        let last = self.bits.iter().rposition(|&word| word != 0);
        last.map_or(0, |at| 64 * at as u64 + u64::from(self.bits[at].ilog2()) + 1)
    }
}

impl Guard {
    /// The guard that `function` needs, which must be in SSA.
    pub(crate) fn of(function: &Function) -> Self {
        let size = |&param: &Value| match function.ty(param) {
            Type::Ref(data) => data.size() + data.align(),
            _ => 16,
        };
        match function.params().iter().map(size).sum() {
            _ if !memory_decides_a_loop(function) => Self::Needless,
            0..=MAX_ARGUMENT_BYTES => Self::OnEntry,
            _ => Self::OnHost,
        }
    }
}

/// Whether memory can change how long some loop runs, or whether it does. Otherwise each runs as it would have without
/// the fault.
fn memory_decides_a_loop(function: &Function) -> bool {
    let (flow, garbage) = (ControlFlow::new(function), Derived::from_memory(function));
    let all = loops::find(function, &flow);
    if all.is_empty() || !function.layout.iter().any(|&block| garbage.steers(block)) {
        return false;
    }
    let headers: FxHashMap<Block, usize> =
        all.iter().map(|it| (it.header, it.latches.len())).collect();
    // A branch on memory may choose what any join is given.
    let is_join = |block: &&Block| match headers.get(*block) {
        Some(&latches) => latches > 1 || flow.predecessors(**block).count() > 2,
        None => flow.predecessors(**block).count() > 1,
    };
    let joins = function.layout.iter().filter(is_join);
    let garbage = garbage.and(joins.flat_map(|&block| &function[block].params).copied());
    let paths = PostDominance::new(function);
    let mut steered = function.layout.iter().filter(|&&block| garbage.steers(block));
    steered.any(|&block| {
        let is_twice = matches!(function.targets(block), [a, b] if a.block == b.block);
        is_twice || paths.controlled(block).iter().any(|it| headers.contains_key(it))
    })
}

/// The last block that every work-item runs before any loop or tensor op, if there is one.
fn last_before_loops(function: &Function, start: Block) -> Option<Block> {
    let paths = PostDominance::new(function);
    let is_plain = |block: Block| {
        let mut kinds = function[block].ops.iter().map(|&op| &function[op].kind);
        !paths.is_in_loop(block)
            && !kinds.any(|kind| matches!(kind, OpKind::Tensor(_) | OpKind::Ptx(_)))
    };
    let next = |&block: &Block| {
        paths
            .join(block)
            .filter(|&join| is_plain(join) && paths.controlled(block).into_iter().all(is_plain))
    };
    std::iter::successors(Some(start).filter(|&start| is_plain(start)), next).last()
}

/// The word that any fault of the queue sets, in a `record` of this length.
pub(crate) fn alarm(b: &mut Builder<'_>, record: Value, len: Value) -> Value {
    let last = b.binary_with(BinaryOp::Sub, len, 1);
    b.index(record, last, Bounds::Unchecked)
}

/// Reads the alarm at the kernel's start, and acts on it as late as it can, so that other work hides the read. Its loads
/// are plain ones, which a cache can serve: the records that count are of launches that have ended.
pub(crate) fn run(function: &mut Function, frame: &mut Frame) {
    let count = frame.add_word(function, "upstream", Param::Upstream(0));
    let bits: [_; WORDS] =
        std::array::from_fn(|n| frame.add_word(function, "upstream_bits", Param::Upstream(n + 1)));
    let late = last_before_loops(function, frame.start);
    let b = &mut Builder::new(function);
    let [first, listen, heard, onward] = [(); 4].map(|()| b.function.add_block());
    let [search, look, next, leave] = [(); 4].map(|()| cold_block(b));
    let start = std::mem::replace(&mut frame.start, first);
    let with = |block, value: Value| Edge { block, arguments: [value].into_iter().collect() };
    let again = |number| with(search, number);

    let (has_upstream, zero) = (b.switch_to(first).compare_with(CompareOp::Ne, count, 0), b.u64(0));
    b.branch(has_upstream, listen, with(heard, zero));
    let len = b.switch_to(listen).len(frame.record);
    let place = alarm(b, frame.record, len);
    let sound = b.load(place);
    b.jump(heard, &[sound]);
    let sound = b.function.add_param(heard, Type::INDEX);
    b.switch_to(heard).jump(start, &[]);

    let late = late.unwrap_or(heard);
    let last = b.function[late].ops.pop().expect("a basic block has a terminator");
    b.function[onward].ops.push(last);
    let rings = b.switch_to(late).compare_with(CompareOp::Ne, sound, 0);
    b.branch(rings, again(zero), onward);

    let number = b.function.add_param(search, Type::INDEX);
    let position = b.switch_to(search).binary_with(BinaryOp::Shr, number, 6);
    let chosen = (0..).zip(bits).fold(zero, |other, (own, word)| {
        let is_own = b.compare_with(CompareOp::Eq, position, own);
        b.select(is_own, word, other)
    });
    let shifted = b.binary(BinaryOp::Shr, chosen, number);
    let bit = b.binary_with(BinaryOp::And, shifted, 1);
    let counts = b.compare_with(CompareOp::Ne, bit, 0);
    b.branch(counts, look, next);

    let from_end = b.switch_to(look).binary_with(BinaryOp::Add, number, 2);
    let from_end = b.binary_with(BinaryOp::Mul, from_end, RECORD_WORDS as Bits);
    let len = b.len(frame.record);
    let at = b.binary(BinaryOp::Sub, len, from_end);
    let theirs = b.subslice(frame.record, at, len, Bounds::Unchecked);
    let place = word(b, theirs, 0);
    let has_faulted = is_set(b, place);
    b.branch(has_faulted, leave, next);

    let following = b.switch_to(next).binary_with(BinaryOp::Add, number, 1);
    let has_more = b.compare(CompareOp::Lt, following, count);
    b.branch(has_more, again(following), onward);
    b.switch_to(leave).ret(&[]);
}

fn is_set(b: &mut Builder<'_>, place: Value) -> Value {
    let word = b.load(place);
    b.compare_with(CompareOp::Ne, word, 0)
}
