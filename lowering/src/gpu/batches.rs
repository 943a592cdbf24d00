//! Run-time unrolling with merged checks: puts before a loop of one block a copy that takes several rounds at once, so
//! that their loads wait for memory together. Needs SSA whose checks are explicit.
//!
//! A batch first does what its rounds' tests, checks and loads from constant memory need, step by step, with one branch
//! for all the conditions of a step. If one fails, nothing has been written yet, and the original loop takes over from
//! the batch's first round. So it is the original that ends a ragged count, and that reports any fault.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::{
    analysis::{
        aliases::Aliases,
        loops::{self, Loop, displaced},
        places,
        steering::Derived,
    },
    opt::mem2reg,
    rewrite,
};

/// The most ops, loads and loaded values in a batch, which need registers all at once.
const MAX_OPS: usize = 256;
const MAX_LOADS: usize = 16;
const MAX_VALUES: usize = 32;
/// The most rounds in a batch. A count that comes from memory is likely to be small.
const MAX_ROUNDS: usize = 8;
const MAX_ROUNDS_FROM_MEMORY: usize = 4;
/// The most loops that get a copy, which bounds the time to compile.
const MAX_LOOPS: usize = 16;

pub(crate) fn run(function: &mut Function) -> bool {
    let all = loops::find(function, &ControlFlow::new(function));
    let candidates = Vec::from_iter(all.iter().filter(|it| suits(function, it)));
    if candidates.is_empty() || candidates.len() > MAX_LOOPS {
        return false;
    }
    let (aliases, loaded) = (Aliases::new(function), Derived::from_memory(function));
    let plans = candidates
        .into_iter()
        .filter_map(|found| Some((found, Plan::new(function, found, &aliases, &loaded)?)));
    let plans = Vec::from_iter(plans);
    for (found, plan) in &plans {
        rewrite::keep_results_in_variables(function, &[found.header]);
        Batch::build(function, found, plan);
        function.layout = ControlFlow::new(function).order().to_vec();
        // The next loop's plan has no place for loads of those variables.
        mem2reg::run(function);
    }
    !plans.is_empty()
}

/// Whether a loop is of the kind that gets batches: one hot block that loads from a buffer.
pub(crate) fn suits(function: &Function, found: &Loop) -> bool {
    let is_load = |op: &OpData| {
        op.kind == OpKind::Load
            && function.params().contains(&places::root(function, op.operands[0]))
    };
    found.blocks.len() == 1
        && found.tests.len() == 1
        && !function[found.header].cold
        && found.ops(function).any(is_load)
}

/// The run that `place` is a fixed element of, or else `place`.
fn whole(function: &Function, place: Value) -> Value {
    let op = function.definition(place).filter(|op| matches!(op.kind, OpKind::Index(_)));
    op.filter(|op| function.constant(op.operands[1]).is_some()).map_or(place, |op| op.operands[0])
}

struct Plan {
    rounds: usize,
    /// The loads that are done early.
    early: FxHashSet<Op>,
}

impl Plan {
    fn new(
        function: &Function,
        found: &Loop,
        aliases: &Aliases,
        loaded: &Derived<'_>,
    ) -> Option<Self> {
        let (block, test) = (&function[found.header], found.tests[0].condition);
        // Only counters are known for the later rounds. What else a round computes from memory counts as late.
        let others =
            block.params.iter().enumerate().filter(|(at, _)| found.step(function, *at).is_none());
        let mut late = FxHashSet::from_iter(others.map(|(_, &param)| param));
        let (mut early, mut behind_loads) = (FxHashSet::default(), FxHashSet::<Value>::default());
        for &op in &block.ops {
            let OpData { kind, operands, results, .. } = &function[op];
            let is_ready = operands.iter().all(|operand| !late.contains(operand));
            let is_early = is_ready
                && match kind {
                    OpKind::Load => aliases.is_constant(operands[0]),
                    _ => can_run_early(function, op),
                };
            match kind {
                OpKind::Check(_) | OpKind::Branch if late.contains(&operands[0]) => return None,
                OpKind::Check(_) | OpKind::Branch | OpKind::Load | OpKind::Store => {}
                OpKind::Atomic(_, Ordering::Relaxed) => {}
                _ if rewrite::is_pure(function, op) => {}
                _ => return None,
            }
            if !is_early {
                late.extend(results);
            } else if *kind == OpKind::Load || operands.iter().any(|it| behind_loads.contains(it)) {
                behind_loads.extend(results);
                early.extend((*kind == OpKind::Load).then_some(op));
            }
        }
        let most = if loaded.contains(test) { MAX_ROUNDS_FROM_MEMORY } else { MAX_ROUNDS };
        // Neighbours in one value or one run are likely to become one wide load.
        let wholes = FxHashSet::from_iter(
            early.iter().map(|&load| whole(function, function[load].operands[0])),
        );
        let for_loads = MAX_LOADS.checked_div(wholes.len())?.min(MAX_VALUES / early.len());
        let rounds = most.min(MAX_OPS / block.ops.len()).min(for_loads);
        (rounds > 1 && !behind_loads.contains(&test))
            .then(|| Self { rounds: 1 << rounds.ilog2(), early })
    }
}

/// Whether a batch can make `op` valid before it knows that its round will be reached.
fn can_run_early(function: &Function, op: Op) -> bool {
    match function[op].kind {
        OpKind::Binary(BinaryOp::DivUnchecked | BinaryOp::RemUnchecked) => {
            let divisor = function[op].operands[1];
            function
                .constant(divisor)
                .is_some_and(|by| (1..=function.scalar(divisor).max_value()).contains(&by))
        }
        OpKind::Field(_) | OpKind::Index(_) | OpKind::Table(..) => true,
        OpKind::Subslice(_) => function.params().contains(&function[op].operands[0]),
        OpKind::Address => false,
        _ => {
            rewrite::is_pure(function, op)
                && function[op].results.iter().all(|&it| !function.ty(it).is_address())
        }
    }
}

/// The copies of a loop's rounds, while they are put in order.
struct Batch<'f> {
    b: Builder<'f>,
    /// The copies that have no place yet, under their results.
    waiting: FxHashMap<Value, Op>,
    /// Whether all conditions have been tested, so that whatever is left is valid.
    is_sure: bool,
    /// The arithmetic that was placed before that, with what it does once it is valid.
    guesses: Vec<(Op, OpKind)>,
}

impl<'f> Batch<'f> {
    fn build(function: &'f mut Function, found: &Loop, plan: &Plan) {
        let (header, test) = (found.header, found.tests[0]);
        let flow = ControlFlow::new(function);
        let (head, original) =
            (rewrite::preheader(function, found, &flow), function[header].clone());
        let jump = function[head].ops.pop().expect("a preheader has a terminator");
        let fallback = function[jump].targets[0].clone();
        let (&branch, body) = original.ops.split_last().expect("a basic block has a terminator");
        let (mut arguments, mut values) = (fallback.arguments.to_vec(), FxHashMap::default());
        let b = &mut Builder { location: function[branch].location.clone(), function, block: head };
        let (mut conditions, mut loads) = (Vec::new(), Vec::new());
        for round in 1..=plan.rounds {
            values = original.params.iter().copied().zip(arguments).collect();
            for &op in body {
                rewrite::copy_op(b.function, op, head, &mut values);
                let copy = *b.function[head].ops.last().expect("it was just appended");
                loads.extend(plan.early.contains(&op).then(|| b.function[copy].results[0]));
                if let OpKind::Check(_) = b.function[op].kind {
                    conditions.push(b.function[copy].operands[0]);
                    b.function[head].ops.pop();
                }
            }
            let own = |value: &Value| *values.get(value).unwrap_or(value);
            arguments = b.function[branch].targets[usize::from(!test.stays)]
                .arguments
                .iter()
                .map(own)
                .collect();
            let goes_on = own(&test.condition);
            if round < plan.rounds {
                conditions.push(if test.stays { goes_on } else { b.unary(UnaryOp::Not, goes_on) });
            }
        }

        let ops = std::mem::take(&mut b.function[head].ops);
        let waiting =
            ops.iter().filter_map(|&op| Some((*b.function[op].results.first()?, op))).collect();
        let b = Builder { function: b.function, block: head, location: b.location.clone() };
        let mut batch = Batch { b, waiting, is_sure: false, guesses: Vec::new() };
        batch.test_and_load(conditions, loads, &fallback, &ops);
        let Batch { mut b, waiting, .. } = batch;
        for op in ops {
            if b.function[op].results.first().is_none_or(|result| waiting.contains_key(result)) {
                b.place(op);
            }
        }
        rewrite::copy_op(b.function, branch, b.block, &mut values);
        let last = b.function.terminator(b.block).expect("it was just appended");
        b.function[last].targets[usize::from(!test.stays)].block = head;
    }

    /// Each step tests the conditions whose loads are done, and then does the loads whose addresses are known.
    fn test_and_load(
        &mut self,
        mut conditions: Vec<Value>,
        mut loads: Vec<Value>,
        fallback: &Edge,
        body: &[Op],
    ) {
        while !conditions.is_empty() || !loads.is_empty() {
            let mut now = Vec::from_iter(conditions.extract_if(.., |it| self.is_ready(*it)));
            let address = |load: &Value| self.b.function[self.waiting[load]].operands[0];
            let ready = Vec::from_iter(loads.extract_if(.., |load| self.is_ready(address(load))));
            now.iter().for_each(|&condition| self.place(condition));
            // A later condition may be what once proved an index to be in bounds.
            for &load in ready.iter().filter(|_| !conditions.is_empty()) {
                self.bound(self.b.function[self.waiting[&load]].operands[0], &mut now);
            }
            let now = merged(&mut self.b, now);
            if let Some(all) = now.into_iter().reduce(|x, y| self.b.binary(BinaryOp::And, x, y)) {
                let next = self.b.function.add_block();
                self.b.branch(all, next, fallback.clone());
                self.b.switch_to(next);
            }
            if conditions.is_empty() {
                self.become_sure(body);
            }
            ready.into_iter().for_each(|load| self.place(load));
        }
    }

    /// Does the guessed arithmetic again for those of `body` that have no place yet, so that later passes know that it is small.
    fn become_sure(&mut self, body: &[Op]) {
        self.is_sure = true;
        let (function, mut copies) = (&mut *self.b.function, FxHashMap::default());
        for (op, kind) in self.guesses.drain(..) {
            rewrite::copy_op(function, op, self.b.block, &mut copies);
            let copy = *function[self.b.block].ops.last().expect("it was just appended");
            function[copy].kind = kind;
        }
        for &op in body {
            if function[op].results.first().is_none_or(|result| self.waiting.contains_key(result)) {
                function[op]
                    .uses_mut()
                    .for_each(|value| *value = *copies.get(value).unwrap_or(value));
            }
        }
    }

    /// Whether `value` needs no load that has yet to be done.
    fn is_ready(&self, value: Value) -> bool {
        self.needed(value).iter().all(|&op| self.b.function[op].kind != OpKind::Load)
    }

    /// The waiting ops that `value` needs, in their order.
    fn needed(&self, value: Value) -> Vec<Op> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![value]);
        while let Some(value) = pending.pop() {
            if let Some(&op) = self.waiting.get(&value).filter(|&&op| found.insert(op)) {
                pending.extend(&self.b.function[op].operands);
            }
        }
        let mut found = Vec::from_iter(found);
        crate::sorting::by_number(&mut found, |op| op.as_u32().into());
        found
    }

    fn place(&mut self, value: Value) {
        for op in self.needed(value) {
            let data = &mut self.b.function[op];
            self.waiting.remove(&data.results[0]);
            if !self.is_sure && matches!(data.kind, OpKind::Binary(_) | OpKind::Cast) {
                self.guesses.push((op, data.kind.clone()));
                data.kind = rewrite::wrapping(&data.kind);
            }
            self.b.place(op);
        }
    }

    /// The length of `elements`, which may be a sub-slice that is not valid yet.
    fn len(&mut self, elements: Value) -> Value {
        let waiting = self.waiting.get(&elements).map(|&op| &self.b.function[op]);
        let Some(op) = waiting.filter(|op| matches!(op.kind, OpKind::Subslice(_))) else {
            return self.b.len(elements);
        };
        let [start, end] = [op.operands[1], op.operands[2]];
        [start, end].into_iter().for_each(|it| self.place(it));
        self.b.binary(BinaryOp::Sub, end, start)
    }

    /// Adds the conditions under which each index on the way to `place` is in bounds.
    fn bound(&mut self, mut place: Value, conditions: &mut Vec<Value>) {
        while let Some(&op) =
            self.waiting.get(&place).filter(|&&op| self.b.function[op].kind.is_projection())
        {
            let OpData { kind, operands, .. } = self.b.function[op].clone();
            place = operands[0];
            if let OpKind::Subslice(_) = kind {
                operands[1..].iter().for_each(|&end| self.place(end));
                let ends = [operands[1], operands[2], self.b.len(place)];
                conditions.extend(
                    ends.windows(2).map(|pair| self.b.compare(CompareOp::Le, pair[0], pair[1])),
                );
            } else if let OpKind::Index(_) = kind {
                self.place(operands[1]);
                let (mut index, mut len) = (operands[1], self.len(place));
                if let Some(narrow) = extended(self.b.function, index) {
                    let most = self.b.binary_with(BinaryOp::Min, len, 1 << 31);
                    (index, len) = (narrow, self.b.cast(most, Scalar::U32));
                }
                conditions.push(self.b.compare(CompareOp::Lt, index, len));
            }
        }
    }
}

/// The `u32` that `index` is, provided that its top bit is clear.
fn extended(function: &Function, index: Value) -> Option<Value> {
    let source = |value: &Value| {
        function.definition(*value).filter(|op| op.kind == OpKind::Cast).map(|op| op.operands[0])
    };
    let sources = std::iter::successors(source(&index), source);
    sources
        .take_while(|&it| [Scalar::U32, Scalar::I32].contains(&function.scalar(it)))
        .find(|&it| function.scalar(it) == Scalar::U32)
}

/// The same conditions, where `x + c < bound` for many `c` is tested only for the ends.
fn merged(b: &mut Builder<'_>, conditions: Vec<Value>) -> Vec<Value> {
    let (mut runs, mut rest) = (Vec::<((Value, Value), Vec<(i128, Value)>)>::new(), Vec::new());
    for condition in conditions {
        let function = &*b.function;
        let less =
            function.definition(condition).filter(|op| op.kind == OpKind::Compare(CompareOp::Lt));
        let Some(&[x, bound]) =
            less.map(|op| &op.operands[..]).filter(|it| function.scalar(it[0]).is_integer())
        else {
            rest.push(condition);
            continue;
        };
        let (mut base, mut distance) = (x, 0);
        while let (next, step) = displaced(function, base)
            && next != base
            && let Ok(step) = i16::try_from(function.scalar(x).sign_extend(step))
            && function.scalar(x).bits() >= 32
        {
            (base, distance) = (next, distance + i128::from(step));
        }
        match runs.iter_mut().find(|run| run.0 == (base, bound)) {
            Some(run) => run.1.push((distance, x)),
            None => runs.push(((base, bound), vec![(distance, x)])),
        }
    }
    for ((_, bound), run) in runs {
        let ends = [run.iter().min(), run.iter().max()];
        let [first, last] = ends.map(|end| end.expect("a run has a member").1);
        rest.push(b.compare(CompareOp::Lt, last, bound));
        rest.extend((first != last).then(|| b.compare(CompareOp::Le, first, last)));
    }
    rest
}
