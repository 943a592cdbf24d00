//! Cheap `min` and `max`: where only comparisons can see a float, the sign of a zero makes no difference. Its `min` or
//! `max` is then a choice by one comparison, which is one instruction on a CPU, and a test for NaN. Needs SSA.

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) {
    let (seen, mut numbers) = (signs_seen(function), EntitySet::new());
    rewrite::each_op(function, |b, op| {
        let OpData {
            kind: OpKind::Binary(kind @ (BinaryOp::Min | BinaryOp::Max)),
            operands,
            results,
            ..
        } = b.function[op].clone()
        else {
            return Outcome::Keep;
        };
        let scalar = b.function.scalar(results[0]);
        if !scalar.is_float() || seen.contains(results[0]) {
            return Outcome::Keep;
        }
        let is_number = |value: Value| {
            let constant = b.function.constant(value);
            numbers.contains(value)
                || constant.is_some_and(|bits| eval::compare(CompareOp::Eq, scalar, bits, bits))
        };
        let (x, y) = if is_number(operands[1]) {
            (operands[1], operands[0])
        } else {
            (operands[0], operands[1])
        };
        let is_safe = is_number(x);
        let beats = if kind == BinaryOp::Min {
            b.compare(CompareOp::Lt, y, x)
        } else {
            b.compare(CompareOp::Lt, x, y)
        };
        let better = b.select(beats, y, x);
        if is_safe {
            numbers.insert(better);
            return Outcome::Replace(better);
        }
        let is_nan = b.compare(CompareOp::Ne, x, x);
        Outcome::Replace(b.select(is_nan, y, better))
    });
}

/// The values whose sign can make a difference when they are zero.
fn signs_seen(function: &Function) -> EntitySet<Value> {
    let (mut sources, mut pending) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
    for op in function.all_ops().into_iter().map(|op| &function[op]) {
        match op.kind {
            OpKind::Compare(_) => {}
            OpKind::Binary(BinaryOp::Min | BinaryOp::Max) | OpKind::Select => {
                sources[op.results[0]].extend(&op.operands)
            }
            _ => pending.extend(&op.operands),
        }
        for edge in &op.targets {
            for (&param, &argument) in function[edge.block].params.iter().zip(&edge.arguments) {
                sources[param].push(argument);
            }
        }
    }
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.extend(&sources[value]);
        }
    }
    seen
}
