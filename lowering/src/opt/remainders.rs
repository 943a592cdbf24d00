//! Strength reduction of remainders: one whose quotient is known to be small becomes that many conditional subtractions,
//! as when an index wraps round a periodic grid.

use trilby_ir::*;

use crate::rewrite::{self, Outcome};

/// `quotient` gives the greatest for a remainder, whose divisor is then positive, and whose dividend is above the
/// divisor's negation.
pub(crate) fn run(function: &mut Function, quotient: &dyn Fn(Value) -> Option<u8>) {
    rewrite::each_op(function, |b, op| {
        let OpData { kind: OpKind::Binary(BinaryOp::RemUnchecked), operands, results, .. } =
            &b.function[op]
        else {
            return Outcome::Keep;
        };
        let (dividend, divisor) = (operands[0], operands[1]);
        let is_mask = b.function.constant(divisor).is_some_and(Bits::is_power_of_two);
        let Some(steps) = quotient(results[0]).filter(|&steps| steps == 0 || !is_mask) else {
            return Outcome::Keep;
        };
        Outcome::Replace((0..steps).fold(dividend, |rest, _| {
            let (wraps, less) =
                (b.compare(CompareOp::Ge, rest, divisor), b.binary(BinaryOp::Sub, rest, divisor));
            b.select(wraps, less, rest)
        }))
    });
}
