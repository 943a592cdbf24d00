//! Loop simplification and loop-closed SSA (LCSSA). Puts the blocks in an order in which each loop, and all that a
//! block dominates, is one stretch.
//!
//! First it gives the function one block that returns, and each loop a preheader, one latch, and an exit
//! block for each way out. What a loop computes leaves it only through the parameters of
//! its exit blocks, since lanes leave in different rounds.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::{
    analysis::{
        liveness::live_in,
        loops::{self, Loop},
    },
    opt::mem2reg,
    opt::simplify_cfg,
    rewrite::{self, Outcome},
};

#[derive(Clone)]
pub(super) struct LoopNest {
    /// The blocks, in an order in which only back edges go backwards, and the block that returns is last.
    pub order: Vec<Block>,
    pub position: SecondaryMap<Block, usize>,
    /// For each block, the nearest one that dominates it and is in no further loop.
    pub home: SecondaryMap<Block, Option<Block>>,
    pub loops: Vec<Loop>,
    /// The blocks from which a work-item goes on to a fault, without waiting for anything.
    pub doomed: EntitySet<Block>,
}

impl LoopNest {
    /// The blocks from which a work-item can leave a loop other than towards a fault.
    pub fn ways_out<'a>(
        &'a self,
        function: &'a Function,
        found: &'a Loop,
    ) -> impl Iterator<Item = Block> {
        let leaves =
            |edge: &Edge| !found.blocks.contains(&edge.block) && !self.doomed.contains(edge.block);
        found
            .blocks
            .iter()
            .copied()
            .filter(move |&block| function.targets(block).iter().any(leaves))
    }
}

/// Gives the loops and the order, or nothing if the control flow is irreducible: a loop can be entered in two places.
pub(super) fn run(function: &mut Function) -> Option<LoopNest> {
    let end = gather_returns_and_constants(function);
    let flow = ControlFlow::new(function);
    is_reducible(function, &flow).then_some(())?;
    loops::find(function, &flow)
        .iter()
        .for_each(|found| add_entry_and_latch(function, &flow, found));
    close_loops(function);

    let flow = ControlFlow::new(function);
    let loops = loops::find(function, &flow);
    let innermost = innermost(&loops);
    let (tree, mut parent) = (flow.dominator_tree(), SecondaryMap::<Block, Option<Block>>::new());
    tree.iter()
        .for_each(|(block, children)| children.iter().for_each(|&c| parent[c] = Some(block)));
    let (mut home, mut children) = (parent.clone(), SecondaryMap::<Block, Vec<Block>>::new());
    for &block in &flow.order()[1..] {
        let is_level = |&other: &Block| innermost[other].is_none_or(|l| l.blocks.contains(&block));
        let found = std::iter::successors(parent[block], |&other| parent[other]).find(is_level);
        home[block] = found.filter(|_| block != end).or(Some(function.entry()));
        children[found?].extend((block != end).then_some(block));
    }
    let (mut order, mut pending) = (Vec::new(), vec![function.entry()]);
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.extend(children[block].iter().rev());
    }
    order.extend(parent[end].map(|_| end));
    let mut position = SecondaryMap::new();
    order.iter().enumerate().for_each(|(number, &block)| position[block] = number);
    Some(LoopNest { order, position, home, doomed: doomed(function, &flow), loops })
}

/// Gives the block that returns. Constants move to the entry, where no loop makes them differ.
fn gather_returns_and_constants(function: &mut Function) -> Block {
    let (end, mut constants) = (function.add_block(), Vec::new());
    rewrite::each_op(function, |b, op| match b.function[op].kind {
        OpKind::Return => {
            b.jump(end, &[]);
            Outcome::Drop
        }
        OpKind::Const(_) | OpKind::Undefined | OpKind::Table(..) => {
            constants.push(op);
            Outcome::Drop
        }
        _ => Outcome::Keep,
    });
    let entry = function.entry();
    function[entry].ops.splice(0..0, constants);
    Builder::new(function).switch_to(end).ret(&[]);
    end
}

fn is_reducible(function: &Function, flow: &ControlFlow) -> bool {
    let (spans, mut seen) = (flow.dominance(), EntitySet::new());
    flow.order().iter().all(|&block| {
        seen.insert(block);
        let mut back = function.targets(block).iter().filter(|edge| seen.contains(edge.block));
        back.all(|edge| spans[edge.block].contains(&spans[block].start))
    })
}

fn add_entry_and_latch(function: &mut Function, flow: &ControlFlow, found: &Loop) {
    let [entry, latch] = [(); 2].map(|()| {
        let block = function.add_block();
        let params = function[found.header].params.clone().into_iter();
        let own = params.map(|param| function.add_param(block, function.ty(param).clone()));
        let own: Vec<Value> = own.collect();
        Builder::new(function).switch_to(block).jump(found.header, &own);
        block
    });
    for source in flow.predecessors(found.header) {
        let last = function.terminator(source).expect("a basic block has a terminator");
        for edge in function[last].targets.iter_mut().filter(|edge| edge.block == found.header) {
            edge.block = if found.blocks.contains(&source) { latch } else { entry };
        }
    }
}

fn innermost(loops: &[Loop]) -> SecondaryMap<Block, Option<&Loop>> {
    let mut innermost = SecondaryMap::new();
    loops.iter().for_each(|found| found.blocks.iter().for_each(|&b| innermost[b] = Some(found)));
    innermost
}

/// Gives each way out of a loop its own block, and puts the function in LCSSA form.
fn close_loops(function: &mut Function) {
    let loops = loops::find(function, &ControlFlow::new(function));
    let (mut innermost, mut exits) = (innermost(&loops), Vec::new());
    for block in function.layout.clone() {
        let (Some(around), Some(last)) = (innermost[block], function.terminator(block)) else {
            continue;
        };
        for side in 0..function[last].targets.len() {
            if !around.blocks.contains(&function[last].targets[side].block) {
                let exit = function.add_block();
                let edge = std::mem::replace(&mut function[last].targets[side], exit.into());
                let location = function[last].location.clone();
                Builder { function, block: exit, location }.jump(edge.block, &edge.arguments);
                exits.push((last, side, exit));
            }
        }
    }
    let flow = ControlFlow::new(function);
    let loops = loops::find(function, &flow);
    innermost = self::innermost(&loops);
    function.layout = flow.order().to_vec();

    let mut homes = SecondaryMap::with_default(function.entry());
    let mut escaping = std::collections::BTreeMap::<Value, Vec<Block>>::new();
    for &block in flow.order() {
        function[block].params.iter().for_each(|&param| homes[param] = block);
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            op.results.iter().for_each(|&result| homes[result] = block);
            let escapes =
                |&v: &Value| innermost[homes[v]].is_some_and(|l| !l.blocks.contains(&block));
            op.uses()
                .filter(escapes)
                .for_each(|value| escaping.entry(value).or_default().push(block));
        }
    }
    let (mut variables, mut passed) = (FxHashMap::default(), Vec::new());
    for (value, users) in escaping {
        let (live, ty) =
            (live_in(&flow, users, |block| block == homes[value]), function.ty(value).clone());
        let variable = Builder::new(function).variable(ty.clone());
        variables.insert(value, variable);
        for &(last, side, exit) in exits.iter().filter(|(.., exit)| live.contains(exit)) {
            let source = flow.predecessors(exit).next().expect("one edge leads there");
            let is_left = |around: &Loop| {
                [homes[value], source].iter().all(|block| around.blocks.contains(block))
                    && !around.blocks.contains(&exit)
            };
            if loops.iter().any(is_left) {
                function[last].targets[side].arguments.push(value);
                passed.push((exit, variable, function.add_param(exit, ty.clone())));
            }
        }
    }
    rewrite::demote(function, &variables, |_| true);
    let mut closing = EntitySet::new();
    for (exit, variable, param) in passed {
        let store = OpData::new(OpKind::Store, &[variable, param], function.location.clone());
        let store = function.add_op(store);
        function[exit].ops.insert(0, store);
        closing.insert(param);
    }
    mem2reg::run(function);
    simplify_cfg::remove_trivial_params(function, |param| !closing.contains(param));
}

fn doomed(function: &Function, flow: &ControlFlow) -> EntitySet<Block> {
    let reaching = |is_goal: fn(&OpKind) -> bool| {
        let has_goal = |&b: &Block| function[b].ops.iter().any(|&op| is_goal(&function[op].kind));
        live_in(flow, flow.order().iter().copied().filter(has_goal), |_| false)
    };
    let going_on = reaching(|kind| {
        kind.is_rendezvous() || matches!(kind, OpKind::Return | OpKind::Atomic(..))
    });
    let mut doomed = EntitySet::new();
    doomed.extend(reaching(|kind| *kind == OpKind::Unreachable).difference(&going_on).copied());
    doomed
}
