//! Holds each mask as `i32` lanes of ones or zeros, for a processor without mask registers. LLVM would
//! pack a mask into bytes between blocks, and unpack it for every use.

use rustc_hash::FxHashMap;
use trilby_ir::*;

/// The same function, in which a vector of `bool` is used only where it is made.
pub(crate) fn widened(source: &Function) -> Function {
    let is_mask = |&value: &Value| matches!(source.ty(value), Type::Vector(Scalar::Bool, _));
    let wide_type = |value: &Value| match is_mask(value) {
        true => source.ty(*value).with_lane(Scalar::I32),
        false => source.ty(*value).clone(),
    };
    let (mut function, mut values) = (source.clone(), FxHashMap::default());
    for &block in &source.layout {
        for (position, param) in source[block].params.iter().enumerate().filter(|(_, p)| is_mask(p))
        {
            function[block].params[position] = function.add_value(wide_type(param));
            values.insert(*param, function[block].params[position]);
        }
    }
    let b = &mut Builder::new(&mut function);
    for &block in ControlFlow::new(source).order() {
        for op in std::mem::take(&mut b.switch_to(block).function[block].ops) {
            let OpData { kind, operands, results, location, .. } = &source[op];
            b.at(location);
            let is_logic = match kind {
                OpKind::Binary(kind) => {
                    matches!(kind, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
                }
                kind => matches!(kind, OpKind::Unary(_) | OpKind::Permute(_) | OpKind::Undefined),
            };
            let mask = results.first().copied().filter(is_mask);
            if let Some(mask) = mask.filter(|_| is_logic) {
                let operands: Values = operands.iter().map(|operand| values[operand]).collect();
                values.insert(mask, b.value(kind.clone(), &operands, wide_type(&mask)));
                continue;
            }
            for (position, operand) in operands.iter().enumerate().filter(|(_, x)| is_mask(x)) {
                b.function[op].operands[position] =
                    b.compare_with(CompareOp::Lt, values[operand], 0);
            }
            for argument in b.function[op].targets.iter_mut().flat_map(|edge| &mut edge.arguments) {
                *argument = values.get(argument).copied().unwrap_or(*argument);
            }
            b.place(op);
            if let Some(mask) = mask {
                let ones = b.cast(mask, Scalar::I32);
                values.insert(mask, b.unary(UnaryOp::Neg, ones));
            }
        }
    }
    function
}

/// Whether `op` widens a comparison, which LLVM must not see through, or it would undo all this.
pub(crate) fn is_widening(function: &Function, op: &OpData) -> bool {
    let source = |op: &OpData| function.definition(*op.operands.first()?);
    let cast = source(op)
        .filter(|cast| cast.kind == OpKind::Cast && op.kind == OpKind::Unary(UnaryOp::Neg));
    matches!(function.ty(op.results[0]), Type::Vector(Scalar::I32, _))
        && cast.and_then(source).is_some_and(|test| matches!(test.kind, OpKind::Compare(_)))
}
