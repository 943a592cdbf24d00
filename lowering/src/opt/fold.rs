//! Constant folding and algebraic simplification: computes what is constant, and removes arithmetic that changes
//! nothing. It leaves every fault to happen at run time, and changes float arithmetic at most in the order of two operands.

use trilby_ir::*;

use crate::{
    analysis::places,
    rewrite::{self, Outcome},
};

pub(crate) fn run(function: &mut Function) -> bool {
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, .. } = &b.function[op];
        if matches!(kind, OpKind::Check(_)) && b.function.constant(operands[0]) == Some(1) {
            return Outcome::Drop;
        }
        evaluated(b, op).or_else(|| simplified(b, op)).map_or(Outcome::Keep, Outcome::Replace)
    })
}

fn evaluated(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let (function, op) = (&*b.function, &b.function[op]);
    if op.operands.is_empty() || op.operands.iter().any(|&v| function.constant(v).is_none()) {
        return None;
    }
    let bits_of = |value| function.constant(value).expect("all operands are constant");
    let bits = eval::arithmetic(function, op, bits_of)?.ok()?;
    Some(b.constant(function.scalar(op.results[0]), bits))
}

fn simplified(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let (function, op) = (&*b.function, &b.function[op]);
    let (&first, rest) = op.operands.split_first()?;
    let source = function.definition(first).map(|op| (&op.kind, &op.operands[..]));
    match (&op.kind, source) {
        // Both orders of the same two values, as in a reduction over a warp.
        (&OpKind::Binary(kind), Some((OpKind::Select, &[holds, x, y])))
            if kind.commutes()
                && function.definition(rest[0]).is_some_and(|it| {
                    it.kind == OpKind::Select && it.operands[..] == [holds, y, x]
                }) =>
        {
            Some(b.binary(kind, x, y))
        }
        (OpKind::Binary(kind), _) => identity(function, *kind, first, rest[0]),
        (OpKind::Load, _) => {
            let (whole, offset) = places::constant_part(function, first);
            let scalar = function.ty(op.results[0]).as_scalar()?;
            let bits = places::read(places::table(function, whole)?, offset, scalar)?;
            Some(b.constant(scalar, bits))
        }
        (OpKind::Select, _) if rest[0] == rest[1] => Some(rest[0]),
        (OpKind::Select, _) => function.constant(first).map(|holds| rest[usize::from(holds == 0)]),
        (OpKind::Cast, Some((OpKind::Cast, &[original]))) => {
            let [from, through, to] =
                [original, first, op.results[0]].map(|value| function.scalar(value));
            let keeps_low_bits = ![from, through, to].iter().any(|scalar| scalar.is_float())
                && to.bits() <= through.bits();
            keeps_low_bits.then(|| b.cast(original, to))
        }
        (OpKind::Vector(VectorOp::MaskBits), Some((OpKind::Lanes(lanes), _))) => {
            let bits = lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane);
            Some(b.constant(Scalar::U64, bits))
        }
        (OpKind::Vector(VectorOp::Extract), Some((OpKind::Vector(VectorOp::Splat), &[x]))) => {
            Some(x)
        }
        (OpKind::Offset, _) => (function.constant(rest[0]) == Some(0)).then_some(first),
        (OpKind::Len, Some((OpKind::AsSlice, &[array]))) => Some(b.len(array)),
        (OpKind::Len, Some((OpKind::Subslice(_), &[_, start, end]))) => {
            Some(b.binary(BinaryOp::Sub, end, start))
        }
        (OpKind::Index(bounds), Some((OpKind::AsSlice, &[array]))) => {
            Some(b.index(array, rest[0], *bounds))
        }
        (OpKind::Len, Some((OpKind::Regroup, &[memory]))) => {
            let way = Regrouping::of(function.ty(memory), function.ty(first))?;
            Some(b.regrouped_len(way, |b| b.len(memory)))
        }
        (OpKind::Index(Bounds::Unchecked), Some((OpKind::Regroup, &[memory]))) => {
            regrouped_element(b, memory, first, rest[0])
        }
        (
            OpKind::Index(Bounds::Unchecked),
            Some((OpKind::Index(Bounds::Unchecked), &[chunks, chunk])),
        ) => element_of_chunk(b, chunks, chunk, rest[0]),
        // With a constant start, so that an element of an array can become a value.
        (
            OpKind::Index(Bounds::Unchecked),
            Some((OpKind::Subslice(Bounds::Unchecked), &[whole, start, _])),
        ) => {
            function.constant(start).and(function.constant(rest[0]))?;
            let index = b.binary(BinaryOp::Add, start, rest[0]);
            Some(b.index(whole, index, Bounds::Unchecked))
        }
        (OpKind::Index(Bounds::Checked), _) => {
            let (_, len) = function.ty(first).referenced_array()?;
            function.constant(rest[0]).filter(|&index| index < len.into())?;
            Some(b.index(first, rest[0], Bounds::Unchecked))
        }
        _ => None,
    }
}

/// The element at `index` of `slice`, which regroups `memory`, as a part of that. A variable can then become values.
fn regrouped_element(
    b: &mut Builder<'_>,
    memory: Value,
    slice: Value,
    index: Value,
) -> Option<Value> {
    let from = b.function.ty(memory);
    match Regrouping::of(from, b.function.ty(slice))? {
        Regrouping::Single => Some(memory),
        Regrouping::Flattened(size @ 1..) if matches!(from.element(), Some(Type::Array(..))) => {
            let index = b.function.constant(index)? as u64;
            let path = [index / size, index % size].map(|step| b.u64(step));
            Some(
                path.into_iter()
                    .fold(memory, |whole, step| b.index(whole, step, Bounds::Unchecked)),
            )
        }
        _ => None,
    }
}

/// `chunks[chunk][index]` as an element of the slice that was cut into them, which is what the analyses follow.
fn element_of_chunk(
    b: &mut Builder<'_>,
    chunks: Value,
    chunk: Value,
    index: Value,
) -> Option<Value> {
    let function = &*b.function;
    let slice = function.definition(chunks).filter(|op| op.kind == OpKind::Regroup)?.operands[0];
    let Regrouping::Chunked(size) = Regrouping::of(function.ty(slice), function.ty(chunks))? else {
        return None;
    };
    let start = b.binary_with(BinaryOp::Mul, chunk, size.into());
    let index = b.binary(BinaryOp::Add, start, index);
    Some(b.index(slice, index, Bounds::Unchecked))
}

/// The operand that `a op b` equals, whatever the other one is.
fn identity(function: &Function, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    let scalar = Some(function.scalar(a)).filter(|scalar| !scalar.is_float())?;
    let ones = scalar.truncate(Bits::MAX);
    let (neutral, absorbing) = match op {
        BinaryOp::Mul | BinaryOp::MulSmall => (1, Some(0)),
        BinaryOp::And => (ones, Some(0)),
        BinaryOp::Or => (0, Some(ones)),
        BinaryOp::Add | BinaryOp::AddSmall | BinaryOp::Sub | BinaryOp::SubSmall => (0, None),
        BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr => (0, None),
        BinaryOp::Div | BinaryOp::DivUnchecked => (1, None),
        BinaryOp::Rem | BinaryOp::RemUnchecked | BinaryOp::Min | BinaryOp::Max => return None,
    };
    let in_order = |other, constant| match function.constant_in_all_lanes(constant)? {
        bits if bits == neutral => Some(other),
        bits => (Some(bits) == absorbing).then_some(constant),
    };
    in_order(a, b).or_else(|| in_order(b, a).filter(|_| op.commutes()))
}
