//! Arithmetic on 128-bit integers, each in two registers.

use trilby_ir::{
    BinaryOp, CompareOp,
    Scalar::{self, I64, U32, U64},
    UnaryOp,
};

use super::writer::{Class, Operand, Writer, double, emit, word};

/// The low half and the high one.
pub(super) type Pair = [Operand; 2];

const ZERO: Pair = [double(0); 2];

/// The type of the high half.
fn high_type(scalar: Scalar) -> Scalar {
    if scalar.is_signed() { I64 } else { U64 }
}

impl Writer {
    /// An integer of up to 64 bits, extended.
    pub fn widened(&mut self, from: Scalar, x: Operand) -> Pair {
        let low = self.integer_cast(from, U64, x);
        [low, self.beyond(from, low)]
    }

    /// What comes above the high half of a `scalar`.
    fn beyond(&mut self, scalar: Scalar, high: Operand) -> Operand {
        if scalar.is_signed() { self.math("shr", I64, &[high, word(63)]) } else { double(0) }
    }

    fn select_pair(&mut self, holds: Operand, x: Pair, y: Pair) -> Pair {
        [0, 1].map(|half| self.select(holds, x[half], y[half]))
    }

    pub fn pair_unary(&mut self, op: UnaryOp, x: Pair) -> Pair {
        if op == UnaryOp::Neg {
            return self.pair_binary(BinaryOp::Sub, Scalar::U128, ZERO, x);
        }
        let [low, high] = x.map(|half| self.integer_unary(op, U64, half));
        let (first, count) = match op {
            UnaryOp::Not => return [low, high],
            UnaryOp::ReverseBits => return [high, low],
            UnaryOp::CountOnes => return [self.math("add", U64, &[low, high]), double(0)],
            UnaryOp::LeadingZeros => (x[1], high),
            _ => (x[0], low),
        };
        let (is_zero, both) =
            (self.test("eq", U64, first, double(0)), self.math("add", U64, &[low, high]));
        [self.select(is_zero, both, count), double(0)]
    }

    pub fn pair_binary(&mut self, op: BinaryOp, scalar: Scalar, x: Pair, y: Pair) -> Pair {
        use BinaryOp::*;
        let carrying = |w: &mut Self, names: [&str; 2]| {
            [0, 1].map(|half| w.math(names[half], U64, &[x[half], y[half]]))
        };
        match op {
            And | Or | Xor => [0, 1].map(|half| self.bits(op.keyword(), &[x[half], y[half]])),
            Add | AddSmall => carrying(self, ["add.cc", "addc"]),
            Sub | SubSmall => carrying(self, ["sub.cc", "subc"]),
            Mul | MulSmall => {
                let mut high = self.math("mul.hi", U64, &[x[0], y[0]]);
                for factors in
                    [[x[0], y[1]], [x[1], y[0]]].into_iter().filter(|it| !it.contains(&double(0)))
                {
                    high = self.math("mad.lo", U64, &[factors[0], factors[1], high]);
                }
                [self.math("mul.lo", U64, &[x[0], y[0]]), high]
            }
            Min | Max => {
                let relation = if op == Min { CompareOp::Lt } else { CompareOp::Gt };
                let wins = self.pair_compare(relation, scalar, x, y);
                self.select_pair(wins, x, y)
            }
            Shl | Shr => self.shift(op, scalar, x, y[0]),
            Div | DivUnchecked => self.divide_pair(scalar, x, y)[0],
            Rem | RemUnchecked => self.divide_pair(scalar, x, y)[1],
        }
    }

    /// No half is shifted by 64 or more, which the assembler can get wrong.
    fn shift(&mut self, op: BinaryOp, scalar: Scalar, [low, high]: Pair, count: Operand) -> Pair {
        let (count, within) = (self.shift_count(128, count), self.shift_count(64, count));
        let (is_far, rest) =
            (self.test("ge", U32, count, word(64)), self.bits("xor", &[within, word(63)]));
        let (near, far) = if op == BinaryOp::Shl {
            let halved = self.math("shr", U64, &[low, word(1)]);
            let carried = self.math("shr", U64, &[halved, rest]);
            let [low, high] = [low, high].map(|half| self.bits("shl", &[half, within]));
            ([low, self.bits("or", &[high, carried])], [double(0), low])
        } else {
            let doubled = self.bits("shl", &[high, word(1)]);
            let carried = self.bits("shl", &[doubled, rest]);
            let low = self.math("shr", U64, &[low, within]);
            let shifted = self.math("shr", high_type(scalar), &[high, within]);
            ([self.bits("or", &[low, carried]), shifted], [shifted, self.beyond(scalar, high)])
        };
        self.select_pair(is_far, far, near)
    }

    pub fn pair_compare(&mut self, op: CompareOp, scalar: Scalar, x: Pair, y: Pair) -> Operand {
        let is_tied = self.test("eq", U64, x[1], y[1]);
        let low = self.test(op.keyword(), U64, x[0], y[0]);
        let high = self.test(op.keyword(), high_type(scalar), x[1], y[1]);
        self.select(is_tied, low, high)
    }

    /// The quotient and the remainder.
    fn divide_pair(&mut self, scalar: Scalar, x: Pair, y: Pair) -> [Pair; 2] {
        if !scalar.is_signed() {
            return self.long_division(x, y);
        }
        let negate_if = |w: &mut Self, holds: Operand, x: Pair| {
            let negated = w.pair_unary(UnaryOp::Neg, x);
            w.select_pair(holds, negated, x)
        };
        let signs = [x, y].map(|[_, high]| self.test("lt", I64, high, double(0)));
        let sizes = [negate_if(self, signs[0], x), negate_if(self, signs[1], y)];
        let ([quotient, remainder], differ) =
            (self.long_division(sizes[0], sizes[1]), self.bits("xor", &signs));
        [negate_if(self, differ, quotient), negate_if(self, signs[0], remainder)]
    }

    /// One round for each bit that the quotient can have, from the divisor as far left as it goes.
    fn long_division(&mut self, x: Pair, y: Pair) -> [Pair; 2] {
        const WIDE: Scalar = Scalar::U128;
        let [own, other] = [x, y].map(|it| self.pair_unary(UnaryOp::LeadingZeros, it)[0]);
        let gap = self.math("sub", I64, &[other, own]);
        let gap = self.math("max", I64, &[gap, double(0)]);
        let raised = self.shift(BinaryOp::Shl, WIDE, y, gap);
        let [quotient, remainder, divisor] =
            [ZERO, x, raised].map(|pair| pair.map(|half| self.copy(half)));
        let left = self.op(Class::Word, "cvt.u32.u64", &[gap]);
        emit!(self, "{{ round:");
        let fits = self.pair_compare(CompareOp::Ge, WIDE, remainder, divisor);
        let less = self.pair_binary(BinaryOp::Sub, WIDE, remainder, divisor);
        let (doubled, bit) =
            (self.shift(BinaryOp::Shl, WIDE, quotient, word(1)), self.widened(Scalar::Bool, fits));
        let next = [
            self.pair_binary(BinaryOp::Or, WIDE, doubled, bit),
            self.select_pair(fits, less, remainder),
            self.shift(BinaryOp::Shr, WIDE, divisor, word(1)),
        ];
        for (&to, &from) in
            [quotient, remainder, divisor].as_flattened().iter().zip(next.as_flattened())
        {
            self.assign(to, from);
        }
        let goes_on = self.test("ne", U32, left, word(0));
        emit!(self, "sub.u32 {left}, {left}, 1; @{goes_on} bra round; }}");
        [quotient, remainder]
    }
}
