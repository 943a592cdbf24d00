//! Takes one item from either end of an iterator.

use trilby_ir::{BinaryOp, Bounds, CompareOp, OpKind, UnaryOp, Value};

use super::{Adaptor, End, Exit, zip};
use crate::reflect::{Emitter, Flow, Operand, Place};

impl Emitter<'_> {
    pub(crate) fn next(&mut self, iterator: &Place, end: End, exit: Exit) -> Flow<Operand> {
        let (adaptor, fields) = self.open(iterator)?;
        let Some(adaptor) = adaptor else { return self.next_of_range(&fields, end, exit) };
        let inner = &fields[0];
        match adaptor {
            Adaptor::References | Adaptor::Values => {
                let (index, elements) =
                    (self.next(inner, end, exit)?.get(), self.peel(fields[1].clone())?);
                let element = self.element(&elements, index, Bounds::Unchecked)?;
                Ok(if adaptor == Adaptor::Values {
                    self.read(&element)
                } else {
                    self.borrow(&element)
                })
            }
            Adaptor::Chunks { exact } => {
                let (number, elements, size) = (
                    self.next(inner, end, exit)?.get(),
                    self.peel(fields[1].clone())?,
                    self.load(&fields[2]),
                );
                let (start, len) =
                    (self.b.binary(BinaryOp::Mul, number, size), self.length(&elements)?);
                let left = self.b.binary(BinaryOp::Sub, len, start);
                let size = if exact { size } else { self.b.binary(BinaryOp::Min, size, left) };
                let stop = self.b.binary(BinaryOp::Add, start, size);
                self.subslice(&elements, start, stop, Bounds::Unchecked)
                    .map(|chunk| self.borrow(&chunk))
            }
            Adaptor::Steps => {
                let (number, step) = (self.next(inner, end, exit)?.get(), self.load(&fields[2]));
                let (skipped, copy) =
                    (self.b.binary(BinaryOp::Mul, number, step), self.read(&fields[1]).into());
                self.jump(&copy, End::Front, skipped)?;
                self.next(&copy, End::Front, None)
            }
            Adaptor::Rev => self.next(inner, end.opposite(), exit),
            Adaptor::Copied { clones } => {
                let item = self.next(inner, end, exit)?;
                let pointee = self.deref(&item.into())?;
                if clones { self.clone_of(&pointee) } else { Ok(self.read(&pointee)) }
            }
            Adaptor::Map => {
                self.next(inner, end, exit).and_then(|item| self.invoke(&fields[1], vec![item]))
            }
            Adaptor::Filter => {
                let [search] = self.b.nest(OpKind::Loop, &[]);
                let found = self.inside(search, |e| {
                    let item = e.next(inner, end, exit).map(|item| e.spill(item))?;
                    let reference = e.borrow(&item);
                    let wanted = e.invoke(&fields[1], vec![reference])?.get();
                    let unwanted = e.b.unary(UnaryOp::Not, wanted);
                    e.leave_unless(unwanted, search);
                    Ok(item)
                })?;
                found.map_or_else(|| self.unreachable(), Ok).map(|item| self.take(&item))
            }
            Adaptor::Enumerate => {
                let (item, mut number) = (self.next(inner, end, exit)?, self.load(&fields[1]));
                if end == End::Front {
                    self.change(&fields[1], BinaryOp::Add, 1)?;
                } else {
                    number = self
                        .remaining(inner)
                        .map(|before| self.b.binary(BinaryOp::Add, number, before))?;
                }
                self.tuple(vec![self.scalar(number), item])
            }
            Adaptor::Skipped => self.next(inner, end, exit),
            Adaptor::Zip { .. } => {
                if let (Some(exit), Some(true)) = (exit, zip::stops_exactly(iterator.ty.peeled().0))
                {
                    let left = self.remaining(iterator)?;
                    let any = self.b.compare_with(CompareOp::Ne, left, 0);
                    self.leave_unless(any, exit);
                }
                if end == End::Back {
                    let common = self.remaining(iterator)?;
                    fields.iter().try_for_each(|side| self.shorten(side, common))?;
                }
                let pair = vec![self.next(inner, end, exit)?, self.next(&fields[1], end, exit)?];
                self.tuple(pair)
            }
            Adaptor::Take => {
                let left = self.load(&fields[1]);
                let any = self.b.compare_with(CompareOp::Ne, left, 0);
                exit.inspect(|&exit| self.leave_unless(any, exit));
                if end == End::Back {
                    self.shorten(inner, left)?;
                }
                self.change(&fields[1], BinaryOp::Sub, 1)?;
                self.next(inner, end, exit)
            }
            Adaptor::Stride { .. } if end == End::Front => {
                let (dropped, between) = (self.load(&fields[1]), self.take(&fields[2]));
                self.write(&fields[1], between)?;
                self.drop_items(inner, end, dropped, exit)?;
                self.next(inner, end, exit)
            }
            Adaptor::Stride { .. } => {
                let count = self.remaining(iterator)?;
                let any = self.b.compare_with(CompareOp::Ne, count, 0);
                exit.inspect(|&exit| self.leave_unless(any, exit));
                // Keep the inner items up to and including the last that will be given.
                let (first, between) = (self.load(&fields[1]), self.load(&fields[2]));
                let (gaps, step) = (
                    self.b.binary_with(BinaryOp::Sub, count, 1),
                    self.b.binary_with(BinaryOp::Add, between, 1),
                );
                let span = self.b.binary(BinaryOp::Mul, gaps, step);
                let last = self.b.binary(BinaryOp::Add, first, span);
                let kept = self.b.binary_with(BinaryOp::Add, last, 1);
                self.shorten(inner, kept)?;
                self.next(inner, end, exit)
            }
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
