//! Loop-invariant code motion (LICM): takes arithmetic, loads and checks out of the loops in which they do not change,
//! and keeps a place that a loop updates in a variable (scalar promotion). Needs SSA.
//!
//! What could fault, or is valid only where it stands, moves only if the first round is sure to reach it before it does
//! anything else. On a CPU a loop in which work-items meet is left alone, since all that is live there costs room.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use trilby_ir::*;

use super::unroll::Goal;
use crate::{
    analysis::{aliases::Aliases, loops, places},
    rewrite,
};

pub(crate) fn run(function: &mut Function, goal: Goal) -> bool {
    let flow = ControlFlow::new(function);
    let all = loops::find(function, &flow);
    if all.is_empty() {
        return false;
    }
    let mut moved = function.clone();
    let preheaders: FxHashMap<Block, Block> = all
        .iter()
        .map(|found| (found.header, rewrite::preheader(&mut moved, found, &flow)))
        .collect();
    let flow = ControlFlow::new(&moved);
    moved.layout = flow.order().to_vec();
    let ranks: FxHashMap<Block, usize> = flow.order().iter().copied().zip(0..).collect();
    let (mut aliases, mut changed) = (Aliases::new(&moved), false);
    for found in loops::find(&moved, &flow).iter().rev() {
        let is_meeting =
            |op: &OpData| op.kind.is_rendezvous() || matches!(op.kind, OpKind::Tensor(_));
        if matches!(goal, Goal::Gpu) || !found.ops(&moved).any(is_meeting) {
            let (mut blocks, preheader) =
                (Vec::from_iter(found.blocks.iter().copied()), preheaders[&found.header]);
            crate::sorting::by_number(&mut blocks, |block| ranks[&block] as i128);
            let mut motion = Motion::new(&mut moved, &aliases, &blocks, preheader);
            changed |= motion.hoist();
            if motion.promote() {
                (aliases, changed) = (Aliases::new(&moved), true);
            }
        }
    }
    if changed {
        *function = moved;
    }
    changed
}

struct Motion<'a> {
    function: &'a mut Function,
    aliases: &'a Aliases,
    /// The loop's blocks, header first.
    blocks: &'a [Block],
    preheader: Block,
    /// The values that the loop defines.
    changing: EntitySet<Value>,
    /// The places that it stores to, or `None` if others could change memory while it runs.
    stored: Option<Vec<Value>>,
}

impl<'a> Motion<'a> {
    /// Past so many stores the loop counts as changing everything, which keeps the time linear.
    const MAX_STORES: usize = 32;

    fn new(
        function: &'a mut Function,
        aliases: &'a Aliases,
        blocks: &'a [Block],
        preheader: Block,
    ) -> Self {
        let (changing, mut stored) = (loops::defined_in(function, blocks), Some(Vec::new()));
        for &op in blocks.iter().flat_map(|&block| &function[block].ops) {
            use OpKind::*;
            match function[op].kind {
                Store => stored.iter_mut().for_each(|all| all.push(function[op].operands[0])),
                Load | Check(_) | Jump | Branch => {}
                _ if rewrite::is_pure(function, op) => {}
                _ => stored = None,
            }
        }
        let stored = stored.filter(|all| all.len() <= Self::MAX_STORES);
        Self { function, aliases, blocks, preheader, changing, stored }
    }

    fn hoist(&mut self) -> bool {
        let mut hoisted = Vec::new();
        for &block in self.blocks {
            let (mut is_reached, is_cold) = (block == self.blocks[0], self.function[block].cold);
            let mut ops = std::mem::take(&mut self.function[block].ops);
            ops.retain(|&op| {
                let moves = !is_cold && self.can_move(op, is_reached);
                if moves {
                    self.function[op].results.iter().for_each(|&it| _ = self.changing.remove(it));
                    hoisted.push(op);
                }
                is_reached &= moves || !acts(self.function, op);
                !moves
            });
            self.function[block].ops = ops;
        }
        let is_worth_it = hoisted.iter().any(|&op| !self.function[op].operands.is_empty());
        let ops = &mut self.function[self.preheader].ops;
        ops.splice(ops.len() - 1..ops.len() - 1, hoisted);
        is_worth_it
    }

    fn can_move(&self, op: Op, is_reached: bool) -> bool {
        let (function, data) = (&*self.function, &self.function[op]);
        if data.operands.iter().any(|&operand| self.changing.contains(operand)) {
            return false;
        }
        match data.kind {
            OpKind::Check(_) => is_reached,
            OpKind::Load => {
                let place = data.operands[0];
                let is_apart = |&other: &Value| !self.aliases.may_overlap(function, place, other);
                let stays = self.aliases.is_constant(place)
                    || self.stored.as_ref().is_some_and(|all| all.iter().all(is_apart));
                let (whole, _) = places::constant_part(function, place);
                stays && (is_reached || places::aggregate_argument(function, whole).is_some())
            }
            _ => {
                rewrite::is_pure(function, op)
                    && (is_reached || rewrite::is_valid_anywhere(function, op))
            }
        }
    }

    /// Loads a place once before the loop, if nothing else in it touches that. Its stores stay.
    fn promote(&mut self) -> bool {
        let (function, Some(stored)) = (&*self.function, &self.stored) else { return false };
        let reached = function[self.blocks[0]].ops.iter().take_while(|&&op| !acts(function, op));
        let loaded = reached
            .filter(|&&op| function[op].kind == OpKind::Load)
            .map(|&op| function[op].operands[0]);
        let is_alone = |&place: &Value| {
            let mut others = stored.iter().filter(|&&other| other != place);
            stored.contains(&place)
                && !self.changing.contains(place)
                && others.all(|&other| !self.aliases.may_overlap(function, place, other))
        };
        let promoted = Vec::from_iter(loaded.filter(is_alone));

        let jump = self.function[self.preheader].ops.pop().expect("a preheader has a terminator");
        let location = self.function[jump].location.clone();
        let b = &mut Builder { function: self.function, block: self.preheader, location };
        let mut variables = FxHashMap::default();
        for &place in &promoted {
            let first = b.load(place);
            let variable = b.variable(b.ty(first));
            b.store(variable, first);
            variables.insert(place, variable);
        }
        b.place(jump);
        for &block in self.blocks {
            for op in std::mem::take(&mut b.switch_to(block).function[block].ops) {
                let data = &mut b.function[op];
                match (&data.kind, data.operands.first().and_then(|place| variables.get(place))) {
                    (OpKind::Load, Some(&variable)) => data.operands[0] = variable,
                    (OpKind::Store, Some(&variable)) => {
                        let value = data.operands[1];
                        b.store(variable, value);
                    }
                    _ => {}
                }
                b.place(op);
            }
        }
        !promoted.is_empty()
    }
}

fn acts(function: &Function, op: Op) -> bool {
    function.effect(op) == Effect::Acts && !rewrite::is_pure(function, op)
}
