//! Division by constants: turns it into shifts or a product (Granlund and Montgomery). A remainder becomes what its
//! quotient leaves, so that the two share a division.

use trilby_ir::{BinaryOp::*, *};

use crate::{
    Scalars,
    rewrite::{self, Outcome},
};

pub(crate) fn run(function: &mut Function, scalars: &Scalars) {
    rewrite::each_op(function, |b, op| {
        let (&OpKind::Binary(kind @ (DivUnchecked | RemUnchecked)), &[x, y]) =
            (&b.function[op].kind, &b.function[op].operands[..])
        else {
            return Outcome::Keep;
        };
        let (scalar, by) = (b.function.scalar(x), b.function.constant_in_all_lanes(y));
        if let Some(by) = by.filter(|by| by.is_power_of_two() && !scalar.is_signed()) {
            return Outcome::Replace(match kind {
                DivUnchecked => b.binary_with(Shr, x, by.ilog2().into()),
                _ => b.binary_with(And, x, by - 1),
            });
        }
        let has_products = scalar.bits() < 64 || scalar.bits() == 64 && scalars.has_128_bits;
        let quotient = match by.filter(|&by| by != 0 && has_products) {
            Some(by) => by_constant(b, x, by),
            None if kind == DivUnchecked => return Outcome::Keep,
            None => b.binary(DivUnchecked, x, y),
        };
        if kind == DivUnchecked {
            return Outcome::Replace(quotient);
        }
        let taken = b.binary(Mul, quotient, y);
        Outcome::Replace(b.binary(Sub, x, taken))
    });
}

fn by_constant(b: &mut Builder<'_>, x: Value, by: Bits) -> Value {
    let scalar = b.function.scalar(x);
    let word = match (scalar.bits(), scalar.is_signed()) {
        (64, _) => scalar,
        (_, true) => Scalar::I32,
        (_, false) => Scalar::U32,
    };
    let is_small = rewrite::is_small(b.function, x);
    let wide = b.cast(x, word);
    let quotient = match scalar.is_signed() {
        true => signed(b, wide, scalar.sign_extend(by)),
        false => unsigned(b, wide, by, scalar.bits() - u32::from(is_small)),
    };
    b.cast(quotient, scalar)
}

/// `x` has so many `significant` bits, and `by` is no power of two.
fn unsigned(b: &mut Builder<'_>, x: Value, by: Bits, significant: u32) -> Value {
    let (bits, log) = (b.function.scalar(x).bits(), by.ilog2());
    let power: Bits = 1 << (bits + log);
    let factor = power.div_ceil(by);
    if factor * by - power <= power >> significant {
        let high = high_half(b, x, factor);
        return b.binary_with(Shr, high, log.into());
    }
    // The next factor needs one bit more than a word has. That bit adds `x`, and the sum is halved as it is formed.
    let next = 2 * (power / by) + 2 * (power % by) / by + 1;
    let high = high_half(b, x, next - (1 << bits));
    let rest = b.binary(Sub, x, high);
    let half = b.binary_with(Shr, rest, 1);
    let mean = b.binary(Add, half, high);
    b.binary_with(Shr, mean, log.into())
}

fn signed(b: &mut Builder<'_>, x: Value, by: i128) -> Value {
    let (bits, size) = (b.function.scalar(x).bits(), by.unsigned_abs());
    let (log, sign) = (size.ilog2(), b.binary_with(Shr, x, (bits - 1).into()));
    let quotient = if size.is_power_of_two() {
        let bias = b.binary_with(And, sign, size - 1);
        let biased = b.binary(Add, x, bias);
        b.binary_with(Shr, biased, log.into())
    } else {
        // As a signed word the factor is 2^bits too little, which adding `x` makes up for.
        let factor = (1 << (bits + log)) / size + 1;
        let high = high_half(b, x, factor.wrapping_sub(1 << bits));
        let sum = b.binary(Add, high, x);
        let floor = b.binary_with(Shr, sum, log.into());
        b.binary(Sub, floor, sign)
    };
    if by < 0 { b.unary(UnaryOp::Neg, quotient) } else { quotient }
}

/// The upper word of `x * factor`.
fn high_half(b: &mut Builder<'_>, x: Value, factor: Bits) -> Value {
    let word = b.function.scalar(x);
    let double = match word {
        Scalar::U32 => Scalar::U64,
        Scalar::I32 => Scalar::I64,
        Scalar::U64 => Scalar::U128,
        _ => Scalar::I128,
    };
    let wide = b.cast(x, double);
    let product = b.binary_with(Mul, wide, factor);
    let high = b.binary_with(Shr, product, word.bits().into());
    b.cast(high, word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    /// What the pass makes of `x op by`, run on each `x`.
    fn check(op: BinaryOp, scalar: Scalar, by: Bits, dividends: &[Bits]) {
        let mut function = Function::new(FunctionKind::Device, "f", Location::new("f.rs", 1, 1));
        let b = &mut Builder::new(&mut function);
        let x = b.param("x", scalar);
        let result = b.binary_with(op, x, by);
        b.ret(&[result]);
        run(&mut function, &Target::threads(None).scalars);
        let ops = Vec::from_iter(function.all_ops().into_iter().map(|op| &function[op]));
        assert!(
            ops.iter().all(|op| !matches!(op.kind, OpKind::Binary(DivUnchecked | RemUnchecked)))
        );
        let (last, body) = ops.split_last().unwrap();
        for &dividend in dividends {
            let Ok(expected) = eval::binary(op, scalar, dividend, by) else { continue };
            let mut values = rustc_hash::FxHashMap::from_iter([(x, dividend)]);
            for op in body {
                let bits = eval::arithmetic(&function, op, |value| values[&value]);
                values.insert(op.results[0], bits.unwrap().unwrap());
            }
            assert_eq!(values[&last.operands[0]], expected, "{dividend} {op} {by} as {scalar}");
        }
    }

    #[test]
    fn agrees_with_division_round_every_edge() {
        use Scalar::*;
        for scalar in [U8, I8, U16, I16, U32, I32, U64, I64] {
            let powers = (0..scalar.bits()).map(|log| 1 << log);
            let near = |x: Bits| [x.wrapping_sub(1), x, x.wrapping_add(1), x.wrapping_neg(), !x];
            let edges = powers.chain([7, 10, 14, 641, 1_000_000_007]).flat_map(near);
            let edges = Vec::from_iter(edges.map(|x| scalar.truncate(x)));
            for &by in edges.iter().filter(|&&by| by != 0) {
                let size =
                    if scalar.is_signed() { scalar.sign_extend(by).unsigned_abs() } else { by };
                let around = [size, scalar.max_value(), scalar.max_value() / size * size, 0];
                let around = around.into_iter().flat_map(near).map(|x| scalar.truncate(x));
                let dividends = Vec::from_iter(around.chain(edges.iter().copied().step_by(7)));
                check(DivUnchecked, scalar, by, &dividends);
                check(RemUnchecked, scalar, by, &dividends);
            }
        }
    }
}
