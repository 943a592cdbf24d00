//! Promotion of memory to registers (mem2reg), or SSA construction: turns variables into values and block parameters.
//! Needs basic blocks in reverse postorder.
//!
//! A variable is promoted if it is only loaded and stored, through fields and constant indices;
//! each of its scalars and references is then a *slot*. Every join where a slot is live gets a
//! parameter for it, and `simplify_cfg` removes those that turn out to have one source.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::analysis::{liveness::live_in, places::constant_projection};

/// A place in a variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Slot {
    variable: Value,
    offset: u64,
}

type Places = FxHashMap<Value, Slot>;

pub(crate) fn run(function: &mut Function) -> bool {
    let places = promotable_places(function);
    if places.is_empty() {
        return false;
    }
    let flow = ControlFlow::new(function);
    let live = live_slots(function, &flow, &places);

    // What each slot holds on entry to each block. At a join, that is a new parameter.
    let mut contents = SecondaryMap::<Block, FxHashMap<Slot, Value>>::new();
    let is_join = |block| flow.predecessors(block).len() > 1;
    for &block in flow.order().iter().filter(|&&block| is_join(block)) {
        for (slot, ty) in &live[block] {
            let param = function.add_param(block, ty.clone());
            function.suggest_name(param, function.name_of(slot.variable).cloned());
            contents[block].insert(*slot, param);
        }
    }
    let mut b = Builder::new(function);
    for (slot, ty) in &live[b.block] {
        contents[b.block].insert(*slot, b.declare(OpKind::Undefined, ty.clone()));
    }

    let mut loaded = FxHashMap::default();
    for &block in flow.order() {
        let mut held = std::mem::take(&mut contents[block]);
        let mut ops = std::mem::take(&mut function[block].ops);
        ops.retain(|&op| {
            let op = &function[op];
            let slot = op.operands.first().and_then(|address| places.get(address));
            match (&op.kind, slot) {
                (OpKind::Load, Some(slot)) => _ = loaded.insert(op.results[0], held[slot]),
                (OpKind::Store, Some(slot)) => _ = held.insert(*slot, op.operands[1]),
                _ => return !op.results.iter().any(|result| places.contains_key(result)),
            }
            false
        });
        let last = *ops.last().expect("a basic block has a terminator");
        function[block].ops = ops;
        for target in &mut function[last].targets {
            let passed = live[target.block].iter().map(|(slot, _)| (*slot, held[slot]));
            if is_join(target.block) {
                target.arguments.extend(passed.map(|(_, value)| value));
            } else {
                contents[target.block] = passed.collect();
            }
        }
    }
    function.replace_uses(&loaded);
    true
}

/// Every reference into a variable that can be promoted.
fn promotable_places(function: &Function) -> Places {
    let mut places = Places::default();
    let mut pinned = EntitySet::new();
    for op in function.all_ops() {
        let op = &function[op];
        if matches!(op.kind, OpKind::Variable(_)) {
            places.insert(op.results[0], Slot { variable: op.results[0], offset: 0 });
        }
        if places.is_empty() {
            continue;
        }
        for (position, value) in op.uses().enumerate() {
            let Some(&Slot { variable, offset }) = places.get(&value) else { continue };
            if let Some(distance) = constant_projection(function, op) {
                places.insert(op.results[0], Slot { variable, offset: offset + distance });
            } else if position != 0 || !matches!(op.kind, OpKind::Load | OpKind::Store) {
                pinned.insert(variable);
            }
        }
    }
    places.retain(|_, slot| !pinned.contains(slot.variable));
    places
}

/// The slots that are live on entry to each block, with their types.
fn live_slots(
    function: &Function,
    flow: &ControlFlow,
    places: &Places,
) -> SecondaryMap<Block, Vec<(Slot, Type)>> {
    let mut stored = FxHashSet::default();
    let mut exposed = BTreeMap::<Slot, (&Type, Vec<Block>)>::new();
    for &block in flow.order() {
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            let Some(&slot) = op.operands.first().and_then(|base| places.get(base)) else {
                continue;
            };
            if op.kind == OpKind::Store {
                stored.insert((slot, block));
            } else if op.kind == OpKind::Load && !stored.contains(&(slot, block)) {
                exposed
                    .entry(slot)
                    .or_insert((function.ty(op.results[0]), Vec::new()))
                    .1
                    .push(block);
            }
        }
    }
    let mut live = SecondaryMap::<Block, Vec<_>>::new();
    for (slot, (ty, blocks)) in exposed {
        for block in live_in(flow, blocks, |block| stored.contains(&(slot, block))) {
            live[block].push((slot, ty.clone()));
        }
    }
    live
}
