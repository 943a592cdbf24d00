//! Strength reduction of addresses: takes the constant out of each index, and the multiple of a stride, so that
//! neighbouring accesses share the rest and differ by what an instruction can hold. Needs mapped pointers, in reverse
//! postorder.
//!
//! `p + 4 * ((k + 1) * n + j + 2)` becomes `(p + 4 * (k * n + j)) + 4 * n + 8`.

use trilby_ir::{BinaryOp::*, *};

use crate::rewrite::{self, Outcome};

/// How far into an index constants are looked for.
const MAX_DEPTH: u32 = 10;
/// The most that is taken out of a 32-bit index, so that what is left of a small one fits 32 bits.
const MAX_NARROW: u64 = 1 << 30;

pub(crate) fn run(function: &mut Function) {
    rewrite::each_op(function, |b, op| {
        let (OpKind::Offset, &[pointer, bytes]) =
            (&b.function[op].kind, &b.function[op].operands[..])
        else {
            return Outcome::Keep;
        };
        let ((mut base, before), sum) = (parts(b.function, pointer), Sum::of(b, bytes, MAX_DEPTH));
        if base == pointer && (sum.rest == Some(bytes) || b.function.constant(bytes).is_some()) {
            return Outcome::Keep;
        }
        let stride = sum.stride.map(|(stride, times)| b.binary_with(Mul, stride, times as Bits));
        let constant = b.u64(before.wrapping_add(sum.constant) as u64);
        for bytes in sum.rest.into_iter().chain(stride).chain([constant]) {
            base = b.offset(base, bytes);
        }
        Outcome::Replace(base)
    });
    // What was rebuilt wraps, and is shared only with arithmetic that does.
    for op in function.all_ops() {
        function[op].kind = rewrite::wrapping(&function[op].kind);
    }
}

/// `pointer` as another one plus a constant number of bytes.
pub(crate) fn parts(function: &Function, pointer: Value) -> (Value, i64) {
    let offset = function.definition(pointer).filter(|op| op.kind == OpKind::Offset);
    let parts =
        offset.and_then(|op| Some((op.operands[0], function.constant(op.operands[1])? as i64)));
    parts.unwrap_or((pointer, 0))
}

/// An integer as the sum of three terms. With 64 bits all of them wrap. With 32 the sum is exact, and only the constant
/// can be negative.
#[derive(Clone, Copy)]
struct Sum {
    rest: Option<Value>,
    /// A value, and how many times it counts.
    stride: Option<(Value, i64)>,
    constant: i64,
}

impl Sum {
    fn of(b: &mut Builder<'_>, value: Value, depth: u32) -> Self {
        if let Some(bits) = b.function.constant(value) {
            return Self { rest: None, stride: None, constant: bits as i64 };
        }
        let is_wide = b.function.scalar(value).bits() == 64;
        let is_exact = |sum: &Self| {
            sum.constant.unsigned_abs() < MAX_NARROW
                && sum.stride.is_none_or(|(_, times)| (1..MAX_NARROW as i64).contains(&times))
        };
        let sum = depth.checked_sub(1).and_then(|depth| Self::of_op(b, value, is_wide, depth));
        sum.and_then(Self::split).filter(|sum| is_wide || is_exact(sum)).unwrap_or(Self {
            rest: Some(value),
            stride: None,
            constant: 0,
        })
    }

    /// Itself, if anything has been taken out.
    fn split(self) -> Option<Self> {
        (self.constant != 0 || self.stride.is_some()).then_some(self)
    }

    fn of_op(b: &mut Builder<'_>, value: Value, is_wide: bool, depth: u32) -> Option<Self> {
        let OpData { kind, operands, .. } = b.function.definition(value)?.clone();
        let kind = match kind {
            OpKind::Cast if is_wide && matches!(b.function.scalar(operands[0]), Scalar::U32) => {
                let (narrow, to) =
                    (Self::of(b, operands[0], depth).split()?, b.function.scalar(value));
                let stride = narrow.stride.map(|(stride, times)| (b.cast(stride, to), times));
                return Some(Self { rest: narrow.rest.map(|it| b.cast(it, to)), stride, ..narrow });
            }
            OpKind::Binary(AddSmall | SubSmall | MulSmall) => rewrite::wrapping(&kind),
            // Two small numbers cannot wrap.
            OpKind::Binary(Add) if operands.iter().all(|&it| rewrite::is_small(b.function, it)) => {
                kind
            }
            _ if is_wide => kind,
            _ => return None,
        };
        let (OpKind::Binary(kind), &[x, y]) = (kind, &operands[..]) else { return None };
        match (kind, b.function.constant(y).map(|bits| bits as i64)) {
            (Add, _) => {
                let [x, y] = [x, y].map(|operand| Self::of(b, operand, depth));
                x.split().or(y.split())?;
                let rest = x.rest.into_iter().chain(y.rest).reduce(|x, y| b.binary(Add, x, y));
                let constant = x.constant.wrapping_add(y.constant);
                (x.stride.is_none() || y.stride.is_none()).then_some(Self {
                    rest,
                    stride: x.stride.or(y.stride),
                    constant,
                })
            }
            (Sub, Some(by)) => {
                let x = Self::of(b, x, depth);
                Some(Self { constant: x.constant.wrapping_sub(by), ..x })
            }
            (Mul, Some(by)) => Some(Self::of(b, x, depth).split()?.times(b, by)),
            (Shl, Some(count)) => Some(Self::of(b, x, depth).split()?.times(b, 1 << (count & 63))),
            (Mul, None) => [(x, y), (y, x)].into_iter().find_map(|(count, stride)| {
                let Self { rest, stride: None, constant: times @ 1.. } = Self::of(b, count, depth)
                else {
                    return None;
                };
                let rest = rest.map(|rest| b.binary(Mul, rest, stride));
                Some(Self { rest, stride: Some((stride, times)), constant: 0 })
            }),
            _ => None,
        }
    }

    fn times(self, b: &mut Builder<'_>, by: i64) -> Self {
        Self {
            rest: self.rest.map(|rest| b.binary_with(Mul, rest, by as Bits)),
            stride: self.stride.map(|(stride, times)| (stride, times.wrapping_mul(by))),
            constant: self.constant.wrapping_mul(by),
        }
    }
}
