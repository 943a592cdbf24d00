//! Run-time unrolling: puts before a short counted loop a copy that takes several rounds between two looks at the
//! counter. The original takes the rounds that are left over. Needs basic blocks in reverse postorder.
//!
//! Those rounds come last, which keeps the counter aligned. If the loop has another way out they come first, since a GPU
//! pays in every round for a way out that skips a later loop.

use rustc_hash::FxHashMap;
use trilby_ir::*;

use super::mem2reg;
use crate::{
    analysis::{
        loops::{self, Loop, Test, displaced},
        steering::Derived,
    },
    rewrite,
};

/// The most ops and rounds in the copy.
const MAX_OPS: usize = 96;
const MAX_ROUNDS: usize = 4;
/// The most loops in a function that gets any copy, which bounds the time to compile.
const MAX_LOOPS: usize = 16;

/// `is_wanted` may turn down loops.
pub(crate) fn run(function: &mut Function, is_wanted: &dyn Fn(&Function, &Loop) -> bool) -> bool {
    let all = loops::find(function, &ControlFlow::new(function));
    if all.is_empty() || all.len() > MAX_LOOPS {
        return false;
    }
    let loaded = Derived::from_memory(function);
    let is_innermost =
        |found: &&Loop| all.iter().filter(|it| found.blocks.contains(&it.header)).count() == 1;
    let chosen = all.iter().filter(is_innermost).filter(|found| {
        // A count that comes from memory is likely to be small.
        Counter::of(function, found).is_some_and(|it| !loaded.contains(it.test.condition))
            && is_wanted(function, found)
    });
    let headers = Vec::from_iter(chosen.map(|found| found.header));
    for &header in &headers {
        // Each copy changes the values that the later loops use.
        let all = loops::find(function, &ControlFlow::new(function));
        let found = all.iter().find(|it| it.header == header).expect("the loop is still there");
        Counter::of(function, found).inspect(|counter| copy(function, found, counter));
        function.layout = ControlFlow::new(function).order().to_vec();
        mem2reg::run(function);
    }
    !headers.is_empty()
}

/// A loop goes on while its parameter at `position`, plus `ahead`, is below `bound`. Each round adds 1 to that.
struct Counter {
    test: Test,
    position: usize,
    ahead: Bits,
    bound: Value,
    /// How many rounds the copy takes.
    rounds: usize,
}

impl Counter {
    fn of(function: &Function, found: &Loop) -> Option<Self> {
        use OpKind::*;
        let mut ops = found.blocks.iter().flat_map(|&block| &function[block].ops);
        let is_plain = |&op: &Op| {
            function.effect(op) != Effect::Acts
                || rewrite::is_pure(function, op)
                || matches!(
                    function[op].kind,
                    Store | Write(_) | Prefetch | Check(_) | Jump | Branch
                )
        };
        let size = found.ops(function).filter(|op| !op.operands.is_empty()).count();
        let rounds = 1 << MAX_ROUNDS.min(MAX_OPS / size.max(1)).checked_ilog2()?;
        (rounds > 1
            && found.latches.len() == 1
            && !function[found.header].cold
            && ops.all(is_plain))
        .then_some(())?;
        let inside = loops::defined_in(function, &Vec::from_iter(found.blocks.iter().copied()));
        found.tests.iter().find_map(|&test| {
            let op = function.definition(test.condition)?;
            let kind = Compare(if test.stays { CompareOp::Lt } else { CompareOp::Ge });
            let (true, &[x, bound]) = (op.kind == kind, &op.operands[..]) else { return None };
            let (counter, ahead) = displaced(function, x);
            let position =
                function[found.header].params.iter().position(|&param| param == counter)?;
            found.step(function, position).filter(|&step| step == 1)?;
            let is_steady = !inside.contains(bound) || function.constant(bound).is_some();
            (is_steady && function.scalar(x).bits() >= 32).then_some(Self {
                test,
                position,
                ahead,
                bound,
                rounds,
            })
        })
    }
}

fn copy(function: &mut Function, found: &Loop, counter: &Counter) {
    let &Counter { test, position, ahead, bound, rounds } = counter;
    let inside = Vec::from_iter(
        function.layout.iter().copied().filter(|block| found.blocks.contains(block)),
    );
    let head = rewrite::preheader(function, found, &ControlFlow::new(function));
    rewrite::keep_results_in_variables(function, &inside);
    let ways_out = inside
        .iter()
        .flat_map(|&block| function.targets(block))
        .filter(|edge| !found.blocks.contains(&edge.block));
    let comes_last = ways_out.filter(|edge| !function[edge.block].cold).count() > 1;
    let mut starts = Vec::from_iter((0..rounds).map(|_| function.add_block()));
    starts.push(if comes_last { starts[0] } else { head });

    let jump = function[head].ops.pop().expect("a preheader has a terminator");
    let original = function[jump].targets[0].clone();
    let b = &mut Builder { location: function[jump].location.clone(), function, block: head };
    let (first, scalar) = (
        b.binary_with(BinaryOp::Add, original.arguments[position], ahead),
        b.function.scalar(bound),
    );
    let bound = b.function.constant(bound).map_or(bound, |bits| b.constant(scalar, bits));
    let has_room = if comes_last {
        let (is_below, left) =
            (b.compare(CompareOp::Lt, first, bound), b.binary(BinaryOp::Sub, bound, first));
        let odd = b.binary_with(BinaryOp::And, left, rounds as Bits - 1);
        let is_whole = b.compare_with(CompareOp::Eq, odd, rounds as Bits - 1);
        b.binary(BinaryOp::And, is_below, is_whole)
    } else {
        let raised = b.binary_with(BinaryOp::Max, bound, scalar.min_value() + rounds as Bits - 2);
        let limit = b.binary_with(BinaryOp::Sub, raised, rounds as Bits - 2);
        b.compare(CompareOp::Lt, first, limit)
    };
    let stays = b.constant(Scalar::Bool, test.stays.into());
    b.branch(has_room, Edge { block: starts[0], ..original.clone() }, original);

    for (round, pair) in (1..).zip(starts.windows(2)) {
        let blocks = rewrite::blocks_for_round(function, &inside, found.header, pair[0]);
        let mut values = FxHashMap::default();
        for &block in &inside {
            rewrite::copy_block(function, block, blocks[&block], &mut values);
            let last = function.terminator(blocks[&block]).expect("a basic block has a terminator");
            if block == test.block && round < rounds {
                function[last].operands[0] = stays;
            }
            for edge in &mut function[last].targets {
                edge.block = if edge.block == found.header {
                    pair[1]
                } else {
                    *blocks.get(&edge.block).unwrap_or(&edge.block)
                };
            }
        }
    }
    if comes_last {
        let last = function.terminator(found.latches[0]).expect("a basic block has a terminator");
        function[last]
            .targets
            .iter_mut()
            .filter(|edge| edge.block == found.header)
            .for_each(|edge| edge.block = head);
    }
}
