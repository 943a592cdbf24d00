//! The loop that most passes share: visit each op, and keep, drop or replace it.

use rustc_hash::FxHashMap;
use trilby_ir::{Builder, Function, Op, Value};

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
