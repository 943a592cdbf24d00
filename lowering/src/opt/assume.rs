//! Assumption folding: writes the facts of a variant into its code. Needs the very function that they are about.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use super::specialise::{Fact, Facts};
use crate::rewrite::{self, Outcome};

/// Drops the checks that pass, and replaces the comparisons that are decided.
pub(crate) fn outcomes(function: &mut Function, facts: &Facts) {
    rewrite::each_op(function, |b, op| {
        if facts.has(Fact::Needless(op)) {
            return Outcome::Drop;
        }
        if facts.has(Fact::Mappable(op)) {
            let has = OpKind::Tensor(TensorOp::Has(MatrixUnit::Tma));
            return Outcome::Replace(b.value(has, &[], Type::BOOL));
        }
        let result = b.function[op].results.first().copied();
        let truth = [false, true]
            .into_iter()
            .find(|&truth| result.is_some_and(|result| facts.has(Fact::Is(result, truth))));
        truth
            .map_or(Outcome::Keep, |truth| Outcome::Replace(b.constant(Scalar::Bool, truth.into())))
    });
}

/// Lets later passes know which arguments are 1, and which have their low bits clear.
pub(crate) fn arguments(function: &mut Function, facts: &Facts) {
    let entry = function.entry();
    let rest = std::mem::take(&mut function[entry].ops);
    let (params, mut b) = (function.params().to_vec(), Builder::new(function));
    let mut masked = FxHashMap::default();
    for param in params {
        if facts.has(Fact::One(param)) {
            masked.insert(param, b.constant(b.function.scalar(param), 1));
        } else if let Some(factor) =
            [16, 4].into_iter().find(|&factor| facts.has(Fact::Multiple(param, factor)))
        {
            masked.insert(param, b.binary_with(BinaryOp::And, param, !Bits::from(factor - 1)));
        }
    }
    let masks = std::mem::replace(&mut function[entry].ops, rest);
    function.replace_uses(&masked);
    function[entry].ops.splice(0..0, masks);
}
