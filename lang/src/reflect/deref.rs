//! Follows a marked `Deref` or `DerefMut`, where the code has a `*` and where rustc adds one.

use super::{Emitter, Flow, Operand, Place, expr::Use};
use crate::{
    source::{Seen, Shape},
    types::ty::{Kind, Ty},
};

/// rustc confirms that no other method comes first only within this many `*` of a receiver.
const MAX_RECEIVER_STEPS: usize = 3;

impl Ty {
    /// Whether it is a type with a name of its own, other than `name`. Only a `Deref` leads from it to that.
    pub(super) fn is_other_than(&self, name: &str) -> bool {
        matches!(self, Self::Record(it) if it.kind != Kind::Owner && it.path.is_some())
            && !self.is_named(name)
    }
}

impl Emitter<'_> {
    /// `*place`, for a struct or an enum.
    pub(super) fn overloaded_deref(&mut self, place: &Place, wanted: Use) -> Flow<Place> {
        let name = if wanted == Use::Unique { "DerefMut" } else { "Deref" };
        let Some(callee) = place.ty.overload(name, &Ty::unit()) else {
            return self.fail(format!(
                "device code cannot use the `{name}` of `{}`; put `#[device]` on that `impl`, which may ask no more \
                 than the type does, or name the field",
                place.ty
            ));
        };
        let operands = vec![self.borrow(place)];
        self.call(callee, operands).and_then(|target| self.deref(&target.into()))
    }

    /// `reference`, after the `Deref`s by which rustc coerces it to `shape`.
    pub(super) fn deref_coerced(&mut self, mut reference: Operand, shape: Shape) -> Flow<Operand> {
        while shape.depth > 0 && reference.ty.peeled().0.is_other_than(shape.core) {
            let place = self.peel(reference)?;
            let target = self.overloaded_deref(&place, Use::of(shape.unique))?;
            reference = self.borrow(&target);
        }
        Ok(reference)
    }

    /// What a method that takes `self` as `shape` is called on, if that is behind a `Deref` of `receiver`.
    pub(super) fn deref_receiver(&mut self, receiver: &Place, shape: Shape) -> Flow<Option<Place>> {
        let (mut place, mut steps, mut overloaded) = (receiver.clone(), 0, 0);
        while let (base, references) = place.ty.peeled()
            && base.is_other_than(shape.core)
        {
            (steps, overloaded) = (steps + references + 1, overloaded + 1);
            place = self.peel(place)?;
            place = self.overloaded_deref(&place, Use::of(shape.unique))?;
        }
        let (base, references) = place.ty.peeled();
        if overloaded > 0 && steps + references > MAX_RECEIVER_STEPS
            || overloaded > 1 && !base.is_users()
        {
            return self
                .fail("device code cannot find a method through so many `Deref`s; write `*`");
        }
        Ok((overloaded > 0).then_some(place))
    }

    /// Whether `ty` is the argument of a type parameter with a `Deref`. rustc sees only the target's fields then.
    pub(super) fn may_hide_fields(&self, ty: &Ty) -> bool {
        let is_argument = |&slot| match self.seen(slot) {
            Seen::Shape(shape) => shape.depth == 1 && ty.is_named(shape.core),
            _ => false,
        };
        self.code.syntax.dereferenced.iter().any(is_argument)
    }
}
