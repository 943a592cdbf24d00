//! What passes share: the loop that keeps, drops or replaces each op, and ways to copy code.

use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::*;

use crate::analysis::{
    loops::{self, Loop},
    places,
};

/// What becomes of an op.
pub(crate) enum Outcome {
    /// It stays, after whatever the visitor appended.
    Keep,
    /// It goes, and nothing uses its results.
    Drop,
    /// It goes, and this value stands for its one result.
    Replace(Value),
}

/// Shows `visit` each op in layout order, with a builder that appends just before it and at its
/// location. The op's operands reflect the replacements so far. Tells whether any op went.
pub(crate) fn each_op(
    function: &mut Function,
    mut visit: impl FnMut(&mut Builder<'_>, Op) -> Outcome,
) -> bool {
    sift(function, &mut |b, op| {
        b.location = b.function[op].location.clone();
        visit(b, op)
    })
}

/// As [`each_op`], but quicker, since the builder keeps its location.
pub(crate) fn sift(
    function: &mut Function,
    visit: &mut dyn FnMut(&mut Builder<'_>, Op) -> Outcome,
) -> bool {
    let mut replacements = SecondaryMap::<Value, PackedOption<Value>>::new();
    let (mut replaced, mut changed) = (Vec::new(), false);
    let (blocks, mut ops) = (function.all_blocks(), Vec::new());
    let mut b = Builder::new(function);
    for block in blocks {
        b.switch_to(block);
        ops.append(&mut b.function[block].ops);
        for op in ops.drain(..) {
            if !replaced.is_empty() {
                let replace =
                    |value: &mut Value| *value = replacements[*value].expand().unwrap_or(*value);
                b.function[op].uses_mut().for_each(replace);
            }
            match visit(&mut b, op) {
                Outcome::Keep => b.place(op),
                Outcome::Drop => changed = true,
                Outcome::Replace(new) => {
                    let old = b.function[op].results[0];
                    b.function.suggest_name(new, b.function.name_of(old).cloned());
                    (replacements[old], changed) = (new.into(), true);
                    replaced.push((old, new));
                }
            }
        }
    }
    function.replace_all(replaced);
    changed
}

/// Whether `op` only computes. Inline PTX can, once it is known that the target runs it.
pub(crate) fn is_pure(function: &Function, op: Op) -> bool {
    function.effect(op) == Effect::None || function[op].kind.is_arithmetic_ptx()
}

/// Whether a pure `op` may also run where it would not have. One that takes something as known may be valid only
/// behind a branch or a check.
pub(crate) fn is_valid_anywhere(function: &Function, op: Op) -> bool {
    use BinaryOp::*;
    let data = &function[op];
    match data.kind {
        OpKind::Binary(DivUnchecked | RemUnchecked | AddSmall | SubSmall | MulSmall) => false,
        OpKind::Tensor(_) => false,
        OpKind::Offset | OpKind::ToGeneric => true,
        ref kind => !kind.is_projection() || places::constant_projection(function, data).is_some(),
    }
}

/// An empty block for each of a loop's `blocks`, to copy a round into. That for its `header` is `start`.
pub(crate) fn blocks_for_round(
    function: &mut Function,
    blocks: &[Block],
    header: Block,
    start: Block,
) -> FxHashMap<Block, Block> {
    blocks
        .iter()
        .map(|&block| (block, if block == header { start } else { function.add_block() }))
        .collect()
}

/// Whether `value` is plainly an integer whose top bit is clear.
pub(crate) fn is_small(function: &Function, value: Value) -> bool {
    function.definition(value).is_some_and(|op| match op.kind {
        OpKind::Const(bits) => bits >> (function.scalar(value).bits() - 1) == 0,
        ref kind => wrapping(kind) != *kind,
    })
}

/// The arithmetic that gives the same as `kind`, and does not take its operands to be small.
pub(crate) fn wrapping(kind: &OpKind) -> OpKind {
    match kind {
        OpKind::Binary(BinaryOp::AddSmall) => OpKind::Binary(BinaryOp::Add),
        OpKind::Binary(BinaryOp::SubSmall) => OpKind::Binary(BinaryOp::Sub),
        OpKind::Binary(BinaryOp::MulSmall) => OpKind::Binary(BinaryOp::Mul),
        other => other.clone(),
    }
}

/// Gives a loop a block that only jumps to its header, and that every way into the loop passes through.
pub(crate) fn preheader(function: &mut Function, found: &Loop, flow: &ControlFlow) -> Block {
    let (block, header) = (function.add_block(), found.header);
    for from in flow.predecessors(header).filter(|from| !found.latches.contains(from)) {
        let last = function.terminator(from).expect("a basic block has a terminator");
        let edges = function[last].targets.iter_mut().filter(|edge| edge.block == header);
        edges.for_each(|edge| edge.block = block);
    }
    let params = function[header].params.clone().into_iter();
    let params =
        Vec::from_iter(params.map(|it| function.add_param(block, function.ty(it).clone())));
    let location = function[function[header].ops[0]].location.clone();
    function[block].cold = function[header].cold;
    Builder { function, block, location }.jump(header, &params);
    block
}

/// Moves all but the declarations from the entry block to a new one, and gives that. The entry is
/// left without a terminator.
pub(crate) fn detach_declarations(function: &mut Function) -> Block {
    let (entry, start) = (function.entry(), function.add_block());
    let ops = std::mem::take(&mut function[entry].ops).into_iter();
    (function[entry].ops, function[start].ops) =
        ops.partition(|&op| function.effect(op) == Effect::Allocates);
    start
}

/// Removes the parameters of non-entry blocks that `keep` rejects, and the arguments for them.
pub(crate) fn retain_params(function: &mut Function, keep: impl Fn(Value) -> bool) -> bool {
    let mut params = function.layout[1..].iter().flat_map(|&block| &function[block].params);
    if params.all(|&param| keep(param)) {
        return false;
    }
    let layout = function.layout.clone();
    for op in layout.iter().filter_map(|&block| function.terminator(block)).collect::<Vec<_>>() {
        let mut targets = std::mem::take(&mut function[op].targets);
        for target in &mut targets {
            let mut params = function[target.block].params.iter();
            target.arguments.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function[op].targets = targets;
    }
    layout[1..].iter().for_each(|&block| function[block].params.retain(|&param| keep(param)));
    true
}

/// Stores each key of `variables` in its variable where it is defined, and loads it for each use in
/// a block that `reloads` accepts.
pub(crate) fn demote(
    function: &mut Function,
    variables: &FxHashMap<Value, Value>,
    reloads: impl Fn(Block) -> bool,
) {
    if variables.is_empty() {
        return;
    }
    let (mut current, mut fresh) = (None, Vec::new());
    each_op(function, |b, op| {
        if current.replace(b.block) != Some(b.block) {
            fresh.clone_from(&b.function[b.block].params);
        }
        for value in fresh.drain(..) {
            variables.get(&value).inspect(|&&variable| b.store(variable, value));
        }
        fresh.extend(&b.function[op].results);
        if b.function[op].uses().any(|value| variables.contains_key(&value)) && reloads(b.block) {
            let mut data = b.function[op].clone();
            for value in data.uses_mut() {
                *value = variables.get(value).map_or(*value, |&variable| b.load(variable));
            }
            b.function[op] = data;
        }
        Outcome::Keep
    });
}

/// Passes the values that are defined `inside` some blocks and used in others through variables, so that any copy of
/// those blocks can supply them.
pub(crate) fn keep_results_in_variables(function: &mut Function, inside: &[Block]) {
    let defined = loops::defined_in(function, inside);
    let inside = FxHashSet::from_iter(inside);
    let outside = function.layout.iter().filter(|block| !inside.contains(block));
    let used = outside.flat_map(|&block| &function[block].ops).flat_map(|&op| function[op].uses());
    let mut escaping = Vec::from_iter(used.filter(|&value| defined.contains(value)));
    crate::sorting::by_number(&mut escaping, |value| value.as_u32().into());
    escaping.dedup();
    let b = &mut Builder::new(function);
    let variables = escaping.into_iter().map(|value| (value, b.variable(b.ty(value)))).collect();
    demote(function, &variables, |block| !inside.contains(&block));
}

/// Appends a copy of `op` to `block`. `copies` has the values that it should use in place of the
/// originals, and gets its results.
pub(crate) fn copy_op(
    function: &mut Function,
    op: Op,
    block: Block,
    copies: &mut FxHashMap<Value, Value>,
) {
    let mut data = function[op].clone();
    data.uses_mut().for_each(|value| *value = copies.get(value).copied().unwrap_or(*value));
    data.results.iter_mut().for_each(|result| *result = copy_value(function, *result, copies));
    let copy = function.add_op(data);
    function[block].ops.push(copy);
}

/// As [`copy_op`], for the parameters and ops of a whole block.
pub(crate) fn copy_block(
    function: &mut Function,
    from: Block,
    to: Block,
    copies: &mut FxHashMap<Value, Value>,
) {
    let original = function[from].clone();
    function[to].cold = original.cold;
    function[to].params =
        original.params.iter().map(|&param| copy_value(function, param, copies)).collect();
    original.ops.iter().for_each(|&op| copy_op(function, op, to, copies));
}

fn copy_value(
    function: &mut Function,
    original: Value,
    copies: &mut FxHashMap<Value, Value>,
) -> Value {
    let copy = function.add_value(function.ty(original).clone());
    function.suggest_name(copy, function.name_of(original).cloned());
    copies.insert(original, copy);
    copy
}
