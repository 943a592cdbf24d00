//! Arithmetic on floats, and their conversions. An instruction that names its rounding is never fused with another.

use trilby_ir::{BinaryOp, CompareOp, Scalar, UnaryOp};

use super::writer::{Class, Operand, Writer, emit, typed};
use crate::workarounds;

const ONE: Operand = Operand::F32(1f32.to_bits());

impl Writer {
    /// PTX's `neg` and `abs` may give any NaN for a NaN, so where the result's bits `are_seen` they become masks.
    pub fn float_unary(
        &mut self,
        op: UnaryOp,
        scalar: Scalar,
        x: Operand,
        are_seen: bool,
        is_fast: bool,
    ) -> Operand {
        let sign = 1 << (scalar.bits() - 1);
        let mask = |bits| Operand::constant(scalar.unsigned(), scalar.truncate(bits));
        let rounding = match op {
            UnaryOp::Neg if are_seen => return self.bits("xor", &[x, mask(sign)]),
            UnaryOp::Abs if are_seen => return self.bits("and", &[x, mask(!sign)]),
            UnaryOp::Neg | UnaryOp::Abs => return self.math(op.keyword(), scalar, &[x]),
            UnaryOp::Sqrt if is_fast && scalar == Scalar::F32 => {
                return self.math("sqrt.approx", scalar, &[x]);
            }
            UnaryOp::Sqrt => return self.math("sqrt.rn", scalar, &[x]),
            UnaryOp::Floor => "rmi",
            UnaryOp::Ceil => "rpi",
            UnaryOp::Trunc => "rzi",
            UnaryOp::RoundEven => "rni",
            _ => unreachable!("the verifier rejects `{op}` of a float"),
        };
        self.math(&format!("cvt.{rounding}.{scalar}"), scalar, &[x])
    }

    pub fn float_binary(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        x: Operand,
        y: Operand,
        is_fast: bool,
    ) -> Operand {
        let is_reciprocal = x == ONE || x == Operand::F64(1f64.to_bits());
        match op {
            BinaryOp::Min => {
                let operands = [x, y].map(|it| self.unless_one(it));
                self.math("min", scalar, &operands)
            }
            BinaryOp::Div if is_fast && scalar == Scalar::F32 => {
                self.math("div.approx", scalar, &[x, y])
            }
            BinaryOp::Div if is_reciprocal => self.math("rcp.rn", scalar, &[y]),
            BinaryOp::Div => self.math("div.rn", scalar, &[x, y]),
            _ if is_fast || op == BinaryOp::Max => self.math(op.keyword(), scalar, &[x, y]),
            _ => self.math(&format!("{op}.rn"), scalar, &[x, y]),
        }
    }

    pub fn float_compare(
        &mut self,
        op: CompareOp,
        scalar: Scalar,
        x: Operand,
        y: Operand,
    ) -> Operand {
        let [x, y] = [x, y].map(|it| self.unless_one(it));
        self.test(if op == CompareOp::Ne { "neu" } else { op.keyword() }, scalar, x, y)
    }

    fn unless_one(&mut self, x: Operand) -> Operand {
        if x != ONE {
            return x;
        }
        let one = self.register(Class::Word);
        emit!(self, "{}", workarounds::hidden_one(one));
        one
    }

    /// A cast from or to a float, between types of at most 64 bits.
    pub fn float_cast(&mut self, from: Scalar, to: Scalar, x: Operand) -> Operand {
        let rounding = match (from, to) {
            _ if from == to => return self.copy(x),
            (Scalar::F32, Scalar::F64) => "",
            _ if to.is_float() => ".rn",
            _ => ".rzi",
        };
        let (opcode, x) =
            (format!("cvt{rounding}.{}.{}", typed(to), typed(from)), self.in_register(x));
        let mut result = self.register(Class::of(to));
        match from.bits() == 64 && to.bits() < 64 {
            true => emit!(self, "{}", workarounds::narrowing_conversion(&opcode, result, x)),
            false => emit!(self, "{opcode} {result}, {x};"),
        }
        if to.is_float() {
            return result;
        }
        // The conversion saturates, but only between words does it give 0 for a NaN.
        if from.bits().max(to.bits()) == 64 {
            let is_number = self.test("num", from, x, x);
            result = self.select(is_number, result, Operand::constant(to, 0));
        }
        if to.bits() < 32 {
            result = self.math("max", to, &[result, Operand::constant(to, to.min_value())]);
            result = self.math("min", to, &[result, Operand::constant(to, to.max_value())]);
        }
        result
    }
}
