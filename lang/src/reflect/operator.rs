//! Operators and casts: the IR's own on scalars, and a call where the user has overloaded them.

use trilby_ir::{BinaryOp, Bits, CompareOp, Scalar, UnaryOp, Value};

use super::{Emitter, Flow, Operand, Place, expr::Use};
use crate::{
    source::{
        Callee, Seen,
        syntax::{Expr, Slot},
    },
    standard::remainder,
    types::{
        halves::Conversions,
        ty::{Enum, Kind, Ty},
    },
};

impl Emitter<'_> {
    pub(super) fn unary(
        &mut self,
        op: UnaryOp,
        operand: &'static Expr,
        slot: Slot,
    ) -> Flow<Operand> {
        let operand = self.expr(operand)?;
        if let Some(callee) = self.overload(slot, || format!("{op:?}"), &operand.ty, &Ty::unit()) {
            return self.call(callee, vec![operand]);
        }
        let x = self.primitive(operand)?;
        let result = self.b.unary(op, x);
        Ok(self.scalar(result))
    }

    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        left: &'static Expr,
        right: &'static Expr,
        slot: Slot,
    ) -> Flow<Operand> {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        match self.overload(slot, || trait_of(op), &left.ty, &right.ty) {
            Some(callee) => self.call(callee, vec![left, right]),
            None => self.arithmetic(op, left, right),
        }
    }

    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        target: &'static Expr,
        value: &'static Expr,
        slot: Slot,
    ) -> Flow<()> {
        // Rust evaluates the right side first only if both sides are known to be primitives.
        let (place, value) = if let Seen::Primitive = self.seen(slot) {
            let value = self.expr(value)?;
            (self.place(target, Use::Unique)?, value)
        } else {
            (self.place(target, Use::Unique)?, self.expr(value)?)
        };
        if let Some(callee) = self.overload(slot, || trait_of(op) + "Assign", &place.ty, &value.ty)
        {
            let target = self.borrow(&place);
            return self.call(callee, vec![target, value]).map(drop);
        }
        let old = self.take(&place);
        let new = self.arithmetic(op, old, value)?;
        self.write(&place, new)
    }

    /// The user's method for an operator: the one that rustc found at its place, or else one that
    /// an operand's type carries under the trait's `name`.
    fn overload(
        &self,
        slot: Slot,
        name: impl FnOnce() -> String,
        left: &Ty,
        right: &Ty,
    ) -> Option<Callee> {
        if let Seen::Callee(callee) = self.seen(slot) {
            return Some(*callee);
        }
        let (own, other) = (left.peeled().0, right.peeled().0);
        if own.is_users() || other.is_users() {
            return left.overload(&name(), right);
        }
        // The operators of the library's types mean the same on references.
        match own.kind() {
            Some(_) => own.overload(&name(), other),
            None => other.kind().and_then(|_| other.reversed_overload(&name(), own)),
        }
    }

    pub fn arithmetic(&mut self, op: BinaryOp, left: Operand, right: Operand) -> Flow<Operand> {
        let (a, b) = (self.primitive(left)?, self.primitive(right)?);
        let scalar = self.b.function.scalar(a);
        if op == BinaryOp::Rem && scalar.is_float() {
            // The remainder of two `f32` is exact in either type.
            let wide = [a, b].map(|x| self.b.cast(x, Scalar::F64)).map(|x| self.scalar(x));
            let result = self.call(remainder(), wide.into())?;
            return self.cast(result, &Ty::Scalar(scalar));
        }
        // Only a shift's count has a type of its own, and it is masked anyway.
        let b = self.b.cast(b, scalar);
        let result = self.b.binary(op, a, b);
        Ok(self.scalar(result))
    }

    /// The scalar that `operand` is or refers to.
    pub fn primitive(&mut self, operand: Operand) -> Flow<Value> {
        let place = self.peel(operand)?;
        if place.ty.as_scalar().is_none() {
            return self.no_overload(&place.ty);
        }
        Ok(self.load(&place))
    }

    /// The same, or the `f32` that equals a half.
    pub fn promoted(&mut self, operand: Operand) -> Flow<Value> {
        match Conversions::of(operand.ty.peeled().0) {
            Some(half) => Ok(self.call(half.widen, vec![operand])?.get()),
            None => self.primitive(operand),
        }
    }

    pub fn no_overload<T>(&self, ty: &Ty) -> Flow<T> {
        self.fail(format!(
            "device code has no such operator for `{ty}`: it needs a `#[device] impl` of the operator's trait, or \
             `#[device]` above its `#[derive]`; through a type parameter, that `impl` may ask no more than the type does"
        ))
    }

    pub fn cast(&mut self, operand: Operand, ty: &Ty) -> Flow<Operand> {
        if let Some(half) = Conversions::of(ty).filter(|_| operand.ty != *ty) {
            return self
                .cast(operand, &Ty::Scalar(Scalar::F32))
                .and_then(|x| self.call(half.round, vec![x]));
        }
        let Ty::Scalar(to) = *ty else {
            let ty = ty.filled(&operand.ty);
            return self.convert(operand, &ty);
        };
        let result = match operand.ty.kind() {
            _ if operand.ty.holds_code() => {
                return self.fail("a function has no address on a device");
            }
            Some(Kind::Enum(Enum { discriminants, .. })) => {
                self.by_variant(&operand.clone().into(), &discriminants.values, to)
            }
            Some(Kind::Pointer) => self.address(&operand.into()).map(|x| self.b.cast(x, to))?,
            _ if operand.ty == Ty::Scalar(Scalar::Bool) && to.is_float() => {
                let number = self.b.cast(operand.get(), Scalar::U32);
                self.b.cast(number, to)
            }
            _ => self.promoted(operand).map(|x| self.b.cast(x, to))?,
        };
        Ok(self.scalar(result))
    }

    /// The one of `numbers` that goes with an enum's variant.
    pub(super) fn by_variant(
        &mut self,
        enumeration: &Place,
        numbers: &[Bits],
        ty: Scalar,
    ) -> Value {
        let tag = self.valid_tag(enumeration);
        let position = self.b.cast(tag, ty);
        let unusual = (0..).zip(numbers).filter(|&(position, &number)| position != number);
        unusual.fold(position, |other, (position, &number)| {
            let here = self.b.compare_with(CompareOp::Eq, tag, position);
            let number = self.b.constant(ty, number);
            self.b.select(here, number, other)
        })
    }

    /// `mem::discriminant`. It can only be compared, so a tuple of the variant's position stands for it.
    pub fn discriminant(&mut self, value: &Place) -> Flow<Operand> {
        if !matches!(value.ty.kind(), Some(Kind::Enum(_))) {
            let ty = &value.ty;
            return self.fail(format!(
                "`mem::discriminant` needs a reference to an enum, not to a `{ty}`"
            ));
        }
        self.check_inhabited(value)?;
        let tag = self.valid_tag(value);
        self.tuple(vec![self.scalar(tag)])
    }

    /// The position of an enum's variant. Group memory can hold any tag, and one that is too large counts
    /// as the last variant.
    pub(super) fn valid_tag(&mut self, enumeration: &Place) -> Value {
        let Some(Kind::Enum(all)) = enumeration.ty.kind() else {
            unreachable!("only an enum has a tag")
        };
        let field = self.field(enumeration, 0);
        let tag = self.load(&field);
        self.b.binary_with(BinaryOp::Min, tag, all.variants.len().saturating_sub(1) as Bits)
    }
}

fn trait_of(op: BinaryOp) -> String {
    let is_bitwise = matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor);
    format!("{}{op:?}", if is_bitwise { "Bit" } else { "" })
}
