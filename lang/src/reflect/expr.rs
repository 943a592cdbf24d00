//! Gives each kind of expression to the code that emits it.

use std::ops::Bound;

use trilby_ir::{BinaryOp, Bounds, Check, OpKind, Scalar, Value};

use super::{
    Binding, Emitter, Flow, Operand, Place, Stop,
    function_table::{Site, Target},
};
use crate::{
    DeviceType,
    source::{
        Seen, Shape,
        syntax::{Expr, Kind},
    },
    types::ty::{self, Ty},
};

/// What a place is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Shared,
    /// It may be changed, so a constant must be copied first.
    Unique,
    /// It is read. If it holds a `&mut`, rustc reborrows that, uniquely or not, as a type that is not known here
    /// asks.
    Value,
}

impl Use {
    pub fn of(unique: bool) -> Self {
        if unique { Self::Unique } else { Self::Shared }
    }
}

impl Emitter<'_> {
    #[inline(never)]
    pub(super) fn expr(&mut self, expr: &'static Expr) -> Flow<Operand> {
        self.at(expr.0, |e| e.value_of(expr))
    }

    /// The value of `expr`, which is about to be coerced to `shape`.
    pub(super) fn expr_for(&mut self, expr: &'static Expr, shape: Shape) -> Flow<Operand> {
        self.at(expr.0, |e| match expr.1 {
            Kind::Deref(_) | Kind::Field(..) | Kind::Index(..) => {
                let is_reborrowed_uniquely = shape.unique || shape.core.starts_with("*mut ");
                e.place(expr, Use::of(is_reborrowed_uniquely)).map(|place| e.read(&place))
            }
            Kind::Block(statements, Some(tail)) => {
                statements.iter().try_for_each(|statement| e.statement(statement))?;
                e.expr_for(tail, shape)
            }
            _ => e.value_of(expr),
        })
    }

    pub(super) fn exprs(&mut self, exprs: &'static [Expr]) -> Flow<Vec<Operand>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// The value of `expr`, or `()`.
    pub(super) fn optional(&mut self, expr: Option<&'static Expr>) -> Flow<Operand> {
        expr.map_or_else(|| Ok(Operand::unit()), |expr| self.expr(expr))
    }

    pub(super) fn value_of(&mut self, expr: &'static Expr) -> Flow<Operand> {
        match expr.1 {
            Kind::Local(_)
            | Kind::Constant(_)
            | Kind::Deref(_)
            | Kind::Field(..)
            | Kind::Index(..) => {
                let place = self.place(expr, Use::Value)?;
                Ok(self.read(&place))
            }
            Kind::Literal(literal, slot) => self.literal(literal, self.seen_type(slot)),
            Kind::Text(text) => {
                self.constant(&<&str>::ty(), &text.to_constant()).map(|text| self.take(&text))
            }
            Kind::Function(slot) => {
                let (callee, _) = self.source(slot)?;
                self.function_value(Site::Path(self.owner, slot), Target::Function(callee))
            }
            Kind::Discard | Kind::Let(..) => {
                unreachable!("rustc allows this only where it is looked for")
            }

            Kind::Unary(op, operand, slot) => self.unary(op, operand, slot),
            Kind::Binary(op, left, right, slot) => self.binary(op, left, right, slot),
            Kind::Compare(op, left, right, slot) => self.comparison(op, left, right, slot),
            Kind::And(left, right) | Kind::Or(left, right) => {
                let (left, settled_by) = (self.expr(left)?.get(), matches!(expr.1, Kind::Or(..)));
                let result = self.short_circuit(left, settled_by, |e| Ok(e.expr(right)?.get()))?;
                Ok(self.scalar(result))
            }
            Kind::Cast(operand, slot) => {
                self.expr(operand).and_then(|operand| self.cast(operand, self.seen_type(slot)))
            }
            Kind::Coerced(part, slot) => {
                self.expr(part).and_then(|part| self.coerce(part, self.seen_shape(slot)))
            }
            Kind::Assign(target, value) => {
                self.expr(value).and_then(|value| self.assign(target, value)).map(unit)
            }
            Kind::Update(op, target, value, slot) => self.update(op, target, value, slot).map(unit),
            Kind::Borrow(place, unique) => {
                self.place(place, Use::of(unique)).map(|place| self.borrow(&place))
            }

            Kind::Range(start, end, inclusive, slot) => self.range(start, end, inclusive, slot),
            Kind::Tuple(fields) => self.exprs(fields).and_then(|fields| self.tuple(fields)),
            Kind::Array(elements) => self.exprs(elements).and_then(|elements| self.array(elements)),
            Kind::Repeat(element, slot) => {
                let &Seen::Length(len) = self.seen(slot) else {
                    unreachable!("the macro witnesses a length")
                };
                let element = Place::from(self.expr(element)?);
                if element.ty.layout().0 == 0 {
                    return self.assemble(&Ty::Array(element.ty.into(), len), []);
                }
                self.array_from(len, |e, _| Ok(e.take(&element)))
            }
            Kind::Construct(slot, path, fields, rest) => match *self.seen(slot) {
                Seen::Unbounded(ty) => self.construct_unbounded(ty, path, fields, rest),
                _ => self.construct(self.seen_type(slot), path, fields, rest),
            },
            Kind::Variant(name, payload, slot) => {
                let payload = payload.map(|payload| self.expr(payload)).transpose()?;
                self.standard_variant(name, payload, self.type_if_known(slot))
            }
            Kind::Closure(closure) => self.closure(closure),
            Kind::Taught(value, lesson) => {
                self.expr(value).inspect(|value| self.teach(&value.ty, lesson))
            }

            Kind::Call(slot, arguments) => self.call_of(slot, None, arguments),
            Kind::Method(slot, name, receiver, arguments) => {
                self.call_of(slot, Some((name, receiver)), arguments)
            }
            Kind::Invoke(closure, arguments, slot) => {
                let (closure, arguments) = (self.callee(closure, slot)?, self.exprs(arguments)?);
                self.invoke(&closure, arguments)
            }

            Kind::Block(statements, tail) => {
                statements.iter().try_for_each(|statement| self.statement(statement))?;
                self.optional(tail)
            }
            Kind::Labelled(label, body) => self.labelled_block(label, body),
            Kind::If(condition, then, otherwise) => self.conditional(condition, then, otherwise),
            Kind::Match(scrutinee, arms) => self.match_arms(scrutinee, arms),
            Kind::Loop(label, condition, body) => self.repetition(label, condition, body),
            Kind::For(label, pattern, items, body, shape) => {
                self.for_loop(label, pattern, (items, shape), body).map(unit)
            }
            Kind::Break(label, value) => {
                self.optional(value).and_then(|value| self.break_from(label, value))
            }
            Kind::Continue(label) => self.continue_with(label),
            Kind::Return(None) => self.return_with(Operand::unit()),
            Kind::Return(Some(value)) => {
                self.expr_for(value, self.returns).and_then(|value| self.return_with(value))
            }
            Kind::Try(operand, returned, conversion) => {
                self.question_mark(operand, returned, conversion)
            }
            Kind::Message(message) => self.message(message),
            Kind::Panic(message) => self.panic(message),
        }
    }

    pub fn panic<T>(&mut self, message: &str) -> Flow<T> {
        let never = self.b.constant(Scalar::Bool, 0);
        self.b.check(Check::Panic(message.into()), never, &[]);
        self.unreachable()
    }

    pub(super) fn unreachable<T>(&mut self) -> Flow<T> {
        self.b.effect(OpKind::Unreachable, &[]);
        Err(Stop::Diverged)
    }

    /// `base[index]`, for a number or a range.
    pub fn indexed(&mut self, base: &Place, index: Operand, bounds: Bounds) -> Flow<Place> {
        if index.ty == Ty::USIZE {
            return self.element(base, index.get(), bounds);
        }
        let (start, end) = self.span(base, index)?;
        self.subslice(base, start, end, bounds)
    }

    /// The start and the exclusive end that `range` selects of `base`.
    pub fn span(&mut self, base: &Place, range: Operand) -> Flow<(Value, Value)> {
        self.span_within(range, |e| e.length(base))
    }

    /// As [`Self::span`], of something whose length `len` gives.
    pub fn span_within(
        &mut self,
        range: Operand,
        len: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<(Value, Value)> {
        if range.ty == <(Bound<usize>, Bound<usize>)>::ty() {
            let (pair, open) = (Place::from(range), [self.b.u64(0), len(self)?]);
            let [start, end] = [0, 1].map(|side| self.limit_of(&pair, side, open[side]));
            return Ok((start, end));
        }
        let Some(&ty::Kind::Range { inclusive, .. }) = range.ty.kind() else {
            return self.fail(format!("device code cannot index with a `{}`", range.ty));
        };
        let range = Place::from(range);
        self.check_limits(&range);
        let mut limit = |name: &str| {
            let position = range.ty.fields().iter().position(|(field, _)| **field == *name)?;
            let field = self.field(&range, position);
            Some(self.load(&field))
        };
        let (start, end) = (limit("start"), limit("end"));
        let end = match end {
            // `..=usize::MAX` must stay out of bounds, not wrap to an empty range.
            Some(last) if inclusive => {
                let last = self.b.binary_with(BinaryOp::Min, last, (u64::MAX - 1).into());
                self.b.binary_with(BinaryOp::Add, last, 1)
            }
            Some(end) => end,
            None => len(self)?,
        };
        Ok((start.unwrap_or_else(|| self.b.u64(0)), end))
    }

    /// The start or the exclusive end that a `side` of a `pair` of bounds gives. Without a bound it is `open`.
    fn limit_of(&mut self, pair: &Place, side: usize, open: Value) -> Value {
        let bound = self.field(pair, side);
        // `Included` comes first, and then `Excluded`.
        (0..2).fold(open, |otherwise, variant| {
            let field = self.field(&bound, variant + 1);
            let mut limit = self.load(&field);
            if variant != side {
                limit = self.b.binary_with(BinaryOp::Min, limit, (u64::MAX - 1).into());
                limit = self.b.binary_with(BinaryOp::Add, limit, 1);
            }
            let is_it = self.has_tag(&bound, variant as u128);
            self.b.select(is_it, limit, otherwise)
        })
    }

    fn assign(&mut self, target: &'static Expr, value: Operand) -> Flow<()> {
        match target.1 {
            Kind::Discard => Ok(()),
            Kind::Tuple(targets) | Kind::Array(targets) => {
                let whole = Place::from(value);
                if targets.len() != whole.ty.fields().len()
                    && !matches!(whole.ty, Ty::Array(_, len) if len == targets.len() as u64)
                {
                    return self.fail("device code cannot use `..` in an assignment; use `_`");
                }
                targets.iter().enumerate().try_for_each(|(position, target)| {
                    let part = self.part(&whole, position)?;
                    let part = self.take(&part);
                    self.assign(target, part)
                })
            }
            Kind::Construct(..) | Kind::Taught(..) | Kind::Range(..) => {
                self.fail("device code cannot assign to this pattern; use `let`")
            }
            Kind::Local(local)
                if let Some(&Binding::Deferred(name, shape)) = self.locals.get(&local) =>
            {
                let value = shape.map_or(Ok(value.clone()), |shape| self.coerce(value, shape))?;
                let place = self.allocate(&value.ty);
                self.define(local, name, place.clone());
                self.write(&place, value)
            }
            _ => self.place(target, Use::Unique).and_then(|place| self.write(&place, value)),
        }
    }
}

fn unit((): ()) -> Operand {
    Operand::unit()
}
