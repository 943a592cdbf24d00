//! Finds the undefined values that a test of a tag keeps from every use, as in `if let Some(x) = slice.get(i)`. Needs SSA.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use trilby_ir::*;

/// How far back a condition is followed: through a comparison, a cast and a parameter, with some to spare.
const MAX_STEPS: u32 = 6;

/// The results of `undefined` ops that some op could use.
pub(super) fn unguarded(function: &Function) -> FxHashSet<Value> {
    let flow = ControlFlow::new(function);
    let dominance = flow.dominance();
    let dominates = |above: Block, below: Block| dominance[above].contains(&dominance[below].start);
    let ops = || {
        let blocks = function.layout.iter();
        blocks.flat_map(|&block| function[block].ops.iter().map(move |&op| (block, &function[op])))
    };
    let mut users = SecondaryMap::<Value, Vec<Block>>::new();
    ops().for_each(|(block, op)| op.uses().for_each(|value| users[value].push(block)));

    let mut found = FxHashSet::default();
    for (_, op) in ops() {
        found.extend(&op.operands);
        for (position, edge) in op.targets.iter().enumerate() {
            let decision = op.operands.first().map(|&condition| (condition, position == 0));
            // Each way to a block that `shunned` dominates passes the branch after it last passed `edge`.
            let shunned = Arrival { function, edge, decision }
                .shunned()
                .filter(|&it| flow.predecessors(it).len() == 1);
            let is_guarded = |param: Value| {
                shunned.is_some_and(|it| users[param].iter().all(|&user| dominates(it, user)))
            };
            let passed = edge.arguments.iter().zip(&function[edge.block].params);
            found.extend(passed.filter(|&(_, &param)| !is_guarded(param)).map(|(&value, _)| value));
        }
    }
    found
        .retain(|&value| function.definition(value).is_some_and(|op| op.kind == OpKind::Undefined));
    found
}

/// What is known of a work-item that has just taken an edge.
struct Arrival<'f> {
    function: &'f Function,
    edge: &'f Edge,
    /// The condition that sent it there, if the edge is a branch's, and whether that held.
    decision: Option<(Value, bool)>,
}

impl Arrival<'_> {
    /// Where the branch that ends the edge's block does not go.
    fn shunned(&self) -> Option<Block> {
        let branch = &self.function[self.function.terminator(self.edge.block)?];
        let [then, otherwise] = &branch.targets[..] else { return None };
        let holds = self.bits(branch.operands[0], true, MAX_STEPS)? != 0;
        (then.block != otherwise.block).then_some(if holds { otherwise.block } else { then.block })
    }

    /// The bits of `value` at the end of the edge's block if that `has_run`, and else before the edge. In a loop the two
    /// differ for the block's own values.
    fn bits(&self, value: Value, has_run: bool, steps: u32) -> Option<Bits> {
        let (function, steps) = (self.function, steps.checked_sub(1)?);
        let block = &function[self.edge.block];
        if has_run && let Some(position) = block.params.iter().position(|&param| param == value) {
            return self.bits(self.edge.arguments[position], false, steps);
        }
        let is_new = has_run && block.ops.iter().any(|&op| function[op].results.contains(&value));
        if !is_new && let Some((_, held)) = self.decision.filter(|&(decided, _)| decided == value) {
            return Some(held.into());
        }
        let op = function.definition(value)?;
        let operand = |position: usize| self.bits(op.operands[position], is_new, steps);
        let scalar = || function.scalar(op.operands[0]);
        match op.kind {
            OpKind::Const(bits) => Some(bits),
            OpKind::Cast => Some(eval::cast(scalar(), function.scalar(value), operand(0)?)),
            OpKind::Compare(kind) => {
                Some(eval::compare(kind, scalar(), operand(0)?, operand(1)?).into())
            }
            _ => None,
        }
    }
}
