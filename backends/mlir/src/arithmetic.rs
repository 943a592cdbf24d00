//! Arithmetic in MLIR, with the evaluator's results. Nothing here gives poison unless the IR
//! is wrong, or calls libdevice: shift counts are masked, casts saturate, and the `math` dialect is not used.

use melior::ir::{Value, ValueLike};
use trilby_ir::{BinaryOp, Bits, CompareOp, Scalar, UnaryOp};

use crate::build::Builder;

/// What `fast_math` allows. Assuming that there is no NaN or infinity would make them poison, and
/// a poisoned index could pass its check. Reassociation would undo the maths library's corrections.
const FAST: &str = "nsz,arcp,contract,afn";

pub(crate) struct Arithmetic<'c, 'b> {
    pub b: Builder<'c, 'b>,
    /// The type of the first operand.
    pub scalar: Scalar,
    pub fast_math: bool,
}

impl<'c: 'b, 'b> Arithmetic<'c, 'b> {
    pub fn unary(&self, op: UnaryOp, x: Value<'c, 'b>) -> Value<'c, 'b> {
        let (b, scalar) = (self.b, self.scalar);
        let intrinsic = |name| b.intrinsic(name, &[x], x.r#type());
        let count_zeros = |name| b.intrinsic(name, &[x, b.constant(Scalar::Bool, 0)], x.r#type());
        match op {
            UnaryOp::Neg if scalar.is_float() => b.value("arith.negf", &[x], &[], x.r#type()),
            UnaryOp::Neg => self.binary(BinaryOp::Sub, b.constant(scalar, 0), x),
            UnaryOp::Not => {
                self.binary(BinaryOp::Xor, x, b.constant(scalar, scalar.truncate(Bits::MAX)))
            }
            UnaryOp::Sqrt => {
                let flags = format!("#llvm.fastmath<{}>", self.flags());
                b.intrinsic_with("sqrt", &[x], &[("fastmathFlags", &flags)], x.r#type())
            }
            UnaryOp::Abs => intrinsic("fabs"),
            UnaryOp::Floor => intrinsic("floor"),
            UnaryOp::Ceil => intrinsic("ceil"),
            UnaryOp::Trunc => intrinsic("trunc"),
            UnaryOp::RoundEven => intrinsic("roundeven"),
            UnaryOp::CountOnes => intrinsic("ctpop"),
            UnaryOp::LeadingZeros => count_zeros("ctlz"),
            UnaryOp::TrailingZeros => count_zeros("cttz"),
            UnaryOp::ReverseBits => intrinsic("bitreverse"),
        }
    }

    pub fn binary(&self, op: BinaryOp, x: Value<'c, 'b>, mut y: Value<'c, 'b>) -> Value<'c, 'b> {
        let (b, scalar) = (self.b, self.scalar);
        let small = |name| {
            b.value(name, &[x, y], &[("overflowFlags", "#arith.overflow<nsw, nuw>")], x.r#type())
        };
        let name = match op {
            BinaryOp::Min if scalar.is_float() => {
                return b.intrinsic("minimumnum", &[x, y], x.r#type());
            }
            BinaryOp::Max if scalar.is_float() => {
                return b.intrinsic("maximumnum", &[x, y], x.r#type());
            }
            BinaryOp::Add => self.pick("addf", "addi", "addi"),
            BinaryOp::Sub => self.pick("subf", "subi", "subi"),
            BinaryOp::Mul => self.pick("mulf", "muli", "muli"),
            BinaryOp::Div | BinaryOp::DivUnchecked => self.pick("divf", "divsi", "divui"),
            BinaryOp::Rem | BinaryOp::RemUnchecked => self.by_sign("remsi", "remui"),
            BinaryOp::AddSmall => return small("arith.addi"),
            BinaryOp::SubSmall => return small("arith.subi"),
            BinaryOp::MulSmall => return small("arith.muli"),
            BinaryOp::And => "andi",
            BinaryOp::Or => "ori",
            BinaryOp::Xor => "xori",
            BinaryOp::Shl => "shli",
            BinaryOp::Shr => self.by_sign("shrsi", "shrui"),
            BinaryOp::Min => self.by_sign("minsi", "minui"),
            BinaryOp::Max => self.by_sign("maxsi", "maxui"),
        };
        if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            y = self.binary(BinaryOp::And, y, b.constant(scalar, (scalar.bits() - 1).into()));
        }
        let flags = format!("#arith.fastmath<{}>", self.flags());
        let settings = scalar.is_float().then_some(("fastmath", &*flags));
        b.value(&format!("arith.{name}"), &[x, y], settings.as_slice(), x.r#type())
    }

    pub fn compare(&self, op: CompareOp, x: Value<'c, 'b>, y: Value<'c, 'b>) -> Value<'c, 'b> {
        // The numbers of `arith`'s predicates: float, signed and unsigned.
        let predicate = match op {
            CompareOp::Eq => self.pick(1, 0, 0),
            CompareOp::Ne => self.pick(13, 1, 1),
            CompareOp::Lt => self.pick(4, 2, 6),
            CompareOp::Le => self.pick(5, 3, 7),
            CompareOp::Gt => self.pick(2, 4, 8),
            CompareOp::Ge => self.pick(3, 5, 9),
        };
        let name = if self.scalar.is_float() { "arith.cmpf" } else { "arith.cmpi" };
        let predicate = format!("{predicate} : i64");
        self.b.value(name, &[x, y], &[("predicate", &predicate)], self.b.scalar(Scalar::Bool))
    }

    pub fn cast(&self, x: Value<'c, 'b>, to: Scalar) -> Value<'c, 'b> {
        let (b, from) = (self.b, self.scalar);
        let name = match (from.is_float(), to.is_float()) {
            (true, false) => {
                let name = if to.is_signed() { "fptosi.sat" } else { "fptoui.sat" };
                return b.intrinsic(name, &[x], b.scalar(to));
            }
            (false, true) => self.by_sign("arith.sitofp", "arith.uitofp"),
            _ if to.bits() == from.bits() => return x,
            _ if to.bits() > from.bits() => self.pick("arith.extf", "arith.extsi", "arith.extui"),
            _ => self.pick("arith.truncf", "arith.trunci", "arith.trunci"),
        };
        b.value(name, &[x], &[], b.scalar(to))
    }

    fn flags(&self) -> &'static str {
        if self.fast_math { FAST } else { "none" }
    }

    fn pick<T>(&self, float: T, signed: T, unsigned: T) -> T {
        if self.scalar.is_float() { float } else { self.by_sign(signed, unsigned) }
    }

    fn by_sign<T>(&self, signed: T, unsigned: T) -> T {
        if self.scalar.is_signed() { signed } else { unsigned }
    }
}
