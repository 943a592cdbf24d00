//! Indices that call a marked `Index` or `IndexMut`, or that take part of a `str`.

use super::{Emitter, Flow, Operand, Place, expr::Use};
use crate::{
    DeviceType,
    source::{Seen, Shape, subscript::Indexing, syntax::Slot},
    standard::boundary_check,
};

impl Emitter<'_> {
    /// The type whose `Index` rustc takes for the index that has these `slots`.
    pub(super) fn indexed_type(&self, slots: Option<(Slot, Slot)>) -> Option<Shape> {
        Some(self.indexing(slots?.0)?.indexed)
    }

    /// A slice or an array may have one, by a type of the user's.
    pub(super) fn has_marked_index(&self, slots: Option<(Slot, Slot)>) -> bool {
        slots.and_then(|(slot, _)| self.indexing(slot)).is_some_and(|it| it.marked[0].is_some())
    }

    fn indexing(&self, slot: Slot) -> Option<Indexing> {
        let Seen::Indexing(indexing) = self.seen(slot) else {
            unreachable!("the macro witnesses an index here")
        };
        *indexing
    }

    /// If `base` is a `str`, faults unless both ends of `range` lie between characters.
    pub(super) fn check_boundaries(
        &mut self,
        base: &Place,
        range: &Operand,
        slots: Option<(Slot, Slot)>,
    ) -> Flow<()> {
        match slots.map(|(slot, _)| self.indexing(slot)) {
            Some(Some(Indexing { indexed: Shape { core: "str", .. }, .. })) => {
                let (start, end) = self.span(base, range.clone())?;
                let operands = vec![self.borrow(base), self.scalar(start), self.scalar(end)];
                self.call(boundary_check(), operands).map(drop)
            }
            Some(None) if base.ty.element() == Some(&u8::ty()) => self.too_far(base),
            _ => Ok(()),
        }
    }

    fn too_far<T>(&self, base: &Place) -> Flow<T> {
        self.fail(format!(
            "device code cannot index a `{}` through more than three references and `Deref`s; write `*`",
            base.ty
        ))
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
            Some(None) => return self.too_far(base),
            Some(Some(Indexing { indexed, by, marked })) => {
                let carried = carried.filter(|found| indexed.depth == 0 && found.right_name == by);
                marked[usize::from(is_unique)].or(carried.map(|found| found.callee))
            }
        };
        let Some(callee) = callee else {
            return self.fail(format!(
                "device code cannot index a `{}` with this: it needs a `#[device] impl` of `{name}`; through a type \
                 parameter that must be by `usize`, or by a tuple or array of two or three, ask no more than the type \
                 does, and not be for a reference",
                base.ty
            ));
        };
        let operands = vec![self.borrow(base), index];
        self.call(callee, operands).and_then(|element| self.deref(&element.into()))
    }
}
