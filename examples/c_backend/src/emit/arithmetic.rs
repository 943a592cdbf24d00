//! Arithmetic as C expressions that mean what `ir::eval` says, and are never undefined.
//!
//! An expression may be wider than its result. Assigning it drops the high bits, as GCC and Clang promise for signed
//! types too.

use trilby::ir::{BinaryOp, Bits, CompareOp, Function, OpData, OpKind, Scalar, UnaryOp};

/// The expression for `op`, whose operands are named `x`, if it is arithmetic.
pub fn op(function: &Function, op: &OpData, x: &[String]) -> Option<String> {
    let from = || function.scalar(op.operands[0]);
    let to = || function.scalar(op.results[0]);
    Some(match op.kind {
        OpKind::Const(bits) => constant(to(), bits),
        OpKind::Unary(kind) => unary(kind, to(), &x[0]),
        OpKind::Binary(kind) => binary(kind, to(), &x[0], &x[1]),
        OpKind::Compare(kind) => format!("{} {} {}", x[0], comparison(kind), x[1]),
        OpKind::MulAdd => libm("fma", to(), &x.join(", ")),
        OpKind::Cast => cast(from(), to(), &x[0]),
        OpKind::Bitcast => format!("BITCAST({}, {}, {})", from(), to(), x[0]),
        _ => return None,
    })
}

fn constant(scalar: Scalar, bits: Bits) -> String {
    match u64::try_from(bits) {
        _ if scalar.is_float() => format!("BITCAST({}, {scalar}, {bits:#x}u)", scalar.unsigned()),
        Ok(bits) => format!("{bits}u"),
        // C has no literal of 128 bits.
        Err(_) => format!("((u128){:#x}u << 64 | {:#x}u)", bits >> 64, bits as u64),
    }
}

fn unary(op: UnaryOp, scalar: Scalar, x: &str) -> String {
    let on_bits = |function| format!("{function}(({}){x}, {})", scalar.unsigned(), scalar.bits());
    match op {
        UnaryOp::Neg => format!("-{}", wrapping(scalar, x)),
        UnaryOp::Not if scalar == Scalar::Bool => format!("!{x}"),
        UnaryOp::Not => format!("~{x}"),
        UnaryOp::Abs => libm("fabs", scalar, x),
        UnaryOp::Sqrt => libm("sqrt", scalar, x),
        UnaryOp::Floor => libm("floor", scalar, x),
        UnaryOp::Ceil => libm("ceil", scalar, x),
        UnaryOp::Trunc => libm("trunc", scalar, x),
        UnaryOp::RoundEven => libm("nearbyint", scalar, x),
        UnaryOp::CountOnes => on_bits("count_ones"),
        UnaryOp::LeadingZeros => on_bits("leading_zeros"),
        UnaryOp::TrailingZeros => on_bits("trailing_zeros"),
        UnaryOp::ReverseBits => on_bits("reverse_bits"),
    }
}

pub fn binary(op: BinaryOp, scalar: Scalar, a: &str, b: &str) -> String {
    use BinaryOp::*;
    let wrapped = |sign| format!("{} {sign} {b}", wrapping(scalar, a));
    let count = format!("({b} & {})", scalar.bits() - 1);
    match op {
        Add | AddSmall => wrapped('+'),
        Sub | SubSmall => wrapped('-'),
        Mul | MulSmall => wrapped('*'),
        // An entry has checked an integer division's operands by now.
        Div | DivUnchecked => format!("{a} / {b}"),
        Rem | RemUnchecked => format!("{a} % {b}"),
        And => format!("{a} & {b}"),
        Or => format!("{a} | {b}"),
        Xor => format!("{a} ^ {b}"),
        Shl => format!("{} << {count}", wrapping(scalar, a)),
        Shr => format!("{a} >> {count}"),
        Min if scalar.is_float() => format!("FLOAT_MIN({a}, {b})"),
        Max if scalar.is_float() => format!("FLOAT_MAX({a}, {b})"),
        Min => format!("{b} < {a} ? {b} : {a}"),
        Max => format!("{b} > {a} ? {b} : {a}"),
    }
}

/// `x` in a type whose arithmetic cannot overflow. C would promote `u8` and `u16` to `int`, which can.
fn wrapping(scalar: Scalar, x: &str) -> String {
    match scalar {
        Scalar::F32 | Scalar::F64 | Scalar::U32 | Scalar::U64 | Scalar::U128 => x.into(),
        _ => format!("(u{}){x}", scalar.bits().max(32)),
    }
}

fn comparison(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "==",
        CompareOp::Ne => "!=",
        CompareOp::Lt => "<",
        CompareOp::Le => "<=",
        CompareOp::Gt => ">",
        CompareOp::Ge => ">=",
    }
}

fn cast(from: Scalar, to: Scalar, x: &str) -> String {
    if from.is_float() && !to.is_float() {
        // C leaves NaN and whatever is out of range undefined. Rust gives zero, and saturates.
        let limit = format!("0x1p{}", to.bits() - u32::from(to.is_signed()));
        let floor = if to.is_signed() { format!("-{limit}") } else { "0".into() };
        let [least, greatest] = [to.min_value(), to.max_value()].map(|bits| constant(to, bits));
        let within = format!("({}){x}", if to == Scalar::Bool { Scalar::U8 } else { to });
        format!(
            "{x} != {x} ? 0 : {x} <= {floor} ? {least} : {x} >= {limit} ? {greatest} : {within}"
        )
    } else if to == Scalar::Bool {
        format!("{x} & 1")
    } else {
        format!("({to}){x}")
    }
}

/// A call of one of the C library's functions that IEEE 754 defines exactly.
fn libm(function: &str, scalar: Scalar, arguments: &str) -> String {
    format!("__builtin_{function}{}({arguments})", if scalar == Scalar::F32 { "f" } else { "" })
}
