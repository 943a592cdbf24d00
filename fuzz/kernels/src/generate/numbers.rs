//! Arithmetic on scalars, and the digest.

use trilby_ir::{BinaryOp::*, *};

use super::{Generator, Number};
use crate::data;

impl Number {
    pub fn varying(value: Value) -> Self {
        Self { value, is_uniform: false, most: None }
    }

    /// The result of an op on `operands` alone.
    pub fn of(value: Value, operands: &[Self]) -> Self {
        Self { value, is_uniform: operands.iter().all(|operand| operand.is_uniform), most: None }
    }
}

impl Generator<'_> {
    pub(super) fn scalar(&mut self) -> Scalar {
        self.choices.pick(&self.scalars)
    }

    pub(super) fn integer(&mut self) -> Scalar {
        Some(self.scalar()).filter(|scalar| scalar.is_integer()).unwrap_or(Scalar::U32)
    }

    pub(super) fn operand(&mut self, scalar: Scalar) -> Number {
        self.operand_where(scalar, false)
    }

    pub(super) fn operand_where(&mut self, scalar: Scalar, is_uniform: bool) -> Number {
        let mut known = self.frame.numbers.clone();
        known.retain(|number| number.is_uniform || !is_uniform);
        let number = match (self.choices.below(10), self.choices.recent(&known)) {
            (..6, Some(known)) => known,
            (6, _) => self.bounded(is_uniform),
            (kind, _) => {
                let bits = data::number(scalar, &mut self.choices.source());
                let value = match kind == 9 && self.is_kernel() {
                    true => self.parameter("x", scalar.into(), bits),
                    false => self.b().constant(scalar, bits),
                };
                Number::of(value, &[])
            }
        };
        self.convert(number, scalar)
    }

    pub(super) fn convert(&mut self, number: Number, to: Scalar) -> Number {
        let b = &mut self.b();
        let value = match (b.function.scalar(number.value), to) {
            (from, to) if from == to => return number,
            (_, Scalar::Bool) => b.compare_with(CompareOp::Gt, number.value, 2),
            (Scalar::Bool, _) if to.is_float() => {
                let byte = b.cast(number.value, Scalar::U8);
                b.cast(byte, to)
            }
            _ => b.cast(number.value, to),
        };
        Number::of(value, &[number])
    }

    pub(super) fn condition(&mut self, is_uniform: bool) -> Number {
        let (scalar, op) = (self.scalar(), self.choices.pick(CompareOp::ALL));
        let [a, b] = [(); 2].map(|()| self.operand_where(scalar, is_uniform));
        let first = Number::of(self.b().compare(op, a.value, b.value), &[a, b]);
        if !self.choices.rarely(5) {
            return first;
        }
        let (second, join) = (self.condition(is_uniform), self.choices.pick(&[And, Or, Xor]));
        let joined = self.b().binary(join, first.value, second.value);
        let value =
            if self.choices.either() { self.b().unary(UnaryOp::Not, joined) } else { joined };
        Number::of(value, &[first, second])
    }

    pub(super) fn arithmetic(&mut self) {
        let scalar = self.scalar();
        let a = self.operand(scalar);
        let result = self.any_op(a);
        self.keep(result);
    }

    /// A few ops in a row from a load to a store, in any types. Assemblers go wrong where they merge such
    /// neighbours, and the digest's own ops would keep them apart.
    pub(super) fn chain(&mut self) {
        if !self.is_kernel() || self.items() >= 1000 {
            return self.arithmetic();
        }
        let scalar = self.choices.pick(Scalar::ALL);
        let from = self.own_scalar(scalar);
        let mut number = Number::varying(self.b().load(from));
        for _ in 0..=self.choices.below(5) {
            self.frame.numbers.push(number);
            number = match self.choices.below(6) {
                0..3 => self.any_op(number),
                3 => self.reinterpret(number),
                _ => {
                    let to = self.choices.pick(Scalar::ALL);
                    self.convert(number, to)
                }
            };
        }
        let to = self.own_scalar(self.frame.function.scalar(number.value));
        self.b().store(to, number.value);
    }

    fn own_scalar(&mut self, scalar: Scalar) -> Value {
        let place = self.own_element(scalar.into());
        self.leaf(place).0
    }

    pub(super) fn any_op(&mut self, a: Number) -> Number {
        let scalar = self.frame.function.scalar(a.value);
        match self.choices.below(10) {
            0..5 => self.binary(scalar, a),
            5 | 6 => {
                let mut ops = UnaryOp::ALL.to_vec();
                ops.retain(|op| op.domain().contains(scalar));
                let op = self.choices.pick(&ops);
                Number::of(self.b().unary(op, a.value), &[a])
            }
            7 if scalar.is_float() => {
                let [b, c] = [(); 2].map(|()| self.operand(scalar));
                let value = self.b().value(OpKind::MulAdd, &[a.value, b.value, c.value], scalar);
                Number::of(value, &[a, b, c])
            }
            8 => self.reinterpret(a),
            _ => {
                let (condition, b) = (self.condition(false), self.operand(scalar));
                Number::of(self.b().select(condition.value, a.value, b.value), &[condition, a, b])
            }
        }
    }

    pub(super) fn reinterpret(&mut self, a: Number) -> Number {
        let (mut alike, bits) = (Scalar::ALL.to_vec(), self.frame.function.scalar(a.value).bits());
        alike.retain(|other| other.bits() == bits);
        let (to, from) = (self.choices.pick(&alike), self.without_nan(a.value));
        Number::of(self.b().bitcast(from, to), &[a])
    }

    /// Any binary op, with operands that make true what it takes as known.
    fn binary(&mut self, scalar: Scalar, a: Number) -> Number {
        let mut ops = BinaryOp::ALL.to_vec();
        ops.retain(|op| op.domain().contains(scalar));
        let (op, other) = (self.choices.pick(&ops), self.operand(scalar));
        let (may_fault, is_negative) =
            (self.is_reckless && self.choices.rarely(3), self.choices.either());
        let (b, mut x, mut y) = (&mut self.b(), a.value, other.value);
        match op {
            Div | Rem if scalar.is_float() || may_fault => {}
            Div | Rem | DivUnchecked | RemUnchecked if scalar.is_signed() && is_negative => {
                y = b.binary_with(Min, y, -2i128 as Bits);
            }
            Div | Rem | DivUnchecked | RemUnchecked => y = b.binary_with(Max, y, 1),
            AddSmall | SubSmall | MulSmall => {
                let half = scalar.bits() / 2 - 1;
                [x, y] = [x, y].map(|operand| b.binary_with(And, operand, (1 << half) - 1));
                x = b.binary_with(Or, x, 1 << half);
            }
            _ => {}
        }
        Number::of(b.binary(op, x, y), &[a, other])
    }

    /// Puts `number` in scope, and mostly in the digest.
    pub(super) fn keep(&mut self, number: Number) {
        self.frame.numbers.push(number);
        if !self.choices.rarely(4) {
            let (word, digest) = (self.word(number.value), self.frame.digest);
            let b = &mut self.b();
            let old = b.load(digest);
            let scaled = b.binary_with(Mul, old, 0x9e37_79b9);
            let new = b.binary(Add, scaled, word);
            b.store(digest, new);
        }
    }

    /// A `u64` that depends on all the bits of `value` that are the same on every backend.
    pub(super) fn word(&mut self, value: Value) -> Value {
        let (mut value, b) = (self.without_nan(value), &mut self.b());
        let scalar = b.function.scalar(value);
        if scalar.is_float() {
            value = b.bitcast(value, scalar.unsigned());
        } else if scalar.bits() == 128 {
            let high = b.binary_with(Shr, value, 63);
            value = b.binary(Add, value, high);
        }
        b.cast(value, Scalar::U64)
    }

    pub(super) fn without_nan(&mut self, value: Value) -> Value {
        let b = &mut self.b();
        if !b.function.scalar(value).is_float() {
            return value;
        }
        let (is_number, other) =
            (b.compare(CompareOp::Eq, value, value), b.constant_like(value, 7));
        b.select(is_number, value, other)
    }
}
