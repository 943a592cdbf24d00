//! Finds the natural loops of a function of basic blocks.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;
use trilby_ir::*;

#[derive(Clone)]
pub(crate) struct Loop {
    pub header: Block,
    /// The blocks that go back to the header.
    pub latches: Vec<Block>,
    pub blocks: FxHashSet<Block>,
    /// The blocks that every round passes through on its way to a latch, in that order.
    pub spine: Vec<Block>,
    /// The tests that every round must pass to reach a latch.
    pub tests: Vec<Test>,
}

/// A branch that leaves its loop one way.
#[derive(Clone, Copy)]
pub(crate) struct Test {
    pub block: Block,
    pub condition: Value,
    /// The outcome for which the loop goes on.
    pub stays: bool,
}

/// Every loop, each before those inside it.
pub(crate) fn find(function: &Function, flow: &ControlFlow) -> Vec<Loop> {
    let spans = flow.dominance();
    let dominates = |a: Block, b: Block| spans[a].contains(&spans[b].start);
    let around = |&header: &Block| {
        let latches: Vec<Block> =
            flow.predecessors(header).filter(|&from| dominates(header, from)).collect();
        if latches.is_empty() {
            return None;
        }
        let (mut blocks, mut pending) = (FxHashSet::from_iter([header]), latches.clone());
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(flow.predecessors(block));
            }
        }
        let is_passed = |&block: &Block| latches.iter().all(|&latch| dominates(block, latch));
        let mut spine = Vec::from_iter(blocks.iter().copied().filter(is_passed));
        crate::sorting::by_number(&mut spine, |block| spans[block].start.into());
        let test = |&block: &Block| {
            let [then, otherwise] = function.targets(block) else { return None };
            let stays = blocks.contains(&then.block);
            let condition = function[function.terminator(block)?].operands[0];
            (stays != blocks.contains(&otherwise.block)).then_some(Test { block, condition, stays })
        };
        let tests = spine.iter().filter_map(test).collect();
        Some(Loop { header, latches, blocks, spine, tests })
    };
    flow.order().iter().filter_map(around).collect()
}

impl Loop {
    /// What the back edges give the header's parameter at `position`.
    pub fn next_values<'a>(
        &'a self,
        function: &'a Function,
        position: usize,
    ) -> impl Iterator<Item = Value> {
        let edges = self.latches.iter().flat_map(|&latch| function.targets(latch));
        edges.filter(|edge| edge.block == self.header).map(move |edge| edge.arguments[position])
    }

    /// The constant that each round adds to the integer parameter at `position`, which makes that a *counter*.
    pub fn step(&self, function: &Function, position: usize) -> Option<i128> {
        let param = function[self.header].params[position];
        let scalar = function.ty(param).as_scalar().filter(|it| it.is_integer())?;
        let mut steps = self.next_values(function, position).map(|next| {
            let (base, step) = displaced(function, next);
            (base == param).then(|| scalar.sign_extend(step))
        });
        let first = steps.next()??;
        steps.all(|other| other == Some(first)).then_some(first)
    }

    /// The edges that lead into it.
    pub fn entries<'a>(
        &'a self,
        function: &'a Function,
        flow: &'a ControlFlow,
    ) -> impl Iterator<Item = &'a Edge> {
        let outside = flow.predecessors(self.header).filter(|from| !self.blocks.contains(from));
        outside.flat_map(|from| function.targets(from)).filter(|edge| edge.block == self.header)
    }

    /// Its ops, in no order.
    pub fn ops<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = &'a OpData> {
        self.blocks.iter().flat_map(|&block| &function[block].ops).map(|&op| &function[op])
    }
}

/// `value` as another one plus a constant, which wraps.
pub(crate) fn displaced(function: &Function, value: Value) -> (Value, Bits) {
    use BinaryOp::*;
    let parts = function.definition(value).and_then(|op| {
        let OpKind::Binary(kind @ (Add | AddSmall | Sub | SubSmall)) = op.kind else { return None };
        let scalar = function.ty(value).as_scalar().filter(|scalar| scalar.is_integer())?;
        let by = function.constant(op.operands[1])?;
        let adds = matches!(kind, Add | AddSmall);
        Some((op.operands[0], scalar.truncate(if adds { by } else { by.wrapping_neg() })))
    });
    parts.unwrap_or((value, 0))
}

/// The parameters of `blocks`, and the results of their ops.
pub(crate) fn defined_in(function: &Function, blocks: &[Block]) -> EntitySet<Value> {
    let mut defined = EntitySet::new();
    for block in blocks.iter().map(|&block| &function[block]) {
        let results = block.ops.iter().flat_map(|&op| &function[op].results);
        defined.extend(block.params.iter().chain(results).copied());
    }
    defined
}
