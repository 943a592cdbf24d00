//! Redundant load elimination, store-to-load forwarding and dead store elimination. Needs SSA with references, in
//! reverse postorder.
//!
//! A load from constant memory repeats any that dominates it. What other memory holds is remembered along a run of
//! blocks that has no other way in, until a store may change it or another work-item could have.

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::*;

use super::cse;
use crate::{
    analysis::aliases::Aliases,
    rewrite::{self, Outcome},
};

/// How many places are remembered, which keeps the time linear.
const MAX_KNOWN: usize = 32;

#[derive(Clone, Copy)]
struct Known {
    place: Value,
    value: Value,
    /// The store that put it there, while nothing can have seen that.
    unseen: Option<Op>,
}

pub(crate) fn run(function: &mut Function) -> bool {
    let aliases = Aliases::new(function);
    let is_constant = |op: &OpData| op.kind == OpKind::Load && aliases.is_constant(op.operands[0]);
    let mut places = EntitySet::with_capacity(function.value_count());
    let mut loads =
        function.all_ops().into_iter().map(|op| &function[op]).filter(|op| is_constant(op));
    let has_twins = loads.any(|op| !places.insert(op.operands[0]));
    (has_twins && cse::including(function, is_constant)) | forward(function, &aliases)
}

fn forward(function: &mut Function, aliases: &Aliases) -> bool {
    let flow = ControlFlow::new(function);
    let mut on_entry = SecondaryMap::<Block, Vec<Known>>::new();
    let (mut known, mut current, mut dead) = (Vec::<Known>::new(), None, EntitySet::new());
    let changed = rewrite::sift(function, &mut |b, op| {
        if current.replace(b.block) != Some(b.block) {
            known = std::mem::take(&mut on_entry[b.block]);
        }
        let (function, data) = (&*b.function, &b.function[op]);
        let overlaps = |it: &Known| aliases.may_overlap(function, it.place, data.operands[0]);
        let same = || known.iter().find(|it| it.place == data.operands[0]).copied();
        match data.kind {
            OpKind::Load if aliases.is_constant(data.operands[0]) => {}
            OpKind::Load => {
                if let Some(Known { value, .. }) = same() {
                    return Outcome::Replace(value);
                }
                known.iter_mut().filter(|it| overlaps(it)).for_each(|it| it.unseen = None);
                known.push(Known { place: data.operands[0], value: data.results[0], unseen: None });
            }
            OpKind::Store => {
                dead.extend(same().and_then(|it| it.unseen));
                known.retain(|it| !overlaps(it));
                known.push(Known {
                    place: data.operands[0],
                    value: data.operands[1],
                    unseen: Some(op),
                });
            }
            OpKind::Check(_) | OpKind::Jump | OpKind::Branch => {
                known.iter_mut().for_each(|it| it.unseen = None);
                for edge in data.targets.iter().filter(|it| flow.predecessors(it.block).len() == 1)
                {
                    on_entry[edge.block].clone_from(&known);
                }
            }
            _ if rewrite::is_pure(function, op) => {}
            _ => known.clear(),
        }
        if known.len() > MAX_KNOWN {
            known.remove(0);
        }
        Outcome::Keep
    });
    for block in function.all_blocks() {
        function[block].ops.retain(|&op| !dead.contains(op));
    }
    changed || !dead.is_empty()
}
