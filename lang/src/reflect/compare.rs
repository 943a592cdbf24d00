//! Comparisons: of scalars, of the standard library's types by their parts, and by a call where the
//! user has overloaded or derived them.

use std::ops::Range;

use trilby_ir::{BinaryOp, Bits, Bounds, CompareOp, OpKind, Scalar, UnaryOp, Value};

use super::{Emitter, Flow, Operand, Place, expr::Use};
use crate::{
    DeviceType,
    source::{
        Callee, Seen,
        syntax::{Expr, Slot},
    },
    types::ty::{Enum, Kind, Ty},
};

/// How two values compare is an `i8`: this, or else -1, 0 or 1.
const UNORDERED: Bits = 2;

/// What is asked of two values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Question {
    /// The answer is 0 if they are equal, and anything else if not.
    Equality,
    /// That of `PartialOrd`.
    Order,
    /// That of `Ord`.
    TotalOrder,
}

impl Question {
    fn name_of_trait(self) -> &'static str {
        match self {
            Self::Equality => "PartialEq",
            Self::Order => "PartialOrd",
            Self::TotalOrder => "Ord",
        }
    }
}

impl Emitter<'_> {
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
        let question = if matches!(op, CompareOp::Eq | CompareOp::Ne) {
            Question::Equality
        } else {
            Question::Order
        };
        let Seen::Callee(callee) = self.seen(slot) else {
            return self.compared(op, question, left, right);
        };
        let answer = self.ask(*callee, question, &left, &right)?;
        Ok(self.holds(op, question, answer))
    }

    /// Whether `op` holds between two arguments.
    pub fn ordered(
        &mut self,
        op: CompareOp,
        question: Question,
        arguments: &[Operand],
    ) -> Flow<Operand> {
        self.compared(op, question, arguments[0].clone().into(), arguments[1].clone().into())
    }

    fn compared(
        &mut self,
        op: CompareOp,
        question: Question,
        left: Place,
        right: Place,
    ) -> Flow<Operand> {
        let (left, right) = self.referents(left, right)?;
        if left.ty.as_scalar().is_some() && right.ty.as_scalar().is_some() {
            let (a, b) = (self.load(&left), self.load(&right));
            let result = self.b.compare(op, a, b);
            return Ok(self.scalar(result));
        }
        let answer = self.answer(question, left, right)?;
        Ok(self.holds(op, question, answer))
    }

    fn holds(&mut self, op: CompareOp, question: Question, answer: Value) -> Operand {
        let mut holds = self.b.compare_with(op, answer, 0);
        if question == Question::Order {
            let ordered = self.b.compare_with(CompareOp::Ne, answer, UNORDERED);
            holds = self.b.binary(BinaryOp::And, holds, ordered);
        }
        self.scalar(holds)
    }

    /// What the standard library's `impl`s for references compare. Only arrays and slices have one for a
    /// reference on one side alone; any other is the user's.
    fn referents(&mut self, left: Place, right: Place) -> Flow<(Place, Place)> {
        let ((a, depth_a), (b, depth_b)) = (left.ty.peeled(), right.ty.peeled());
        if depth_a != depth_b && (a.element().is_none() || b.element().is_none()) {
            return self.no_overload(&left.ty);
        }
        Ok((self.peel(left)?, self.peel(right)?))
    }

    /// `partial_cmp` or `cmp`, given its arguments.
    pub fn order(&mut self, question: Question, arguments: &[Operand]) -> Flow<Operand> {
        let answer =
            self.answer(question, arguments[0].clone().into(), arguments[1].clone().into())?;
        self.result(question, answer)
    }

    /// The derived `eq`, `partial_cmp` or `cmp`, given its arguments.
    pub fn derived(&mut self, question: Question, arguments: &[Operand]) -> Flow<Operand> {
        let (left, right) = (self.peel(arguments[0].clone())?, self.peel(arguments[1].clone())?);
        let answer = self.by_parts(question, &left, &right)?;
        self.result(question, answer)
    }

    /// An answer as the trait's method gives it.
    fn result(&mut self, question: Question, answer: Value) -> Flow<Operand> {
        if question == Question::Equality {
            return Ok(self.holds(CompareOp::Eq, question, answer));
        }
        let position = self.b.binary_with(BinaryOp::Add, answer, 1);
        let tag = self.b.cast(position, Ty::TAG);
        let order = self.assemble(&std::cmp::Ordering::ty(), [(0, self.scalar(tag))])?;
        if question == Question::TotalOrder {
            return Ok(order);
        }
        let ordered = self.b.compare_with(CompareOp::Ne, answer, UNORDERED);
        self.option(ordered, order)
    }

    /// Calls an `eq`, a `partial_cmp` or a `cmp`.
    fn ask(
        &mut self,
        callee: Callee,
        question: Question,
        left: &Place,
        right: &Place,
    ) -> Flow<Value> {
        let operands = vec![self.borrow(left), self.borrow(right)];
        let result = self.call(callee, operands)?;
        if question == Question::Equality {
            let differs = self.b.unary(UnaryOp::Not, result.get());
            return Ok(self.b.cast(differs, Scalar::I8));
        }
        if question == Question::TotalOrder {
            return self.cast(result, &Ty::Scalar(Scalar::I8)).map(|sign| sign.get());
        }
        let order = Place::from(result);
        let (ordered, payload) = (self.has_tag(&order, 1), self.field(&order, 1));
        let payload = self.take(&payload);
        let sign = self.cast(payload, &Ty::Scalar(Scalar::I8))?.get();
        let unordered = self.b.constant(Scalar::I8, UNORDERED);
        Ok(self.b.select(ordered, sign, unordered))
    }

    fn answer(&mut self, question: Question, left: Place, right: Place) -> Flow<Value> {
        let (left, right) = self.referents(left, right)?;
        if let Some(callee) = left.ty.overload(question.name_of_trait(), &right.ty) {
            return self.ask(callee, question, &left, &right);
        }
        let is_standard = match &left.ty {
            Ty::Scalar(_) if left.ty == right.ty => {
                let (a, b) = (self.load(&left), self.load(&right));
                return Ok(self.of_scalars(question, a, b));
            }
            Ty::Array(..) | Ty::Slice(_) => right.ty.element().is_some(),
            Ty::Record(record) => match record.kind {
                Kind::Tuple | Kind::Pointer | Kind::Range { .. } => {
                    right.ty.kind() == Some(&record.kind)
                }
                Kind::Enum(Enum { plain_equality, .. }) => {
                    left.ty == right.ty
                        && plain_equality
                        && (question == Question::Equality || !left.ty.is_users())
                }
                _ => false,
            },
            _ => false,
        };
        if is_standard {
            self.check_limits(&left);
            self.check_limits(&right);
            self.by_parts(question, &left, &right)
        } else {
            self.no_overload(&left.ty)
        }
    }

    fn of_scalars(&mut self, question: Question, a: Value, b: Value) -> Value {
        let cases: &[(CompareOp, Bits)] = match question {
            Question::Equality => &[(CompareOp::Eq, 0)],
            Question::Order | Question::TotalOrder => {
                &[(CompareOp::Eq, 0), (CompareOp::Lt, Bits::MAX), (CompareOp::Gt, 1)]
            }
        };
        let unordered = self.b.constant(Scalar::I8, UNORDERED);
        cases.iter().fold(unordered, |otherwise, &(op, answer)| {
            let (holds, answer) = (self.b.compare(op, a, b), self.b.constant(Scalar::I8, answer));
            self.b.select(holds, answer, otherwise)
        })
    }

    /// Compares part by part, up to the first that is not equal.
    fn by_parts(&mut self, question: Question, left: &Place, right: &Place) -> Flow<Value> {
        let (result, equal) = (self.b.variable(Scalar::I8), self.b.constant(Scalar::I8, 0));
        self.b.store(result, equal);
        let [whole] = self.b.nest(OpKind::Scope, &[]);
        let settle = |e: &mut Self, answer: Value| {
            e.b.store(result, answer);
            let equal = e.b.compare_with(CompareOp::Eq, answer, 0);
            e.leave_unless(equal, whole);
        };
        let parts = |e: &mut Self, positions: Range<usize>| {
            let mut positions = Vec::from_iter(positions);
            if question == Question::Equality {
                let later =
                    Vec::from_iter(positions.extract_if(.., |it| !left.ty.compares_first(*it)));
                positions.extend(later);
            }
            positions.into_iter().try_for_each(|position| {
                let (a, b) = (e.part(left, position)?, e.part(right, position)?);
                e.answer(question, a, b).map(|answer| settle(e, answer))
            })
        };
        self.inside(whole, |e| match (&left.ty, left.ty.kind()) {
            (&Ty::Array(_, len @ ..=16), _) if left.ty == right.ty => parts(e, 0..len as usize),
            (Ty::Array(..) | Ty::Slice(_), _) => {
                let (zero, lens) = (e.b.u64(0), [e.length(left)?, e.length(right)?]);
                let by_length = e.of_scalars(question, lens[0], lens[1]);
                if question == Question::Equality {
                    settle(e, by_length);
                }
                let common = e.b.binary(BinaryOp::Min, lens[0], lens[1]);
                let (body, index) = e.b.for_range(zero, common);
                e.inside(body, |e| {
                    let a = e.element(left, index, Bounds::Unchecked)?;
                    let b = e.element(right, index, Bounds::Unchecked)?;
                    e.answer(question, a, b).map(|answer| settle(e, answer))
                })?;
                settle(e, by_length);
                Ok(())
            }
            (_, Some(Kind::Enum(all))) => {
                let [a, b] =
                    [left, right].map(|side| e.by_variant(side, &all.discriminants.ranks, Ty::TAG));
                let by_variant = e.of_scalars(question, a, b);
                settle(e, by_variant);
                for (tag, (_, own)) in
                    (0..).zip(&all.variants).filter(|(_, (_, own))| !own.is_empty())
                {
                    let here = e.has_tag(left, tag);
                    let [then, _] = e.b.nest(OpKind::If, &[here]);
                    e.inside(then, |e| parts(e, own.clone()))?;
                }
                Ok(())
            }
            _ => parts(e, 0..left.ty.fields().len()),
        })?;
        Ok(self.b.load(result))
    }
}
