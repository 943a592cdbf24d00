//! `Clone` and `Default`: of the standard library's types by their parts, and by a call where the user has
//! marked or derived them.

use trilby_ir::{Bits, Bounds, OpKind};

use super::{Emitter, Flow, Operand, Place};
use crate::{
    source::{Callee, overload::Derived},
    types::{
        device_type::Constant,
        ty::{Kind, Ty},
    },
};

impl Ty {
    /// The `Clone` or `Default` that it carries.
    fn constructor(&self, name: &str) -> Option<Callee> {
        self.overload(name, &Ty::unit())
    }

    /// Whether a clone of it is known to be a copy.
    pub(crate) fn clones_by_copying(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::Atomic(_) | Self::Ref(_) => true,
            Self::Slice(element) | Self::Array(element, _) => element.clones_by_copying(),
            Self::Record(record) => {
                let by_fields = || record.fields.iter().all(|(_, ty)| ty.clones_by_copying());
                match self.constructor("Clone").map(|callee| callee.describe().derived) {
                    Some(Some(Derived::Copy)) => true,
                    Some(Some(Derived::Fields)) => {
                        by_fields() && self.argument_without("Clone").is_none()
                    }
                    Some(None) => false,
                    None => !self.is_users() && by_fields(),
                }
            }
        }
    }
}

impl Emitter<'_> {
    pub fn clone_of(&mut self, place: &Place) -> Flow<Operand> {
        if place.ty.clones_by_copying() {
            return Ok(self.read(place));
        }
        match place.ty.constructor("Clone") {
            Some(callee) => {
                let original = self.borrow(place);
                self.call(callee, vec![original])
            }
            None if place.ty.is_users() => self.no_constructor(&place.ty, "Clone"),
            None => self.clone_of_parts(place),
        }
    }

    pub fn clone_of_parts(&mut self, place: &Place) -> Flow<Operand> {
        if let Ty::Array(_, len) = place.ty {
            return self.array_from(len, |e, index| {
                e.element(place, index, Bounds::Unchecked).and_then(|element| e.clone_of(&element))
            });
        }
        let clone = Place::from(self.read(place));
        let clone_fields = |e: &mut Self, mut positions: std::ops::Range<usize>| {
            positions.try_for_each(|position| {
                let (from, to) = (e.field(place, position), e.field(&clone, position));
                e.clone_of(&from).and_then(|value| e.write(&to, value))
            })
        };
        match place.ty.kind() {
            Some(Kind::Enum(all)) => {
                for (tag, (_, own)) in (0..).zip(&all.variants) {
                    let here = self.has_tag(place, tag);
                    let [then, _] = self.b.nest(OpKind::If, &[here]);
                    self.inside(then, |e| clone_fields(e, own.clone()))?;
                }
            }
            _ => clone_fields(self, 0..place.ty.fields().len())?,
        }
        Ok(self.take(&clone))
    }

    pub fn default_of(&mut self, ty: &Ty) -> Flow<Operand> {
        if let Some(callee) = ty.constructor("Default") {
            return self.call(callee, Vec::new());
        }
        match ty {
            Ty::Scalar(scalar) => Ok(self.number(*scalar, 0)),
            Ty::Ref(pointee) if let Ty::Slice(_) = **pointee => {
                self.constant(ty, &Constant::Parts(Vec::new())).map(|empty| self.take(&empty))
            }
            Ty::Array(_, 0) => self.assemble(ty, []),
            Ty::Array(element, len) => self.array_from(*len, |e, _| e.default_of(element)),
            Ty::Record(_)
                if !ty.is_users()
                    && (ty.is_option()
                        || !matches!(ty.kind(), Some(Kind::Enum(_) | Kind::Iterator(_)))) =>
            {
                self.default_of_parts(ty, 0)
            }
            _ => self.no_constructor(ty, "Default"),
        }
    }

    /// A struct of default fields, or the variant at `position`, which has none.
    pub fn default_of_parts(&mut self, ty: &Ty, position: usize) -> Flow<Operand> {
        let parts = match ty.kind() {
            Some(Kind::Enum(_)) => vec![self.number(Ty::TAG, position as Bits)],
            _ => ty.fields().iter().map(|(_, ty)| self.default_of(ty)).collect::<Flow<_>>()?,
        };
        self.assemble(ty, parts.into_iter().enumerate())
    }

    fn no_constructor<T>(&self, ty: &Ty, name: &str) -> Flow<T> {
        self.fail(format!(
            "device code has no `{name}` for `{ty}`: it needs a `#[device] impl` that asks no more than the type \
             does, or `#[device]` above its `#[derive]`"
        ))
    }
}
