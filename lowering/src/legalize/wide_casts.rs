//! Expansion of wide conversions: spells out the casts between floats and 128-bit integers, which no code generator
//! has.

use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) {
    rewrite::each_op(function, |b, op| {
        let OpData { kind: OpKind::Cast, operands, results, .. } = &b.function[op] else {
            return Outcome::Keep;
        };
        let (x, to) = (operands[0], b.function.scalar(results[0]));
        let from = b.function.scalar(x);
        match (from.bits(), to.bits()) {
            (128, _) if to.is_float() => Outcome::Replace(to_float(b, x, to)),
            (_, 128) if from.is_float() => Outcome::Replace(to_integer(b, x, to)),
            _ => Outcome::Keep,
        }
    });
}

/// Converts the top 64 bits, with the lowest set if any that were dropped are, and scales back.
fn to_float(b: &mut Builder<'_>, x: Value, to: Scalar) -> Value {
    let negative = b.compare_with(CompareOp::Lt, x, 0);
    let magnitude = negate_if(b, negative, x);
    let magnitude = b.cast(magnitude, Scalar::U128);
    let zeros = b.unary(UnaryOp::LeadingZeros, magnitude);
    let (half, zeros) = (b.constant(Scalar::U128, 64), b.binary_with(BinaryOp::Min, zeros, 64));
    let shift = b.binary(BinaryOp::Sub, half, zeros);
    let top = b.binary(BinaryOp::Shr, magnitude, shift);
    let kept = b.binary(BinaryOp::Shl, top, shift);
    let inexact = b.compare(CompareOp::Ne, kept, magnitude);
    let [top, sticky, shift] = [top, inexact, shift].map(|value| b.cast(value, Scalar::U64));
    let top = b.binary(BinaryOp::Or, top, sticky);

    let exponent = b.binary_with(BinaryOp::Add, shift, 1023);
    let scale = b.binary_with(BinaryOp::Shl, exponent, 52);
    let scale = b.value(OpKind::Bitcast, &[scale], Scalar::F64);
    let [top, scale] = [top, scale].map(|value| b.cast(value, to));
    let result = b.binary(BinaryOp::Mul, top, scale);
    negate_if(b, negative, result)
}

/// Converts the two halves of the magnitude apart; every step but the last is exact.
fn to_integer(b: &mut Builder<'_>, x: Value, to: Scalar) -> Value {
    let power = |exponent: i32| Bits::from(2f64.powi(exponent).to_bits());
    let x = b.cast(x, Scalar::F64);
    let size = if to.is_signed() { b.unary(UnaryOp::Abs, x) } else { x };
    let scaled = b.binary_with(BinaryOp::Mul, size, power(-64));
    let high = b.cast(scaled, Scalar::U64);
    let taken = b.cast(high, Scalar::F64);
    let taken = b.binary_with(BinaryOp::Mul, taken, power(64));
    let rest = b.binary(BinaryOp::Sub, size, taken);
    let low = b.cast(rest, Scalar::U64);
    let [high, low] = [high, low].map(|half| b.cast(half, to));
    let high = b.binary_with(BinaryOp::Shl, high, 64);
    let magnitude = b.binary(BinaryOp::Or, high, low);

    let negative = b.compare_with(CompareOp::Lt, x, 0);
    let exact = negate_if(b, negative, magnitude);
    let [min, max] = [to.min_value(), to.max_value()].map(|limit| b.constant(to, limit));
    let limit = b.select(negative, min, max);
    let beyond = b.compare_with(CompareOp::Ge, size, power(128 - i32::from(to.is_signed())));
    b.select(beyond, limit, exact)
}

fn negate_if(b: &mut Builder<'_>, condition: Value, x: Value) -> Value {
    let negated = b.unary(UnaryOp::Neg, x);
    b.select(condition, negated, x)
}
