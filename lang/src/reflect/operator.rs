//! Operators and casts: the IR's own on scalars, and a call where the user has overloaded them.

use trilby_ir::{BinaryOp, Bits, Bounds, CompareOp, Scalar, UnaryOp, Value};

use super::{Emitter, Flow, Operand, Place, expr::Use};
use crate::{
    source::Seen,
    standard::remainder,
    syntax::{Expr, Slot},
    ty::{Enum, Kind, Ty},
};

impl Emitter<'_> {
    pub(super) fn unary(
        &mut self,
        op: UnaryOp,
        operand: &'static Expr,
        slot: Slot,
    ) -> Flow<Operand> {
        let operand = self.expr(operand)?;
        if let Seen::Callee(callee) = self.seen(slot) {
            return self.call(*callee, vec![operand]);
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
        match self.seen(slot) {
            Seen::Callee(callee) => self.call(*callee, vec![left, right]),
            _ => self.arithmetic(op, left, right),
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
        if let Seen::Callee(callee) = self.seen(slot) {
            let target = self.borrow(&place);
            return self.call(*callee, vec![target, value]).map(drop);
        }
        let old = self.take(&place);
        let new = self.arithmetic(op, old, value)?;
        self.write(&place, new)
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

    fn no_overload<T>(&self, ty: &Ty) -> Flow<T> {
        self.fail(format!(
            "device code has no such operator for `{ty}`: it needs a `#[device] impl` of the operator's trait, \
             and a place where the type is not a type parameter"
        ))
    }

    pub(super) fn comparison(
        &mut self,
        op: CompareOp,
        left: &'static Expr,
        right: &'static Expr,
        slot: Slot,
    ) -> Flow<Operand> {
        let (left, right) = match self.seen(slot) {
            Seen::Primitive => (self.expr(left)?.into(), self.expr(right)?.into()),
            _ => (self.place(left, Use::Shared)?, self.place(right, Use::Shared)?),
        };
        let equal = if let Seen::Callee(callee) = self.seen(slot) {
            let operands = vec![self.borrow(&left), self.borrow(&right)];
            let answer = self.call(*callee, operands)?;
            if !matches!(op, CompareOp::Eq | CompareOp::Ne) {
                return self.ordered(op, answer.into());
            }
            answer.get()
        } else if left.ty.peeled().0.as_scalar().is_none()
            && matches!(op, CompareOp::Eq | CompareOp::Ne)
        {
            self.equal(left, right)?
        } else {
            let (left, right) = (self.peel(left)?, self.peel(right)?);
            let (left, right) = (self.scalar_in(&left)?, self.scalar_in(&right)?);
            let result = self.b.compare(op, left, right);
            return Ok(self.scalar(result));
        };
        let result = if op == CompareOp::Ne { self.b.unary(UnaryOp::Not, equal) } else { equal };
        Ok(self.scalar(result))
    }

    /// Whether `op` holds, given the result of `partial_cmp`.
    fn ordered(&mut self, op: CompareOp, order: Place) -> Flow<Operand> {
        let (comparable, payload) = (self.has_tag(&order, 1), self.field(&order, 1));
        let payload = self.take(&payload);
        let sign = self.cast(payload, &Ty::Scalar(Scalar::I8))?.get();
        let holds = self.b.compare_with(op, sign, 0);
        let result = self.b.binary(BinaryOp::And, comparable, holds);
        Ok(self.scalar(result))
    }

    fn scalar_in(&mut self, place: &Place) -> Flow<Value> {
        if place.ty.as_scalar().is_some() {
            Ok(self.load(place))
        } else {
            self.no_overload(&place.ty)
        }
    }

    /// `==` as the standard library defines it for tuples, arrays, slices and `Option`.
    pub(super) fn equal(&mut self, left: Place, right: Place) -> Flow<Value> {
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        let fields = |e: &mut Self, mut positions: std::ops::Range<usize>| {
            let all = e.b.constant(Scalar::Bool, 1);
            positions.try_fold(all, |all, position| {
                let (a, b) = (e.field(&left, position), e.field(&right, position));
                e.equal(a, b).map(|same| e.b.binary(BinaryOp::And, all, same))
            })
        };
        match left.ty.kind() {
            Some(Kind::Tuple) => fields(self, 0..left.ty.fields().len()),
            Some(Kind::Enum(Enum { plain_equality: true, variants, .. }))
                if left.ty == right.ty =>
            {
                let mut same = fields(self, 0..1)?;
                for (tag, (_, own)) in (0..).zip(variants).filter(|(_, (_, own))| !own.is_empty()) {
                    same = self.short_circuit(same, false, |e| {
                        let here = e.has_tag(&left, tag);
                        let elsewhere = e.b.unary(UnaryOp::Not, here);
                        e.short_circuit(elsewhere, true, |e| fields(e, own.clone()))
                    })?;
                }
                Ok(same)
            }
            _ if left.ty.element().is_some() => {
                let (zero, len, other_len) =
                    (self.b.u64(0), self.length(&left)?, self.length(&right)?);
                let (all, alike) =
                    (self.b.variable(Scalar::Bool), self.b.compare(CompareOp::Eq, len, other_len));
                self.b.store(all, alike);
                let end = self.b.select(alike, len, zero);
                let (body, index) = self.b.for_range(zero, end);
                self.inside(body, |e| {
                    let (a, b) = (
                        e.element(&left, index, Bounds::Unchecked)?,
                        e.element(&right, index, Bounds::Unchecked)?,
                    );
                    let (same, so_far) = (e.equal(a, b)?, e.b.load(all));
                    let both = e.b.binary(BinaryOp::And, so_far, same);
                    e.b.store(all, both);
                    Ok(())
                })?;
                Ok(self.b.load(all))
            }
            _ => {
                let (a, b) = (self.scalar_in(&left)?, self.scalar_in(&right)?);
                Ok(self.b.compare(CompareOp::Eq, a, b))
            }
        }
    }

    pub fn cast(&mut self, operand: Operand, ty: &Ty) -> Flow<Operand> {
        let Ty::Scalar(to) = *ty else { return self.convert(operand, ty) };
        let result = match operand.ty.kind() {
            Some(Kind::Enum(Enum { discriminants: Some(discriminants), .. })) => {
                let field = self.field(&operand.clone().into(), 0);
                let tag = self.load(&field);
                let position = self.b.cast(tag, to);
                let unusual =
                    (0..).zip(discriminants).filter(|&(tag, &discriminant)| tag != discriminant);
                unusual.fold(position, |other, (number, &discriminant)| {
                    let (here, value) = (
                        self.b.compare_with(CompareOp::Eq, tag, number as Bits),
                        self.b.constant(to, discriminant as Bits),
                    );
                    self.b.select(here, value, other)
                })
            }
            _ => self.primitive(operand).map(|x| self.b.cast(x, to))?,
        };
        Ok(self.scalar(result))
    }
}
