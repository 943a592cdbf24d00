//! Literals, and the constants that the host evaluates.

use trilby_ir::{BinaryOp, Bits, CompareOp, OpKind, Scalar, Value};

use super::{Emitter, Flow, Operand, Place, function_table::Site, place::Home};
use crate::{
    source::{
        Seen,
        syntax::{Literal, Slot},
        unbounded::Unbounded,
    },
    types::{device_type::Constant, ty::Ty},
};

/// A table is part of the code, of which compiling makes several copies.
const MAX_CONSTANT_BYTES: u64 = 64 << 20;

impl Emitter<'_> {
    pub(super) fn literal(&mut self, literal: Literal, ty: &Ty) -> Flow<Operand> {
        let (Literal::Integer(digits, negative) | Literal::Float(digits, negative)) = literal;
        let scalar = ty.as_scalar().expect("rustc gives a literal a scalar type");
        let sign = Bits::from(negative) << (scalar.bits() - 1);
        let bits = match scalar {
            Scalar::F32 => digits.parse::<f32>().ok().map(|x| Bits::from(x.to_bits()) | sign),
            Scalar::F64 => digits.parse::<f64>().ok().map(|x| Bits::from(x.to_bits()) | sign),
            _ => digits.parse::<Bits>().ok().map(|n| if negative { n.wrapping_neg() } else { n }),
        };
        Ok(self.number(scalar, bits.expect("rustc has read the literal")))
    }

    /// The text of a `&str` that is a literal or a constant.
    pub fn literal_text(&self, text: &Operand) -> Option<String> {
        let slice =
            self.b.function.definition(text.value?).filter(|op| op.kind == OpKind::AsSlice)?;
        let OpKind::Table(_, bytes) = &self.b.function.definition(slice.operands[0])?.kind else {
            return None;
        };
        String::from_utf8(bytes.to_vec()).ok()
    }

    pub(super) fn named_constant(&mut self, slot: Slot) -> Flow<Place> {
        if let Seen::Constructor(ty, function) = self.seen(slot) {
            let target = self.constructor(ty, function)?;
            return self.function_value(Site::Path(self.owner, slot), target).map(Place::from);
        }
        if let Seen::Unbounded(Unbounded { name, lookup, value }) = *self.seen(slot) {
            let ty = lookup(&self.program.known).map_or_else(|| self.cannot_hold(name), Ok)?;
            self.check_constant_size(&ty)?;
            let value =
                value.and_then(|value| value(&ty)).map_or_else(|| self.cannot_hold(name), Ok)?;
            return self.constant(&ty, &value);
        }
        let Seen::Constant(ty, value) = self.seen(slot) else {
            unreachable!("the macro witnesses a constant")
        };
        self.check_constant_size(ty)?;
        self.constant(&self.program.tables.closed(ty), &value.get())
    }

    pub fn check_constant_size(&self, ty: &Ty) -> Flow<()> {
        if ty.layout().0 <= MAX_CONSTANT_BYTES {
            return Ok(());
        }
        let most = MAX_CONSTANT_BYTES >> 20;
        self.fail(format!(
            "device code cannot use a constant of more than {most} MiB; pass a buffer"
        ))
    }

    /// Whether `place` matches the pattern `value`. A pattern goes by the parts, and never calls `==`.
    pub(super) fn is_constant(&mut self, place: &Place, value: &Constant) -> Flow<Value> {
        let place = self.peel(place.clone())?;
        let (outline, parts) = match (value, &place.ty) {
            (&Constant::Scalar(bits), _) => {
                let actual = self.load(&place);
                return Ok(self.b.compare_with(CompareOp::Eq, actual, bits));
            }
            (Constant::Opaque, _) => unreachable!("rustc lets no pattern have one"),
            (Constant::Packed(..), _) => {
                return self
                    .fail("device code cannot use so large a constant as a pattern; use `==`");
            }
            (Constant::Variant(position, _), ty) => {
                (Some(self.has_tag(&place, *position as Bits)), value.fields(ty).split_off(1))
            }
            (Constant::Parts(parts), Ty::Slice(_)) => {
                let len = self.length(&place)?;
                (
                    Some(self.b.compare_with(CompareOp::Eq, len, parts.len() as Bits)),
                    value.fields(&place.ty),
                )
            }
            (Constant::Parts(_), ty) => (None, value.fields(ty)),
        };
        let all = |e: &mut Self| {
            parts.iter().try_fold(e.b.constant(Scalar::Bool, 1), |all, (position, value)| {
                let this =
                    e.part(&place, *position).and_then(|part| e.is_constant(&part, value))?;
                Ok(e.b.binary(BinaryOp::And, all, this))
            })
        };
        match outline {
            Some(fits) if parts.is_empty() => Ok(fits),
            // The parts may be looked at only if they are there.
            Some(fits) => self.short_circuit(fits, false, all),
            None => all(self),
        }
    }

    /// A place that holds `value`, and of which only a `Cell` may be written. Arrays go into tables.
    pub fn constant(&mut self, ty: &Ty, value: &Constant) -> Flow<Place> {
        let has_array = ty.contains(&|ty| matches!(ty, Ty::Array(..)));
        let has_atomic = ty.contains(&|ty| matches!(ty, Ty::Atomic(_)));
        match (ty, value) {
            _ if ty.is_empty() => Ok(Place { ty: ty.clone(), home: Home::Nowhere }),
            _ if (ty.has_gaps() || ty.holds_code()) && value.is_opaque() => {
                self.fail("device code cannot use an iterator or a `fn` pointer in a constant; build the table in a `#[device]` function")
            }
            _ if has_atomic => {
                self.fail("device code cannot use an atomic constant; pass a buffer")
            }
            (Ty::Scalar(scalar), Constant::Scalar(bits)) => Ok(self.number(*scalar, *bits).into()),
            (Ty::Ref(pointee), _) => {
                let sized = match &**pointee {
                    Ty::Slice(element) => Ty::Array(element.clone(), value.element_count() as u64),
                    other => other.clone(),
                };
                self.check_constant_size(&sized)?;
                if sized.holds_cells() && sized.layout().0 > 0 {
                    return self.fail(
                        "device code cannot use a constant that refers to a `Cell`; make the value a variable",
                    );
                }
                let place = self.constant(&sized, value)?;
                let reference = self.borrow(&place);
                Ok(self.convert(reference, ty)?.into())
            }
            _ if has_array && !ty.holds_references() => {
                let table = self.b.value(
                    OpKind::Table(ty.memory(), value.encode(ty).into()),
                    &[],
                    ty.address(),
                );
                let table = Place { ty: ty.clone(), home: Home::Memory(table) };
                Ok(if ty.holds_cells() { self.read(&table).into() } else { table })
            }
            _ => {
                let whole = self.allocate(ty);
                let parts = match value {
                    Constant::Parts(parts) => parts.iter().cloned().enumerate().collect(),
                    _ => value.fields(ty),
                };
                for (position, value) in parts {
                    let part = self.part(&whole, position)?;
                    let value = self.constant(&part.ty, &value)?;
                    let value = self.take(&value);
                    self.write(&part, value)?;
                }
                Ok(whole)
            }
        }
    }
}
