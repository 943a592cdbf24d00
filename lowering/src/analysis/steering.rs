//! Data-dependence analysis: finds the values that come from memory or from other work-items, and the branches that
//! those steer.

use cranelift_entity::EntitySet;
use trilby_ir::*;

/// The values that depend on a source among some blocks.
pub(crate) struct Derived<'f> {
    function: &'f Function,
    values: EntitySet<Value>,
}

impl<'f> Derived<'f> {
    /// The values that depend on the ops that `is_source` accepts. Only the flow of data within `blocks` counts. Needs
    /// SSA.
    pub fn new(function: &'f Function, blocks: &[Block], is_source: impl Fn(Op) -> bool) -> Self {
        Self::spread(function, blocks, is_source, EntitySet::new())
    }

    fn spread(
        function: &'f Function,
        blocks: &[Block],
        is_source: impl Fn(Op) -> bool,
        mut values: EntitySet<Value>,
    ) -> Self {
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for &op in blocks.iter().flat_map(|&block| &function[block].ops) {
                let OpData { operands, results, targets, .. } = &function[op];
                if is_source(op) || operands.iter().any(|&operand| values.contains(operand)) {
                    results.iter().for_each(|&result| grew |= values.insert(result));
                }
                for edge in targets {
                    for (&param, &given) in function[edge.block].params.iter().zip(&edge.arguments)
                    {
                        grew |= values.contains(given) && values.insert(param);
                    }
                }
            }
        }
        Self { function, values }
    }

    /// The values that are not computed from the arguments' numbers and the work-item's ids alone.
    pub fn from_memory(function: &'f Function) -> Self {
        let is_source = |op| matches!(function.effect(op), Effect::Reads | Effect::Acts);
        Self::new(function, &function.layout, is_source)
    }

    /// These, and the values that depend on `more`.
    pub fn and(mut self, more: impl IntoIterator<Item = Value>) -> Self {
        self.values.extend(more);
        Self::spread(self.function, &self.function.layout, |_| false, self.values)
    }

    pub fn contains(&self, value: Value) -> bool {
        self.values.contains(value)
    }

    /// Whether `block` ends with a branch on one of the values.
    pub fn steers(&self, block: Block) -> bool {
        let last = self.function.terminator(block).map(|last| &self.function[last]);
        last.is_some_and(|last| last.kind == OpKind::Branch && self.contains(last.operands[0]))
    }
}
