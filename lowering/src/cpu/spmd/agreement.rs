//! Speculative uniformity, for code versioning: finds the comparisons on which the lanes of nearly every gang agree:
//! those of an id with a bound, as at the end of a row or the edge of a grid. And finds the indices that are consecutive
//! in nearly every gang, such as an id that is clamped or wraps round.
//!
//! The kernel then has a quick copy in which that is so. A gang in which it turns out not to be
//! starts again in the general copy, so nothing may have been written by then.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use super::{Gang, Uniformity};

/// The most ops in a kernel that is worth compiling twice.
const MAX_OPS: usize = 1 << 10;

/// What the quick copy takes for granted.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Agreement {
    /// The comparisons that are uniform.
    pub comparisons: Vec<Value>,
    /// The values that keep the steps which they are likely to have.
    pub steady: Vec<Value>,
}

pub(super) fn find(gang: &Gang) -> Agreement {
    let Gang { function, nest, uniformities, linearization, .. } = gang;
    let all = function.all_ops();
    // The gangs of a group must all stop at the same copy of a barrier.
    if all.len() > MAX_OPS || all.iter().any(|&op| function[op].kind == OpKind::Barrier) {
        return Agreement::default();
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
    let (indices, mut found) = (likely_indices(gang), Agreement::default());
    for (op, &result) in before_writes.filter_map(|op| Some((op, op.results.first()?))) {
        if is_on_ids(op) && steering.contains(result) {
            found.comparisons.push(result);
        } else if indices.contains(result) && !is_affine(op) && !function.ty(result).is_address() {
            found.steady.push(result);
        }
    }
    found
}

/// The values that are likely to be stepped, and of which an address is a sum of multiples.
fn likely_indices(gang: &Gang) -> EntitySet<Value> {
    let (function, mut found) = (&gang.function, EntitySet::new());
    let ops = function.all_ops().into_iter().map(|op| &function[op]);
    let accesses = ops.filter(|op| matches!(op.kind, OpKind::Read(_) | OpKind::Write(_)));
    let mut pending = Vec::from_iter(accesses.map(|op| op.operands[0]));
    while let Some(value) = pending.pop() {
        if matches!(gang.uniformities[value], Uniformity::Likely(_)) && found.insert(value) {
            pending.extend(
                function
                    .definition(value)
                    .filter(|op| is_affine(op))
                    .iter()
                    .flat_map(|op| &op.operands),
            );
        }
    }
    found
}

fn is_affine(op: &OpData) -> bool {
    use {BinaryOp::*, OpKind::*};
    matches!(op.kind, Offset | ToGeneric | Binary(Add | Sub | Mul | Shl))
}
