//! The meaning of arithmetic, shared by the interpreter and the constant folder.

use std::cmp::Ordering;

use crate::{BinaryOp, Bits, Check, CompareOp, Function, OpData, OpKind, Scalar, UnaryOp, Value};

/// The result of `op` if it is arithmetic on scalars, given the bits of each operand.
#[inline]
pub fn arithmetic(
    function: &Function,
    op: &OpData,
    bits_of: impl Fn(Value) -> Bits,
) -> Option<Result<Bits, Check>> {
    let operand = |position: usize| bits_of(op.operands[position]);
    let scalar = || function.scalar(op.operands[0]);
    Some(Ok(match op.kind {
        OpKind::Const(bits) => bits,
        OpKind::Unary(kind) => unary(kind, scalar(), operand(0)),
        OpKind::Binary(kind) => return Some(binary(kind, scalar(), operand(0), operand(1))),
        OpKind::Compare(kind) => compare(kind, scalar(), operand(0), operand(1)).into(),
        OpKind::MulAdd => mul_add(scalar(), operand(0), operand(1), operand(2)),
        OpKind::Cast => cast(scalar(), function.scalar(op.results[0]), operand(0)),
        OpKind::Bitcast => operand(0),
        _ => return None,
    }))
}

/// Evaluates `$result` in the float type that `$scalar` names, with each `$x` read as one.
macro_rules! in_float {
    ($scalar:expr, [$($x:ident),*] $result:expr) => {
        if $scalar == Scalar::F32 {
            $(let $x = f32::from_bits($x as u32);)*
            Bits::from(f32::to_bits($result))
        } else {
            $(let $x = f64::from_bits($x as u64);)*
            Bits::from(f64::to_bits($result))
        }
    };
}

/// `op x`.
pub fn unary(op: UnaryOp, scalar: Scalar, x: Bits) -> Bits {
    let unused = 128 - scalar.bits();
    scalar.truncate(match op {
        UnaryOp::Neg if scalar.is_float() => in_float!(scalar, [x] - x),
        UnaryOp::Neg => x.wrapping_neg(),
        UnaryOp::Not => !x,
        UnaryOp::Abs => in_float!(scalar, [x] x.abs()),
        UnaryOp::Sqrt => in_float!(scalar, [x] x.sqrt()),
        UnaryOp::Floor => in_float!(scalar, [x] x.floor()),
        UnaryOp::Ceil => in_float!(scalar, [x] x.ceil()),
        UnaryOp::Trunc => in_float!(scalar, [x] x.trunc()),
        UnaryOp::RoundEven => in_float!(scalar, [x] x.round_ties_even()),
        UnaryOp::CountOnes => x.count_ones().into(),
        UnaryOp::LeadingZeros => (x.leading_zeros() - unused).into(),
        UnaryOp::TrailingZeros => x.trailing_zeros().min(scalar.bits()).into(),
        UnaryOp::ReverseBits => x.reverse_bits() >> unused,
    })
}

/// `a op b`, or the fault that it is. What an op takes as known is checked too.
pub fn binary(op: BinaryOp, scalar: Scalar, a: Bits, b: Bits) -> Result<Bits, Check> {
    let float = scalar.is_float();
    let count = b as u32 & (scalar.bits() - 1);
    Ok(scalar.truncate(match op {
        BinaryOp::Add if float => in_float!(scalar, [a, b] a + b),
        BinaryOp::Sub if float => in_float!(scalar, [a, b] a - b),
        BinaryOp::Mul if float => in_float!(scalar, [a, b] a * b),
        BinaryOp::Div if float => in_float!(scalar, [a, b] a / b),
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div | BinaryOp::DivUnchecked => divide(scalar, a, b)?.0,
        BinaryOp::Rem | BinaryOp::RemUnchecked => divide(scalar, a, b)?.1,
        BinaryOp::AddSmall => small(scalar, a, b, Bits::checked_add)?,
        BinaryOp::SubSmall => small(scalar, a, b, Bits::checked_sub)?,
        BinaryOp::MulSmall => small(scalar, a, b, Bits::checked_mul)?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr if scalar.is_signed() => (scalar.sign_extend(a) >> count) as Bits,
        BinaryOp::Shr => a >> count,
        BinaryOp::Min => extreme(Ordering::Less, scalar, a, b),
        BinaryOp::Max => extreme(Ordering::Greater, scalar, a, b),
    }))
}

fn small(
    scalar: Scalar,
    a: Bits,
    b: Bits,
    op: fn(Bits, Bits) -> Option<Bits>,
) -> Result<Bits, Check> {
    let result = op(a, b).filter(|result| (a | b | result) >> (scalar.bits() - 1) == 0);
    result.ok_or_else(|| Check::Panic("arithmetic that was known to be small is not".into()))
}

/// The quotient and the remainder.
fn divide(scalar: Scalar, a: Bits, b: Bits) -> Result<(Bits, Bits), Check> {
    let (signed_a, signed_b) = (scalar.sign_extend(a), scalar.sign_extend(b));
    if b == 0 {
        Err(Check::DivisionByZero)
    } else if !scalar.is_signed() {
        Ok((a / b, a % b))
    } else if a == scalar.min_value() && signed_b == -1 {
        Err(Check::DivisionOverflow)
    } else {
        Ok(((signed_a / signed_b) as Bits, (signed_a % signed_b) as Bits))
    }
}

/// Whichever of `a` and `b` lies to the `wanted` side of the other.
fn extreme(wanted: Ordering, scalar: Scalar, a: Bits, b: Bits) -> Bits {
    let take_b = if scalar.is_float() {
        let (a, b) = (widen(scalar, a), widen(scalar, b));
        a.is_nan() || (!b.is_nan() && b.total_cmp(&a) == wanted)
    } else {
        order(scalar, b, a) == Some(wanted)
    };
    if take_b { b } else { a }
}

/// `a op b`.
pub fn compare(op: CompareOp, scalar: Scalar, a: Bits, b: Bits) -> bool {
    let Some(order) = order(scalar, a, b) else { return op == CompareOp::Ne };
    match op {
        CompareOp::Eq => order.is_eq(),
        CompareOp::Ne => order.is_ne(),
        CompareOp::Lt => order.is_lt(),
        CompareOp::Le => order.is_le(),
        CompareOp::Gt => order.is_gt(),
        CompareOp::Ge => order.is_ge(),
    }
}

fn order(scalar: Scalar, a: Bits, b: Bits) -> Option<Ordering> {
    if scalar.is_float() {
        widen(scalar, a).partial_cmp(&widen(scalar, b))
    } else if scalar.is_signed() {
        Some(scalar.sign_extend(a).cmp(&scalar.sign_extend(b)))
    } else {
        Some(a.cmp(&b))
    }
}

/// `a * b + c` with one rounding.
pub fn mul_add(scalar: Scalar, a: Bits, b: Bits, c: Bits) -> Bits {
    in_float!(scalar, [a, b, c] a.mul_add(b, c))
}

/// `x as to`.
pub fn cast(from: Scalar, to: Scalar, x: Bits) -> Bits {
    to.truncate(match (from.is_float(), to.is_float()) {
        (true, true) => in_float!(to, [] widen(from, x) as _),
        (true, false) if to.is_signed() => {
            let (min, max) = (to.sign_extend(to.min_value()), to.max_value() as i128);
            (widen(from, x) as i128).clamp(min, max) as Bits
        }
        (true, false) => (widen(from, x) as Bits).min(to.max_value()),
        (false, true) if from.is_signed() => in_float!(to, [] from.sign_extend(x) as _),
        (false, true) => in_float!(to, [] x as _),
        (false, false) if from.is_signed() => from.sign_extend(x) as Bits,
        (false, false) => x,
    })
}

/// A float of either type as an `f64`, which holds it exactly.
fn widen(scalar: Scalar, x: Bits) -> f64 {
    if scalar == Scalar::F32 { f32::from_bits(x as u32).into() } else { f64::from_bits(x as u64) }
}
