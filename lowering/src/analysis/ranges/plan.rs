//! The part of the analysis that needs no dispatch: the shape of the function, and which values matter.

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::*;

use super::domain;
use crate::analysis::loops::{self, Loop};

/// What stays the same from one dispatch of a function to the next.
pub(crate) struct Plan {
    /// The values that an index, a check or a branch depends on.
    pub relevant: EntitySet<Value>,
    /// The relevant values that are multiplied.
    pub factors: EntitySet<Value>,
    /// The conditions that a check depends on.
    pub(super) checked: EntitySet<Value>,
    pub(super) children: SecondaryMap<Block, Vec<Block>>,
    pub(super) loops: SecondaryMap<Block, Option<Loop>>,
    /// For each block in a loop, the header of the innermost one, unless that sets up an mbarrier: the
    /// poll after that is needed however few the rounds are.
    pub(super) innermost: SecondaryMap<Block, Option<Block>>,
    /// For each block, the edges that lead to it, apart from back edges: a block, and which target.
    pub(super) entries: SecondaryMap<Block, Vec<(Block, usize)>>,
}

impl Plan {
    pub fn new(function: &Function) -> Self {
        let flow = ControlFlow::new(function);
        let (relevant, factors, checked, loops, innermost, entries) = Default::default();
        let mut plan = Self {
            relevant,
            factors,
            checked,
            children: flow.dominator_tree(),
            loops,
            innermost,
            entries,
        };
        for found in loops::find(function, &flow) {
            let header = found.header;
            let mut ops = found.blocks.iter().flat_map(|&block| &function[block].ops);
            let sets_up = ops.any(|&op| function[op].kind == PipeOp::Init.into());
            found
                .blocks
                .iter()
                .for_each(|&block| plan.innermost[block] = (!sets_up).then_some(header));
            plan.loops[header] = Some(found);
        }
        let mut sources = SecondaryMap::<Value, Vec<Value>>::new();
        let (mut pending, mut conditions) = (Vec::new(), Vec::new());
        for &block in flow.order() {
            for (position, target) in function.targets(block).iter().enumerate() {
                if !plan.loops[target.block]
                    .as_ref()
                    .is_some_and(|found| found.latches.contains(&block))
                {
                    plan.entries[target.block].push((block, position));
                }
                for (&param, &argument) in
                    function[target.block].params.iter().zip(&target.arguments)
                {
                    sources[param].push(argument);
                }
            }
            for op in function[block].ops.iter().map(|&op| &function[op]) {
                match op.kind {
                    OpKind::Check(_) => conditions.push(op.operands[0]),
                    OpKind::Branch => pending.push(op.operands[0]),
                    OpKind::Index(_) | OpKind::Subslice(_) => pending.extend(&op.operands[1..]),
                    _ => {}
                }
            }
        }
        while let Some(value) = conditions.pop() {
            pending.push(value);
            if plan.checked.insert(value)
                && let Some(OpData { kind: OpKind::Binary(_), operands, .. }) =
                    function.definition(value)
            {
                conditions.extend(operands);
            }
        }
        while let Some(value) = pending.pop() {
            let ty = function.ty(value);
            if (domain(ty).is_some() || *ty == Type::BOOL) && plan.relevant.insert(value) {
                let definition = function.definition(value);
                pending.extend(definition.map_or(&sources[value][..], |op| &op.operands));
                if let Some(OpData { kind: OpKind::Binary(BinaryOp::Mul), operands, .. }) =
                    definition
                {
                    plan.factors.extend(operands.iter().copied());
                }
            }
        }
        plan
    }
}
