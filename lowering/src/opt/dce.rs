//! Dead code elimination (DCE): removes the ops and block parameters that no effect depends on. Needs basic blocks.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use trilby_ir::{Effect, Function, Value, Values};

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) -> bool {
    let mut arguments = FxHashMap::<Value, Values>::default();
    let mut pending: Vec<Value> = Vec::new();
    for op in function.all_ops() {
        if function.effect(op) == Effect::Acts {
            pending.extend(&function[op].operands);
        }
        for target in &function[op].targets {
            for (&param, &argument) in function[target.block].params.iter().zip(&target.arguments) {
                arguments.entry(param).or_default().push(argument);
            }
        }
    }
    let mut needed = EntitySet::with_capacity(function.value_count());
    while let Some(value) = pending.pop() {
        if needed.insert(value) {
            let sources = function.definition(value).map(|op| &op.operands);
            pending.extend(sources.or_else(|| arguments.get(&value)).into_iter().flatten());
        }
    }
    rewrite::retain_params(function, |param| needed.contains(param))
        | rewrite::sift(function, &mut |b, op| {
            let used = b.function[op].results.iter().any(|&result| needed.contains(result));
            if used || b.function.effect(op) == Effect::Acts {
                Outcome::Keep
            } else {
                Outcome::Drop
            }
        })
}
