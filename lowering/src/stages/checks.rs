//! Explicit checks: splits each op that can fault into `check` ops and its unchecked form.

use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) {
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, .. } = b.function[op].clone();
        b.function[op].kind = match (kind, &operands[..]) {
            (OpKind::Index(Bounds::Checked), &[elements, index]) => {
                let len = b.len(elements);
                let within = b.compare(CompareOp::Lt, index, len);
                b.check(Check::Index, within, &[index, len]);
                OpKind::Index(Bounds::Unchecked)
            }
            (OpKind::Subslice(Bounds::Checked), &[slice, start, end]) => {
                let len = b.len(slice);
                let ordered = b.compare(CompareOp::Le, start, end);
                let within = b.compare(CompareOp::Le, end, len);
                let valid = b.binary(BinaryOp::And, ordered, within);
                b.check(Check::Range, valid, &[start, end, len]);
                OpKind::Subslice(Bounds::Unchecked)
            }
            (OpKind::Binary(kind), &[dividend, divisor])
                if b.function.effect(op) == Effect::Acts =>
            {
                check_division(b, dividend, divisor);
                OpKind::Binary(match kind {
                    BinaryOp::Div => BinaryOp::DivUnchecked,
                    _ => BinaryOp::RemUnchecked,
                })
            }
            (kind, _) => kind,
        };
        Outcome::Keep
    });
}

fn check_division(b: &mut Builder<'_>, dividend: Value, divisor: Value) {
    let nonzero = b.compare_with(CompareOp::Ne, divisor, 0);
    b.check(Check::DivisionByZero, nonzero, &[]);
    let scalar = b.function.scalar(dividend);
    if scalar.is_signed() {
        let not_least = b.compare_with(CompareOp::Ne, dividend, scalar.min_value());
        let not_minus_one = b.compare_with(CompareOp::Ne, divisor, Bits::MAX);
        let fits = b.binary(BinaryOp::Or, not_least, not_minus_one);
        b.check(Check::DivisionOverflow, fits, &[]);
    }
}
