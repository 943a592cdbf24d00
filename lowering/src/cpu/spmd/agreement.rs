//! Speculative uniformity, for code versioning: finds the comparisons on which the lanes of nearly every gang agree:
//! those of an id with a bound, as at the end of a row or the edge of a grid.
//!
//! The kernel then has a quick copy in which they are uniform. A gang that turns out to disagree
//! starts again in the general copy, so nothing may have been written by then.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use super::{Gang, Uniformity};

/// The most ops in a kernel that is worth compiling twice.
const MAX_OPS: usize = 1 << 10;

pub(super) fn find(gang: &Gang) -> Vec<Value> {
    let Gang { function, nest, uniformities, linearization, .. } = gang;
    let all = function.all_ops();
    // The gangs of a group must all stop at the same copy of a barrier.
    if all.len() > MAX_OPS || all.iter().any(|&op| function[op].kind == OpKind::Barrier) {
        return Vec::new();
    }
    let partings = nest.order.iter().filter(|&&block| linearization.0[block].parts);
    let mut pending: Vec<Value> = partings
        .filter_map(|&block| Some(function[function.terminator(block)?].operands[0]))
        .collect();
    let mut steering = EntitySet::new();
    while let Some(condition) = pending.pop() {
        if *function.ty(condition) == Type::BOOL && steering.insert(condition) {
            pending.extend(function.definition(condition).iter().flat_map(|op| &op.operands));
        }
    }
    let is_on_ids = |op: &OpData| match (&op.kind, &op.operands[..]) {
        (OpKind::Compare(_), &[x, y]) => [(x, y), (y, x)].iter().any(|&(ids, bound)| {
            matches!(uniformities[ids], Uniformity::Stepped(..)) && uniformities[bound].is_uniform()
        }),
        _ => false,
    };
    let before_loops = nest
        .order
        .iter()
        .take_while(|&&block| nest.loops.iter().all(|found| found.header != block));
    let ops = before_loops.flat_map(|&block| &function[block].ops).map(|&op| &function[op]);
    let before_writes =
        ops.take_while(|op| !matches!(op.kind, OpKind::Write(_) | OpKind::Atomic(..)));
    before_writes
        .filter(|op| is_on_ids(op) && steering.contains(op.results[0]))
        .map(|op| op.results[0])
        .collect()
}
