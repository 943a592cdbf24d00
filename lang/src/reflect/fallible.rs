//! `Option` and `Result`: their variants in code that does not know the payloads' types, and `?`.

use trilby_ir::OpKind;

use super::{Emitter, Flow, Operand, Place};
use crate::{
    source::{
        Seen,
        fallible::Conversion,
        registry,
        syntax::{Expr, Slot},
    },
    types::ty::Ty,
};

impl<'a> Emitter<'a> {
    pub(super) fn type_if_known(&self, slot: Slot) -> Option<&'a Ty> {
        if let Seen::Type(ty) = self.seen(slot) { Some(ty) } else { None }
    }

    /// `None`, `Some`, `Ok` or `Err`. Unless its type is `known`, any other payload is `!`.
    pub fn standard_variant(
        &mut self,
        name: &str,
        payload: Option<Operand>,
        known: Option<&Ty>,
    ) -> Flow<Operand> {
        let inside = payload.as_ref().map_or_else(Ty::never, |payload| payload.ty.clone());
        let (ty, variant) = match name {
            "None" => (Ty::option(inside), 0),
            "Some" => (Ty::option(inside), 1),
            "Ok" => (Ty::result(inside, Ty::never()), 0),
            _ => (Ty::result(Ty::never(), inside), 1),
        };
        self.constructed(known.unwrap_or(&ty), Some(variant), Vec::from_iter(payload))
    }

    /// The field at `position` of an enum that has it. It is copied, so that it is at hand outside the current block.
    pub fn payload(&mut self, enumeration: &Place, position: usize) -> Flow<Operand> {
        let field = self.field(enumeration, position);
        self.check_inhabited(&field).map(|()| self.read(&field))
    }

    /// Ends the block if `place` is or refers to a `!`, since no work-item gets here then.
    pub(super) fn check_inhabited(&mut self, place: &Place) -> Flow<()> {
        if place.ty.peeled().0.is_never() { self.unreachable() } else { Ok(()) }
    }

    /// `operand` as a `ty`, which has other types where that has a `!`.
    pub(super) fn widened(&mut self, operand: Operand, ty: &Ty) -> Flow<Operand> {
        let (from, to) = (Place::from(operand), self.allocate(ty));
        for position in (0..from.ty.fields().len()).filter(|_| !from.ty.is_never()) {
            let (old, new) = (self.field(&from, position), self.field(&to, position));
            if !old.ty.is_never() {
                let value = self.take(&old);
                self.write(&new, value)?;
            }
        }
        Ok(self.take(&to))
    }

    pub(super) fn question_mark(
        &mut self,
        operand: &'static Expr,
        returned: Slot,
        conversion: Slot,
    ) -> Flow<Operand> {
        let &Seen::Conversion(conversion) = self.seen(conversion) else {
            unreachable!("the macro witnesses a conversion here")
        };
        let conversion = match conversion {
            Conversion::Unknown(types) => {
                registry::find("From", types).map_or(conversion, Conversion::By)
            }
            known => known,
        };
        let (value, known) = (Place::from(self.expr(operand)?), self.type_if_known(returned));
        let is_option = value.ty.is_option();
        let goes_on = self.has_tag(&value, is_option.into());
        let [_, otherwise] = self.b.nest(OpKind::If, &[goes_on]);
        self.inside(otherwise, |e| {
            let error = (!is_option).then(|| e.payload(&value, 2)).transpose()?;
            let residual = match (error, conversion) {
                (None, _) => e.standard_variant("None", None, known),
                (Some(error), Conversion::Needless) => e.standard_variant("Err", Some(error), known),
                (Some(error), Conversion::By(from)) => {
                    e.call(from, vec![error]).and_then(|error| e.standard_variant("Err", Some(error), known))
                }
                (Some(error), Conversion::Unknown(_)) => e.fail(format!(
                    "this `?` converts a `{}` by an `impl From` that needs `#[device]`; through a bound, that `impl` must be \
                     yours and have no type parameters, or else convert the error with `map_err`",
                    error.ty
                )),
            };
            residual.and_then(|residual| e.return_with(residual))
        })?;
        self.payload(&value, 1)
    }
}
