//! Passes over items of an iterator that may resume after it has given none. What its adaptors have
//! counted by then shows, so they count as their `nth` does, and not as so many calls of `next`.

use trilby_ir::{BinaryOp, CompareOp, OpKind, UnaryOp, Value};

use super::{Adaptor, Drive, End, Exit};
use crate::reflect::{Emitter, Flow, Operand, Place};

impl Emitter<'_> {
    /// The next item of a `skip`, or of a `step_by` if it `steps`.
    pub(super) fn next_of_resuming_stride(
        &mut self,
        fields: &[Place],
        steps: bool,
        drive: Drive,
        exit: Exit,
    ) -> Flow<Operand> {
        let (inner, dropped) = (&fields[0], self.take_gap(fields, steps)?);
        if steps || drive == Drive::Next {
            return self.nth(inner, dropped, exit);
        }
        let [start] = self.b.nest(OpKind::Scope, &[]);
        self.inside(start, |e| {
            e.leave_if_zero(dropped, Some(start));
            let last = e.b.binary_with(BinaryOp::Sub, dropped, 1);
            e.nth(inner, last, exit)
        })?;
        self.next(inner, End::Front, drive, exit)
    }

    /// The item after `count` others.
    fn nth(&mut self, iterator: &Place, count: Value, exit: Exit) -> Flow<Operand> {
        let (adaptor, fields) = self.open(iterator)?;
        match adaptor {
            Some(Adaptor::Take { exact: false }) => {
                let left = self.load(&fields[1]);
                self.leave_if_zero(left, exit);
                let last = self.b.binary_with(BinaryOp::Sub, left, 1);
                let dropped = self.b.binary(BinaryOp::Min, count, last);
                let rest = self.b.binary(BinaryOp::Sub, last, dropped);
                self.write(&fields[1], self.scalar(rest))?;
                let item = self.nth(&fields[0], dropped, exit)?;
                if let Some(exit) = exit {
                    let is_within = self.b.compare(CompareOp::Lt, count, left);
                    self.leave_unless(is_within, exit);
                }
                Ok(item)
            }
            Some(adaptor @ Adaptor::Enumerate) => {
                let (item, number) = (self.nth(&fields[0], count, exit)?, self.load(&fields[1]));
                let number = self.b.binary(BinaryOp::Add, number, count);
                self.write(&fields[1], self.scalar(number))?;
                self.passed_on(adaptor, &fields, item)
            }
            Some(adaptor @ Adaptor::Copied) => {
                let item = self.nth(&fields[0], count, exit)?;
                self.passed_on(adaptor, &fields, item)
            }
            Some(Adaptor::Stride { steps: false }) => {
                let first = self.take_gap(&fields, false)?;
                let room = self.b.unary(UnaryOp::Not, first);
                let more = self.b.binary(BinaryOp::Min, count, room);
                let dropped = self.b.binary(BinaryOp::Add, first, more);
                self.nth(&fields[0], dropped, exit)
            }
            _ => {
                self.drop_items(iterator, End::Front, count, exit)?;
                self.next(iterator, End::Front, Drive::Next, exit)
            }
        }
    }
}
