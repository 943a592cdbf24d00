//! Flags: values whose bits are 0 or 1. If the assembler sees that a test chose those bits, it converts the value as
//! a `bool`, even where it is a float.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use super::{
    Emitter,
    writer::{Operand, emit},
};
use crate::workarounds;

/// The values of `function` that are not plainly flags.
pub(super) fn others(function: &Function) -> EntitySet<Value> {
    use {BinaryOp::*, OpKind::*};
    let is_bool = |value: Value| *function.ty(value) == Type::BOOL;
    let mut others = EntitySet::new();
    function.params().iter().filter(|&&it| !is_bool(it)).for_each(|&it| _ = others.insert(it));
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for op in function.layout.iter().flat_map(|&block| &function[block].ops) {
            let OpData { kind, operands, results, targets, .. } = &function[*op];
            let is_flag = |value: &Value| !others.contains(*value);
            let keeps_bits = |value: Value| !function.scalar(value).is_float();
            let gives_flags = match kind {
                Const(bits) => *bits <= 1,
                Bitcast | Select => operands.iter().all(is_flag),
                Binary(And) => operands.iter().any(is_flag),
                Cast | Binary(Or | Xor | Sub | Mul | Min | Max) => {
                    keeps_bits(results[0]) && operands.iter().all(is_flag)
                }
                _ => false,
            };
            for &result in results.iter().filter(|&&it| !gives_flags && !is_bool(it)) {
                has_grown |= others.insert(result);
            }
            for edge in targets {
                for (&argument, &param) in edge.arguments.iter().zip(&function[edge.block].params) {
                    has_grown |= others.contains(argument) && others.insert(param);
                }
            }
        }
    }
    others
}

impl Emitter<'_> {
    /// What holds `value`, for an instruction that may convert it as a float.
    pub(super) fn convertible(&mut self, value: Value) -> Operand {
        let function = self.function;
        let is_word = matches!(function.scalar(value).bits(), 16 | 32);
        if !is_word || self.no_flags.contains(value) || function.constant(value).is_some() {
            return self.operand(value);
        }
        self.hidden(value)
    }

    /// A copy of a word, of whose origin the assembler knows nothing.
    pub(super) fn hidden(&mut self, value: Value) -> Operand {
        let own = self.operand(value);
        let hidden = self.writer.register(own.class());
        emit!(self.writer, "{}", workarounds::hidden(hidden, own));
        hidden
    }
}
