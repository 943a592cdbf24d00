//! Privatisation: gives each lane its own copy of every variable that is still in memory.
//!
//! Where all accesses to a variable have one size, the copies are interleaved, so that the same
//! element of all lanes is one vector. Otherwise they follow each other.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(super) fn run(function: &mut Function, position: Value, width: u32) {
    let (roots, sizes) = accesses(function);
    let interleaving = |pointer: &Value| *sizes.get(roots.get(pointer)?)?;
    rewrite::each_op(function, |b, op| {
        let OpData { kind, operands, .. } = b.function[op].clone();
        if kind == OpKind::Offset && interleaving(&operands[0]).is_some() {
            b.function[op].operands[1] = b.binary_with(BinaryOp::Mul, operands[1], width.into());
        }
        Outcome::Keep
    });

    let b = &mut Builder::new(function);
    let last = b.function[b.block].ops.pop().expect("the entry block has a terminator");
    let (lane, mut copies) =
        (b.binary_with(BinaryOp::And, position, (width - 1).into()), FxHashMap::default());
    for op in b.function[b.block].ops.clone() {
        let OpKind::Variable(ty) = b.function[op].kind.clone() else { continue };
        let variable = b.function[op].results[0];
        b.function[b.block].ops.retain(|&other| other != op);
        let distance = interleaving(&variable).unwrap_or(ty.size());
        let all = b.declare(OpKind::Variable(Type::array(ty, width.into())), b.ty(variable));
        b.function.suggest_name(all, b.function.name_of(variable).cloned());
        let bytes = b.binary_with(BinaryOp::Mul, lane, distance.into());
        copies.insert(variable, b.offset(all, bytes));
    }
    b.place(last);
    function.replace_uses(&copies);
}

/// The variable that each pointer leads into, and for each variable the size of its accesses, if
/// they all have one size and no pointer into it goes anywhere else.
fn accesses(function: &Function) -> (FxHashMap<Value, Value>, FxHashMap<Value, Option<u64>>) {
    let (mut roots, mut sizes) = (FxHashMap::default(), FxHashMap::default());
    for &block in ControlFlow::new(function).order() {
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            if matches!(op.kind, OpKind::Variable(_)) {
                roots.insert(op.results[0], op.results[0]);
            }
            for (place, value) in op.uses().enumerate() {
                let Some(&root) = roots.get(&value) else { continue };
                let size = match (&op.kind, place) {
                    (OpKind::Offset, 0) => {
                        roots.insert(op.results[0], root);
                        continue;
                    }
                    (OpKind::Read(_), 0) => Some(function.ty(op.results[0]).size()),
                    (OpKind::Write(_), 0) => Some(function.ty(op.operands[1]).size()),
                    _ => None,
                };
                let known = sizes.entry(root).or_insert(size);
                *known = known.filter(|&known| Some(known) == size);
            }
        }
    }
    (roots, sizes)
}
