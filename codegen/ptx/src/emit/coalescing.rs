//! Register coalescing: finds the floats that can share a register with the parameter or the sum that they become. The
//! assembler does too little of that, and then spills a loop's accumulators.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

/// The most values that share a register, which keeps the time linear.
const MAX_MEMBERS: usize = 32;

/// The sets of values that share a register. No member is live where another is defined.
pub(super) fn webs(function: &Function, flow: &ControlFlow) -> Vec<Vec<Value>> {
    let mut pairs = Vec::new();
    // Later blocks first, since a loop's back edge matters more than its start.
    for op in
        flow.order().iter().rev().flat_map(|&block| &function[block].ops).map(|&op| &function[op])
    {
        if let OpKind::Tensor(TensorOp::WarpgroupProduct { .. }) = op.kind {
            pairs.extend(op.results.iter().rev().zip(op.operands.iter().rev()));
        }
        pairs.extend(
            op.targets
                .iter()
                .flat_map(|edge| function[edge.block].params.iter().zip(&edge.arguments)),
        );
    }
    let can_share = |value: &Value| {
        let is_constant = function.definition(*value).is_some_and(|op| op.operands.is_empty());
        function.ty(*value).as_scalar().is_some_and(Scalar::is_float)
            && !is_constant
            && !function.params().contains(value)
    };
    pairs.retain(|(a, b)| can_share(a) && can_share(b));
    let lives = lives(function, flow, pairs.iter().flat_map(|&(a, b)| [*a, *b]));
    let (mut numbers, mut webs) = (FxHashMap::<Value, usize>::default(), Vec::new());
    for (&a, &b) in pairs {
        let [own, other] = [a, b].map(|value| {
            *numbers.entry(value).or_insert_with(|| {
                webs.push(vec![value]);
                webs.len() - 1
            })
        });
        let meet = |a: &Value| {
            webs[other].iter().any(|b| lives[a].covers(&lives[b]) || lives[b].covers(&lives[a]))
        };
        if own != other
            && webs[own].len() + webs[other].len() <= MAX_MEMBERS
            && !webs[own].iter().any(meet)
        {
            let moved = std::mem::take(&mut webs[other]);
            numbers.extend(moved.iter().map(|&value| (value, own)));
            webs[own].extend(moved);
        }
    }
    webs.retain(|web| web.len() > 1);
    webs
}

/// Where a value is defined and live. In a block the parameters have the position 0, and the ops count from 1.
#[derive(Default)]
struct Life {
    definition: Option<(Block, usize)>,
    /// The position of its last use in each block where it is live, which is past all others if it lives on.
    ends: FxHashMap<Block, usize>,
}

impl Life {
    /// Whether it is defined together with `other`, or is still needed after that is defined.
    fn covers(&self, other: &Self) -> bool {
        let (Some(own), Some((block, position))) = (self.definition, other.definition) else {
            return true;
        };
        own == (block, position)
            || (own.0 != block || own.1 < position)
                && self.ends.get(&block).is_some_and(|&end| end > position)
    }
}

fn lives(
    function: &Function,
    flow: &ControlFlow,
    values: impl Iterator<Item = Value>,
) -> FxHashMap<Value, Life> {
    let mut lives = FxHashMap::from_iter(values.map(|value| (value, Life::default())));
    let mut homes = SecondaryMap::with_default(function.entry());
    for &block in flow.order() {
        let mut define = |lives: &mut FxHashMap<Value, Life>, values: &[Value], position: usize| {
            for value in values {
                homes[*value] = block;
                lives.entry(*value).and_modify(|life| life.definition = Some((block, position)));
            }
        };
        define(&mut lives, &function[block].params, 0);
        for (position, op) in (1..).zip(function[block].ops.iter().map(|&op| &function[op])) {
            op.uses().for_each(|value| {
                _ = lives.entry(value).and_modify(|life| _ = life.ends.insert(block, position))
            });
            define(&mut lives, &op.results, position);
        }
    }
    for (&value, life) in &mut lives {
        let (mut pending, mut seen) =
            (Vec::from_iter(life.ends.keys().copied()), FxHashSet::default());
        while let Some(block) = pending.pop() {
            if block != homes[value] && seen.insert(block) {
                pending.extend(flow.predecessors(block));
                life.ends.extend(flow.predecessors(block).map(|before| (before, usize::MAX)));
            }
        }
    }
    lives
}
