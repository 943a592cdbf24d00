//! Algebraic simplification (instruction combining) of scalars: puts constants last, gathers those of a sum, and removes
//! the steps that undo each other. A float keeps its bits, unless it is a NaN.

use trilby_ir::*;

use crate::{
    analysis::{loops::displaced, ranges::opposite},
    rewrite::{self, Outcome},
};

pub(crate) fn run(function: &mut Function) -> bool {
    rewrite::each_op(function, |b, op| {
        let op = &b.function[op];
        let Some(scalar) = op.operands.last().and_then(|&last| b.function.ty(last).as_scalar())
        else {
            return Outcome::Keep;
        };
        let simpler = match (&op.kind, &op.operands[..]) {
            (&OpKind::Binary(kind), &[x, y]) if scalar.is_float() => float(b, kind, x, y),
            (&OpKind::Binary(kind), &[x, y]) => integer(b, kind, x, y),
            (&OpKind::Compare(kind), &[x, y]) if !scalar.is_float() => comparison(b, kind, x, y),
            (OpKind::Unary(UnaryOp::Not), &[x]) => negation(b, x),
            (OpKind::Select, &[condition, x, y]) => choice(b, condition, x, y),
            _ => None,
        };
        simpler.map_or(Outcome::Keep, Outcome::Replace)
    })
}

/// The kind and the operands of the op that gives `value`.
fn parts(function: &Function, value: Value) -> Option<(&OpKind, &[Value])> {
    function.definition(value).map(|op| (&op.kind, &op.operands[..]))
}

fn float(b: &mut Builder<'_>, kind: BinaryOp, x: Value, y: Value) -> Option<Value> {
    use BinaryOp::*;
    let scalar = b.function.scalar(x);
    let number = |value| {
        Some(f64::from_bits(eval::cast(scalar, Scalar::F64, b.function.constant(value)?) as u64))
    };
    let (x, by) = match number(y) {
        Some(by) => (x, by),
        None => (y, number(x).filter(|_| matches!(kind, Add | Mul))?),
    };
    match kind {
        Mul | Div if by == 1.0 => Some(x),
        Mul | Div if by == -1.0 => Some(b.unary(UnaryOp::Neg, x)),
        Add if by == 0.0 && by.is_sign_negative() => Some(x),
        Sub if by == 0.0 && by.is_sign_positive() => Some(x),
        // The reciprocal of such a power of two is exact in either width.
        Div if by.to_bits() << 12 == 0 && (1e-30..1e30).contains(&by.abs()) => Some(b.binary_with(
            Mul,
            x,
            eval::cast(Scalar::F64, scalar, by.recip().to_bits().into()),
        )),
        _ => None,
    }
}

fn integer(b: &mut Builder<'_>, kind: BinaryOp, x: Value, y: Value) -> Option<Value> {
    use BinaryOp::*;
    let (function, scalar) = (&*b.function, b.function.scalar(x));
    let (left, right) = (function.constant(x), function.constant(y));
    match (kind, parts(function, x), right) {
        (_, _, None) if left.is_some() && kind.commutes() => Some(b.binary(kind, y, x)),
        (Sub | SubSmall | Xor, ..) if x == y => Some(b.constant(scalar, 0)),
        (And | Or | Min | Max, ..) if x == y => Some(x),
        (Min | Max, _, Some(bound))
            if scalar.is_integer() && [scalar.min_value(), scalar.max_value()].contains(&bound) =>
        {
            Some(if (kind == Min) == (bound == scalar.max_value()) { x } else { y })
        }
        (RemUnchecked, _, Some(1)) => Some(b.constant(scalar, 0)),
        (Sub | SubSmall, Some((OpKind::Binary(Add | AddSmall), &[p, q])), _)
            if p == y || q == y =>
        {
            Some(if p == y { q } else { p })
        }
        (Add | AddSmall, Some((OpKind::Binary(Sub | SubSmall), &[p, q])), _) if q == y => Some(p),
        (Add | AddSmall | Sub | SubSmall, Some((&OpKind::Binary(inner), _)), Some(by)) => {
            let (base, first) = displaced(function, x);
            let sum = if matches!(kind, Add | AddSmall) {
                first.wrapping_add(by)
            } else {
                first.wrapping_sub(by)
            };
            let is_small = [kind, inner].iter().all(|kind| matches!(kind, AddSmall | SubSmall));
            (base != x).then(|| match (is_small, scalar.sign_extend(scalar.truncate(sum)) < 0) {
                (true, true) => b.binary_with(SubSmall, base, sum.wrapping_neg()),
                (true, false) => b.binary_with(AddSmall, base, sum),
                (false, _) => b.binary_with(Add, base, sum),
            })
        }
        // A sum has the same bits whether it is signed or not.
        (Add | AddSmall, Some((OpKind::Cast, &[other])), Some(by))
            if function.scalar(other) != scalar
                && function.scalar(other).unsigned() == scalar
                && let (base, first) = displaced(function, other)
                && base != other =>
        {
            let base = b.cast(base, scalar);
            Some(b.binary_with(Add, base, first.wrapping_add(by)))
        }
        (Mul, Some((OpKind::Binary(Mul), &[base, first])), Some(by)) => {
            let product = function.constant(first)?.wrapping_mul(by);
            Some(b.binary_with(Mul, base, product))
        }
        _ => None,
    }
}

fn comparison(b: &mut Builder<'_>, kind: CompareOp, x: Value, y: Value) -> Option<Value> {
    let (function, scalar) = (&*b.function, b.function.scalar(x));
    if function.constant(x).is_some() && function.constant(y).is_none() {
        return Some(b.compare(mirrored(kind), y, x));
    }
    if x == y {
        return Some(b.constant(Scalar::Bool, eval::compare(kind, scalar, 0, 0).into()));
    }
    let bound = function.constant(y)?;
    let holds = |bits| eval::compare(kind, scalar, bits, bound);
    if scalar == Scalar::Bool && holds(0) != holds(1) {
        return Some(if holds(1) { x } else { b.unary(UnaryOp::Not, x) });
    }
    // As after a `cmp`, whose `Ordering` is tested at once.
    if let Some((OpKind::Select, &[condition, p, q])) = parts(function, x)
        && [p, q].iter().filter(|&&arm| function.constant(arm).is_some()).count()
            > usize::from(scalar.bits() > 8)
    {
        let [p, q] = [p, q].map(|arm| b.compare(kind, arm, y));
        return Some(b.select(condition, p, q));
    }
    let is_order = scalar.is_integer() && !matches!(kind, CompareOp::Eq | CompareOp::Ne);
    let (least, most) = match parts(function, x) {
        Some((OpKind::Binary(BinaryOp::AddSmall), &[_, by])) => {
            (function.constant(by).unwrap_or(0), scalar.unsigned().max_value() / 2)
        }
        _ => (scalar.min_value(), scalar.max_value()),
    };
    let truth = is_order.then(|| holds(least))?;
    (truth == holds(most)).then(|| b.constant(Scalar::Bool, truth.into()))
}

/// The comparison that holds of `b` and `a` when `kind` holds of `a` and `b`.
pub(crate) fn mirrored(kind: CompareOp) -> CompareOp {
    use CompareOp::*;
    match kind {
        Eq | Ne => kind,
        Lt => Gt,
        Le => Ge,
        Gt => Lt,
        Ge => Le,
    }
}

fn negation(b: &mut Builder<'_>, x: Value) -> Option<Value> {
    match parts(b.function, x)? {
        (OpKind::Unary(UnaryOp::Not), &[original]) => Some(original),
        (&OpKind::Compare(kind), &[p, q]) if !b.function.scalar(p).is_float() => {
            Some(b.compare(opposite(kind), p, q))
        }
        _ => None,
    }
}

fn choice(b: &mut Builder<'_>, condition: Value, x: Value, y: Value) -> Option<Value> {
    let (function, scalar) = (&*b.function, b.function.scalar(x));
    match (parts(function, condition), function.constant(x), function.constant(y)) {
        (Some((OpKind::Unary(UnaryOp::Not), &[opposite])), ..) => Some(b.select(opposite, y, x)),
        (_, _, Some(0)) if scalar == Scalar::Bool => Some(b.binary(BinaryOp::And, condition, x)),
        (_, Some(1), _) if scalar == Scalar::Bool => Some(b.binary(BinaryOp::Or, condition, y)),
        (_, Some(0), _) | (_, _, Some(1)) if scalar == Scalar::Bool => {
            let (is_or, fails) =
                (function.constant(x) != Some(0), b.unary(UnaryOp::Not, condition));
            Some(if is_or {
                b.binary(BinaryOp::Or, fails, x)
            } else {
                b.binary(BinaryOp::And, fails, y)
            })
        }
        // The length of `0..x`.
        (Some((&OpKind::Compare(kind), &[tested, zero])), _, Some(0)) => {
            let is_nonzero = kind == CompareOp::Ne || kind == CompareOp::Gt && !scalar.is_signed();
            (tested == x && function.constant(zero) == Some(0) && is_nonzero && scalar.is_integer())
                .then_some(x)
        }
        _ => None,
    }
}
