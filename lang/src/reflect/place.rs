//! Values and places: reading, writing, borrowing, projecting, and Rust's coercions.
//!
//! The functions that hundreds of others call are not inlined, since the crate then builds sooner.

use trilby_ir::{Bits, Bounds, OpKind, Scalar, Value};

use super::{Emitter, Flow};
use crate::{
    source::Shape,
    types::ty::{Kind, Record, Ty},
};

/// The value of an expression. That of an aggregate is the address of a temporary that nothing
/// else refers to, and an empty type has none.
#[derive(Clone)]
pub(crate) struct Operand {
    pub ty: Ty,
    pub value: Option<Value>,
}

impl Operand {
    #[inline(never)]
    pub fn unit() -> Self {
        Self { ty: Ty::unit(), value: None }
    }

    pub fn get(&self) -> Value {
        self.value.expect("the type is not empty")
    }
}

/// Something that can be read, borrowed or projected.
#[derive(Clone)]
pub(crate) struct Place {
    pub ty: Ty,
    pub home: Home,
}

#[derive(Clone, Copy)]
pub(crate) enum Home {
    /// The type is empty.
    Nowhere,
    /// A scalar or reference that never changes.
    Value(Value),
    /// A reference to it, or the slice that it is.
    Memory(Value),
}

impl Place {
    fn at(ty: Ty, address: Value) -> Self {
        Self { home: if ty.is_empty() { Home::Nowhere } else { Home::Memory(address) }, ty }
    }
}

impl From<Operand> for Place {
    #[inline(never)]
    fn from(Operand { ty, value }: Operand) -> Self {
        let home =
            value.map_or(Home::Nowhere, if ty.is_aggregate() { Home::Memory } else { Home::Value });
        Self { ty, home }
    }
}

impl Emitter<'_> {
    #[inline(never)]
    pub fn scalar(&self, value: Value) -> Operand {
        Operand { ty: Ty::Scalar(self.b.function.scalar(value)), value: Some(value) }
    }

    #[inline(never)]
    pub fn number(&mut self, scalar: Scalar, bits: Bits) -> Operand {
        Operand { ty: Ty::Scalar(scalar), value: Some(self.b.constant(scalar, bits)) }
    }

    /// A new variable, which holds nothing yet.
    #[inline(never)]
    pub fn allocate(&mut self, ty: &Ty) -> Place {
        let home =
            if ty.is_empty() { Home::Nowhere } else { Home::Memory(self.b.variable(ty.memory())) };
        Place { ty: ty.clone(), home }
    }

    /// A variable that holds `operand`.
    pub fn spill(&mut self, operand: Operand) -> Place {
        let place = Place::from(operand);
        let Home::Value(value) = place.home else { return place };
        let variable = self.b.variable(place.ty.memory());
        self.b.store(variable, value);
        Place::at(place.ty, variable)
    }

    #[inline(never)]
    pub fn read(&mut self, place: &Place) -> Operand {
        match place.home {
            Home::Memory(from) if place.ty.is_aggregate() => {
                let copy = self.b.variable(place.ty.memory());
                self.b.effect(OpKind::Copy, &[copy, from]);
                Operand { ty: place.ty.clone(), value: Some(copy) }
            }
            _ => self.take(place),
        }
    }

    /// Reads a place that nothing will use again, so that an aggregate need not be copied.
    #[inline(never)]
    pub fn take(&mut self, place: &Place) -> Operand {
        let value = match place.home {
            Home::Nowhere => None,
            Home::Memory(address) if !place.ty.is_aggregate() => Some(self.b.load(address)),
            Home::Memory(value) | Home::Value(value) => Some(value),
        };
        Operand { ty: place.ty.clone(), value }
    }

    /// The value of a place that holds a scalar.
    #[inline(never)]
    pub fn load(&mut self, place: &Place) -> Value {
        self.take(place).get()
    }

    pub fn write(&mut self, place: &Place, operand: Operand) -> Flow<()> {
        let operand = self.convert(operand, &place.ty)?;
        match (place.home, operand.value) {
            (Home::Memory(to), Some(from)) if place.ty.is_aggregate() => {
                self.b.effect(OpKind::Copy, &[to, from])
            }
            (Home::Memory(to), Some(value)) => self.b.store(to, value),
            (Home::Value(_), _) => unreachable!("what is assigned to lives in a variable"),
            (Home::Nowhere, _) | (_, None) => {}
        }
        Ok(())
    }

    #[inline(never)]
    pub fn borrow(&mut self, place: &Place) -> Operand {
        let home = match place.home {
            Home::Value(value) => {
                self.spill(Operand { ty: place.ty.clone(), value: Some(value) }).home
            }
            other => other,
        };
        let value = if let Home::Memory(address) = home { Some(address) } else { None };
        Operand { ty: place.ty.clone().reference(), value }
    }

    #[inline(never)]
    pub fn deref(&mut self, place: &Place) -> Flow<Place> {
        if place.ty.kind() == Some(&Kind::Pointer) {
            return self
                .fail("device code can print a raw pointer, but not follow it; take a reference");
        }
        if place.ty.kind() == Some(&Kind::Owner) {
            return Ok(self.field(place, 0));
        }
        let Ty::Ref(pointee) = &place.ty else {
            unreachable!("only `overloaded_deref` follows other types")
        };
        let home = self.take(place).value.map_or(Home::Nowhere, Home::Memory);
        Ok(Place { ty: Ty::clone(pointee), home })
    }

    /// What is behind all the references that `place` begins with.
    pub fn peel(&mut self, place: impl Into<Place>) -> Flow<Place> {
        self.peel_place(place.into())
    }

    #[inline(never)]
    fn peel_place(&mut self, mut place: Place) -> Flow<Place> {
        while let Ty::Ref(_) = place.ty {
            place = self.deref(&place)?;
        }
        Ok(place)
    }

    #[inline(never)]
    pub fn field(&mut self, record: &Place, position: usize) -> Place {
        let ty = record.ty.fields()[position].1.clone();
        match record.home {
            Home::Memory(base) if !ty.is_empty() => {
                Place::at(ty, self.b.field(base, position as u32))
            }
            _ => Place { ty, home: Home::Nowhere },
        }
    }

    /// The address and element type of an array or slice.
    pub fn elements(&mut self, place: &Place) -> Flow<(Value, Ty)> {
        match (place.home, place.ty.element()) {
            (Home::Memory(base), Some(element)) => Ok((base, element.clone())),
            _ => self.fail(format!(
                "device code can index only arrays and slices, not a `{}`",
                place.ty
            )),
        }
    }

    pub fn element(&mut self, place: &Place, index: Value, bounds: Bounds) -> Flow<Place> {
        let (base, ty) = self.elements(place)?;
        Ok(Place::at(ty, self.b.index(base, index, bounds)))
    }

    pub fn subslice(
        &mut self,
        place: &Place,
        start: Value,
        end: Value,
        bounds: Bounds,
    ) -> Flow<Place> {
        let (base, ty) = self.elements(place)?;
        Ok(Place::at(Ty::Slice(ty.into()), self.b.subslice(base, start, end, bounds)))
    }

    /// The slice or array in `place` as a slice of `element`s: arrays of its own, or their parts.
    pub fn regrouped(&mut self, place: &Place, element: Ty) -> Flow<Place> {
        let (base, _) = self.elements(place)?;
        let slice = self.b.as_slice(base);
        let slice = self.b.regroup(slice, element.memory());
        Ok(Place::at(Ty::Slice(element.into()), slice))
    }

    /// The first `len` elements of the slice in `place` as an array. It must have as many.
    pub fn first_array(&mut self, place: &Place, len: u64) -> Flow<Place> {
        let array = Ty::Array(self.elements(place)?.1.into(), len);
        if len == 0 {
            return Ok(self.allocate(&array));
        }
        let (arrays, first) = (self.regrouped(place, array)?, self.b.u64(0));
        self.element(&arrays, first, Bounds::Unchecked)
    }

    /// `place` as a slice of one element.
    pub fn single(&mut self, place: &Place) -> Place {
        let slice = match self.borrow(place).value {
            Some(address) => self.b.regroup(address, place.ty.memory()),
            None => {
                let array = self.b.variable(Ty::Array(place.ty.clone().into(), 1).memory());
                self.b.as_slice(array)
            }
        };
        Place::at(Ty::Slice(place.ty.clone().into()), slice)
    }

    pub fn length(&mut self, place: &Place) -> Flow<Value> {
        let (base, _) = self.elements(place)?;
        Ok(self.b.len(base))
    }

    /// Does what rustc does to make `operand` fit a declared type.
    pub fn coerce(&mut self, operand: Operand, shape: Shape) -> Flow<Operand> {
        let operand = self.through_owner(operand, |owner| owner.path != Some(shape.core))?;
        let operand = self.deref_coerced(operand, shape)?;
        if shape.depth == 0 && shape.core.starts_with('*') {
            return self.convert(operand, &Ty::pointer());
        }
        self.adjust(operand, shape.depth, shape.wide)
    }

    /// As `coerce`, to a type that is known in full.
    pub fn convert(&mut self, operand: Operand, ty: &Ty) -> Flow<Operand> {
        if let (Ty::Ref(_), Some(Kind::Pointer)) = (&operand.ty, ty.kind()) {
            let address = self.address(&operand.into())?;
            return self.assemble(ty, [(0, self.scalar(address))]);
        }
        let (core, depth) = ty.peeled();
        let operand = self.through_owner(operand, |_| core.kind() != Some(&Kind::Owner))?;
        let operand = self.adjust(operand, depth, depth == 1 && matches!(core, Ty::Slice(_)))?;
        if operand.ty != *ty {
            if operand.ty.united(ty).as_ref() == Some(ty) {
                return self.widened(operand, ty);
            }
            self.program.tables.unify(&operand.ty, ty);
            if self.program.tables.have_grown {
                // Any value will do, and lets this round find more tables to join.
                let unset = self.allocate(ty);
                return Ok(self.take(&unset));
            }
            if operand.ty.holds_code() {
                return self.fail(format!(
                    "this `{}` holds another closure, function or iterator than the first value of its place, or that held none; \
                     give the variable its value in one `if` or `match`",
                    operand.ty
                ));
            }
            return self.fail(format!(
                "device code cannot put a `{}` where a `{ty}` was; annotate the type",
                operand.ty
            ));
        }
        Ok(operand)
    }

    /// Follows the `Deref` of a buffer that `operand` refers to, if that `is_unwanted`.
    fn through_owner(
        &mut self,
        operand: Operand,
        is_unwanted: impl FnOnce(&Record) -> bool,
    ) -> Flow<Operand> {
        match operand.ty.peeled() {
            (Ty::Record(record), 1..) if record.kind == Kind::Owner && is_unwanted(record) => {
                let view = self.peel(operand).and_then(|owner| self.deref(&owner))?;
                Ok(self.borrow(&view))
            }
            _ => Ok(operand),
        }
    }

    /// Removes references until `depth` are left, and turns an array into a slice if `wide`.
    fn adjust(&mut self, mut operand: Operand, depth: usize, wide: bool) -> Flow<Operand> {
        while operand.ty.peeled().1 > depth {
            let pointee = self.deref(&operand.into())?;
            operand = self.read(&pointee);
        }
        Ok(match operand.ty.peeled() {
            (Ty::Array(element, _), 1) if wide => Operand {
                ty: Ty::Slice(element.clone()).reference(),
                value: Some(self.b.as_slice(operand.get())),
            },
            _ => operand,
        })
    }
}
