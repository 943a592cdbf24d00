//! Whether a group's work-items could disagree on reaching a barrier or a warp operation. That is a
//! fault, though no check in the kernel says so. Needs SSA.

use petgraph::{algo::dominators, graphmap::DiGraphMap};
use rustc_hash::FxHashSet;
use trilby_ir::{Block, ControlFlow, Effect, Function, OpKind, Query, Value};

/// Whether a barrier or a warp operation lies between a branch on a varying value and the place where
/// its sides rejoin. All that is read from memory counts as varying.
pub(super) fn may_diverge(function: &Function) -> bool {
    let flow = ControlFlow::new(function);
    let meets =
        |&block: &Block| function[block].ops.iter().any(|&op| function[op].kind.is_rendezvous());
    if !flow.order().iter().any(meets) {
        return false;
    }
    let successors = |block| function.targets(block).iter().map(|target| target.block);
    // The edges in reverse, from an end that is no block.
    let mut backwards = DiGraphMap::<Option<Block>, ()>::new();
    backwards.add_node(None);
    for &block in flow.order() {
        let ends = (successors(block).count() == 0).then_some(None);
        for next in successors(block).map(Some).chain(ends) {
            backwards.add_edge(next, Some(block), ());
        }
    }
    let post_dominators = dominators::simple_fast(&backwards, None);

    let (mut varying, mut split) = (FxHashSet::<Value>::default(), FxHashSet::default());
    let mut branches = FxHashSet::default();
    loop {
        let before = (varying.len(), branches.len());
        for &block in flow.order() {
            for (id, op) in function[block].ops.iter().map(|&id| (id, &function[id])) {
                let varies = matches!(
                    op.kind,
                    OpKind::Query(Query::GlobalId | Query::LocalId, _) | OpKind::Undefined
                ) || function.effect(id) != Effect::None
                    || op.operands.iter().any(|value| varying.contains(value));
                varying.extend(op.results.iter().filter(|_| varies));
                if op.kind == OpKind::Branch
                    && varying.contains(&op.operands[0])
                    && branches.insert(block)
                {
                    let join = post_dominators.immediate_dominator(Some(block)).flatten();
                    let (mut pending, mut region) =
                        (Vec::from_iter(successors(block)), FxHashSet::default());
                    while let Some(next) = pending.pop() {
                        // Work-items come to these by different edges, or after different rounds.
                        varying.extend(&function[next].params);
                        if Some(next) != join && region.insert(next) {
                            pending.extend(successors(next));
                        }
                    }
                    split.extend(region);
                }
                for target in &op.targets {
                    for (&param, argument) in
                        function[target.block].params.iter().zip(&target.arguments)
                    {
                        varying.extend(varying.contains(argument).then_some(param));
                    }
                }
            }
        }
        if before == (varying.len(), branches.len()) {
            return split.iter().any(meets);
        }
    }
}
