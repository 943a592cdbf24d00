//! The conversions between integers and floats that the assembler would fold wrongly with their neighbours.

use trilby_ir::*;

/// Whether `op` negates a float that was an integer. If that is a test's 0 or 1, the assembler loses the sign of its zero.
pub(super) fn negates_an_integer(function: &Function, op: &OpData) -> bool {
    let source = |op: &OpData| op.operands.first().and_then(|&it| function.definition(it));
    let mut earlier = std::iter::successors(source(op), |it| source(it))
        .skip_while(|it| matches!(it.kind, OpKind::Unary(UnaryOp::Abs | UnaryOp::Neg)));
    op.kind == OpKind::Unary(UnaryOp::Neg)
        && earlier.next().is_some_and(|it| {
            it.kind == OpKind::Cast && !function.scalar(it.operands[0]).is_float()
        })
}

/// Whether a cast is from `f32` to an unsigned integer of a word or less.
pub(super) fn is_to_unsigned(from: Scalar, to: Scalar) -> bool {
    from == Scalar::F32 && !to.is_float() && !to.is_signed() && to.bits() <= 32
}

/// Whether `function` has the parts of `x.ceil() as u32 as f32 as u32`, of which the assembler makes `x as u32`.
pub(super) fn may_lose_a_rounding(function: &Function) -> bool {
    let gives_singles = |op: &&OpData| {
        op.results.first().is_some_and(|&it| function.ty(it).as_scalar() == Some(Scalar::F32))
    };
    let ops = function.layout.iter().flat_map(|&block| &function[block].ops);
    let singles = || ops.clone().map(|&op| &function[op]).filter(gives_singles);
    singles().any(|op| matches!(op.kind, OpKind::Unary(UnaryOp::Ceil | UnaryOp::RoundEven)))
        && singles().any(|op| {
            op.kind == OpKind::Cast && is_to_unsigned(Scalar::F32, function.scalar(op.operands[0]))
        })
}
