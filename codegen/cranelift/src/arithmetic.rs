//! Arithmetic in Cranelift's IR, with the evaluator's results. A `bool` is a byte that is 0 or 1.

use cranelift_codegen::ir::{
    AbiParam, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, Type, Value,
    condcodes::{FloatCC, IntCC},
    immediates::{Ieee32, Ieee64},
    types::*,
};
use cranelift_frontend::FunctionBuilder;
use trilby_ir::{BinaryOp, Bits, CompareOp, OpKind, Scalar, UnaryOp, eval};

use crate::packed;

type Builder<'a> = FunctionBuilder<'a>;

pub(crate) fn scalar_type(scalar: Scalar) -> Type {
    match scalar {
        Scalar::F32 => F32,
        Scalar::F64 => F64,
        _ => Type::int_with_byte_size(scalar.size() as u16).expect("every size is a power of two"),
    }
}

/// The result of an op, given the types of its first operand and its result, if it is arithmetic.
pub(crate) fn op(
    b: &mut Builder<'_>,
    kind: &OpKind,
    [from, to]: [Scalar; 2],
    x: &[Value],
) -> Option<Value> {
    Some(match *kind {
        OpKind::Const(bits) => constant(b, to, bits),
        OpKind::Undefined => constant(b, to, 0),
        OpKind::Unary(op) => unary(b, op, from, x[0]),
        OpKind::Binary(op) => binary(b, op, from, x[0], x[1]),
        OpKind::Compare(op) => compare(b, op, from, x[0], x[1]),
        OpKind::MulAdd => b.ins().fma(x[0], x[1], x[2]),
        OpKind::Cast => cast(b, from, to, x[0]),
        OpKind::Bitcast => bitcast(b, to, x[0]),
        OpKind::Select => select(b, x[0], x[1], x[2]),
        _ => return None,
    })
}

pub(crate) fn constant(b: &mut Builder<'_>, scalar: Scalar, bits: Bits) -> Value {
    match scalar_type(scalar) {
        F32 => b.ins().f32const(Ieee32::with_bits(bits as u32)),
        F64 => b.ins().f64const(Ieee64::with_bits(bits as u64)),
        I128 => {
            let [low, high] = [bits, bits >> 64].map(|half| b.ins().iconst(I64, half as i64));
            b.ins().iconcat(low, high)
        }
        ty => b.ins().iconst(ty, bits as i64),
    }
}

pub(crate) fn unary(b: &mut Builder<'_>, op: UnaryOp, scalar: Scalar, x: Value) -> Value {
    match op {
        UnaryOp::Neg if scalar.is_float() => b.ins().fneg(x),
        UnaryOp::Neg => b.ins().ineg(x),
        UnaryOp::Not if scalar == Scalar::Bool => {
            let zero = constant(b, scalar, 0);
            b.ins().icmp(IntCC::Equal, x, zero)
        }
        UnaryOp::Not => b.ins().bnot(x),
        UnaryOp::Abs => b.ins().fabs(x),
        UnaryOp::Sqrt => b.ins().sqrt(x),
        UnaryOp::Floor => b.ins().floor(x),
        UnaryOp::Ceil => b.ins().ceil(x),
        UnaryOp::Trunc => b.ins().trunc(x),
        UnaryOp::RoundEven => b.ins().nearest(x),
        UnaryOp::CountOnes => b.ins().popcnt(x),
        UnaryOp::LeadingZeros => b.ins().clz(x),
        UnaryOp::TrailingZeros => b.ins().ctz(x),
        UnaryOp::ReverseBits => b.ins().bitrev(x),
    }
}

pub(crate) fn binary(
    b: &mut Builder<'_>,
    op: BinaryOp,
    scalar: Scalar,
    x: Value,
    y: Value,
) -> Value {
    use BinaryOp::*;
    let (float, signed) = (scalar.is_float(), scalar.is_signed());
    match op {
        Add if float => b.ins().fadd(x, y),
        Sub if float => b.ins().fsub(x, y),
        Mul if float => b.ins().fmul(x, y),
        Div if float => b.ins().fdiv(x, y),
        Add | AddSmall => b.ins().iadd(x, y),
        Sub | SubSmall => b.ins().isub(x, y),
        Mul | MulSmall => b.ins().imul(x, y),
        Div | DivUnchecked if scalar.bits() == 128 => divide_wide(b, signed, x, y),
        Div | DivUnchecked if signed => b.ins().sdiv(x, y),
        Div | DivUnchecked => b.ins().udiv(x, y),
        Rem | RemUnchecked if scalar.bits() == 128 => {
            let quotient = binary(b, Div, scalar, x, y);
            let whole = b.ins().imul(quotient, y);
            b.ins().isub(x, whole)
        }
        Rem | RemUnchecked if signed => b.ins().srem(x, y),
        Rem | RemUnchecked => b.ins().urem(x, y),
        And => b.ins().band(x, y),
        Or => b.ins().bor(x, y),
        Xor => b.ins().bxor(x, y),
        Shl | Shr => {
            let count = resize(b, y, I32, false);
            match op {
                Shl => b.ins().ishl(x, count),
                _ if signed => b.ins().sshr(x, count),
                _ => b.ins().ushr(x, count),
            }
        }
        // On scalars Cranelift would branch.
        Min | Max if float => {
            let lanes = if scalar == Scalar::F32 { F32X4 } else { F64X2 };
            let [x, y] = [x, y].map(|value| b.ins().splat(lanes, value));
            let all = packed::extreme(b, op, scalar, x, y);
            b.ins().extractlane(all, 0)
        }
        Min | Max => {
            let keep =
                compare(b, if op == Min { CompareOp::Lt } else { CompareOp::Gt }, scalar, x, y);
            select(b, keep, x, y)
        }
    }
}

pub(crate) fn compare(
    b: &mut Builder<'_>,
    op: CompareOp,
    scalar: Scalar,
    x: Value,
    y: Value,
) -> Value {
    let (float, signed) = match op {
        CompareOp::Eq => (FloatCC::Equal, IntCC::Equal),
        CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
        CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
        CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
        CompareOp::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
        CompareOp::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
    };
    if scalar.is_float() {
        return b.ins().fcmp(float, x, y);
    }
    b.ins().icmp(if scalar.is_signed() { signed } else { signed.unsigned() }, x, y)
}

pub(crate) fn cast(b: &mut Builder<'_>, from: Scalar, to: Scalar, x: Value) -> Value {
    let ty = scalar_type(to);
    match (from.is_float(), to.is_float()) {
        _ if from == to => x,
        (false, false) => resize(b, x, ty, from.is_signed()),
        (true, true) if to == Scalar::F64 => b.ins().fpromote(ty, x),
        (true, true) => b.ins().fdemote(ty, x),
        (false, true) if from == Scalar::U64 => b.ins().fcvt_from_uint(ty, x),
        (false, true) => {
            let wide = resize(b, x, I64, from.is_signed());
            b.ins().fcvt_from_sint(ty, wide)
        }
        (true, false) if to.bits() < 32 => {
            let wide = b.ins().fcvt_to_sint_sat(I32, x);
            let [min, max] = [to.min_value(), to.max_value()]
                .map(|limit| constant(b, Scalar::I32, eval::cast(to, Scalar::I32, limit)));
            let raised = b.ins().smax(wide, min);
            let clamped = b.ins().smin(raised, max);
            b.ins().ireduce(ty, clamped)
        }
        (true, false) if to.is_signed() => b.ins().fcvt_to_sint_sat(ty, x),
        (true, false) => b.ins().fcvt_to_uint_sat(ty, x),
    }
}

/// Cranelift would turn a 128-bit select into a `min`, `max` or `abs` that it cannot compile, so
/// that one is done by halves.
fn select(b: &mut Builder<'_>, condition: Value, x: Value, y: Value) -> Value {
    if b.func.dfg.value_type(x) != I128 {
        return b.ins().select(condition, x, y);
    }
    let (x, y) = (b.ins().isplit(x), b.ins().isplit(y));
    let [low, high] = [(x.0, y.0), (x.1, y.1)].map(|(x, y)| b.ins().select(condition, x, y));
    b.ins().iconcat(low, high)
}

pub(crate) fn bitcast(b: &mut Builder<'_>, to: Scalar, x: Value) -> Value {
    reinterpret(b, scalar_type(to), x)
}

pub(crate) fn to_integer(b: &mut Builder<'_>, x: Value) -> Value {
    reinterpret(b, b.func.dfg.value_type(x).as_int(), x)
}

fn reinterpret(b: &mut Builder<'_>, ty: Type, x: Value) -> Value {
    if b.func.dfg.value_type(x) == ty { x } else { b.ins().bitcast(ty, MemFlagsData::new(), x) }
}

fn resize(b: &mut Builder<'_>, x: Value, ty: Type, signed: bool) -> Value {
    match b.func.dfg.value_type(x).bits().cmp(&ty.bits()) {
        std::cmp::Ordering::Equal => x,
        std::cmp::Ordering::Greater => b.ins().ireduce(ty, x),
        std::cmp::Ordering::Less if signed => b.ins().sextend(ty, x),
        std::cmp::Ordering::Less => b.ins().uextend(ty, x),
    }
}

/// Cranelift cannot divide 128-bit integers, so the code calls the evaluator.
fn divide_wide(b: &mut Builder<'_>, signed: bool, x: Value, y: Value) -> Value {
    extern "C" fn divide(signed: usize, [x, y]: &mut [Bits; 2]) {
        let scalar = if signed != 0 { Scalar::I128 } else { Scalar::U128 };
        *x = eval::binary(BinaryOp::Div, scalar, *x, *y).expect("the checks come first");
    }

    let slots = b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 32, 4));
    let slots = b.ins().stack_addr(I64, slots, 0);
    b.ins().store(MemFlagsData::trusted(), x, slots, 0);
    b.ins().store(MemFlagsData::trusted(), y, slots, 16);
    let mut signature = Signature::new(b.func.signature.call_conv);
    signature.params = vec![AbiParam::new(I64); 2];
    let signature = b.import_signature(signature);
    let signed = b.ins().iconst(I64, i64::from(signed));
    let callee = b.ins().iconst(I64, (divide as *const ()).expose_provenance() as i64);
    b.ins().call_indirect(signature, callee, &[signed, slots]);
    b.ins().load(I128, MemFlagsData::trusted(), slots, 0)
}
