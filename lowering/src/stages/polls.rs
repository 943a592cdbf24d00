//! Poll insertion, as for safepoints: puts a `poll` in loops, through which a fault or a time limit ends them. It runs
//! rarely enough to cost nothing.

use trilby_ir::{
    BinaryOp, Block, Builder, CompareOp, ControlFlow, Function, OpKind, Scalar, Value,
};

use crate::rewrite::{self, Outcome};

/// A poll is an atomic load, which so many rounds hide. A power of two, so that the test is a mask.
const ROUNDS_PER_POLL: u128 = 1024;

/// Polls in the loops that may wait for a work-item that has faulted: the uncounted ones, in a kernel
/// whose work-items communicate. Needs an inlined op tree.
pub(crate) fn run(function: &mut Function) {
    if !function.all_ops().into_iter().any(|op| communicates(&function[op].kind)) {
        return;
    }
    rewrite::each_op(function, |b, op| {
        if b.function[op].kind == OpKind::Loop {
            let (rounds, body) = (counter(b), b.function[op].bodies[0]);
            let rest = std::mem::take(&mut b.function[body].ops);
            b.within(body, |b| {
                let due = count(b, rounds);
                let [then, _] = b.nest(OpKind::If, &[due]);
                b.within(then, |b| b.effect(OpKind::Poll, &[]));
            });
            b.function[body].ops.extend(rest);
        }
        Outcome::Keep
    });
}

pub(crate) fn communicates(kind: &OpKind) -> bool {
    kind.is_rendezvous() || matches!(kind, OpKind::Atomic(..))
}

/// Polls in every loop, for a time limit. They share one count, since short loops inside each other
/// take long too. Needs basic blocks.
pub(crate) fn in_every_loop(function: &mut Function) {
    // Every cycle has an edge that does not go forwards.
    let (mut passed, mut headers) = (cranelift_entity::EntitySet::<Block>::new(), Vec::new());
    for &block in ControlFlow::new(function).order() {
        passed.insert(block);
        headers.extend(
            function.targets(block).iter().map(|edge| edge.block).filter(|&to| passed.contains(to)),
        );
    }
    crate::sorting::by_number(&mut headers, |header| header.as_u32().into());
    headers.dedup();
    in_loops(function, &headers);
}

/// Polls in the loops that have these `headers`, with one count for the whole function.
pub(crate) fn in_loops(function: &mut Function, headers: &[Block]) {
    let b = &mut Builder::new(function);
    let last = b.function[b.block].ops.pop().expect("a basic block has a terminator");
    let rounds = counter(b);
    b.place(last);
    for &header in headers {
        let [poll, rest] = [(); 2].map(|()| b.function.add_block());
        b.function[rest].ops = std::mem::take(&mut b.function[header].ops);
        b.function[poll].cold = true;
        let location = b.function[b.function[rest].ops[0]].location.clone();
        let due = count(b.switch_to(header).at(&location), rounds);
        b.branch(due, poll, rest);
        b.switch_to(poll).effect(OpKind::Poll, &[]);
        b.jump(rest, &[]);
    }
}

fn counter(b: &mut Builder<'_>) -> Value {
    let (rounds, zero) = (b.variable(Scalar::U32), b.constant(Scalar::U32, 0));
    b.function.suggest_name(rounds, Some("rounds".into()));
    b.store(rounds, zero);
    rounds
}

/// Counts one round, and tells whether it is time to poll.
fn count(b: &mut Builder<'_>, rounds: Value) -> Value {
    let before = b.load(rounds);
    let count = b.binary_with(BinaryOp::Add, before, 1);
    b.store(rounds, count);
    let phase = b.binary_with(BinaryOp::And, count, ROUNDS_PER_POLL - 1);
    b.compare_with(CompareOp::Eq, phase, 0)
}
