//! The form of each op's result.

use trilby_ir::*;

use super::{FEW, Form, Input, Interval, Walk, domain, hull, limits, number};

impl Walk<'_> {
    pub(super) fn evaluate(&mut self, op: &OpData, scalar: Scalar) -> Form {
        let known = self.affine(op, scalar, &|value| self.forms[value].clone());
        known
            .or_else(|| self.bounded(op, scalar))
            .unwrap_or_else(|| self.facts.unknown(limits(scalar)))
    }

    /// The result of an op that needs no bounds on its operands.
    pub(super) fn affine(
        &self,
        op: &OpData,
        scalar: Scalar,
        form_of: &dyn Fn(Value) -> Option<Form>,
    ) -> Option<Form> {
        let function = self.function;
        if op.kind == OpKind::Load {
            return self.input(Input::of(function, op.results[0])?, scalar);
        }
        let mut x = smallvec::SmallVec::<[Option<Form>; 3]>::new();
        x.extend(
            op.operands
                .iter()
                .map(|&value| domain(function.ty(value)).and_then(|_| form_of(value))),
        );
        let constant = |position: usize| x[position].as_ref()?.as_constant();
        if (0..x.len()).all(|position| constant(position).is_some()) {
            let bits_of = |value| {
                let position = op.operands.iter().position(|&operand| operand == value);
                function
                    .scalar(value)
                    .truncate(position.and_then(constant).expect("all are constant") as Bits)
            };
            if let Some(result) = eval::arithmetic(function, op, bits_of) {
                return result.ok().map(|bits| number(scalar, bits).into());
            }
        }
        let form = match (&op.kind, &x[..]) {
            (&OpKind::Query(query, axis), _) => self.answers[axis as usize][query as usize].clone(),
            (OpKind::Len, [Some(len)]) | (OpKind::SharedSlice, [_, Some(len)]) => len.clone(),
            (OpKind::AsSlice, _) => {
                i128::from(function.ty(op.operands[0]).referenced_array()?.1).into()
            }
            (OpKind::Subslice(_), [_, Some(start), Some(end)]) => end.minus(start)?,
            (OpKind::Binary(BinaryOp::Add), [Some(a), Some(b)]) => a.combine(1, b, 1)?,
            (OpKind::Binary(BinaryOp::Sub), [Some(a), Some(b)]) => a.minus(b)?,
            (OpKind::Binary(BinaryOp::Mul), [Some(a), Some(b)]) => match a.as_constant() {
                Some(factor) => b.times(factor)?,
                None => a.times(b.as_constant()?)?,
            },
            (OpKind::Binary(BinaryOp::Shl), [Some(a), _]) => {
                a.times(1 << shift(scalar, constant(1)?))?
            }
            (OpKind::Unary(UnaryOp::Neg), [Some(a)]) => a.times(-1)?,
            (OpKind::Unary(UnaryOp::Not), [Some(a)]) => a.times(-1)?.plus(-1)?,
            (OpKind::Cast | OpKind::Bitcast, [Some(a)])
                if scalar.bits() <= function.scalar(op.operands[0]).bits() =>
            {
                a.clone()
            }
            _ => return None,
        };
        Some(form.wrapped(scalar.bits()))
    }

    /// The result of an op that is not affine, or is so only if nothing has wrapped.
    fn bounded(&mut self, op: &OpData, scalar: Scalar) -> Option<Form> {
        let first = *op.operands.first()?;
        let interval = match op.kind {
            OpKind::Cast if *self.function.ty(first) == Type::BOOL => (0, 1),
            OpKind::Cast => return domain(self.function.ty(first)).map(|_| self.exact(first)),
            OpKind::Select if let Some(truth) = self.truths[first] => {
                return Some(self.form(op.operands[if truth { 1 } else { 2 }]));
            }
            OpKind::Select => {
                let [a, b] = [(true, 1), (false, 2)].map(|(truth, arm)| {
                    let mark = self.facts.mark();
                    self.assume(first, truth, 8);
                    let own = self.bounds(op.operands[arm]);
                    self.facts.forget(mark);
                    own
                });
                hull(a, b)
            }
            OpKind::Load => self.plan.entries_of_tables[op.results[0]]?,
            OpKind::Unary(UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros) => {
                (0, scalar.bits().into())
            }
            OpKind::Binary(kind) => return self.binary(kind, scalar, op),
            _ => return None,
        };
        Some(self.facts.unknown(interval))
    }

    fn binary(&mut self, kind: BinaryOp, scalar: Scalar, op: &OpData) -> Option<Form> {
        use BinaryOp::*;
        let (left, right) = (op.operands[0], op.operands[1]);
        let (a, b) = (self.bounds(left), self.bounds(right));
        let (x, y) = (self.exact(left), self.exact(right));
        let natural = a.0 >= 0 && b.0 >= 0;
        let counts = (b.0 >= 0 && b.1 < scalar.bits().into()).then_some(b);
        if kind == RemUnchecked && b.0 > 0 && a.0 > -b.0 && a.1 / b.0 <= FEW.into() {
            self.ranges.quotients.push((op.results[0], (a.1 / b.0).max(0) as u8));
        }
        // The result, and the operands that it is at most, or at least.
        let (interval, sign, operands): (Interval, i128, &[&Form]) = match kind {
            Min => ((a.0.min(b.0), a.1.min(b.1)), -1, &[&x, &y]),
            Max => ((a.0.max(b.0), a.1.max(b.1)), 1, &[&x, &y]),
            Mul => {
                let corners = [
                    a.0.checked_mul(b.0)?,
                    a.0.checked_mul(b.1)?,
                    a.1.checked_mul(b.0)?,
                    a.1.checked_mul(b.1)?,
                ];
                ((*corners.iter().min()?, *corners.iter().max()?), 0, &[])
            }
            Div | DivUnchecked if natural && b.0 == b.1 && b.0 > 0 => {
                return self.quotient(&x, a, b.0);
            }
            Shr if natural && b.0 == b.1 => return self.quotient(&x, a, 1 << shift(scalar, b.0)),
            Div | DivUnchecked if natural => ((a.0 / b.1.max(1), a.1 / b.0.max(1)), -1, &[&x]),
            Shr if natural => ((0, a.1 >> counts.map_or(0, |counts| counts.0)), -1, &[&x]),
            Shl if natural => ((a.0 << counts?.0, a.1.checked_mul(1 << counts?.1)?), 0, &[]),
            Div | DivUnchecked if b.0 > 0 => ((a.0.min(0) / b.0, a.1.max(0) / b.0), 0, &[]),
            Shr if b.0 == b.1 => ((a.0 >> shift(scalar, b.0), a.1 >> shift(scalar, b.0)), 0, &[]),
            Rem | RemUnchecked if a.0 > -b.0 && a.1 < b.0 => return Some(x),
            Rem | RemUnchecked if natural => {
                ((0, a.1.min(b.1 - 1).max(0)), -1, &[&x, &y.plus(-1)?])
            }
            Rem | RemUnchecked if b.0 > 0 => {
                ((a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1)), 0, &[])
            }
            And if natural => ((0, a.1.min(b.1)), -1, &[&x, &y]),
            And if a.0 >= 0 || b.0 >= 0 => ((0, if a.0 >= 0 { a.1 } else { b.1 }), 0, &[]),
            Or | Xor if natural => {
                ((0, ((a.1.max(b.1) + 1) as u128).next_power_of_two() as i128 - 1), 0, &[])
            }
            _ => return None,
        };
        let result = self.facts.unknown(interval);
        for operand in operands {
            self.facts.assume(result.combine(sign, operand, -sign));
        }
        // A stride that drifts is still affine at either end of what it multiplies.
        for (stride, (least, most)) in [(&x, b), (&y, a)] {
            if kind == Mul && natural && self.is_given(stride) {
                self.facts.assume(result.combine(1, stride, -least));
                self.facts.assume(stride.combine(most, &result, -1));
            }
        }
        Some(result)
    }

    /// `dividend / divisor`, for a dividend within `interval`, which is not negative.
    fn quotient(&mut self, dividend: &Form, interval: Interval, divisor: i128) -> Option<Form> {
        let quotient = self.facts.unknown((interval.0 / divisor, interval.1 / divisor));
        let rest = dividend.combine(1, &quotient, -divisor)?;
        self.facts.assume(Form::from(divisor - 1).minus(&rest));
        self.facts.assume(Some(rest));
        Some(quotient)
    }
}

/// A shift's count, which is masked.
fn shift(scalar: Scalar, count: i128) -> u32 {
    count as u32 & (scalar.bits() - 1)
}
