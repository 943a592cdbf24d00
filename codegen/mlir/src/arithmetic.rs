//! Arithmetic in MLIR, with the evaluator's results. Nothing here gives poison unless the IR
//! is wrong, or calls libdevice: shift counts are masked, casts saturate, and the `math` dialect is not used.

use melior::ir::{Value, ValueLike};
use trilby_ir::{BinaryOp, Bits, CompareOp, Machine, Scalar, Type, UnaryOp, eval};

use crate::build::{Builder, register};

/// What `fast_math` allows. Assuming that there is no NaN or infinity would make them poison, and
/// a poisoned index could pass its check. Reassociation would undo the maths library's corrections.
const FAST: &str = "nsz,arcp,contract,afn";

pub(crate) struct Arithmetic<'c, 'b> {
    b: Builder<'c, 'b>,
    /// The type of the first operand, or of each of its lanes.
    scalar: Scalar,
    ty: Type,
    fast_math: bool,
}

impl<'c: 'b, 'b> Arithmetic<'c, 'b> {
    pub fn new(b: Builder<'c, 'b>, ty: &Type, fast_math: bool) -> Self {
        let scalar = ty.lane().expect("the verifier asks for numbers");
        Self { b, scalar, ty: ty.clone(), fast_math }
    }

    pub fn constant(&self, bits: Bits) -> Value<'c, 'b> {
        self.b.constant_of(&self.ty, &[self.scalar.truncate(bits)])
    }

    pub fn unary(&self, op: UnaryOp, x: Value<'c, 'b>) -> Value<'c, 'b> {
        let (b, scalar) = (self.b, self.scalar);
        let intrinsic = |name| b.intrinsic(name, &[x], x.r#type());
        let count_zeros = |name| b.intrinsic(name, &[x, b.constant(Scalar::Bool, 0)], x.r#type());
        match op {
            UnaryOp::Neg if scalar.is_float() => b.value("arith.negf", &[x], &[], x.r#type()),
            UnaryOp::Neg => self.binary(BinaryOp::Sub, self.constant(0), x),
            UnaryOp::Not => self.binary(BinaryOp::Xor, x, self.constant(Bits::MAX)),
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
            y = self.binary(BinaryOp::And, y, self.constant((scalar.bits() - 1).into()));
        }
        let flags = format!("#arith.fastmath<{}>", self.flags());
        let settings = scalar.is_float().then_some(("fastmath", &*flags));
        b.value(&format!("arith.{name}"), &[x, y], settings.as_slice(), x.r#type())
    }

    /// `min` or `max` of floats in plain ops. With AVX-512, LLVM 22's own gives NaN for a NaN and a
    /// scalar that cannot be one, unless that is a constant.
    pub fn extreme(&self, op: BinaryOp, x: Value<'c, 'b>, y: Value<'c, 'b>) -> Value<'c, 'b> {
        let (b, bits) = (self.b, self.b.ty(&self.ty.with_lane(self.scalar.unsigned())));
        let select = |holds, x, y| b.value("llvm.select", &[holds, x, y], &[], b.ty(&self.ty));
        let (beats, join) = match op {
            BinaryOp::Min => (CompareOp::Lt, "arith.ori"),
            _ => (CompareOp::Gt, "arith.andi"),
        };
        let better = select(self.compare(beats, y, x), y, x);
        let better = select(self.compare(CompareOp::Ne, x, x), y, better);
        // Equal numbers differ at most in the sign of a zero.
        let both = [x, y].map(|value| b.value("arith.bitcast", &[value], &[], bits));
        let joined = b.value("arith.bitcast", &[b.value(join, &both, &[], bits)], &[], x.r#type());
        select(self.compare(CompareOp::Eq, x, y), joined, better)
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
        self.b.value(
            name,
            &[x, y],
            &[("predicate", &predicate)],
            self.b.ty(&self.ty.with_lane(Scalar::Bool)),
        )
    }

    pub fn cast(&self, x: Value<'c, 'b>, to: Scalar) -> Value<'c, 'b> {
        let (b, from, ty) = (self.b, self.scalar, self.b.ty(&self.ty.with_lane(to)));
        let name = match (from.is_float(), to.is_float()) {
            (true, false) if self.ty.lanes().is_some() => return self.saturate(x, to),
            (true, false) if b.machine == Machine::Cuda && matches!(to.bits(), 32 | 64) => {
                return self.convert(x, to);
            }
            (true, false) => {
                let name = if to.is_signed() { "fptosi.sat" } else { "fptoui.sat" };
                return b.intrinsic(name, &[x], ty);
            }
            (false, false)
                if b.machine == Machine::Cuda && from.bits() < 128 && to.bits() == 128 =>
            {
                return self.extend_unseen(x, to);
            }
            (false, true) => self.by_sign("arith.sitofp", "arith.uitofp"),
            _ if to.bits() == from.bits() => return x,
            _ if to.bits() > from.bits() => self.pick("arith.extf", "arith.extsi", "arith.extui"),
            _ => self.pick("arith.truncf", "arith.trunci", "arith.trunci"),
        };
        b.value(name, &[x], &[], ty)
    }

    /// The GPU's conversion to an integer saturates by itself, which LLVM does not use. Only between 32 bits does it also
    /// give 0 for a NaN.
    fn convert(&self, x: Value<'c, 'b>, to: Scalar) -> Value<'c, 'b> {
        let (b, from, sign) = (self.b, self.scalar, if to.is_signed() { 's' } else { 'u' });
        let code = format!("cvt.rzi.{sign}{}.{from} $0, $1;", to.bits());
        let registers = format!("={},{}", register(to), register(from));
        let whole = b.pure_assembly(&code, &[x], &registers, b.scalar(to))[0];
        if from.bits() == 32 && to.bits() == 32 {
            return whole;
        }
        let operands = [self.compare(CompareOp::Ne, x, x), b.constant(to, 0), whole];
        b.value("llvm.select", &operands, &[], b.scalar(to))
    }

    /// Widens an integer to 128 bits, and hides where it came from. Else LLVM 22 may redo a division that
    /// led to it in 128 bits, at a point where it can no longer compile one for a GPU, and end the process.
    fn extend_unseen(&self, x: Value<'c, 'b>, to: Scalar) -> Value<'c, 'b> {
        let half = self.by_sign(Scalar::I64, Scalar::U64);
        // A float's fence would not do: LLVM then takes a mask for `abs.f64`, which changes a NaN's bits.
        let hidden = self.b.intrinsic("nvvm.move.i64", &[self.cast(x, half)], self.b.scalar(half));
        self.b.value(self.by_sign("arith.extsi", "arith.extui"), &[hidden], &[], self.b.scalar(to))
    }

    /// LLVM would do its own saturating cast of a vector lane by lane.
    fn saturate(&self, x: Value<'c, 'b>, to: Scalar) -> Value<'c, 'b> {
        let (b, result) = (self.b, Self::new(self.b, &self.ty.with_lane(to), false));
        let select =
            |holds, x: Value<'c, 'b>, y| b.value("llvm.select", &[holds, x, y], &[], x.r#type());
        let bound = |number: f64| {
            self.constant(eval::cast(Scalar::F64, self.scalar, number.to_bits().into()))
        };
        let end = 2f64.powi(to.bits() as i32 - i32::from(to.is_signed()));
        let start = if to.is_signed() { -end } else { 0.0 };
        // It is poison in the lanes that are out of range, where the selects leave it out.
        let name = if to.is_signed() { "arith.fptosi" } else { "arith.fptoui" };
        let exact = b.value(name, &[x], &[], b.ty(&result.ty));
        let is_below = self.compare(CompareOp::Lt, x, bound(start));
        let low = select(is_below, result.constant(to.min_value()), result.constant(0));
        let raised = select(self.compare(CompareOp::Ge, x, bound(start)), exact, low);
        select(self.compare(CompareOp::Ge, x, bound(end)), result.constant(to.max_value()), raised)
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
