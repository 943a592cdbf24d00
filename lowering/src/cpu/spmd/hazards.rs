//! The vectoriser's legality check: finds the kernels that are right one work-item at a time, but could go wrong in
//! step.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use super::Gang;

pub(super) fn are_absent(gang: &Gang) -> bool {
    !gang.nest.doomed.contains(gang.function.entry())
        && !prints(gang)
        && !may_meet_later(gang)
        && !may_wait_for_a_lane(gang)
}

/// A message is written word by word, so only one lane can be at it: the one that is panicking.
fn prints(gang: &Gang) -> bool {
    let Gang { function, nest, .. } = gang;
    nest.order.iter().any(|&block| {
        function[block].ops.iter().any(|&op| match &function[op].kind {
            OpKind::Message(message) => {
                message.stream != Stream::Panic || !nest.doomed.contains(block)
            }
            _ => false,
        })
    })
}

/// Whether lanes that miss a barrier or warp op could come round to it before they meet any other.
/// That is allowed, but the gang would take it for a divergence. In a loop that was unrolled they come
/// to a copy of the op, which has its location.
fn may_meet_later(gang: &Gang) -> bool {
    let source = |op: Op| (&gang.function[op].kind, &gang.function[op].location);
    gang.nest.order.iter().any(|&block| {
        let ops = &gang.function[block].ops;
        ops.iter().find(|&&op| gang.function[op].kind.is_rendezvous()).is_some_and(|&first| {
            let later = before_rendezvous(gang, pending(gang, block));
            later.into_iter().any(|op| source(op) == source(first))
        })
    })
}

/// Whether a lane could loop until it sees an atomic write that a lane of its own gang has yet to
/// make, as with a lock. The other lane would never get its turn.
fn may_wait_for_a_lane(gang: &Gang) -> bool {
    let Gang { function, nest, linearization, used, .. } = gang;
    let observes = |&op: &Op| {
        matches!(function[op].kind, OpKind::Atomic(..))
            && function[op].results.iter().any(|&result| used.contains(result))
    };
    let writes =
        |&op: &Op| matches!(function[op].kind, OpKind::Atomic(kind, _) if kind != AtomicOp::Load);
    nest.loops.iter().any(|found| {
        let waiting = &linearization.0[found.header].pending;
        let mut edges = found.blocks.iter().flat_map(|&block| function.targets(block));
        edges.any(|edge| waiting.contains(&nest.position[edge.block]))
            && found.blocks.iter().flat_map(|&block| &function[block].ops).any(observes)
            && before_rendezvous(gang, pending(gang, found.header).chain([found.header]))
                .iter()
                .any(writes)
    })
}

fn pending(gang: &Gang, block: Block) -> impl Iterator<Item = Block> {
    gang.linearization.0[block].pending.iter().map(|&position| gang.nest.order[position])
}

/// The ops that a work-item can reach from `starts`, up to and including the first rendezvous.
fn before_rendezvous(gang: &Gang, starts: impl Iterator<Item = Block>) -> Vec<Op> {
    let function = &gang.function;
    let (mut blocks, mut seen, mut found) = (Vec::from_iter(starts), EntitySet::new(), Vec::new());
    while let Some(block) = blocks.pop() {
        if seen.insert(block) {
            let ops = &function[block].ops;
            match ops.iter().position(|&op| function[op].kind.is_rendezvous()) {
                Some(stop) => found.extend(&ops[..=stop]),
                None => {
                    found.extend(ops);
                    blocks.extend(function.targets(block).iter().map(|edge| edge.block));
                }
            }
        }
    }
    found
}
