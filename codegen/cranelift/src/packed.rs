//! The arithmetic that Cranelift can do on whole registers, with the evaluator's results.

use cranelift_codegen::ir::{self as cl, InstBuilder, condcodes::FloatCC, types::*};
use cranelift_frontend::FunctionBuilder;
use trilby_ir::{BinaryOp, CompareOp, OpKind, Scalar, UnaryOp};

use crate::{
    arithmetic,
    vector::{Form, Parts, reinterpret, shuffle},
};

type Builder<'a> = FunctionBuilder<'a>;

/// The result of an op whose first operand has the form `from`, if it has an instruction. `count` is
/// its second operand as a scalar, if all lanes of that are the same.
pub(crate) fn op(
    b: &mut Builder<'_>,
    kind: &OpKind,
    [from, to]: [Form; 2],
    x: &[Parts],
    count: Option<cl::Value>,
) -> Option<Parts> {
    use BinaryOp::*;
    (from.is_packed() && to.is_packed()).then_some(())?;
    let scalar = from.scalar;
    let mut each = |part: &dyn Fn(&mut Builder<'_>, &[cl::Value]) -> cl::Value| {
        let own = |number| part(b, &x.iter().map(|parts| parts[number]).collect::<Parts>());
        (0..from.count).map(own).collect::<Parts>()
    };
    Some(match *kind {
        OpKind::Unary(UnaryOp::Not) => each(&|b, x| b.ins().bnot(x[0])),
        OpKind::Unary(op) if scalar.is_float() || op == UnaryOp::Neg => {
            each(&|b, x| arithmetic::unary(b, op, scalar, x[0]))
        }
        OpKind::Binary(op @ (Shl | Shr)) => {
            let count = count?;
            each(&|b, x| arithmetic::binary(b, op, scalar, x[0], count))
        }
        OpKind::Binary(op @ (Min | Max)) => each(&|b, x| extreme(b, op, scalar, x[0], x[1])),
        OpKind::Binary(DivUnchecked | RemUnchecked) => return None,
        OpKind::Binary(op) => each(&|b, x| arithmetic::binary(b, op, scalar, x[0], x[1])),
        // x86's instruction overwrites its first factor, which a splat cannot spare.
        OpKind::MulAdd if x[0].windows(2).all(|pair| pair[0] == pair[1]) => {
            each(&|b, x| b.ins().fma(x[1], x[0], x[2]))
        }
        OpKind::MulAdd => each(&|b, x| b.ins().fma(x[0], x[1], x[2])),
        OpKind::Bitcast => each(&|b, x| reinterpret(b, to.part, x[0])),
        OpKind::Compare(op) if scalar != Scalar::Bool => {
            let masks = each(&|b, x| arithmetic::compare(b, op, scalar, x[0], x[1]));
            if from.count == to.count { masks } else { narrow(b, &masks) }
        }
        OpKind::Select => {
            let masks = if from.count == to.count { x[0].clone() } else { widen(b, &x[0], true) };
            (0..to.count).map(|part| select(b, masks[part], x[1][part], x[2][part])).collect()
        }
        OpKind::Cast => return cast(b, from, to, &x[0]),
        _ => return None,
    })
}

fn select(b: &mut Builder<'_>, mask: cl::Value, x: cl::Value, y: cl::Value) -> cl::Value {
    let mask = reinterpret(b, b.func.dfg.value_type(x), mask);
    b.ins().bitselect(mask, x, y)
}

pub(crate) fn extreme(
    b: &mut Builder<'_>,
    op: BinaryOp,
    scalar: Scalar,
    x: cl::Value,
    y: cl::Value,
) -> cl::Value {
    if !scalar.is_float() {
        let order = if op == BinaryOp::Min { CompareOp::Lt } else { CompareOp::Gt };
        let keeps = arithmetic::compare(b, order, scalar, x, y);
        return select(b, keeps, x, y);
    }
    // Cranelift has one instruction for this choice, and many for its own `fmin`.
    let (less, greater) = if op == BinaryOp::Min { (y, x) } else { (x, y) };
    let beats = b.ins().fcmp(FloatCC::LessThan, less, greater);
    let better = select(b, beats, y, x);
    let is_nan = b.ins().fcmp(FloatCC::Unordered, x, x);
    let better = select(b, is_nan, y, better);
    // Equal numbers differ at most in the sign of a zero.
    let test = if op == BinaryOp::Min { FloatCC::Equal } else { FloatCC::NotEqual };
    let mask = b.ins().fcmp(test, x, y);
    let mask = reinterpret(b, b.func.dfg.value_type(x), mask);
    if op == BinaryOp::Min {
        let sign = b.ins().band(mask, y);
        b.ins().bor(better, sign)
    } else {
        let sign = b.ins().bor(mask, y);
        b.ins().band(better, sign)
    }
}

fn cast(b: &mut Builder<'_>, from: Form, to: Form, x: &[cl::Value]) -> Option<Parts> {
    use Scalar::{Bool, F32, F64, I32, U32};
    let mut each = |part: fn(&mut Builder<'_>, cl::Value) -> cl::Value| {
        x.iter().map(|&x| part(b, x)).collect::<Parts>()
    };
    Some(match (from.scalar, to.scalar) {
        (Bool, _) => {
            let ones = each(|b, x| b.ins().ineg(x));
            if from.count == to.count { ones } else { widen(b, &ones, false) }
        }
        (I32, F32) => each(|b, x| b.ins().fcvt_from_sint(F32X4, x)),
        (U32, F32) => each(|b, x| b.ins().fcvt_from_uint(F32X4, x)),
        (F32, I32) => each(|b, x| b.ins().fcvt_to_sint_sat(I32X4, x)),
        (F32, U32) => each(|b, x| b.ins().fcvt_to_uint_sat(I32X4, x)),
        (F32, F64) => {
            let halves = |&x: &cl::Value| {
                let high = shuffle(b, x, x, [2, 3, 2, 3]);
                [x, reinterpret(b, F32X4, high)].map(|half| b.ins().fvpromote_low(half))
            };
            x.iter().flat_map(halves).collect()
        }
        (F64, F32) => {
            let halves = each(|b, x| b.ins().fvdemote(x));
            let whole = |pair: &[cl::Value]| {
                let both = shuffle(b, pair[0], pair[1], [0, 1, 0, 1]);
                reinterpret(b, F32X4, both)
            };
            halves.chunks(2).map(whole).collect()
        }
        (a, z) if a.is_float() || z.is_float() => return None,
        (a, _) if from.count < to.count => widen(b, x, a.is_signed()),
        _ if from.count > to.count => narrow(b, x),
        _ => x.into(),
    })
}

/// The low halves of 64-bit lanes.
fn narrow(b: &mut Builder<'_>, x: &[cl::Value]) -> Parts {
    let whole = |pair: &[cl::Value]| {
        let both = shuffle(b, pair[0], pair[1], [0, 2, 0, 2]);
        reinterpret(b, I32X4, both)
    };
    x.chunks(2).map(whole).collect()
}

fn widen(b: &mut Builder<'_>, x: &[cl::Value], is_signed: bool) -> Parts {
    let halves = |&x: &cl::Value| match is_signed {
        true => [b.ins().swiden_low(x), b.ins().swiden_high(x)],
        false => [b.ins().uwiden_low(x), b.ins().uwiden_high(x)],
    };
    x.iter().flat_map(halves).collect()
}
