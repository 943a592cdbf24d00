//! Thread coarsening: gives each GPU thread several neighbouring work-items, so that their accesses merge into wide
//! ones and what they have in common is done once. Needs SSA, and a kernel that cannot see groups.
//!
//! The work-items take turns op by op, which is an order that they could have run in anyway. If they
//! disagree at a branch they start again, one after another, so no store may come before a branch
//! at which they can. Each work-item that is left over at the end of a row has a thread of its own.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use super::neighbours::{self, Change};
use crate::{
    VECTOR_BYTES, Variant,
    opt::{if_conversion, specialise::Fact},
    rewrite,
};

/// The most ops that a thread may have to run together. Longer kernels are not held back by memory.
const MAX_OPS: usize = 2048;

/// The kernel with several work-items to a thread, and their number: `width`, or else the likely quickest. Its
/// global id along x is the thread's, and threads past the last that is needed do nothing.
pub(crate) fn run(
    kernel: &Function,
    variant: &Variant,
    width: Option<u64>,
) -> Option<(Function, u64)> {
    // Coarsening divides the number of threads, which a kernel with groups would see and a small range cannot spare.
    let is_wanted = variant.local.is_none() && (variant.has(Fact::ManyItems) || width.is_some());
    let candidate =
        is_wanted.then(|| Candidate::new(kernel, width.is_none_or(u64::is_power_of_two)))??;
    let width = width.or_else(|| candidate.best_width(&variant.aligned()))?;
    let scalar = if variant.has(Fact::SmallRange) { Scalar::U32 } else { Scalar::U64 };
    Some((candidate.build(width, scalar), width))
}

/// A kernel whose work-items can share threads.
struct Candidate {
    function: Function,
    changes: SecondaryMap<Value, Change>,
}

impl Candidate {
    pub fn new(function: &Function, are_aligned: bool) -> Option<Self> {
        // Work-items may start again, which would repeat a check, an atomic or a message.
        let is_plain = |&op: &Op| {
            let kind = &function[op].kind;
            rewrite::is_pure(function, op)
                || function.effect(op) == Effect::Reads
                || kind.is_terminator()
                || *kind == OpKind::Store
        };
        let mut function = function.all_ops().iter().all(is_plain).then(|| function.clone())?;
        // Neighbours may disagree at a short branch, as in the maths functions, but not at a select.
        while pass!(?if_conversion(&mut function)) {
            function = crate::optimised(function);
        }
        let candidate = Self { changes: pass!(neighbours(&function, are_aligned)), function };
        candidate.can_start_again().then_some(candidate)
    }

    /// Whether no store leads to a branch at which work-items can disagree.
    fn can_start_again(&self) -> bool {
        let function = &self.function;
        let stores = |block: &Block| {
            function[*block].ops.iter().any(|&op| function[op].kind == OpKind::Store)
        };
        let (mut pending, mut after): (Vec<Block>, _) =
            (function.layout.iter().copied().filter(stores).collect(), EntitySet::new());
        while let Some(block) = pending.pop() {
            if after.insert(block) {
                pending.extend(function.targets(block).iter().map(|edge| edge.block));
            }
        }
        function
            .layout
            .iter()
            .all(|&block| !after.contains(block) || self.disputed(block).is_none())
    }

    /// The condition of the block's branch, if work-items can disagree on it.
    fn disputed(&self, block: Block) -> Option<Value> {
        let last = &self.function[self.function.terminator(block)?];
        last.operands
            .first()
            .copied()
            .filter(|&condition| last.kind == OpKind::Branch && !self.changes[condition].is_none())
    }

    /// Whether `op` gives neighbours the neighbouring elements of one array.
    fn is_own_element(&self, op: &OpData) -> bool {
        matches!((&op.kind, &op.operands[..]), (OpKind::Index(_), &[base, index]) if self.changes[base].is_none() && matches!(self.changes[index], Change::One(_)))
    }

    /// How many work-items fill the widest access, if the kernel is of the kind that gains: they
    /// rarely disagree, they load what is shared or their own, and they store to aligned rows.
    pub fn best_width(&self, aligned: &[bool]) -> Option<u64> {
        let (function, ops) = (&self.function, self.function.all_ops());
        let (mut widest, mut zeros) = (0, u32::MAX);
        for op in ops.iter().map(|&op| &function[op]) {
            match (&op.kind, op.operands.first().map(|&first| self.changes[first])) {
                // Neighbours would often disagree and start again, or load from places that cannot merge.
                (OpKind::Branch | OpKind::Load, Some(Change::Other)) => return None,
                // Stores merge only if they are consecutive. `zeros` is how well the first is aligned.
                (OpKind::Store, Some(Change::One(own))) => zeros = zeros.min(own),
                (OpKind::Store, _) => return None,
                // A wide access needs an argument that is known to be aligned, and elements that tile it.
                _ if self.is_own_element(op) => {
                    function
                        .params()
                        .iter()
                        .zip(aligned)
                        .find(|&(&param, &aligned)| aligned && param == op.operands[0])?;
                    widest = widest.max(
                        Some(function.ty(op.operands[0]).element()?.size())
                            .filter(|size| size.is_power_of_two())?,
                    );
                }
                _ => {}
            }
        }
        // So many of the largest elements fill 128 bits. The stores must start at a multiple of that width.
        let width = VECTOR_BYTES.checked_div(widest)?;
        (width > 1 && width.ilog2() <= zeros && ops.len() * width as usize <= MAX_OPS)
            .then_some(width)
    }

    /// The kernel for threads that each have `width` work-items. The global id along x that it asks
    /// for is the thread's, and `scalar` is wide enough for ids.
    pub fn build(&self, width: u64, scalar: Scalar) -> Function {
        let mut function = self.function.clone();
        let entry = function.add_body();
        let params = std::mem::take(&mut function[self.function.entry()].params);
        (function[entry].params, function.layout) = (params, vec![entry]);
        let b = &mut Builder::new(&mut function);
        let [thread, size] = [Query::GlobalId, Query::GlobalSize].map(|query| {
            let answer = b.query(query, Axis::X);
            b.cast(answer, scalar)
        });
        let [several, apart, beyond, single, done] = [(); 5].map(|()| b.function.add_block());
        [apart, beyond, single].into_iter().for_each(|block| b.function[block].cold = true);
        let full = b.binary_with(BinaryOp::DivUnchecked, size, width.into());
        let is_full = b.compare(CompareOp::Lt, thread, full);
        b.branch(is_full, several, beyond);
        b.switch_to(done).ret(&[]);

        let rest = b.switch_to(beyond).binary_with(BinaryOp::RemUnchecked, size, width.into());
        let number = b.binary(BinaryOp::SubSmall, thread, full);
        let is_left_over = b.compare(CompareOp::Lt, number, rest);
        b.branch(is_left_over, single, done);
        let covered = b.switch_to(single).binary(BinaryOp::SubSmall, size, rest);
        let id = b.binary(BinaryOp::AddSmall, covered, number);
        let id = b.cast(id, Scalar::U64);
        self.copy(b, &[id], done, done);

        let first = b.switch_to(several).binary_with(BinaryOp::MulSmall, thread, width.into());
        let id = |lane: u64| {
            let id = b.binary_with(BinaryOp::AddSmall, first, lane.into());
            b.cast(id, Scalar::U64)
        };
        let ids: Vec<Value> = (0..width).map(id).collect();
        self.copy(b, &ids, apart, done);
        b.switch_to(apart);
        for id in ids {
            let next = b.function.add_block();
            self.copy(b, &[id], next, next);
            b.switch_to(next);
        }
        b.ret(&[]);
        crate::optimised(function)
    }

    /// Ends the current block by running the kernel for `ids` together, and then going to `done`, or
    /// to `apart` if they disagree.
    fn copy(&self, b: &mut Builder<'_>, ids: &[Value], apart: Block, done: Block) {
        let source = &self.function;
        let blocks: FxHashMap<Block, Block> =
            source.layout.iter().map(|&block| (block, b.function.add_block())).collect();
        b.jump(blocks[&source.entry()], &[]);
        blocks.values().for_each(|&block| b.function[block].cold = ids.len() == 1);
        let mut lanes = vec![FxHashMap::<Value, Value>::default(); ids.len()];
        let count = |value: Value| if self.changes[value].is_none() { 1 } else { ids.len() };
        for &block in &source.layout {
            b.switch_to(blocks[&block]);
            for &param in source[block].params.iter().filter(|_| block != source.entry()) {
                let copies: Vec<Value> = (0..count(param))
                    .map(|_| b.function.add_param(b.block, source.ty(param).clone()))
                    .collect();
                lanes
                    .iter_mut()
                    .zip(copies.iter().cycle())
                    .for_each(|(lane, &copy)| _ = lane.insert(param, copy));
            }
            let (&last, ops) =
                source[block].ops.split_last().expect("a basic block has a terminator");
            for op in loads_first(source, ops) {
                if ids.len() > 1 && self.is_own_element(&source[op]) {
                    own_elements(b, &source[op], &mut lanes);
                    continue;
                }
                let (result, mut shared) = (source[op].results.first().copied(), None);
                for (lane, &id) in lanes.iter_mut().zip(ids) {
                    let is_id = source[op].kind == OpKind::Query(Query::GlobalId, Axis::X);
                    match result.zip(shared.or(is_id.then_some(id))) {
                        Some((result, known)) => _ = lane.insert(result, known),
                        None => rewrite::copy_op(b.function, op, b.block, lane),
                    }
                    shared =
                        result.filter(|&result| count(result) == 1).map(|result| lane[&result]);
                }
            }
            let copies = |value: Value, count| {
                lanes[..count].iter().map(move |lane| lane.get(&value).copied().unwrap_or(value))
            };
            let target = |edge: &Edge| {
                let pairs = edge.arguments.iter().zip(&source[edge.block].params);
                let arguments =
                    pairs.flat_map(|(&argument, &param)| copies(argument, count(param))).collect();
                Edge { block: blocks[&edge.block], arguments }
            };
            b.at(&source[last].location);
            match &source[last].targets[..] {
                [next] => b.jump(blocks[&next.block], &target(next).arguments),
                [then, otherwise] => {
                    let votes: Vec<Value> =
                        copies(source[last].operands[0], count(source[last].operands[0])).collect();
                    let [all, any] = [BinaryOp::And, BinaryOp::Or].map(|op| {
                        votes[1..].iter().fold(votes[0], |sum, &vote| b.binary(op, sum, vote))
                    });
                    if votes.len() == 1 {
                        b.branch(all, target(then), target(otherwise));
                        continue;
                    }
                    let not_all = b.function.add_block();
                    b.branch(all, target(then), not_all);
                    b.switch_to(not_all).branch(any, apart, target(otherwise));
                }
                _ => b.jump(done, &[]),
            }
        }
    }
}

/// Gives each work-item its element as a constant distance from the first one's, whatever their indices are made of.
fn own_elements(b: &mut Builder<'_>, index: &OpData, lanes: &mut [FxHashMap<Value, Value>]) {
    let [base, first] = [0, 1]
        .map(|position| index.operands[position])
        .map(|value| lanes[0].get(&value).copied().unwrap_or(value));
    let end = b.at(&index.location).binary_with(BinaryOp::Add, first, lanes.len() as Bits);
    let run = b.subslice(base, first, end, Bounds::Unchecked);
    for (position, lane) in (0..).zip(lanes) {
        let position = b.u64(position);
        lane.insert(index.results[0], b.index(run, position, Bounds::Unchecked));
    }
}

/// Moves the loads that no store precedes to the front, so that they all wait for memory together.
fn loads_first(function: &Function, ops: &[Op]) -> Vec<Op> {
    let stores = ops.iter().position(|&op| function[op].kind == OpKind::Store).unwrap_or(ops.len());
    let (mut needed, mut early) = (FxHashSet::default(), FxHashSet::default());
    for &op in ops[..stores].iter().rev() {
        let OpData { kind, operands, results, .. } = &function[op];
        if *kind == OpKind::Load || results.iter().any(|result| needed.contains(result)) {
            needed.extend(operands.iter().copied());
            early.insert(op);
        }
    }
    let mut ops = ops.to_vec();
    ops.sort_by_key(|op| !early.contains(op));
    ops
}
