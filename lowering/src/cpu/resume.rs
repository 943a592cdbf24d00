//! Coroutine splitting: cuts a kernel at its barriers and warp ops, so that a work-item can stop there and resume.
//!
//! A value that lives across a stop is rematerialised if that is cheap, and else spilled to group memory.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use super::slots::Slots;
use crate::{analysis::liveness::live_in, rewrite};

/// The most ops that are repeated to spare one value its store and load.
const MAX_RECOMPUTED: usize = 8;

/// A barrier, a warp op, or a place where a warp lets the others run.
pub(crate) struct Stop {
    pub resume: Block,
    pub is_warp: bool,
    pub yields: bool,
    pub location: Location,
    /// The block that runs up to it.
    before: Block,
}

/// Makes each stop go to `stopped` with its number, which counts from 1. The variables `item` and
/// `pass` hold the work-item's position among `size`, and a count of the passes over them.
pub(crate) fn split(
    function: &mut Function,
    [item, pass]: [Value; 2],
    size: u64,
    stopped: Block,
) -> Vec<Stop> {
    let stops = cut(function, item, pass);
    let live = liveness(function);
    let mut entering = SecondaryMap::<Block, Vec<Value>>::new();
    for (&value, blocks) in &live {
        blocks.iter().for_each(|&block| entering[block].push(value));
    }
    let across: Vec<Vec<Value>> =
        stops.iter().map(|stop| std::mem::take(&mut entering[stop.resume])).collect();
    let is_kept = |&value: &Value| cost(function, value, item, MAX_RECOMPUTED).is_none();
    let kept: Vec<Vec<Value>> =
        across.iter().map(|values| values.iter().copied().filter(is_kept).collect()).collect();
    let slots = Slots::new(&mut Builder::new(function), &kept, item, size);
    let ends = stops.iter().zip(&kept).map(|(stop, values)| (stop.before, &values[..]));
    slots.store(function, &ends.collect(), &live);

    let (b, mut variables) = (&mut Builder::new(function), FxHashMap::default());
    for &value in across.iter().flatten() {
        variables.entry(value).or_insert_with(|| b.variable(b.ty(value)));
    }
    let original = b.function.clone();
    rewrite::demote(b.function, &variables, |_| true);

    for ((number, stop), values) in (1..).zip(&stops).zip(across) {
        let rest = std::mem::take(&mut b.function[stop.resume].ops);
        b.function[stop.before].ops.pop();
        b.switch_to(stop.resume).at(&stop.location);
        for value in values {
            let restored = if slots.has(value) {
                let place = slots.place(b, value);
                b.load(place)
            } else {
                recompute(b, &original, value)
            };
            b.store(variables[&value], restored);
        }
        b.function[stop.resume].ops.extend(rest);
        let number = b.switch_to(stop.before).u64(number);
        b.jump(stopped, &[number]);
    }
    stops
}

/// Gives each work-item its own copy of `variables`, from the block `start` on.
pub(crate) fn spread(b: &mut Builder<'_>, variables: &[Op], start: Block, item: Value, size: u64) {
    let rest = std::mem::take(&mut b.function[start].ops);
    let mut copies = FxHashMap::default();
    for &variable in variables {
        let OpData { kind: OpKind::Variable(ty), results, .. } = b.function[variable].clone()
        else {
            continue;
        };
        let all = b.declare(OpKind::Variable(Type::array(ty.clone(), size)), b.ty(results[0]));
        b.within(start, |b| {
            let position = b.load(item);
            let bytes = b.binary_with(BinaryOp::Mul, position, ty.size().into());
            copies.insert(results[0], b.offset(all, bytes));
        });
    }
    b.function[start].ops.extend(rest);
    b.function.replace_uses(&copies);
}

/// Ends a block at each stop, with a jump to the block that resumes.
///
/// A warp op leaves its value in a row of group memory, and reads the row when it resumes. Passes
/// use two rows in turn, since one lane goes on to the next op before its neighbour has read.
fn cut(function: &mut Function, item: Value, pass: Value) -> Vec<Stop> {
    let blocks = function.layout[1..].to_vec();
    let b = &mut Builder::new(function);
    let rows = b.shared(Type::array(Type::array(Scalar::U32, WARP_SIZE), 2));
    let cell = |b: &mut Builder<'_>, passes_ago: Bits, lane: Value| {
        let now = b.load(pass);
        let then = b.binary_with(BinaryOp::Sub, now, passes_ago);
        let parity = b.binary_with(BinaryOp::And, then, 1);
        let (row, lane) = (b.index(rows, parity, Bounds::Unchecked), b.cast(lane, Scalar::U64));
        let lane = b.binary_with(BinaryOp::And, lane, Bits::from(WARP_SIZE - 1));
        b.index(row, lane, Bounds::Unchecked)
    };
    let (mut stops, mut results) = (Vec::new(), FxHashMap::default());
    for block in blocks {
        b.switch_to(block);
        for op in std::mem::take(&mut b.function[block].ops) {
            if !b.function[op].kind.is_rendezvous() {
                b.place(op);
                continue;
            }
            let OpData { kind, operands, location, .. } = b.function[op].clone();
            b.at(&location);
            let warp_op = if let OpKind::Warp(warp_op) = kind { Some(warp_op) } else { None };
            match warp_op {
                Some(WarpOp::Shuffle) => {
                    let lane = b.load(item);
                    let own = cell(b, 0, lane);
                    b.store(own, operands[0]);
                }
                // Each lane shifts its vote in from the top, so 32 of them replace the word.
                Some(WarpOp::Ballot) => {
                    let first = b.u64(0);
                    let word = cell(b, 0, first);
                    let (votes, vote) = (b.load(word), b.cast(operands[0], Scalar::U32));
                    let votes = b.binary_with(BinaryOp::Shr, votes, 1);
                    let vote = b.binary_with(BinaryOp::Shl, vote, 31);
                    let votes = b.binary(BinaryOp::Or, votes, vote);
                    b.store(word, votes);
                }
                None => {}
            }
            let resume = b.function.add_block();
            let (is_warp, yields) = (kind != OpKind::Barrier, kind == PipeOp::Yield.into());
            stops.push(Stop { resume, is_warp, yields, location, before: b.block });
            b.jump(resume, &[]);
            b.switch_to(resume);
            if warp_op.is_some() {
                let lane = operands.get(1).copied().unwrap_or_else(|| b.u64(0));
                let source = cell(b, 1, lane);
                results.insert(b.function[op].results[0], b.load(source));
            }
        }
    }
    function.replace_uses(&results);
    stops
}

/// The blocks on whose entry each value is live, apart from the values of the entry block.
fn liveness(function: &Function) -> BTreeMap<Value, FxHashSet<Block>> {
    let flow = ControlFlow::new(function);
    let mut homes = SecondaryMap::with_default(function.entry());
    let mut used_in = BTreeMap::<Value, Vec<Block>>::new();
    for &block in flow.order() {
        function[block].params.iter().for_each(|&param| homes[param] = block);
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            op.results.iter().for_each(|&result| homes[result] = block);
            for value in op.uses().filter(|&v| ![block, function.entry()].contains(&homes[v])) {
                used_in.entry(value).or_default().push(block);
            }
        }
    }
    let live = |(value, blocks)| (value, live_in(&flow, blocks, |block| block == homes[value]));
    used_in.into_iter().map(live).collect()
}

/// Whether `value` is there for every pass and work-item: an argument, or declared memory.
fn is_lasting(function: &Function, value: Value) -> bool {
    match function.definition(value) {
        Some(op) => op.kind.effect(None) == Effect::Allocates,
        None => function.params().contains(&value),
    }
}

/// How many ops it takes to compute `value` afresh, if that is possible within `budget`.
fn cost(function: &Function, value: Value, item: Value, budget: usize) -> Option<usize> {
    if is_lasting(function, value)
        || function.constant(value).is_some()
        || function.constant_lanes(value).is_some()
    {
        return Some(0);
    }
    let op = function.definition(value)?;
    let pure = op.kind.effect(op.operands.first().map(|&v| function.ty(v))) == Effect::None;
    if !(pure || (op.kind == OpKind::Load && op.operands[0] == item)) {
        return None;
    }
    let add =
        |spent, &operand| Some(spent + cost(function, operand, item, budget.checked_sub(spent)?)?);
    op.operands.iter().try_fold(1, add).filter(|&total| total <= budget)
}

fn recompute(b: &mut Builder<'_>, original: &Function, value: Value) -> Value {
    let Some(op) = original.definition(value).filter(|_| !is_lasting(original, value)) else {
        return value;
    };
    let operands: Values = op.operands.iter().map(|&v| recompute(b, original, v)).collect();
    b.value(op.kind.clone(), &operands, original.ty(value).clone())
}
