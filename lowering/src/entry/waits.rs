//! Poll insertion for waits: polls in the counted loops that a fault of another work-item could keep going for years,
//! and in whatever a waiter does between looks. The other loops have had their polls since the op tree. Needs SSA with
//! explicit checks.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use super::faults::cold_block;
use crate::{
    FaultExit,
    analysis::loops::{self, Loop},
    analysis::steering::Derived,
    stages::polls,
};

/// Next to a loop of this many rounds, a poll before the loop costs nothing.
const LONG: Bits = 1 << 16;

/// An inner loop of at most this many rounds counts as part of one round of the wait around it, and gets no poll.
const SHORT: Bits = 64;

/// Whether a loop uses what it reads from an atomic, as one that waits must.
pub(crate) fn watches_atomics(function: &Function) -> bool {
    let ops = function.all_ops();
    let is_atomic = |op: &&OpData| matches!(op.kind, OpKind::Atomic(..));
    if !ops.iter().any(|&op| is_atomic(&&function[op])) {
        return false;
    }
    let mut used = EntitySet::new();
    used.extend(ops.iter().flat_map(|&op| function[op].uses()));
    let all = loops::find(function, &ControlFlow::new(function));
    let atomics = all.iter().flat_map(|found| found.ops(function)).filter(is_atomic);
    atomics.flat_map(|op| &op.results).any(|&result| used.contains(result))
}

pub(crate) fn run(function: &mut Function, exit: FaultExit) {
    let ops = function.all_ops();
    let has = |is_wanted: fn(&OpKind) -> bool| ops.iter().any(|&op| is_wanted(&function[op].kind));
    if !has(|kind| matches!(kind, OpKind::Check(_))) || !has(polls::communicates) {
        return;
    }
    let meets_garbage = exit == FaultExit::WorkItem && has(OpKind::is_rendezvous);
    let flow = ControlFlow::new(function);
    let (all, garbage) = (loops::find(function, &flow), Derived::from_memory(function));
    let looks = Looks::new(function, &flow);
    let (mut counts, mut entries) = (Vec::<Vec<Block>>::new(), Vec::new());
    for (position, found) in all.iter().enumerate() {
        if counts.iter().any(|headers| headers.contains(&found.header)) {
            continue;
        }
        let blocks = in_order(&flow, found);
        let inner = all[position + 1..].iter().filter(|it| found.blocks.contains(&it.header));
        let inner = Vec::from_iter(inner);
        let is_own = |block: &&Block| !inner.iter().any(|it| it.blocks.contains(*block));
        let own = Vec::from_iter(blocks.iter().filter(is_own).copied());
        let (has_poll, may_wait) = (has_poll(function, &own), may_wait(function, found, &blocks));

        // A waiter may spend any time between two looks, so the loops inside a wait count too.
        let watched = if may_wait {
            &blocks[..]
        } else if has_poll {
            &own[..]
        } else {
            &[]
        };
        let mut headers = Vec::new();
        if watched.iter().any(|&block| looks.watching.contains(block)) {
            let delays = inner.iter().filter(|it| !is_short(function, &flow, it, &all));
            headers.extend(delays.map(|it| it.header));
        }
        if !headers.is_empty() || may_wait && !has_poll {
            headers.push(found.header);
            counts.push(headers);
        } else if !has_poll {
            // A wait that was unrolled is no loop, and only its delays are left.
            let is_delay = looks.surround(found.header);
            for from in entrances(&flow, found) {
                let ends = ends(function, found, &blocks, from).filter(|&ends| {
                    is_delay && !are_within(function, ends, LONG)
                        || meets_garbage && ends.iter().any(|&end| garbage.contains(end))
                });
                entries.extend(ends.map(|ends| (from, found.header, ends)));
            }
        }
    }
    for (from, header, ends) in entries {
        poll_if_long(function, from, header, ends);
    }
    // Each count goes on from one run of its loops to the next, since short loops inside each other take long too.
    counts.iter().for_each(|headers| polls::in_loops(function, headers));
}

/// Where a work-item learns from an atomic what others have done.
struct Looks {
    /// The blocks with a look that does more than take a ticket.
    watching: EntitySet<Block>,
    after: EntitySet<Block>,
    before: EntitySet<Block>,
}

impl Looks {
    fn new(function: &Function, flow: &ControlFlow) -> Self {
        let mut used = EntitySet::new();
        for op in function.all_ops() {
            used.extend(function[op].uses());
        }
        let (mut watching, mut looking) = (EntitySet::new(), Vec::new());
        for &block in flow.order() {
            for op in function[block].ops.iter().map(|&op| &function[op]) {
                let OpKind::Atomic(kind, _) = op.kind else { continue };
                if op.results.iter().any(|&result| used.contains(result)) {
                    looking.push(block);
                    if kind != AtomicOp::Add || function.constant(op.operands[1]) == Some(0) {
                        watching.insert(block);
                    }
                }
            }
        }
        let reached = |next: &dyn Fn(Block) -> Vec<Block>| {
            let (mut seen, mut pending) = (EntitySet::new(), looking.clone());
            while let Some(block) = pending.pop() {
                pending.extend(next(block).into_iter().filter(|&it| seen.insert(it)));
            }
            seen
        };
        let after = reached(&|block| function.targets(block).iter().map(|it| it.block).collect());
        let before = reached(&|block| flow.predecessors(block).collect());
        Self { watching, after, before }
    }

    /// Whether `block` is on a path from one look to another.
    fn surround(&self, block: Block) -> bool {
        self.after.contains(block) && self.before.contains(block)
    }
}

fn in_order(flow: &ControlFlow, found: &Loop) -> Vec<Block> {
    flow.order().iter().copied().filter(|block| found.blocks.contains(block)).collect()
}

fn entrances(flow: &ControlFlow, found: &Loop) -> impl Iterator<Item = Block> {
    flow.predecessors(found.header).filter(|from| !found.blocks.contains(from))
}

fn has_poll(function: &Function, blocks: &[Block]) -> bool {
    let mut ops = blocks.iter().flat_map(|&block| &function[block].ops);
    ops.any(|&op| function[op].kind == OpKind::Poll)
}

/// Whether the loop has few rounds, and none of `all` the loops inside it.
fn is_short(function: &Function, flow: &ControlFlow, found: &Loop, all: &[Loop]) -> bool {
    let blocks = in_order(flow, found);
    let is_few = |ends| are_within(function, ends, SHORT);
    all.iter().filter(|it| found.blocks.contains(&it.header)).count() == 1
        && !has_poll(function, &blocks)
        && entrances(flow, found)
            .all(|from| ends(function, found, &blocks, from).is_some_and(is_few))
}

fn are_within(function: &Function, [start, end]: [Value; 2], distance: Bits) -> bool {
    let known = function.constant(start).zip(function.constant(end));
    known.is_some_and(|(start, end)| start.abs_diff(end) <= distance)
}

/// Whether what other work-items do during the loop can decide when it ends.
fn may_wait(function: &Function, found: &Loop, blocks: &[Block]) -> bool {
    let mut ops = blocks.iter().flat_map(|&block| &function[block].ops);
    let is_ordered = ops.any(|&op| match function[op].kind {
        OpKind::Atomic(_, ordering) => ordering != Ordering::Relaxed,
        ref kind => matches!(kind, OpKind::Barrier | OpKind::Fence(_)),
    });
    let seen = Derived::new(function, blocks, |op| match &function[op].kind {
        OpKind::Load => is_ordered,
        kind => polls::communicates(kind) || *kind == PipeOp::Test.into(),
    });
    let goes_on = |edge: &Edge| {
        function
            .terminator(edge.block)
            .is_some_and(|last| function[last].kind != OpKind::Unreachable)
    };
    let leaves = |block: &&Block| {
        let mut edges = function.targets(**block).iter();
        edges.any(|edge| !found.blocks.contains(&edge.block) && goes_on(edge))
    };
    let exits = Vec::from_iter(blocks.iter().filter(leaves).copied());
    // A branch inside may set a flag for a second exit to test.
    let deciding = if exits.len() > 1 { blocks } else { &exits };
    deciding.iter().any(|&block| seen.steers(block))
}

/// About where the loop's counter starts and ends, if it is entered `from` that block.
fn ends(function: &Function, found: &Loop, blocks: &[Block], from: Block) -> Option<[Value; 2]> {
    let [edge] =
        &Vec::from_iter(function.targets(from).iter().filter(|it| it.block == found.header))[..]
    else {
        return None;
    };
    let is_inside = |value: Value| {
        blocks.iter().any(|&block| {
            function[block].params.contains(&value)
                || function[block].ops.iter().any(|&op| function[op].results.contains(&value))
        })
    };
    let at_first = |mut value: Value| loop {
        if let Some(at) = function[found.header].params.iter().position(|&param| param == value) {
            return Some(edge.arguments[at]);
        }
        if !is_inside(value) {
            return Some(value);
        }
        let op = function.definition(value)?;
        use BinaryOp::*;
        value = matches!(op.kind, OpKind::Binary(Add | AddSmall | Sub | SubSmall))
            .then(|| op.operands[0])?;
    };
    found.tests.iter().find_map(|test| {
        let op = function.definition(test.condition)?;
        let is_count = matches!(op.kind, OpKind::Compare(_)) && {
            let scalar = function.scalar(op.operands[0]);
            scalar.is_integer() && scalar.bits() >= 32
        };
        is_count.then(|| Some([at_first(op.operands[0])?, at_first(op.operands[1])?]))?
    })
}

fn poll_if_long(function: &mut Function, from: Block, header: Block, [start, end]: [Value; 2]) {
    let last = function.terminator(from).expect("an edge leaves a terminator");
    let b = &mut Builder::new(function);
    let (test, poll) = (b.function.add_block(), cold_block(b));
    let edge = b.function[last].targets.iter_mut().find(|edge| edge.block == header);
    let edge = std::mem::replace(edge.expect("the loop is entered there"), test.into());
    let location = b.function[last].location.clone();
    let high = b.switch_to(test).at(&location).binary(BinaryOp::Max, start, end);
    let low = b.binary(BinaryOp::Min, start, end);
    let distance = b.binary(BinaryOp::Sub, high, low);
    let distance = b.cast(distance, b.function.scalar(distance).unsigned());
    let is_long = b.compare_with(CompareOp::Gt, distance, LONG);
    b.branch(is_long, poll, edge.clone());
    b.switch_to(poll).effect(OpKind::Poll, &[]);
    b.jump(header, &edge.arguments);
}
