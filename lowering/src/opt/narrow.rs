//! Integer narrowing: computes in 32 bits what fits them, where a GPU needs one instruction and one register for each,
//! and marks the arithmetic that cannot wrap. Needs SSA whose checks are explicit.
//!
//! Each narrowed value is widened again for its users, and folding removes the casts that meet.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    analysis::ranges::SMALL,
    rewrite::{self, Outcome},
};

/// How many bits an integer that is not negative needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Size {
    /// 31 at most.
    Small,
    /// 32 at most.
    Word,
    Any,
}

/// Gives the result that each new op stands for, under its own.
pub(crate) fn run(
    function: &mut Function,
    known: &dyn Fn(Value) -> Size,
) -> FxHashMap<Value, Value> {
    let (mut widened, mut originals) = (params(function, known), FxHashMap::default());
    rewrite::each_op(function, |b, op| {
        let OpData { kind, mut operands, results, .. } = b.function[op].clone();
        let Some(&result) = results.first() else { return Outcome::Keep };
        let function = &*b.function;
        let size = |&value: &Value| match function.ty(value).as_scalar() {
            Some(scalar) if scalar.is_integer() && matches!(scalar.bits(), 32 | 64) => {
                widened.get(&value).copied().unwrap_or(known(value)).min(evident(function, value))
            }
            _ => Size::Any,
        };
        let (own, sizes) = (known(result), Vec::from_iter(operands.iter().map(size)));
        let most = sizes.iter().copied().max().unwrap_or(Size::Any);
        let (all_small, all_fit) = (most == Size::Small && own == Size::Small, most < Size::Any);
        let by_few = operands
            .last()
            .and_then(|&count| function.constant(count))
            .is_some_and(|count| count < 31);
        // Either extension is right, and with one kind the addresses of neighbours have more in common.
        let extends = all_fit
            && kind == OpKind::Cast
            && [operands[0], result].map(|it| function.scalar(it)) == [Scalar::I32, Scalar::U64];
        use BinaryOp::*;
        let kind = match kind {
            OpKind::Compare(_) if all_fit => kind,
            OpKind::Cast if all_fit && (function.scalar(result).is_float() || extends) => {
                let low = b.cast(operands[0], Scalar::U32);
                b.function[op].operands[0] = low;
                return Outcome::Keep;
            }
            _ if own == Size::Any => return Outcome::Keep,
            OpKind::Binary(Add) if all_small => OpKind::Binary(AddSmall),
            OpKind::Binary(Sub) if all_small => OpKind::Binary(SubSmall),
            OpKind::Binary(Mul) if all_small => OpKind::Binary(MulSmall),
            // The low bits of these depend only on those of their operands.
            OpKind::Binary(Add | Sub | Mul | And | Or | Xor) | OpKind::Select => kind,
            OpKind::Binary(Shl) if by_few => kind,
            OpKind::Binary(Shr) if by_few && all_fit => kind,
            OpKind::Binary(DivUnchecked | RemUnchecked | Min | Max) if all_fit => kind,
            // A cast from a float saturates in either width.
            OpKind::Binary(Min)
                if let Some(side) = sizes.iter().position(|&size| size < Size::Any)
                    && let Some(float) = truncated_float(function, operands[1 - side]) =>
            {
                operands[1 - side] = float;
                kind
            }
            // It needs all of its operands, but its users need only its low half.
            OpKind::Binary(Min) if function.scalar(result) == Scalar::U64 => {
                let least = b.value(kind, &operands, Scalar::U64);
                let low = b.cast(least, Scalar::U32);
                let wide = b.cast(low, Scalar::U64);
                widened.insert(wide, own);
                originals.insert(low, result);
                return Outcome::Replace(wide);
            }
            _ => return Outcome::Keep,
        };
        let low = |value: Value| {
            if *b.function.ty(value) == Type::BOOL { value } else { b.cast(value, Scalar::U32) }
        };
        let (operands, scalar) =
            (operands.into_iter().map(low).collect::<Values>(), b.function.scalar(result));
        let narrow =
            b.value(kind, &operands, if scalar == Scalar::Bool { scalar } else { Scalar::U32 });
        let wide = b.cast(narrow, scalar);
        widened.insert(wide, own);
        originals.insert(narrow, result);
        Outcome::Replace(wide)
    });
    originals
}

/// The size that shows without an analysis.
fn evident(function: &Function, value: Value) -> Size {
    let source = function.definition(value).filter(|op| op.kind == OpKind::Cast);
    let from = source
        .map(|op| function.scalar(op.operands[0]))
        .filter(|it| !it.is_float() && !it.is_signed());
    let most = from
        .filter(|it| it.bits() < function.scalar(value).bits())
        .map(|it| it.truncate(Bits::MAX));
    match function.constant(value).or(most) {
        Some(most) if most <= SMALL.into() => Size::Small,
        Some(most) if most <= u32::MAX.into() && function.scalar(value).bits() == 64 => Size::Word,
        _ => Size::Any,
    }
}

/// The float that `value` is, if it is a `u64` that was cast from one.
fn truncated_float(function: &Function, value: Value) -> Option<Value> {
    let cast = function.definition(value).filter(|op| op.kind == OpKind::Cast)?;
    Some(cast.operands[0])
        .filter(|&from| function.scalar(from).is_float() && function.scalar(value) == Scalar::U64)
}

/// Narrows the parameters of blocks, and gives the values that stand for them.
fn params(function: &mut Function, known: &dyn Fn(Value) -> Size) -> FxHashMap<Value, Size> {
    let (layout, mut replacements) = (function.layout.clone(), FxHashMap::default());
    let b = &mut Builder::new(function);
    for &block in &layout[1..] {
        let rest = std::mem::take(&mut b.function[block].ops);
        b.location = b.function[rest[0]].location.clone();
        for (position, param) in b.function[block].params.clone().into_iter().enumerate() {
            if known(param) < Size::Any && b.function.scalar(param).bits() == 64 {
                let narrow = b.function.add_value(Scalar::U32.into());
                b.function.suggest_name(narrow, b.function.name_of(param).cloned());
                b.function[block].params[position] = narrow;
                let scalar = b.function.scalar(param);
                replacements.insert(param, b.switch_to(block).cast(narrow, scalar));
            }
        }
        b.function[block].ops.extend(rest);
    }
    function.replace_uses(&replacements);
    rewrite::each_op(function, |b, op| {
        let mut targets = std::mem::take(&mut b.function[op].targets);
        for target in &mut targets {
            for (argument, param) in
                target.arguments.iter_mut().zip(b.function[target.block].params.clone())
            {
                if b.function.ty(*argument) != b.function.ty(param) {
                    *argument = b.cast(*argument, Scalar::U32);
                }
            }
        }
        b.function[op].targets = targets;
        Outcome::Keep
    });
    replacements.into_iter().map(|(param, wide)| (wide, known(param))).collect()
}
