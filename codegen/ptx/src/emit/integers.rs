//! Arithmetic on `bool` and on integers of up to 64 bits.

use trilby_ir::{BinaryOp, CompareOp, Scalar, UnaryOp};

use super::writer::{Class, Operand, Writer, emit, kind, typed, word};

impl Writer {
    /// A register that has a `scalar` in its low bits, with the rest made to follow them.
    pub fn extended(&mut self, scalar: Scalar, x: Operand) -> Operand {
        match (scalar.bits(), scalar.is_signed()) {
            (bits @ (8 | 16), true) => self.op(Class::Word, format_args!("cvt.s32.s{bits}"), &[x]),
            (bits @ (8 | 16), false) => self.bits("and", &[x, word((1 << bits) - 1)]),
            _ => x,
        }
    }

    pub fn integer_cast(&mut self, from: Scalar, to: Scalar, x: Operand) -> Operand {
        match (x.class(), Class::of(to)) {
            (Class::Predicate, Class::Predicate) | (Class::Double, Class::Double) => x,
            (Class::Predicate, class) => {
                self.select(x, Operand::Integer(class, 1), Operand::Integer(class, 0))
            }
            (Class::Double, _) => {
                let low = self.op(Class::Word, "cvt.u32.u64", &[x]);
                self.extended(to, low)
            }
            (_, Class::Double) => {
                self.op(Class::Double, format_args!("cvt.{0}64.{0}32", kind(from)), &[x])
            }
            _ if from.bits() < to.bits() && (to.is_signed() || !from.is_signed()) => x,
            _ => self.extended(to, x),
        }
    }

    pub fn integer_unary(&mut self, op: UnaryOp, scalar: Scalar, x: Operand) -> Operand {
        let (class, unused) = (x.class(), i64::from(32u32.saturating_sub(scalar.bits())));
        let count = |w: &mut Self, name: &str, x: Operand| {
            w.op(Class::Word, format_args!("{name}.{}", class.ty()), &[x])
        };
        let counted = match op {
            UnaryOp::Not | UnaryOp::Neg => {
                let changed = match op {
                    UnaryOp::Not => self.bits("not", &[x]),
                    _ => self.math("sub", scalar, &[Operand::Integer(class, 0), x]),
                };
                return self.extended(scalar, changed);
            }
            UnaryOp::ReverseBits => {
                let reversed = self.bits("brev", &[x]);
                return self.math("shr", scalar, &[reversed, word(unused)]);
            }
            UnaryOp::CountOnes => {
                let own = self.extended(scalar.unsigned(), x);
                count(self, "popc", own)
            }
            UnaryOp::LeadingZeros => {
                let own = self.extended(scalar.unsigned(), x);
                let zeros = count(self, "clz", own);
                self.math("sub", Scalar::U32, &[zeros, word(unused)])
            }
            UnaryOp::TrailingZeros => {
                let ended =
                    if unused > 0 { self.bits("or", &[x, word(1 << scalar.bits())]) } else { x };
                let reversed = self.bits("brev", &[ended]);
                count(self, "clz", reversed)
            }
            _ => unreachable!("the verifier rejects `{op}` of an integer"),
        };
        self.integer_cast(Scalar::U32, scalar, counted)
    }

    pub fn integer_binary(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        x: Operand,
        y: Operand,
    ) -> Operand {
        use BinaryOp::*;
        let wrapped = match op {
            And | Or | Xor => return self.bits(op.keyword(), &[x, y]),
            Min | Max => return self.math(op.keyword(), scalar, &[x, y]),
            Div | DivUnchecked => return self.divide("div", scalar, x, y),
            Rem | RemUnchecked => return self.divide("rem", scalar, x, y),
            Shr => {
                let count = self.shift_count(scalar.bits(), y);
                return self.math("shr", scalar, &[x, count]);
            }
            Shl => {
                let count = self.shift_count(scalar.bits(), y);
                self.bits("shl", &[x, count])
            }
            Add | AddSmall => self.math("add", scalar, &[x, y]),
            Sub | SubSmall => self.math("sub", scalar, &[x, y]),
            Mul | MulSmall => self.math("mul.lo", scalar, &[x, y]),
        };
        self.extended(scalar, wrapped)
    }

    /// `count` modulo `bits`, in a word.
    pub fn shift_count(&mut self, bits: u32, count: Operand) -> Operand {
        let mask = i64::from(bits - 1);
        if let Operand::Integer(_, count) = count {
            return word(count & mask);
        }
        let low = self.integer_cast(Scalar::U32, Scalar::U32, count);
        self.bits("and", &[low, word(mask)])
    }

    /// A division of 64 bits takes several times as long as one of 32, and most operands fit those.
    fn divide(&mut self, name: &str, scalar: Scalar, x: Operand, y: Operand) -> Operand {
        if x.class() == Class::Word {
            return self.math(name, scalar, &[x, y]);
        }
        let (both, result) = (self.bits("or", &[x, y]), self.register(Class::Double));
        let high = self.math("shr", Scalar::U64, &[both, word(32)]);
        let is_long = self.test("ne", Scalar::U64, high, word(0));
        emit!(self, "{{ @{is_long} bra long;");
        let narrow = [x, y].map(|it| self.integer_cast(Scalar::U64, Scalar::U32, it));
        let short = self.math(name, Scalar::U32, &narrow);
        emit!(self, "cvt.u64.u32 {result}, {short}; bra done;");
        emit!(self, "long: {name}.{} {result}, {x}, {y};", typed(scalar));
        emit!(self, "done: }}");
        result
    }

    pub fn integer_compare(
        &mut self,
        op: CompareOp,
        scalar: Scalar,
        x: Operand,
        y: Operand,
    ) -> Operand {
        let [x, y] = match scalar {
            Scalar::Bool => [x, y].map(|it| self.integer_cast(scalar, Scalar::U32, it)),
            _ => [x, y],
        };
        self.test(op.keyword(), scalar, x, y)
    }
}
