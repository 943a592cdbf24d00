//! Common subexpression elimination (CSE): removes an op that repeats one which dominates it. Needs basic blocks in
//! reverse postorder. A check that passed once passes again, so checks count too.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) -> bool {
    including(function, |_| false)
}

/// The same, for which the ops that `is_repeatable` accepts count too.
pub(crate) fn including(function: &mut Function, is_repeatable: impl Fn(&OpData) -> bool) -> bool {
    let spans = ControlFlow::new(function).dominance();
    // Twins are equal ops that stay. None dominates another, so their blocks' spans in the dominator tree are apart,
    // and they are sorted by span.
    let mut seen = FxHashMap::<_, SmallVec<[(Block, Option<Value>); 2]>>::default();
    seen.reserve(function.layout.iter().map(|&block| function[block].ops.len()).sum());
    rewrite::sift(function, &mut |b, op| {
        let data = &b.function[op];
        let only_checks = matches!(data.kind, OpKind::Check(_) | OpKind::Binary(_));
        let is_pure = b.function.effect(op) == Effect::None || data.kind.is_projection();
        if !(is_pure || only_checks || is_repeatable(data)) {
            return Outcome::Keep;
        }
        let result = data.results.first().copied();
        let mut operands = Values::from_slice(&data.operands);
        if matches!(data.kind, OpKind::Binary(kind) if kind.commutes()) && operands[0] > operands[1]
        {
            operands.swap(0, 1);
        }
        let key = (data.kind.clone(), operands, result.map(|value| b.ty(value)));
        let twins = seen.entry(key).or_default();
        let own = spans[b.block].start;
        let place = twins.partition_point(|(block, _)| spans[*block].start <= own);
        match twins[..place].last().filter(|(block, _)| spans[*block].contains(&own)) {
            Some(&(_, earlier)) => earlier.map_or(Outcome::Drop, Outcome::Replace),
            None => {
                twins.insert(place, (b.block, result));
                Outcome::Keep
            }
        }
    })
}
