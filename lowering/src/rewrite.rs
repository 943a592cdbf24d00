//! What passes share: the loop that keeps, drops or replaces each op, and ways to copy code.

use rustc_hash::FxHashMap;
use trilby_ir::{Block, Builder, Effect, Function, Op, Value};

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
    let mut replacements = FxHashMap::default();
    let mut changed = false;
    let blocks = function.all_blocks();
    let mut b = Builder::new(function);
    for block in blocks {
        b.switch_to(block);
        for op in std::mem::take(&mut b.function[block].ops) {
            for value in b.function[op].uses_mut() {
                *value = replacements.get(value).copied().unwrap_or(*value);
            }
            b.location = b.function[op].location.clone();
            match visit(&mut b, op) {
                Outcome::Keep => b.place(op),
                Outcome::Drop => changed = true,
                Outcome::Replace(new) => {
                    let old = b.function[op].results[0];
                    b.function.suggest_name(new, b.function.name_of(old).cloned());
                    replacements.insert(old, new);
                    changed = true;
                }
            }
        }
    }
    function.replace_uses(&replacements);
    changed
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
    let layout = function.layout.clone();
    for op in layout.iter().filter_map(|&block| function.terminator(block)).collect::<Vec<_>>() {
        let mut targets = std::mem::take(&mut function[op].targets);
        for target in &mut targets {
            let mut params = function[target.block].params.iter();
            target.arguments.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function[op].targets = targets;
    }
    let mut changed = false;
    for &block in &layout[1..] {
        let params = &mut function[block].params;
        changed |= !params.iter().all(|&param| keep(param));
        params.retain(|&param| keep(param));
    }
    changed
}

/// Stores each key of `variables` in its variable where it is defined, and loads it for each use in
/// a block that `reloads` accepts.
pub(crate) fn demote(
    function: &mut Function,
    variables: &FxHashMap<Value, Value>,
    reloads: impl Fn(Block) -> bool,
) {
    let (mut current, mut fresh) = (None, Vec::new());
    each_op(function, |b, op| {
        if current.replace(b.block) != Some(b.block) {
            fresh.clone_from(&b.function[b.block].params);
        }
        for value in fresh.drain(..) {
            variables.get(&value).inspect(|&&variable| b.store(variable, value));
        }
        let (mut data, reloads) = (b.function[op].clone(), reloads(b.block));
        for value in data.uses_mut().filter(|_| reloads) {
            *value = variables.get(value).map_or(*value, |&variable| b.load(variable));
        }
        fresh.extend(&data.results);
        b.function[op] = data;
        Outcome::Keep
    });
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
