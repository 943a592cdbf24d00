//! A gang's arithmetic. Lanes that are masked off compute too, so nothing here may trap or take its operands to be small.

use trilby_ir::*;

use super::Emitter;
use crate::{
    cpu::spmd::{
        Uniformity,
        lane_loop::{any, either},
    },
    rewrite::wrapping,
};

/// The bits of 2⁵² as an `f64`. Adding it to a whole number below it leaves that in the low bits.
const TWO_TO_52: Bits = 0x433 << 52;

impl Emitter<'_> {
    /// An op whose result is not varying.
    pub(super) fn for_first_lane(&mut self, op: &OpData) -> Option<Value> {
        let operands: Values = op.operands.iter().map(|operand| self.values[operand]).collect();
        if op.kind == OpKind::Select
            && let Some(holds) = self.uniformity(op.operands[0]).constant()
        {
            return Some(operands[2 - holds as usize]);
        }
        let types: Vec<Type> = op.results.iter().map(|&result| self.type_for(result)).collect();
        self.b.push(wrapping(&op.kind), &operands, &types).results.first().copied()
    }

    pub(super) fn arithmetic(&mut self, op: &OpData) -> Value {
        use BinaryOp::{DivUnchecked, RemUnchecked};
        match (&op.kind, &op.operands[..]) {
            (OpKind::Offset, &[pointer, bytes]) => self.offset(op.results[0], pointer, bytes),
            (OpKind::ToGeneric | OpKind::Address | OpKind::Pointer, &[x]) => self.vector(x),
            (&OpKind::Binary(kind @ (DivUnchecked | RemUnchecked)), &[x, y]) => {
                self.divide(kind, x, y)
            }
            (&OpKind::Compare(kind), &[x, y]) if let Some(holds) = self.compare_ids(kind, x, y) => {
                holds
            }
            (OpKind::Compare(CompareOp::Lt), &[x, y])
                if let Some(holds) = self.compare_widened(x, y) =>
            {
                holds
            }
            (OpKind::Cast, &[x]) if let Some(floats) = self.ids_as_floats(x, op.results[0]) => {
                floats
            }
            _ => {
                let operands: Values = op.operands.iter().map(|&x| self.vector(x)).collect();
                let ty = Type::Vector(self.lane_type(op.results[0]), self.width);
                self.b.value(wrapping(&op.kind), &operands, ty)
            }
        }
    }

    /// Compares 64-bit ids with a uniform bound in 32 bits, by the bound's distance from the least, unless they wrap.
    fn compare_ids(&mut self, kind: CompareOp, x: Value, y: Value) -> Option<Value> {
        // The distance is clamped to this, which fits an `i32` and is beyond every step.
        const FAR: Bits = 1 << 30;
        let is_reversed = self.uniformity(x).is_uniform();
        let (ids, bound) = if is_reversed { (y, x) } else { (x, y) };
        let Uniformity::Stepped(steps, _) = self.uniformity(ids) else { return None };
        let least = steps.iter().map(|&step| step as i64).min()?;
        let steps =
            Vec::from_iter(steps.iter().map(|&step| Bits::from((step as i64).abs_diff(least))));
        let is_near = steps.iter().all(|&step| step < FAR);
        (is_near && self.lane_type(ids) == Scalar::U64 && self.uniformity(bound).is_uniform())
            .then_some(())?;
        let (([first, _], is_in_order), long) =
            (self.extremes(ids)?, [x, y].map(|it| self.vector(it)));
        let (width, bound, may_wrap) =
            (self.width, self.values[&bound], self.uniformity(ids).low_steps().is_none());
        let short = |b: &mut Builder<'_>| {
            let distance = b.binary(BinaryOp::Sub, bound, first);
            let distance = b.binary_with(BinaryOp::Min, distance, FAR);
            let (distance, below) =
                (b.cast(distance, Scalar::I32), b.constant(Scalar::I32, Bits::MAX));
            let is_below = b.compare(CompareOp::Lt, bound, first);
            let distance = b.select(is_below, below, distance);
            let (steps, bound) =
                (b.lanes(Scalar::I32, steps.iter().copied()), b.splat(distance, width));
            if is_reversed { b.compare(kind, bound, steps) } else { b.compare(kind, steps, bound) }
        };
        if !may_wrap {
            return Some(short(&mut self.b));
        }
        // A unit with masks compares 64 bits as quickly as it would branch.
        (self.masks_are_absent).then(|| {
            either(&mut self.b, is_in_order, |b, is_in_order| {
                [if is_in_order { short(b) } else { b.compare(kind, long[0], long[1]) }][..].into()
            })[0]
        })
    }

    /// Few vector units convert 64-bit integers, so ids that are small go through `i32`.
    fn ids_as_floats(&mut self, ids: Value, result: Value) -> Option<Value> {
        let to = self.lane_type(result);
        (self.lane_type(ids) == Scalar::U64 && to.is_float()).then_some(())?;
        let (([_, high], is_in_order), ids) = (self.extremes(ids)?, self.vector(ids));
        let fits = self.b.compare_with(CompareOp::Le, high, i32::MAX as Bits);
        let fits = self.b.binary(BinaryOp::And, is_in_order, fits);
        Some(
            either(&mut self.b, fits, |b, fits| {
                b.function[b.block].cold = !fits;
                let ids = if fits { b.cast(ids, Scalar::I32) } else { ids };
                [b.cast(ids, to)][..].into()
            })[0],
        )
    }

    /// Whether `index < len`, in 32 bits if the index has no more and `len` is uniform.
    fn compare_widened(&mut self, index: Value, len: Value) -> Option<Value> {
        (self.lane_type(len) == Scalar::U64 && self.uniformity(len).is_uniform()).then_some(())?;
        let (index, b, len) =
            (self.vector(self.source.widened(index)?), &mut self.b, self.values[&len]);
        let (low, is_long) =
            (b.cast(len, Scalar::U32), b.compare_with(CompareOp::Gt, len, u32::MAX.into()));
        let [low, is_long] = [low, is_long].map(|scalar| b.splat(scalar, self.width));
        let is_below = b.compare(CompareOp::Lt, index, low);
        Some(b.binary(BinaryOp::Or, is_below, is_long))
    }

    /// Vector units divide only floats, whose quotients truncate to the right integer below 2⁵².
    fn divide(&mut self, kind: BinaryOp, dividend: Value, divisor: Value) -> Value {
        let (scalar, x, mut y) =
            (self.lane_type(dividend), self.vector(dividend), self.vector(divisor));
        let is_remainder = kind == BinaryOp::RemUnchecked;
        let b = &mut self.b;
        match self.gang.uniformities[divisor].constant() {
            Some(by) if by.is_power_of_two() && !scalar.is_signed() => {
                return match is_remainder {
                    true => b.binary_with(BinaryOp::And, x, by - 1),
                    false => b.binary_with(BinaryOp::Shr, x, by.ilog2().into()),
                };
            }
            Some(by) if ![0, scalar.truncate(Bits::MAX)].contains(&by) => {
                return b.binary(kind, x, y);
            }
            _ => {}
        }
        // A uniform divisor has passed its check for zero.
        let is_safe = matches!(self.gang.uniformities[divisor], Uniformity::Uniform(_))
            && !scalar.is_signed();
        if let Some(mask) = self.mask.filter(|_| !is_safe) {
            let one = b.constant_like(y, 1);
            y = b.select(mask, y, one);
        }
        let quotient = match scalar.bits() {
            ..=32 => {
                let [x, y] = [x, y].map(|whole| b.cast(whole, Scalar::F64));
                let quotient = b.binary(BinaryOp::Div, x, y);
                b.cast(quotient, scalar)
            }
            64 => {
                let both = b.binary(BinaryOp::Or, x, y);
                let high = b.binary_with(BinaryOp::Shr, both, 52);
                let large = b.compare_with(CompareOp::Ne, high, 0);
                let large = self.running(large);
                let is_large = any(&mut self.b, large);
                either(&mut self.b, is_large, |b, is_large| {
                    b.function[b.block].cold = is_large;
                    let quotient = match is_large {
                        true => b.binary(BinaryOp::DivUnchecked, x, y),
                        false => divide_small(b, x, y),
                    };
                    [quotient][..].into()
                })[0]
            }
            _ => return b.binary(kind, x, y),
        };
        if !is_remainder {
            return quotient;
        }
        let whole = self.b.binary(BinaryOp::Mul, quotient, y);
        self.b.binary(BinaryOp::Sub, x, whole)
    }
}

fn divide_small(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    let scalar = b.function.scalar(x);
    let [x, y] = [x, y].map(|whole| {
        let raised = b.binary_with(BinaryOp::Or, whole, TWO_TO_52);
        let raised = b.bitcast(raised, Scalar::F64);
        b.binary_with(BinaryOp::Sub, raised, TWO_TO_52)
    });
    let quotient = b.binary(BinaryOp::Div, x, y);
    let quotient = b.unary(UnaryOp::Floor, quotient);
    let raised = b.binary_with(BinaryOp::Add, quotient, TWO_TO_52);
    let raised = b.bitcast(raised, scalar);
    b.binary_with(BinaryOp::Xor, raised, TWO_TO_52)
}
