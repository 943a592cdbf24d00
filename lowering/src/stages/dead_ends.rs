//! Trapping `unreachable`: puts a failing `check` before each `unreachable` that has none, so that no code generator
//! takes it for undefined behaviour. Code that rustc knows to be dead can run on an invalid or racing value from group
//! memory.

use trilby_ir::{Check, Function, OpKind, Scalar};

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) {
    rewrite::each_op(function, |b, op| {
        let previous = b.function[b.block].ops.last().map(|&op| &b.function[op]);
        let has_failed = previous.is_some_and(|op| {
            matches!(op.kind, OpKind::Check(_)) && b.function.constant(op.operands[0]) == Some(0)
        });
        if b.function[op].kind == OpKind::Unreachable && !has_failed {
            let never = b.constant(Scalar::Bool, 0);
            b.check(Check::unreachable(), never, &[]);
        }
        Outcome::Keep
    });
}
