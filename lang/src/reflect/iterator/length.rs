//! Counts an iterator's items, and drops several at once.

use trilby_ir::{BinaryOp, CompareOp, Scalar, Value};

use super::{Adaptor, Drive, End, Exit, adaptor_of, involves};
use crate::{
    reflect::{Emitter, Flow, Operand, Place},
    types::ty::{Kind, Ty},
};

/// Whether the number of its items may be unknown, or too large for a `usize`.
fn may_be_inexact(ty: &Ty) -> bool {
    match (adaptor_of(ty), ty.fields()) {
        (Some(adaptor), _) => {
            matches!(adaptor, Adaptor::Filter | Adaptor::Written { .. } | Adaptor::Own)
        }
        (None, [(_, limit), _, rest @ ..]) => {
            limit.as_scalar().is_none_or(|it| it.bits() > if rest.is_empty() { 64 } else { 32 })
        }
        (None, _) => true,
    }
}

impl Emitter<'_> {
    /// How many items are left, or `u64::MAX` if that is more.
    pub fn remaining(&mut self, iterator: &Place) -> Flow<Value> {
        let (adaptor, fields) = self.open(iterator)?;
        let Some(adaptor) = adaptor else { return Ok(self.length_of_range(&fields)) };
        let inner = match adaptor {
            Adaptor::Written { .. } => return self.ask_written(&fields, 4).map(|len| len.get()),
            // Some adaptors would ask for its `len`, and some for its hint.
            Adaptor::Filter | Adaptor::Own => {
                return self.fail("device code does not know the length of an adaptor over an iterator of your own");
            }
            _ => self.remaining(&fields[0])?,
        };
        Ok(match adaptor {
            Adaptor::Zip { .. } => self
                .remaining(&fields[1])
                .map(|other| self.b.binary(BinaryOp::Min, inner, other))?,
            Adaptor::Take { .. } => {
                let limit = self.load(&fields[1]);
                self.b.binary(BinaryOp::Min, inner, limit)
            }
            Adaptor::Stride { .. } => {
                let (first, between) = (self.load(&fields[1]), self.load(&fields[2]));
                let (reach, step) =
                    (self.difference(inner, first), self.b.binary_with(BinaryOp::Add, between, 1));
                self.divide_up(reach, step)
            }
            _ => inner,
        })
    }

    /// `ExactSizeIterator::len`.
    pub fn exact_len(&mut self, iterator: &Place) -> Flow<Operand> {
        let iterator = self.peel(iterator.clone())?;
        match iterator.ty.is_users() {
            true => self.ask_own(&iterator, "ExactSizeIterator"),
            false => self.remaining(&iterator).map(|len| self.scalar(len)),
        }
    }

    /// `Iterator::size_hint`, if that is the user's or is exact.
    pub fn size_hint(&mut self, iterator: &Place) -> Flow<Operand> {
        let iterator = self.peel(iterator.clone())?;
        let (least, is_limited) = match &iterator.ty {
            ty if ty.overload("SizeHint", &Ty::unit()).is_some() => {
                return self.ask_own(&iterator, "SizeHint");
            }
            ty if ty.overload("Iterator", &Ty::unit()).is_some() => (self.b.u64(0), false),
            ty if !involves(ty, may_be_inexact) => (self.remaining(&iterator)?, true),
            _ => return self.fail("device code does not know the `size_hint` of this iterator"),
        };
        let (least, is_limited) =
            (self.scalar(least), self.b.constant(Scalar::Bool, is_limited.into()));
        self.option(is_limited, least.clone()).and_then(|most| self.tuple(vec![least, most]))
    }

    fn ask_own(&mut self, iterator: &Place, name: &str) -> Flow<Operand> {
        let Some(callee) = iterator.ty.overload(name, &Ty::unit()) else {
            return self.no_iterator(&iterator.ty, name);
        };
        let operands = vec![self.borrow(iterator)];
        self.call(callee, operands)
    }

    fn length_of_range(&mut self, fields: &[Place]) -> Value {
        if fields.len() == 1 {
            return self.b.u64(u64::MAX);
        }
        let (start, end, any) =
            (self.load(&fields[0]), self.load(&fields[1]), self.range_has_items(fields));
        let (distance, unsigned) =
            (self.b.binary(BinaryOp::Sub, end, start), self.b.function.scalar(start).unsigned());
        let mut distance = self.b.cast(distance, unsigned);
        let extra = u64::from(fields.len() == 3);
        if unsigned.max_value() > (u64::MAX - extra).into() {
            distance = self.b.binary_with(BinaryOp::Min, distance, (u64::MAX - extra).into());
        }
        let (distance, zero) = (self.b.cast(distance, Scalar::U64), self.b.u64(0));
        let count = self.b.binary_with(BinaryOp::Add, distance, extra.into());
        self.b.select(any, count, zero)
    }

    /// Drops `count` items from one end, or as many as there are. If a closure may see that there are
    /// fewer, it leaves by `exit`.
    pub(crate) fn drop_items(
        &mut self,
        iterator: &Place,
        end: End,
        count: Value,
        exit: Exit,
    ) -> Flow<()> {
        let (adaptor, fields) = self.open(iterator)?;
        match adaptor {
            None => self.drop_from_range(&fields, end, count),
            Some(
                Adaptor::References
                | Adaptor::Values
                | Adaptor::Chunks(_)
                | Adaptor::Copied
                | Adaptor::Folded
                | Adaptor::Skipped
                | Adaptor::Steps,
            ) => self.drop_items(&fields[0], end, count, exit),
            Some(Adaptor::Rev) => self.drop_items(&fields[0], end.opposite(), count, exit),
            Some(Adaptor::Enumerate) => {
                if end == End::Front {
                    let number = self.load(&fields[1]);
                    let number = self.b.binary(BinaryOp::Add, number, count);
                    self.write(&fields[1], self.scalar(number))?;
                }
                self.drop_items(&fields[0], end, count, exit)
            }
            Some(
                Adaptor::Map
                | Adaptor::Cloned
                | Adaptor::Filter
                | Adaptor::Inspect
                | Adaptor::Written { .. }
                | Adaptor::Own
                | Adaptor::Zip { .. }
                | Adaptor::Take { .. }
                | Adaptor::Stride { .. },
            ) => {
                let zero = self.b.u64(0);
                let (body, _) = self.b.for_range(zero, count);
                Ok(self
                    .inside(body, |e| e.next(iterator, end, Drive::Next, exit.or(Some(body))))
                    .map(drop)?)
            }
        }
    }

    fn drop_from_range(&mut self, fields: &[Place], end: End, count: Value) -> Flow<()> {
        let left = self.length_of_range(fields);
        let dropped = self.b.binary(BinaryOp::Min, count, left);
        let (moved, op) = if end == End::Front {
            (&fields[0], BinaryOp::Add)
        } else {
            (&fields[1], BinaryOp::Sub)
        };
        let (old, dropped) = (self.take(moved), self.scalar(dropped));
        let new = self.arithmetic(op, old, dropped)?;
        self.write(moved, new)?;
        let Some(exhausted) = fields.get(2) else { return Ok(()) };
        let all = self.b.compare(CompareOp::Ge, count, left);
        self.write(exhausted, self.scalar(all))
    }

    /// If `iterator` is a range of integers, drops all its items but the one at `kept`. Gives how many it
    /// has dropped, or `u64::MAX` if that is more.
    pub(crate) fn narrow_range(&mut self, iterator: &Place, kept: End) -> Flow<Value> {
        let (Some(&Kind::Range { inclusive, of_chars: false }), [_, _, ..]) =
            (iterator.ty.kind(), iterator.ty.fields())
        else {
            return Ok(self.b.u64(0));
        };
        let (_, fields) = self.open(iterator)?;
        let (start, end, any) =
            (self.load(&fields[0]), self.load(&fields[1]), self.range_has_items(&fields));
        let last = self.b.binary_with(BinaryOp::Sub, end, (!inclusive).into());
        let last = self.b.select(any, last, start);
        let distance = self.b.binary(BinaryOp::Sub, last, start);
        let (moved, limit) = match kept {
            End::Front => (&fields[1], self.b.binary(BinaryOp::Sub, end, distance)),
            End::Back => (&fields[0], last),
        };
        self.write(moved, self.scalar(limit))?;
        let unsigned = self.b.function.scalar(start).unsigned();
        let mut dropped = self.b.cast(distance, unsigned);
        if unsigned.bits() > 64 {
            dropped = self.b.binary_with(BinaryOp::Min, dropped, u64::MAX.into());
        }
        Ok(self.b.cast(dropped, Scalar::U64))
    }

    /// Drops items from the back until at most `len` are left.
    pub(super) fn shorten(&mut self, iterator: &Place, len: Value) -> Flow<()> {
        let excess = self.remaining(iterator).map(|left| self.difference(left, len))?;
        self.drop_items(iterator, End::Back, excess, None)
    }

    /// `a.saturating_sub(b)`.
    pub fn difference(&mut self, a: Value, b: Value) -> Value {
        let taken = self.b.binary(BinaryOp::Min, a, b);
        self.b.binary(BinaryOp::Sub, a, taken)
    }

    /// `a.div_ceil(b)`, for a `b` that is not zero.
    pub fn divide_up(&mut self, a: Value, b: Value) -> Value {
        let (any, last) =
            (self.b.compare_with(CompareOp::Ne, a, 0), self.b.binary_with(BinaryOp::Sub, a, 1));
        let before = self.b.binary(BinaryOp::DivUnchecked, last, b);
        let count = self.b.binary_with(BinaryOp::Add, before, 1);
        self.b.select(any, count, a)
    }

    /// Updates a counter, and gives its new value.
    pub(super) fn change(&mut self, counter: &Place, op: BinaryOp, by: u128) -> Flow<Value> {
        let old = self.load(counter);
        let new = self.b.binary_with(op, old, by);
        self.write(counter, self.scalar(new)).map(|()| new)
    }
}
