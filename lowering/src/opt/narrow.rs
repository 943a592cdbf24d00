//! Integer narrowing: computes small integers in 32 bits, where a GPU needs one instruction and one register for each,
//! and marks the arithmetic that cannot wrap. Needs SSA whose checks are explicit.
//!
//! Each narrowed value is widened again for its users, and folding removes the casts that meet.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::{
    analysis::ranges::SMALL,
    rewrite::{self, Outcome},
};

pub(crate) fn run(function: &mut Function, is_small: &dyn Fn(Value) -> bool) {
    let mut widened = params(function, is_small);
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, results, .. } = b.function[op].clone();
        let small = |value: &Value| {
            is_small(*value)
                || widened.contains(value)
                || b.function.constant(*value).is_some_and(|bits| bits <= SMALL.into())
        };
        let Some(&result) = results.first() else { return Outcome::Keep };
        let is_wide = |value: &Value| {
            b.function
                .ty(*value)
                .as_scalar()
                .is_some_and(|scalar| scalar.is_integer() && matches!(scalar.bits(), 32 | 64))
        };
        let all_small = operands.iter().all(|value| is_wide(value) && small(value));
        let by_few = operands
            .last()
            .and_then(|&count| b.function.constant(count))
            .is_some_and(|count| count < 31);
        use BinaryOp::*;
        let kind = match kind {
            OpKind::Compare(_) if all_small => kind,
            _ if !is_small(result) => return Outcome::Keep,
            OpKind::Binary(Add) if all_small => OpKind::Binary(AddSmall),
            OpKind::Binary(Sub) if all_small => OpKind::Binary(SubSmall),
            OpKind::Binary(Mul) if all_small => OpKind::Binary(MulSmall),
            // The low bits of these depend only on those of their operands.
            OpKind::Binary(Add | Sub | Mul | And | Or | Xor) | OpKind::Select => kind,
            OpKind::Binary(Shl) if by_few => kind,
            OpKind::Binary(Shr) if by_few && all_small => kind,
            OpKind::Binary(DivUnchecked | RemUnchecked | Min | Max) if all_small => kind,
            _ => return Outcome::Keep,
        };
        let low = |value: Value| {
            if *b.function.ty(value) == Type::BOOL { value } else { b.cast(value, Scalar::U32) }
        };
        let (operands, scalar) =
            (operands.into_iter().map(low).collect::<Values>(), b.function.scalar(result));
        let narrow =
            b.value(kind, &operands, if scalar == Scalar::Bool { scalar } else { Scalar::U32 });
        let wide = widen(b, narrow, scalar);
        widened.insert(wide);
        Outcome::Replace(wide)
    });
}

/// A small value is not negative, so either extension is right. With sign extension LLVM can turn `i - 1` into an
/// offset from element `i`.
fn widen(b: &mut Builder<'_>, narrow: Value, to: Scalar) -> Value {
    let signed = if to.bits() == 64 { b.cast(narrow, Scalar::I32) } else { narrow };
    b.cast(signed, to)
}

/// Narrows the small parameters of blocks, and gives the values that stand for them.
fn params(function: &mut Function, is_small: &dyn Fn(Value) -> bool) -> FxHashSet<Value> {
    let (layout, mut replacements) = (function.layout.clone(), FxHashMap::default());
    let b = &mut Builder::new(function);
    for &block in &layout[1..] {
        let rest = std::mem::take(&mut b.function[block].ops);
        b.location = b.function[rest[0]].location.clone();
        for (position, param) in b.function[block].params.clone().into_iter().enumerate() {
            if is_small(param) && b.function.scalar(param).bits() == 64 {
                let narrow = b.function.add_value(Scalar::U32.into());
                b.function.suggest_name(narrow, b.function.name_of(param).cloned());
                b.function[block].params[position] = narrow;
                let scalar = b.function.scalar(param);
                replacements.insert(param, widen(b.switch_to(block), narrow, scalar));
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
    replacements.into_values().collect()
}
