//! Indices that call a marked `Index` or `IndexMut`.

use super::{Emitter, Flow, Operand, Place, expr::Use};
use crate::source::{Seen, Shape, subscript::Indexing, syntax::Slot};

impl Emitter<'_> {
    /// The type whose `Index` rustc takes for the index that has these `slots`.
    pub(super) fn indexed_type(&self, slots: Option<(Slot, Slot)>) -> Option<Shape> {
        Some(self.indexing(slots?.0)?.indexed)
    }

    fn indexing(&self, slot: Slot) -> Option<Indexing> {
        let Seen::Indexing(indexing) = self.seen(slot) else {
            unreachable!("the macro witnesses an index here")
        };
        *indexing
    }

    pub(super) fn overloaded_index(
        &mut self,
        base: &Place,
        index: Operand,
        slots: Option<(Slot, Slot)>,
        wanted: Use,
    ) -> Flow<Place> {
        let gives_unique = |(_, whole)| matches!(self.seen(whole), Seen::IsUnique(true));
        if wanted == Use::Value && slots.is_some_and(gives_unique) {
            return self.fail(
                "device code cannot tell whether this reborrows through `Index` or `IndexMut`; write `&*` or \
                 `&mut *` before it",
            );
        }
        let is_unique = wanted == Use::Unique;
        let name = if is_unique { "IndexMut" } else { "Index" };
        let carried = base.ty.found(name, &index.ty);
        let callee = match slots.map(|(slot, _)| self.indexing(slot)) {
            None => carried.map(|found| found.callee),
            Some(None) => {
                return self.fail(format!(
                    "device code cannot index a `{}` through more than three references and `Deref`s; write `*`",
                    base.ty
                ));
            }
            Some(Some(Indexing { indexed: Shape { depth: 0, .. }, by, .. })) => {
                carried.filter(|found| found.right_name == by).map(|found| found.callee)
            }
            Some(Some(Indexing { on_reference, .. })) => on_reference[usize::from(is_unique)],
        };
        let Some(callee) = callee else {
            return self.fail(format!(
                "device code cannot index a `{}` with this: it needs a `#[device] impl` of `{name}` by `usize`, or \
                 by a tuple or array of two or three, that asks no more than the type does; a reference does not \
                 carry its own into generic code",
                base.ty
            ));
        };
        let operands = vec![self.borrow(base), index];
        self.call(callee, operands).and_then(|element| self.deref(&element.into()))
    }
}
