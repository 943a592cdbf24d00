//! Load and store vectorisation: merges a block's accesses to neighbouring bytes into ones of up to 128 bits, and its
//! repeated loads into one. Needs mapped pointers whose constants have been taken out, in reverse postorder.
//!
//! A merged load takes the place of the first, and a merged store that of the last.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    VECTOR_BYTES,
    analysis::{aliases::Aliases, alignment::Alignments},
    opt::addresses,
    rewrite::{self, Outcome},
};

/// The most groups that are open at once, and the most members of one, which keeps the time linear.
const MAX_OPEN: usize = 64;
const MAX_MEMBERS: usize = 256;

/// The `aligned` parameters start at a multiple of [`VECTOR_BYTES`].
pub(crate) fn run(function: &mut Function, aligned: &[Value]) {
    let (aliases, alignments) = (Aliases::new(function), Alignments::new(function, aligned));
    let groups = function.layout.iter().flat_map(|&block| groups(function, &aliases, block));
    let chunks = Vec::from_iter(groups.flat_map(|group| group.chunks(&alignments)));
    let mut numbers = FxHashMap::default();
    for (number, chunk) in chunks.iter().enumerate() {
        numbers.extend(chunk.members.iter().map(|member| (member.op, number)));
    }
    let mut loaded = vec![None; chunks.len()];
    rewrite::each_op(function, |b, op| {
        let Some(&number) = numbers.get(&op) else { return Outcome::Keep };
        let chunk = &chunks[number];
        if let Some(&result) = b.function[op].results.first() {
            let whole = *loaded[number].get_or_insert_with(|| chunk.read(b));
            let member = chunk.members.iter().find(|it| it.op == op).expect("it is a member");
            return Outcome::Replace(chunk.piece(b, whole, member, b.function.scalar(result)));
        }
        if chunk.members.last().is_some_and(|last| last.op == op) {
            chunk.write(b);
        }
        Outcome::Drop
    });
}

/// An access, with its bytes as they count from its group's base.
#[derive(Clone)]
struct Member {
    op: Op,
    bytes: Range<i64>,
    align: u64,
}

impl Member {
    fn size(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }
}

/// Loads or stores from one base, in their order, that can all happen at once.
struct Group {
    base: Value,
    writes: bool,
    members: Vec<Member>,
    /// For loads: what has been stored from the same base since the first.
    stale: Vec<Range<i64>>,
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The base of a load or a store of a number, and whether it is a store.
fn access(function: &Function, op: Op) -> Option<(Value, bool, Member)> {
    let data = &function[op];
    let (align, value) = match data.kind {
        OpKind::Read(align) => (align, data.results[0]),
        OpKind::Write(align) => (align, data.operands[1]),
        _ => return None,
    };
    let (base, start) = addresses::parts(function, data.operands[0]);
    let start = i64::from(i32::try_from(start).ok()?);
    let bytes = start..start + function.ty(value).as_scalar()?.size() as i64;
    Some((base, data.results.is_empty(), Member { op, bytes, align }))
}

fn groups(function: &Function, aliases: &Aliases, block: Block) -> Vec<Group> {
    let (mut open, mut closed) = (Vec::<Group>::new(), Vec::new());
    for &op in &function[block].ops {
        let Some((base, writes, member)) = access(function, op) else {
            if !rewrite::is_pure(function, op) {
                closed.append(&mut open);
            }
            continue;
        };
        let conflicts = |group: &mut Group| match (group.base == base, group.writes) {
            (false, _) => {
                (writes || group.writes) && aliases.may_share_a_root(function, group.base, base)
            }
            _ if group.members.len().max(group.stale.len()) >= MAX_MEMBERS => true,
            (true, true) => group.members.iter().any(|it| overlap(&it.bytes, &member.bytes)),
            (true, false) => !writes && group.stale.iter().any(|it| overlap(it, &member.bytes)),
        };
        closed.extend(open.extract_if(.., conflicts));
        // An instruction takes an argument as its operand, and private memory has no wide layout.
        if !matches!(function.ty(base), Type::Ptr(Space::Argument | Space::Private)) {
            let is_own = |group: &Group| group.base == base && group.writes == writes;
            let own = open.iter().position(is_own).unwrap_or_else(|| {
                open.push(Group { base, writes, members: Vec::new(), stale: Vec::new() });
                open.len() - 1
            });
            open[own].members.push(member);
            // The earlier stores of its group may come to stand here too.
            if let Some(loads) = open.iter().position(|it| writes && it.base == base && !it.writes)
            {
                let stored = Vec::from_iter(open[own].members.iter().map(|it| it.bytes.clone()));
                let stale = &mut open[loads].stale;
                stale.retain(|bytes| !stored.contains(bytes));
                stale.extend(stored);
            }
        }
        closed.extend(open.drain(..open.len().saturating_sub(MAX_OPEN)));
    }
    closed.into_iter().chain(open).filter(|group| group.members.len() > 1).collect()
}

impl Group {
    /// Cuts it into the widest aligned accesses that its members fill.
    fn chunks(mut self, alignments: &Alignments) -> Vec<Chunk> {
        let shown = self.members.iter().filter(|it| it.bytes.start % it.align as i64 == 0);
        let align = shown.map(|it| it.align).fold(alignments.of(self.base), u64::max);
        let mut chunks = Vec::new();
        for size in (0..=align.min(VECTOR_BYTES).ilog2()).rev().map(|log| 1 << log) {
            let mut starts = Vec::from_iter(self.members.iter().map(|it| it.bytes.start & -size));
            crate::sorting::by_number(&mut starts, i128::from);
            starts.dedup();
            for start in starts {
                let is_inside =
                    |it: &Member| start <= it.bytes.start && it.bytes.end <= start + size;
                let members = self.members.iter().filter(|it| is_inside(it)).cloned().collect();
                let chunk = Chunk { base: self.base, bytes: start..start + size, members };
                if chunk.is_worth_it(self.writes) {
                    self.members.retain(|it| !is_inside(it));
                    chunks.push(chunk);
                }
            }
        }
        chunks
    }
}

/// The accesses that become one.
struct Chunk {
    base: Value,
    bytes: Range<i64>,
    members: Vec<Member>,
}

impl Chunk {
    fn size(&self) -> i64 {
        self.bytes.end - self.bytes.start
    }

    /// What it is made of.
    fn word(&self) -> Scalar {
        match self.members.iter().map(Member::size).fold(self.size().min(4), i64::max) {
            1 => Scalar::U8,
            2 => Scalar::U16,
            4 => Scalar::U32,
            8 => Scalar::U64,
            _ => Scalar::U128,
        }
    }

    fn words(&self) -> u32 {
        (self.size() as u64 / self.word().size()) as u32
    }

    fn is_worth_it(&self, writes: bool) -> bool {
        let mask = |it: &Member| ((1u32 << it.size()) - 1) << (it.bytes.start - self.bytes.start);
        let filled = i64::from(self.members.iter().map(mask).fold(0, |a, b| a | b).count_ones());
        // A value that is aligned to the chunk's size fills it, so its other fields may be read too.
        let is_one_value = self.members.iter().any(|it| it.align >= self.size() as u64);
        self.members.len() > 1
            && self.members.iter().all(|it| it.bytes.start % it.size() == 0)
            && (filled == self.size() || !writes && is_one_value && 2 * filled > self.size())
    }

    fn address(&self, b: &mut Builder<'_>) -> Value {
        let start = b.u64(self.bytes.start as u64);
        b.offset(self.base, start)
    }

    /// The word that `member` lies in, and how many bits into that.
    fn place(&self, member: &Member) -> (u64, Bits) {
        let (at, size) = ((member.bytes.start - self.bytes.start) as u64, self.word().size());
        (at / size, Bits::from(at % size * 8))
    }

    fn read(&self, b: &mut Builder<'_>) -> Value {
        let ty = match self.words() {
            1 => self.word().into(),
            count => Type::Vector(self.word(), count),
        };
        let address = self.address(b);
        b.value(OpKind::Read(self.size() as u64), &[address], ty)
    }

    fn piece(&self, b: &mut Builder<'_>, mut whole: Value, member: &Member, to: Scalar) -> Value {
        let (word, shift) = self.place(member);
        if self.words() > 1 {
            let lane = b.u64(word);
            whole = b.extract(whole, lane);
        }
        let shifted = b.binary_with(BinaryOp::Shr, whole, shift);
        let bits = b.cast(shifted, to.unsigned());
        match to {
            Scalar::Bool => b.compare_with(CompareOp::Ne, bits, 0),
            _ if to.is_float() => b.bitcast(bits, to),
            _ => b.cast(bits, to),
        }
    }

    fn write(&self, b: &mut Builder<'_>) {
        let count = self.words();
        let mut words = vec![b.constant(self.word(), 0); count as usize];
        for member in &self.members {
            let (value, (word, shift)) = (b.function[member.op].operands[1], self.place(member));
            let scalar = b.function.scalar(value);
            let bits = match scalar.is_float() {
                true => b.bitcast(value, scalar.unsigned()),
                false => b.cast(value, scalar.unsigned()),
            };
            let bits = b.cast(bits, self.word());
            let shifted = b.binary_with(BinaryOp::Shl, bits, shift);
            words[word as usize] = b.binary(BinaryOp::Or, words[word as usize], shifted);
        }
        if count > 1 {
            let splats = Vec::from_iter(words.iter().map(|&word| b.splat(word, count)));
            words[0] = b.permute(&splats, (0..count).map(|lane| lane * count + lane));
        }
        let address = self.address(b);
        b.effect(OpKind::Write(self.size() as u64), &[address, words[0]]);
    }
}
