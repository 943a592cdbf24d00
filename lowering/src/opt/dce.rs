//! Dead code elimination (DCE): removes the ops and block parameters that no effect depends on. Needs basic blocks.

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::{Effect, Function, Value};

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) -> bool {
    let mut arguments = SecondaryMap::<Value, Vec<Value>>::new();
    let mut pending: Vec<Value> = Vec::new();
    for op in function.all_ops() {
        if function.effect(op) == Effect::Acts {
            pending.extend(&function[op].operands);
        }
        for target in &function[op].targets {
            for (&param, &argument) in function[target.block].params.iter().zip(&target.arguments) {
                arguments[param].push(argument);
            }
        }
    }
    let mut needed = EntitySet::new();
    while let Some(value) = pending.pop() {
        if needed.insert(value) {
            pending.extend(
                function.definition(value).map_or(&arguments[value][..], |op| &op.operands),
            );
        }
    }
    rewrite::retain_params(function, |param| needed.contains(param))
        | rewrite::each_op(function, |b, op| {
            let used = b.function[op].results.iter().any(|&result| needed.contains(result));
            if used || b.function.effect(op) == Effect::Acts {
                Outcome::Keep
            } else {
                Outcome::Drop
            }
        })
}
