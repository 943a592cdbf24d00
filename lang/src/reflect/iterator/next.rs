//! Takes one item from either end of an iterator.

use trilby_ir::{BinaryOp, Bounds, CompareOp, OpKind, Scalar, UnaryOp, Value};

use super::{Adaptor, Cut, Drive, End, Exit, exhaustion, is_plain};
use crate::{
    reflect::{Emitter, Flow, Operand, Place},
    types::ty::Ty,
};

impl Emitter<'_> {
    /// `next` or `next_back`, as an `Option`.
    pub(crate) fn next_if_any(&mut self, iterator: &Place, end: End) -> Flow<Operand> {
        let found = self.b.variable(Scalar::Bool);
        let [no, yes] = [0, 1].map(|truth| self.b.constant(Scalar::Bool, truth));
        self.b.store(found, no);
        let [attempt] = self.b.nest(OpKind::Scope, &[]);
        let item = self.inside(attempt, |e| {
            let item = e.next(iterator, end, Drive::Next, Some(attempt))?;
            e.b.store(found, yes);
            Ok(e.spill(item))
        })?;
        let Some(item) = item else { return self.standard_variant("None", None, None) };
        let (found, item) = (self.b.load(found), self.take(&item));
        self.option(found, item)
    }

    pub(super) fn next(
        &mut self,
        iterator: &Place,
        end: End,
        drive: Drive,
        exit: Exit,
    ) -> Flow<Operand> {
        let (adaptor, fields) = self.open(iterator)?;
        let Some(adaptor) = adaptor else { return self.next_of_range(&fields, end, exit) };
        if adaptor == Adaptor::Own {
            return self.next_of_own(iterator, end, exit);
        }
        let inner = &fields[0];
        match adaptor {
            Adaptor::Own => unreachable!("it may have no fields"),
            Adaptor::Written { .. } => {
                let item = self.ask_written(&fields, if end == End::Front { 2 } else { 3 })?;
                self.leave_if_none(item, exit)
            }
            Adaptor::References | Adaptor::Values => {
                let (index, elements) =
                    (self.next(inner, end, drive, exit)?.get(), self.peel(fields[1].clone())?);
                let element = self.element(&elements, index, Bounds::Unchecked)?;
                self.check_inhabited(&element)?;
                Ok(if adaptor == Adaptor::Values {
                    self.read(&element)
                } else {
                    self.borrow(&element)
                })
            }
            Adaptor::Chunks(cut) => {
                let number = self.next(inner, end, drive, exit)?.get();
                self.chunk(&fields, cut, number)
            }
            Adaptor::Steps => {
                let (number, step) =
                    (self.next(inner, end, drive, exit)?.get(), self.load(&fields[2]));
                let (skipped, copy) =
                    (self.b.binary(BinaryOp::Mul, number, step), self.read(&fields[1]).into());
                self.jump(&copy, End::Front, skipped)?;
                self.next(&copy, End::Front, drive, None)
            }
            Adaptor::Rev => self.next(inner, end.opposite(), drive, exit),
            Adaptor::Copied | Adaptor::Cloned | Adaptor::Map | Adaptor::Inspect => {
                let item = self.next(inner, end, drive, exit)?;
                self.passed_on(adaptor, &fields, item)
            }
            Adaptor::Filter => {
                let [search] = self.b.nest(OpKind::Loop, &[]);
                let found = self.inside(search, |e| {
                    let item = e.next(inner, end, Drive::Fold, exit).map(|item| e.spill(item))?;
                    let wanted = e.shown(&fields, &item)?.get();
                    let unwanted = e.b.unary(UnaryOp::Not, wanted);
                    e.leave_unless(unwanted, search);
                    Ok(item)
                })?;
                found.map_or_else(|| self.unreachable(), Ok).map(|item| self.take(&item))
            }
            Adaptor::Enumerate if end == End::Front => {
                let item = self.next(inner, end, drive, exit)?;
                self.passed_on(adaptor, &fields, item)
            }
            Adaptor::Enumerate => {
                let (item, first) = (self.next(inner, end, drive, exit)?, self.load(&fields[1]));
                let number = self
                    .remaining(inner)
                    .map(|before| self.b.binary(BinaryOp::Add, first, before))?;
                self.tuple(vec![self.scalar(number), item])
            }
            Adaptor::Skipped => self.next(inner, end, drive, exit),
            Adaptor::Folded => self.next(inner, end, Drive::Fold, exit),
            Adaptor::Zip { exact } => self.next_of_zip(iterator, &fields, exact, end, exit),
            Adaptor::Take { exact } => {
                let left = if exact { self.remaining(iterator)? } else { self.load(&fields[1]) };
                self.leave_if_zero(left, exit);
                if end == End::Back {
                    self.check_dropping("take", &inner.ty, end)?;
                    let is_nth = self.b.constant(Scalar::Bool, (drive == Drive::Next).into());
                    self.close_inverted_range(inner, end, is_nth)?;
                    self.shorten(inner, left)?;
                }
                // `next` counts a failure too. A fold counts only items, and from the back not even those.
                if drive == Drive::Next {
                    self.change(&fields[1], BinaryOp::Sub, 1)?;
                }
                let item = self.next(inner, end, drive, exit)?;
                if (drive, end) == (Drive::Fold, End::Front) {
                    self.change(&fields[1], BinaryOp::Sub, 1)?;
                }
                Ok(item)
            }
            Adaptor::Stride { steps } if end == End::Front && !Self::is_fused(&inner.ty) => {
                self.next_of_resuming_stride(&fields, steps, drive, exit)
            }
            Adaptor::Stride { steps } if end == End::Front => {
                self.drop_before_next(&fields, steps, exit)?;
                self.next(inner, end, drive, exit)
            }
            Adaptor::Stride { steps: false } => {
                let count = self.remaining(iterator)?;
                self.leave_if_zero(count, exit);
                self.next(inner, end, drive, exit)
            }
            Adaptor::Stride { steps: true } => {
                self.check_dropping("step_by", &inner.ty, end)?;
                // Keep the inner items up to and including the last that will be given, or else none.
                let count = self.remaining(iterator)?;
                let (first, between) = (self.load(&fields[1]), self.load(&fields[2]));
                let (gaps, step) = (
                    self.b.binary_with(BinaryOp::Sub, count, 1),
                    self.b.binary_with(BinaryOp::Add, between, 1),
                );
                let span = self.b.binary(BinaryOp::Mul, gaps, step);
                let last = self.b.binary(BinaryOp::Add, first, span);
                let (through_last, any) = (
                    self.b.binary_with(BinaryOp::Add, last, 1),
                    self.b.compare_with(CompareOp::Ne, count, 0),
                );
                let kept = self.b.select(any, through_last, count);
                self.shorten(inner, kept)?;
                self.next(inner, end, drive, exit)
            }
        }
    }

    /// What an adaptor that [passes items on](super::passes_on) makes of the next `item` of its inner iterator.
    pub(super) fn passed_on(
        &mut self,
        adaptor: Adaptor,
        fields: &[Place],
        item: Operand,
    ) -> Flow<Operand> {
        match adaptor {
            Adaptor::Copied => self.deref(&item.into()).map(|pointee| self.read(&pointee)),
            Adaptor::Cloned => self.deref(&item.into()).and_then(|pointee| self.clone_of(&pointee)),
            Adaptor::Map => self.invoke(&fields[1], vec![item]),
            Adaptor::Inspect => {
                let item = self.spill(item);
                self.shown(fields, &item).map(|_| self.take(&item))
            }
            Adaptor::Enumerate => {
                let number = self.load(&fields[1]);
                self.change(&fields[1], BinaryOp::Add, 1)?;
                self.tuple(vec![self.scalar(number), item])
            }
            _ => Ok(item),
        }
    }

    /// Calls the closure among an adaptor's `fields` with a reference to `item`.
    pub(super) fn shown(&mut self, fields: &[Place], item: &Place) -> Flow<Operand> {
        let reference = self.borrow(item);
        self.invoke(&fields[1], vec![reference])
    }

    fn next_of_own(&mut self, iterator: &Place, end: End, exit: Exit) -> Flow<Operand> {
        let name = if end == End::Front { "Iterator" } else { "DoubleEndedIterator" };
        let own = self.peel(iterator.clone())?;
        let Some(next) = own.ty.overload(name, &Ty::unit()) else {
            return self.no_iterator(&own.ty, name);
        };
        let receiver = self.borrow(&own);
        self.call(next, vec![receiver]).and_then(|item| self.leave_if_none(item, exit))
    }

    fn leave_if_none(&mut self, item: Operand, exit: Exit) -> Flow<Operand> {
        let item = Place::from(item);
        if let Some(exit) = exit {
            let is_some = self.has_tag(&item, 1);
            self.leave_unless(is_some, exit);
        }
        self.payload(&item, 1)
    }

    /// The chunk with this `number`.
    fn chunk(&mut self, fields: &[Place], cut: Cut, number: Value) -> Flow<Operand> {
        let (elements, size) = (self.peel(fields[1].clone())?, self.load(&fields[2]));
        let (mut start, mut size) = (number, size);
        if let Cut::Apart { from, exact } = cut {
            let (passed, len) =
                (self.b.binary(BinaryOp::Mul, number, size), self.length(&elements)?);
            let left = self.b.binary(BinaryOp::Sub, len, passed);
            size = if exact { size } else { self.b.binary(BinaryOp::Min, size, left) };
            start =
                if from == End::Front { passed } else { self.b.binary(BinaryOp::Sub, left, size) };
        }
        let stop = self.b.binary(BinaryOp::Add, start, size);
        self.subslice(&elements, start, stop, Bounds::Unchecked).map(|chunk| self.borrow(&chunk))
    }

    /// Drops what a `skip`, or a `step_by` if it `steps`, passes over before its next item.
    pub(super) fn drop_before_next(
        &mut self,
        fields: &[Place],
        steps: bool,
        exit: Exit,
    ) -> Flow<()> {
        let (inner, dropped) = (&fields[0], self.take_gap(fields, steps)?);
        let any = self.b.compare_with(CompareOp::Ne, dropped, 0);
        self.close_inverted_range(inner, End::Front, any)?;
        self.drop_items(inner, End::Front, dropped, exit)
    }

    /// How many items a `skip` or `step_by` has to pass over now. It counts them as passed.
    pub(super) fn take_gap(&mut self, fields: &[Place], steps: bool) -> Flow<Value> {
        self.check_dropping(if steps { "step_by" } else { "skip" }, &fields[0].ty, End::Front)?;
        let (dropped, between) = (self.load(&fields[1]), self.take(&fields[2]));
        self.write(&fields[1], between).map(|()| dropped)
    }

    fn next_of_zip(
        &mut self,
        zip: &Place,
        sides: &[Place],
        exact: bool,
        end: End,
        exit: Exit,
    ) -> Flow<Operand> {
        if exact && exit.is_some() && !is_plain(zip.ty.peeled().0) {
            let left = self.remaining(zip)?;
            self.leave_if_zero(left, exit);
        }
        if end == End::Back {
            let common = self.remaining(zip)?;
            for side in sides {
                if exact {
                    self.check_indexing_backwards(&side.ty)?;
                }
                self.shorten(side, common)?;
            }
        }
        let first = if end == End::Back && exhaustion::has_effects(&sides[1].ty, end) {
            // The sides are equally long now, and the second is asked even if the first has no item.
            let [attempt] = self.b.nest(OpKind::Scope, &[]);
            let item = self.inside(attempt, |e| {
                e.next(&sides[0], end, Drive::Next, Some(attempt)).map(|item| e.spill(item))
            })?;
            item.map_or_else(|| self.fail("every item of this iterator diverges"), Ok)?
        } else {
            self.next(&sides[0], end, Drive::Next, exit)?.into()
        };
        let second = self.next(&sides[1], end, Drive::Next, exit)?;
        let pair = vec![self.take(&first), second];
        self.tuple(pair)
    }

    pub(super) fn leave_if_zero(&mut self, count: Value, exit: Exit) {
        if let Some(exit) = exit {
            let any = self.b.compare_with(CompareOp::Ne, count, 0);
            self.leave_unless(any, exit);
        }
    }

    /// A range's fields are its start, its end if it has one, and whether it is exhausted if it
    /// includes its end.
    fn next_of_range(&mut self, fields: &[Place], end: End, exit: Exit) -> Flow<Operand> {
        let start = self.load(&fields[0]);
        let Some(last) = fields.get(1).map(|field| self.load(field)) else {
            return self.change(&fields[0], BinaryOp::Add, 1).map(|_| self.scalar(start));
        };
        if let Some(exit) = exit {
            let any = self.range_has_items(fields);
            self.leave_unless(any, exit);
        }
        let (moved, op) = if end == End::Front {
            (&fields[0], BinaryOp::Add)
        } else {
            (&fields[1], BinaryOp::Sub)
        };
        let new = self.change(moved, op, 1)?;
        let Some(exhausted) = fields.get(2) else {
            return Ok(self.scalar(if end == End::Front { start } else { new }));
        };
        let was_last = self.b.compare(CompareOp::Eq, start, last);
        self.write(exhausted, self.scalar(was_last))?;
        Ok(self.scalar(if end == End::Front { start } else { last }))
    }

    pub(super) fn range_has_items(&mut self, fields: &[Place]) -> Value {
        let (start, end) = (self.load(&fields[0]), self.load(&fields[1]));
        let Some(exhausted) = fields.get(2).map(|field| self.load(field)) else {
            return self.b.compare(CompareOp::Lt, start, end);
        };
        let (ordered, fresh) =
            (self.b.compare(CompareOp::Le, start, end), self.b.unary(UnaryOp::Not, exhausted));
        self.b.binary(BinaryOp::And, ordered, fresh)
    }
}
