//! Lets a fault end the loops that wait for the work-item that faulted. Needs an inlined op tree.
//!
//! Only a kernel whose work-items communicate can wait. Each of its uncounted loops gets a `poll`,
//! which runs rarely enough to cost nothing.

use trilby_ir::{BinaryOp, CompareOp, Function, OpKind, Scalar};

use crate::rewrite::{self, Outcome};

/// A power of two.
const ROUNDS_PER_POLL: u128 = 1024;

pub(crate) fn run(function: &mut Function) {
    let communicates = |kind: &OpKind| kind.is_rendezvous() || matches!(kind, OpKind::Atomic(..));
    if !function.all_ops().into_iter().any(|op| communicates(&function[op].kind)) {
        return;
    }
    rewrite::each_op(function, |b, op| {
        if b.function[op].kind == OpKind::Loop {
            let rounds = b.variable(Scalar::U32);
            b.function.suggest_name(rounds, Some("rounds".into()));
            let zero = b.constant(Scalar::U32, 0);
            b.store(rounds, zero);

            let body = b.function[op].bodies[0];
            let rest = std::mem::take(&mut b.function[body].ops);
            b.within(body, |b| {
                let before = b.load(rounds);
                let count = b.binary_with(BinaryOp::Add, before, 1);
                b.store(rounds, count);
                let phase = b.binary_with(BinaryOp::And, count, ROUNDS_PER_POLL - 1);
                let due = b.compare_with(CompareOp::Eq, phase, 0);
                let [then, _] = b.nest(OpKind::If, &[due]);
                b.within(then, |b| b.effect(OpKind::Poll, &[]));
            });
            b.function[body].ops.extend(rest);
        }
        Outcome::Keep
    });
}
