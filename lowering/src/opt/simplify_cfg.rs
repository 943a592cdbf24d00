//! Simplification of the control-flow graph (CFG): branch folding, jump threading, removal of trivial parameters and
//! block merging. Needs basic blocks, and leaves the layout in reverse postorder.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use trilby_ir::*;

use crate::rewrite;

pub(crate) fn run(function: &mut Function) -> bool {
    let mut changed =
        decide_branches(function) | thread_jumps(function) | skip_empty_blocks(function);
    function.layout = ControlFlow::new(function).order().to_vec();
    changed |= remove_trivial_params(function, |_| true) | remove_constant_params(function);
    changed | merge_blocks(function)
}

/// A branch whose outcome is known, or makes no difference, becomes a jump.
fn decide_branches(function: &mut Function) -> bool {
    let mut changed = false;
    for op in terminators(function) {
        let data = &function[op];
        if data.kind != OpKind::Branch {
            continue;
        }
        let indifferent = (data.targets[0] == data.targets[1]).then_some(1);
        if let Some(condition) = function.constant(data.operands[0]).or(indifferent) {
            let data = &mut function[op];
            data.kind = OpKind::Jump;
            data.operands.clear();
            data.targets.remove(condition as usize);
            changed = true;
        }
    }
    changed
}

/// Jump threading: an edge that gives a constant to a block which only branches on it goes straight to where that
/// leads. So the parts of `a && b` become branches of their own, which later passes can learn from.
fn thread_jumps(function: &mut Function) -> bool {
    let test = |function: &Function, block: Block| {
        let (&[param], &[only]) = (&function[block].params[..], &function[block].ops[..]) else {
            return None;
        };
        let is_test = function[only].kind == OpKind::Branch && function[only].operands[0] == param;
        is_test.then_some((param, only))
    };
    if function.layout.iter().all(|&block| test(function, block).is_none()) {
        return false;
    }
    let mut uses = vec![0u32; function.value_count()];
    for op in function.all_ops() {
        function[op].uses().for_each(|value| uses[value.index()] += 1);
    }
    let onward = |function: &Function, edge: &Edge| {
        let (_, only) = test(function, edge.block).filter(|(param, _)| uses[param.index()] == 1)?;
        let truth = function.constant(edge.arguments[0])?;
        Some(function[only].targets[usize::from(truth == 0)].clone())
            .filter(|next| next.block != edge.block)
    };
    redirect(function, onward)
}

/// An edge to a block that only jumps goes straight to where that leads.
fn skip_empty_blocks(function: &mut Function) -> bool {
    let onward = |function: &Function, &Edge { block, .. }: &Edge| match &function[block].ops[..] {
        &[only] if function[block].params.is_empty() && function[only].kind == OpKind::Jump => {
            Some(function[only].targets[0].clone()).filter(|target| target.block != block)
        }
        _ => None,
    };
    redirect(function, onward)
}

/// Changes each edge into the one that `onward` gives for it.
fn redirect(function: &mut Function, onward: impl Fn(&Function, &Edge) -> Option<Edge>) -> bool {
    let mut changed = false;
    for op in terminators(function).into_iter().rev() {
        for position in 0..function[op].targets.len() {
            if let Some(target) = onward(function, &function[op].targets[position]) {
                function[op].targets[position] = target;
                changed = true;
            }
        }
    }
    changed
}

/// A parameter that is only ever given equal constants, or itself, is that constant.
fn remove_constant_params(function: &mut Function) -> bool {
    let mut constants = FxHashMap::<Value, Option<&OpKind>>::default();
    for target in function.layout.iter().flat_map(|&block| function.targets(block)) {
        for (&param, &argument) in function[target.block].params.iter().zip(&target.arguments) {
            let kind = function.definition(argument).map(|op| &op.kind);
            let own = kind.filter(|kind| matches!(kind, OpKind::Const(_) | OpKind::Lanes(_)));
            if argument != param {
                constants.entry(param).or_insert(own).take_if(|other| Some(*other) != own);
            }
        }
    }
    let mut params = Vec::from_iter(constants.keys().copied());
    crate::sorting::by_number(&mut params, |param| param.as_u32().into());
    let constants = Vec::from_iter(
        params.into_iter().filter_map(|param| Some((param, constants[&param]?.clone()))),
    );
    let b = &mut Builder::new(function);
    let same = constants
        .into_iter()
        .map(|(param, kind)| (param, b.declare(kind, b.ty(param))))
        .collect::<FxHashMap<_, _>>();
    function.replace_uses(&same);
    !same.is_empty() && rewrite::retain_params(function, |param| !same.contains_key(&param))
}

/// A parameter that is only ever given one value, or itself, is that value, if it `may_go`.
pub(crate) fn remove_trivial_params(
    function: &mut Function,
    may_go: impl Fn(Value) -> bool,
) -> bool {
    let mut sources = FxHashMap::<Value, Values>::default();
    for target in function.layout.iter().flat_map(|&block| function.targets(block)) {
        for (&param, &argument) in function[target.block].params.iter().zip(&target.arguments) {
            sources.entry(param).or_default().push(argument);
        }
    }
    let mut same = FxHashMap::<Value, Value>::default();
    loop {
        let known = same.len();
        for &param in function.layout[1..].iter().flat_map(|&block| &function[block].params) {
            let resolve = |&value: &Value| {
                std::iter::successors(Some(value), |value| same.get(value).copied()).last()
            };
            let mut others = sources
                .get(&param)
                .into_iter()
                .flatten()
                .filter_map(resolve)
                .filter(|&v| v != param);
            if !same.contains_key(&param)
                && may_go(param)
                && let Some(first) = others.next()
                && others.all(|other| other == first)
            {
                same.insert(param, first);
            }
        }
        if same.len() == known {
            break;
        }
    }
    function.replace_uses(&same);
    rewrite::retain_params(function, |param| !same.contains_key(&param))
}

/// A block that only one jump leads to joins the block of that jump.
fn merge_blocks(function: &mut Function) -> bool {
    let mut edges = SecondaryMap::<Block, u32>::new();
    for target in function.layout.iter().flat_map(|&block| function.targets(block)) {
        edges[target.block] += 1;
    }
    let mut layout = std::mem::take(&mut function.layout);
    for &block in &layout {
        while let [Edge { block: next, arguments }] = function.targets(block)
            && edges[*next] == 1
            && arguments.is_empty()
        {
            let next = *next;
            let moved = std::mem::take(&mut function[next].ops);
            function[block].ops.pop();
            function[block].ops.extend(moved);
        }
    }
    let before = layout.len();
    layout.retain(|&block| !function[block].ops.is_empty());
    function.layout = layout;
    function.layout.len() < before
}

fn terminators(function: &Function) -> Vec<Op> {
    function.layout.iter().filter_map(|&block| function.terminator(block)).collect()
}
