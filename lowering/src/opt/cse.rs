//! Common subexpression elimination (CSE): removes an op that repeats one which dominates it. Needs basic blocks in
//! reverse postorder. A check that passed once passes again, so checks count too.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::*;

use crate::rewrite::{self, Outcome};

pub(crate) fn run(function: &mut Function) -> bool {
    let spans = ControlFlow::new(function).dominance();
    // Twins are equal ops that stay. None dominates another, so their blocks' spans in the dominator tree are apart,
    // and they are sorted by span.
    let mut seen = FxHashMap::<_, SmallVec<[(Block, Option<Value>); 2]>>::default();
    rewrite::each_op(function, |b, op| {
        let data = &b.function[op];
        let only_checks = matches!(data.kind, OpKind::Check(_) | OpKind::Binary(_));
        if !(b.function.effect(op) == Effect::None || only_checks || data.kind.is_projection()) {
            return Outcome::Keep;
        }
        let result = data.results.first().copied();
        let key = (data.kind.clone(), data.operands.clone(), result.map(|value| b.ty(value)));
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
