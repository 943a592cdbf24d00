//! The log that compiled code writes its messages to, and the code that does so.
//!
//! The log starts as zeros. After a few counters come the words of panics, and then what is
//! printed. A work-item takes room for a whole message with one atomic. If there is none, it counts
//! the message as dropped and sends its words to a word that nothing reads.

use trilby_ir::*;

use super::{Cause, Site, faults::word};

// The positions of the three counters, of the word that nothing reads, and of the first panic's words.
const PRINTED: u64 = 0;
const DROPPED: u64 = 1;
const PANICKED: u64 = 2;
const DISCARD: u64 = 3;
const PANICS_START: u64 = 4;

/// The length of a log that has no room for printing, in `u64` words.
pub const MIN_LOG_WORDS: usize = 4096;

/// The words before a printed message's own: its site and count, and the work-item's global id.
pub const HEADER_WORDS: usize = 4;
/// The low bits of a header's first word, which hold the count. The site's number is above them.
const COUNT_BITS: u32 = 40;

/// A log that a launch has written.
#[derive(Clone, Copy)]
pub struct Log<'a>(pub &'a [u64]);

impl<'a> Log<'a> {
    /// How many words the launch wanted to print, which may be more than there was room for.
    pub fn wanted(self) -> u64 {
        self.0[PRINTED as usize]
    }

    /// How many messages found no room.
    pub fn dropped(self) -> u64 {
        self.0[DROPPED as usize]
    }

    /// Each printed message with its work-item and words, in the order of writing.
    pub fn printed(
        self,
        sites: &'a [Site],
    ) -> impl Iterator<Item = (&'a Message, [u64; 3], &'a [u64])> {
        let mut rest = &self.0[MIN_LOG_WORDS..];
        std::iter::from_fn(move || {
            let (&[head, x, y, z], after) = rest.split_first_chunk::<HEADER_WORDS>()?;
            let site = &sites[(head >> COUNT_BITS).checked_sub(1)? as usize];
            let Cause::Message(message) = &site.cause else { return None };
            let words;
            (words, rest) = after.split_at_checked((head & ((1 << COUNT_BITS) - 1)) as usize)?;
            Some((message, [x, y, z], words))
        })
    }
}

/// The variables that say where the current message's next word goes, and where it ends.
pub(crate) struct Writer {
    log: Value,
    next: Value,
    end: Value,
}

impl Writer {
    pub fn new(b: &mut Builder<'_>, log: Value) -> Self {
        let entry = b.function.entry();
        let last = b.function[entry].ops.pop().expect("the entry block has a terminator");
        let zero = b.switch_to(entry).u64(0);
        let [next, end] = [(); 2].map(|()| b.variable(Type::INDEX));
        b.store(next, zero);
        b.store(end, zero);
        b.place(last);
        Self { log, next, end }
    }

    /// Takes room for a printed message of `count` words, and writes its header.
    pub fn begin_print(&self, b: &mut Builder<'_>, site: u64, count: Value, id: [Value; 3]) {
        let count = b.binary_with(BinaryOp::Min, count, (1 << COUNT_BITS) - 1);
        let size = b.binary_with(BinaryOp::Add, count, HEADER_WORDS as Bits);
        let limit = b.len(self.log);
        let (_, fits) = self.reserve(b, PRINTED, MIN_LOG_WORDS as u64, limit, size);
        let (dropped, next) = (super::faults::cold_block(b), b.function.add_block());
        b.branch(fits, next, dropped);
        let one = b.switch_to(dropped).u64(1);
        self.add(b, DROPPED, one);
        b.jump(next, &[]);
        let head =
            b.switch_to(next).binary_with(BinaryOp::Or, count, Bits::from(site) << COUNT_BITS);
        [head].into_iter().chain(id).for_each(|word| self.emit(b, word));
    }

    /// Takes room for a panic's words, and gives where they start, or 0 if there is none.
    pub fn begin_panic(&self, b: &mut Builder<'_>, count: Value) -> Value {
        let limit = b.u64(MIN_LOG_WORDS as u64);
        let size = b.binary(BinaryOp::Min, count, limit);
        let ((start, fits), zero) =
            (self.reserve(b, PANICKED, PANICS_START, limit, size), b.u64(0));
        b.select(fits, start, zero)
    }

    pub fn emit(&self, b: &mut Builder<'_>, value: Value) {
        let (next, end, discard) = (b.load(self.next), b.load(self.end), b.u64(DISCARD));
        let has_room = b.compare(CompareOp::Lt, next, end);
        let position = b.select(has_room, next, discard);
        let place = b.index(self.log, position, Bounds::Unchecked);
        b.store(place, value);
        let after = b.binary_with(BinaryOp::Add, next, 1);
        b.store(self.next, after);
    }

    /// Takes `size` words from the part of the log between `base` and `limit`, whose use is counted
    /// at `counter`. Gives where they start, and whether they fit.
    fn reserve(
        &self,
        b: &mut Builder<'_>,
        counter: u64,
        base: u64,
        limit: Value,
        size: Value,
    ) -> (Value, Value) {
        // No message asks for much more than the whole log, so the counter cannot wrap.
        let asked = b.binary(BinaryOp::Min, size, limit);
        let used = self.add(b, counter, asked);
        let start = b.binary_with(BinaryOp::Add, used, base.into());
        let end = b.binary(BinaryOp::Add, start, size);
        let fits = b.compare(CompareOp::Le, end, limit);
        let end = b.select(fits, end, start);
        b.store(self.next, start);
        b.store(self.end, end);
        (start, fits)
    }

    fn add(&self, b: &mut Builder<'_>, counter: u64, amount: Value) -> Value {
        let place = word(b, self.log, counter);
        b.value(OpKind::Atomic(AtomicOp::Add, Ordering::Relaxed), &[place, amount], Type::INDEX)
    }
}
