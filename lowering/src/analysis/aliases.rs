//! Alias analysis: which memory no work-item writes, and which references may overlap. Needs SSA.

use cranelift_entity::EntitySet;
use trilby_ir::*;

use super::{loops::displaced, origins::Origins, places};

pub(crate) struct Aliases {
    origins: Origins,
    /// The arguments, variables and group memory that the kernel may change.
    written: EntitySet<Value>,
}

impl Aliases {
    pub fn new(function: &Function) -> Self {
        let (origins, mut written) = (Origins::new(function), EntitySet::new());
        for op in function.all_ops().into_iter().map(|op| &function[op]) {
            use OpKind::*;
            let changed = match op.kind {
                Load | Len | Select | Jump | Branch => continue,
                ref kind if kind.is_projection() => continue,
                Variable(_) | Shared(_) | SharedSlice => &op.results[..],
                Store => &op.operands[..1],
                _ => &op.operands[..],
            };
            written.extend(changed.iter().flat_map(|&value| origins.roots(value)).copied());
        }
        Self { origins, written }
    }

    /// Whether what `reference` refers to stays the same for the whole dispatch.
    pub fn is_constant(&self, reference: Value) -> bool {
        let roots = self.origins.roots(reference);
        self.origins.space(reference) != Space::Generic
            && roots.iter().all(|&root| !self.written.contains(root))
    }

    /// Whether two references to scalars or references may have a byte in common.
    pub fn may_overlap(&self, function: &Function, a: Value, b: Value) -> bool {
        self.may_share_a_root(function, a, b) && !are_apart(function, a, b)
    }

    /// Whether two references or pointers may lead into one argument, variable or piece of group memory.
    pub fn may_share_a_root(&self, function: &Function, a: Value, b: Value) -> bool {
        let spaces = [a, b].map(|reference| self.origins.space(reference));
        // The slices of the dispatch's group memory are roots of their own, though they could overlap.
        let is_slice = |&root: &Value| {
            function.definition(root).is_some_and(|op| op.kind == OpKind::SharedSlice)
        };
        let [own, others] = [a, b].map(|reference| self.origins.roots(reference));
        spaces.contains(&Space::Generic)
            || own.iter().any(|root| others.contains(root))
            || own.iter().any(is_slice) && others.iter().any(is_slice)
    }
}

/// Whether they are different parts of one value, or parts of different elements of one array.
fn are_apart(function: &Function, a: Value, b: Value) -> bool {
    let [(whole, start), (other_whole, other_start)] =
        [a, b].map(|it| places::constant_part(function, it));
    let [size, other_size] = [a, b].map(|it| function.ty(it).pointee().map_or(0, Type::size));
    if whole == other_whole {
        return start + size <= other_start || other_start + other_size <= start;
    }
    let element = |reference| {
        let op = function.definition(reference).filter(|op| matches!(op.kind, OpKind::Index(_)))?;
        let (base, step) = displaced(function, op.operands[1]);
        Some(((op.operands[0], base), step))
    };
    element(whole).zip(element(other_whole)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
}
