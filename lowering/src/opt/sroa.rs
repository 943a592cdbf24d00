//! Scalar replacement of aggregates (SROA): gives each field of a struct variable a variable of its own, if only its
//! fields are used. An array that must stay in memory then does not keep its neighbours there.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) -> bool {
    let is_struct = |op: Op| matches!(function[op].kind, OpKind::Variable(Type::Struct(_)));
    if !function.all_ops().into_iter().any(is_struct) {
        return false;
    }
    let mut whole = EntitySet::with_capacity(function.value_count());
    for op in function.all_ops() {
        if !matches!(function[op].kind, OpKind::Field(_)) {
            function[op].uses().for_each(|value| _ = whole.insert(value));
        }
    }
    let (mut parts, mut replacements) = (FxHashMap::default(), Vec::new());
    for op in function.all_ops() {
        let OpData { kind: OpKind::Field(position), ref operands, ref results, .. } = function[op]
        else {
            continue;
        };
        let (base, result) = (operands[0], results[0]);
        // A struct that is aligned beyond its fields keeps that alignment only as a whole. One of scalars alone is left
        // to `mem2reg`.
        if let Some(OpData { kind: OpKind::Variable(Type::Struct(layout)), .. }) =
            function.definition(base)
            && !whole.contains(base)
            && layout.fields.iter().any(|field| field.ty.align() == layout.align)
            && layout.fields.iter().any(|field| field.ty.is_aggregate())
        {
            replacements.push((
                result,
                base,
                position,
                layout.fields[position as usize].ty.clone(),
            ));
        }
    }
    let mut b = Builder::new(function);
    let new = |(result, base, position, ty)| {
        let part = *parts.entry((base, position)).or_insert_with(|| b.variable(ty));
        b.function.suggest_name(part, b.function.name_of(base).cloned());
        (result, part)
    };
    let replacements: FxHashMap<Value, Value> = replacements.into_iter().map(new).collect();
    !replacements.is_empty()
        && rewrite::each_op(function, |b, op| {
            let part = b.function[op].results.first().and_then(|result| replacements.get(result));
            part.map_or(Outcome::Keep, |&part| Outcome::Replace(part))
        })
}
