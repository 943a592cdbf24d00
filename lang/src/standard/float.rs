//! The methods of floats.

use std::{cmp::Ordering, num::FpCategory};

use trilby_ir::{BinaryOp, CompareOp, OpKind, UnaryOp};
use trilby_macros::standard;

use super::{binary, emit, op, unary};
use crate::{
    __private::never,
    Float, Int, Number, reinterpret,
    source::{Callee, Intrinsic},
    types::plain_data,
};

#[standard(floats)]
pub trait __Float: Float {
    #[intrinsic(unary::<Self>(UnaryOp::Abs))]
    fn abs(self) -> Self;
    #[intrinsic(unary::<Self>(UnaryOp::Sqrt))]
    fn sqrt(self) -> Self;
    #[intrinsic(extreme::<Self>(BinaryOp::Min, CompareOp::Lt))]
    fn min(self, other: Self) -> Self;
    #[intrinsic(extreme::<Self>(BinaryOp::Max, CompareOp::Gt))]
    fn max(self, other: Self) -> Self;
    #[intrinsic(op::<Self>(OpKind::MulAdd))]
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    #[intrinsic(bitcast::<Self, Self::__Unsigned>())]
    fn to_bits(self) -> Self::__Unsigned;
    #[intrinsic(bitcast::<Self, Self>())]
    fn from_bits(bits: Self::__Unsigned) -> Self;
    #[intrinsic(unary::<Self>(UnaryOp::Floor))]
    fn floor(self) -> Self;
    #[intrinsic(unary::<Self>(UnaryOp::Ceil))]
    fn ceil(self) -> Self;
    #[intrinsic(unary::<Self>(UnaryOp::Trunc))]
    fn trunc(self) -> Self;
    #[intrinsic(unary::<Self>(UnaryOp::RoundEven))]
    fn round_ties_even(self) -> Self;

    fn round(self) -> Self {
        // With a whole half, the sum for the float just below a half would round up.
        let almost_half =
            Self::from_bits(0.5f32.cast::<Self>().to_bits() - <Self::__Unsigned>::ONE);
        (self + almost_half.copysign(self)).trunc()
    }

    fn fract(self) -> Self {
        self - self.trunc()
    }

    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    fn recip(self) -> Self {
        Self::ONE / self
    }

    fn copysign(self, sign: Self) -> Self {
        let mask = (-Self::ZERO).to_bits();
        Self::from_bits((self.to_bits() & !mask) | (sign.to_bits() & mask))
    }

    fn signum(self) -> Self {
        if self.is_nan() { Self::NAN } else { Self::ONE.copysign(self) }
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "min > max, or either was NaN");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        let rest = self % divisor;
        if rest < Self::ZERO { rest + divisor.abs() } else { rest }
    }

    fn div_euclid(self, divisor: Self) -> Self {
        let quotient = (self / divisor).trunc();
        if self % divisor < Self::ZERO { quotient - Self::ONE.copysign(divisor) } else { quotient }
    }

    fn to_radians(self) -> Self {
        let (single, double) = (const { 1f32.to_radians() }, const { 1f64.to_radians() });
        self * if const { size_of::<Self>() == 4 } { single.cast() } else { double.cast() }
    }

    fn to_degrees(self) -> Self {
        let (single, double) = (const { 1f32.to_degrees() }, const { 1f64.to_degrees() });
        self * if const { size_of::<Self>() == 4 } { single.cast() } else { double.cast() }
    }

    fn is_nan(self) -> bool {
        self != self
    }

    fn is_infinite(self) -> bool {
        self.abs() == Self::INFINITY
    }

    fn is_finite(self) -> bool {
        self.abs() < Self::INFINITY
    }

    fn is_normal(self) -> bool {
        self.is_finite() & (self.abs() >= Self::MIN_POSITIVE)
    }

    fn is_subnormal(self) -> bool {
        (self != Self::ZERO) & (self.abs() < Self::MIN_POSITIVE)
    }

    fn is_sign_negative(self) -> bool {
        self.to_bits() >= (-Self::ZERO).to_bits()
    }

    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    fn classify(self) -> FpCategory {
        match self {
            _ if self.is_nan() => FpCategory::Nan,
            _ if self.is_infinite() => FpCategory::Infinite,
            _ if self.is_normal() => FpCategory::Normal,
            _ if self.is_subnormal() => FpCategory::Subnormal,
            _ => FpCategory::Zero,
        }
    }

    fn total_cmp(&self, other: &Self) -> Ordering {
        let (own, other) = ((*self).to_bits(), (*other).to_bits());
        // The bits of a negative number are above all others, and rise as it falls.
        let is_either_negative = own | other >= (-Self::ZERO).to_bits();
        if is_either_negative { Ord::cmp(&other, &own) } else { Ord::cmp(&own, &other) }
    }

    fn next_up(self) -> Self {
        let one = <Self::__Unsigned>::ONE;
        match self {
            _ if self < Self::ZERO => Self::from_bits(self.to_bits() - one),
            _ if self < Self::INFINITY => Self::from_bits(self.abs().to_bits() + one),
            _ => self,
        }
    }

    fn next_down(self) -> Self {
        if self.is_nan() { self } else { -(-self).next_up() }
    }

    fn midpoint(self, other: Self) -> Self {
        let (sum, half): (_, Self) = (self + other, 0.5f32.cast());
        if sum.is_finite() { sum * half } else { self * half + other * half }
    }

    fn log(self, base: Self) -> Self {
        if const { size_of::<Self>() == 2 } {
            (self.cast::<f32>().ln() / base.cast::<f32>().ln()).cast()
        } else {
            self.ln() / base.ln()
        }
    }

    unsafe fn to_int_unchecked<I: Int>(self) -> I {
        self.cast()
    }

    fn to_le_bytes(self) -> Self::__Bytes {
        reinterpret(self)
    }

    fn to_ne_bytes(self) -> Self::__Bytes {
        reinterpret(self)
    }

    fn to_be_bytes(self) -> Self::__Bytes {
        reinterpret(self.to_bits().swap_bytes())
    }

    fn from_le_bytes(bytes: Self::__Bytes) -> Self {
        reinterpret(bytes)
    }

    fn from_ne_bytes(bytes: Self::__Bytes) -> Self {
        reinterpret(bytes)
    }

    fn from_be_bytes(bytes: Self::__Bytes) -> Self {
        Self::from_bits(reinterpret::<_, Self::__Unsigned>(bytes).swap_bytes())
    }
}

impl<T: Float> __Float for T {}

/// The bits of a `T`, or the `T` that has them, as an `R`.
fn bitcast<T: Float, R: Number>() -> Intrinsic {
    if size_of::<T>() == 2 { plain_data::on_device(R::ty()) } else { op::<R>(OpKind::Bitcast) }
}

/// `min` or `max`. Those of a half keep the first of two zeros.
fn extreme<T: Float>(op: BinaryOp, beats: CompareOp) -> Intrinsic {
    if size_of::<T>() > 2 {
        return binary(op);
    }
    emit(move |e, arguments| {
        let (own, other) = (e.promoted(arguments[0].clone())?, e.promoted(arguments[1].clone())?);
        let (is_nan, loses) =
            (e.b.compare(CompareOp::Ne, own, own), e.b.compare(beats, other, own));
        let yields = e.b.binary(BinaryOp::Or, is_nan, loses);
        e.choose(yields, |_| Ok(arguments[1].clone()), |_| Ok(arguments[0].clone()))
    })
}

/// `%` on `f64`.
pub(crate) fn remainder() -> Callee {
    Callee::called_by(|| Exact::remainder_needs_device_attribute(never(), never()))
}

enum Exact {}

#[standard]
impl Exact {
    /// Long division of the significands, eleven bits at a time.
    fn remainder(x: f64, y: f64) -> f64 {
        const INFINITY: u64 = f64::INFINITY.to_bits();
        let (a, b) = (x.abs().to_bits(), y.abs().to_bits());
        if b == 0 || a >= INFINITY || b > INFINITY {
            return f64::NAN;
        }
        if a < b {
            return x;
        }
        // A subnormal has the least exponent, and no leading bit.
        let (exponent_a, exponent_b) = ((a >> 52).max(1), (b >> 52).max(1));
        let divisor = b - ((exponent_b - 1) << 52);
        let mut rest = (a - ((exponent_a - 1) << 52)) % divisor;
        // The mask changes nothing, but it shows the range analysis that the loop is short.
        let mut left = ((exponent_a - exponent_b) & 0x7ff) as i32;
        while left > 0 {
            rest = (rest << left.min(11)) % divisor;
            left -= 11;
        }
        let unit = if exponent_b > 52 { (exponent_b - 52) << 52 } else { 1 << (exponent_b - 1) };
        f64::from_bits((rest as f64 * f64::from_bits(unit)).to_bits() | (x.to_bits() ^ a))
    }
}
