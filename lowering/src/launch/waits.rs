//! Polls in the counted loops that a fault of another work-item could keep going for years. The other
//! loops have had their polls since the op tree. Needs SSA with explicit checks.

use trilby_ir::*;

use super::{faults::cold_block, steering::Derived};
use crate::{
    analysis::loops::{self, Loop},
    stages::polls,
};

/// Beside this many rounds, a poll before the loop costs nothing.
const LONG: Bits = 1 << 16;

pub(super) fn run(function: &mut Function, machine: Machine) {
    let ops = function.all_ops();
    let has = |is_wanted: fn(&OpKind) -> bool| ops.iter().any(|&op| is_wanted(&function[op].kind));
    if !has(|kind| matches!(kind, OpKind::Check(_))) || !has(polls::communicates) {
        return;
    }
    // On a CPU a fault ends its whole group. On a GPU the others go on, with whatever it left unwritten.
    let meets_garbage = machine == Machine::Cuda && has(OpKind::is_rendezvous);
    let flow = ControlFlow::new(function);
    let (all, garbage) = (loops::find(function, &flow), Derived::from_memory(function));
    let (mut waits, mut entries) = (Vec::new(), Vec::new());
    for (position, found) in all.iter().enumerate() {
        let blocks = flow.order().iter().copied().filter(|block| found.blocks.contains(block));
        let blocks = Vec::from_iter(blocks);
        let is_own =
            |block: &&Block| !all[position + 1..].iter().any(|it| it.blocks.contains(*block));
        let mut own_ops = blocks.iter().filter(is_own).flat_map(|&block| &function[block].ops);
        if own_ops.any(|&op| function[op].kind == OpKind::Poll) {
            continue;
        }
        if may_wait(function, found, &blocks) {
            waits.push(found.header);
        } else if meets_garbage {
            for from in flow.predecessors(found.header).filter(|from| !found.blocks.contains(from))
            {
                let ends = ends(function, found, &blocks, from);
                let ends = ends.filter(|ends| ends.iter().any(|&end| garbage.contains(end)));
                entries.extend(ends.map(|ends| (from, found.header, ends)));
            }
        }
    }
    for (from, header, ends) in entries {
        poll_if_long(function, from, header, ends);
    }
    // Each count goes on from one run of its loop to the next, since short loops inside each other take long too.
    waits.into_iter().for_each(|header| polls::in_loops(function, &[header]));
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
    let goes_on = |edge: &Target| {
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
