//! What the algorithms need to know of a float's format, so that one body serves both widths.
//! Nothing here panics: a NaN can leave any integer behind, and then spoils the result itself.

use super::coefficients::Coefficients;
use crate::device;

/// `f32` or `f64`.
#[device]
pub trait Real: Coefficients {
    const HALF: Self;
    const TWO: Self;
    /// The number of stored bits in the significand.
    const FRACTION_BITS: i32;
    /// The greatest exponent.
    const BIAS: i32;
    /// Adding this rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: Self;
    /// `e` to this power overflows, and its reciprocal rounds to zero. So does 2 to twice this.
    const EXP_LIMIT: Self;
    /// `e` to minus this power vanishes beside one.
    const NEGLIGIBLE: Self;
    /// From here on, `erf` rounds to one.
    const ERF_LIMIT: Self;
    /// Up to here, three floats hold enough of π/2 to reduce an angle.
    const ANGLE_LIMIT: Self;

    /// `1 / self`, where both are normal.
    fn tame_reciprocal(self) -> Self;
    fn from_i32(n: i32) -> Self;
    fn from_f64(x: f64) -> Self;
    fn to_f64(self) -> f64;
    /// `2ⁿ`, which must be normal.
    fn two_to(n: i32) -> Self;
    /// The integer in a sum with `ROUNDER`.
    fn rounded(self) -> i32;
    /// `(m, e)` with `self = m 2ᵉ` and `m` in `[√½, √2)`, for a positive normal number.
    fn split_normal(self) -> (Self, i32);
}

macro_rules! real {
    ($ty:ident, $unsigned:ty, $signed:ty, $reciprocal:ident; $($name:ident = $value:expr),*) => {
        #[device]
        impl Real for $ty {
            const HALF: Self = 0.5;
            const TWO: Self = 2.0;
            const FRACTION_BITS: i32 = $ty::MANTISSA_DIGITS as i32 - 1;
            const BIAS: i32 = $ty::MAX_EXP - 1;
            const ROUNDER: Self = 1.5 / $ty::EPSILON;
            $(const $name: Self = $value;)*

            #[inline]
            fn tame_reciprocal(self) -> Self {
                $reciprocal(self)
            }

            #[inline]
            fn from_i32(n: i32) -> Self {
                n as $ty
            }

            #[inline]
            fn from_f64(x: f64) -> Self {
                x as $ty
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline]
            fn two_to(n: i32) -> Self {
                $ty::from_bits((n.wrapping_add(Self::BIAS) as $unsigned) << Self::FRACTION_BITS)
            }

            #[inline]
            fn rounded(self) -> i32 {
                self.to_bits().wrapping_sub(Self::ROUNDER.to_bits()) as i32
            }

            #[inline]
            fn split_normal(self) -> (Self, i32) {
                let least = const { std::$ty::consts::FRAC_1_SQRT_2.to_bits() };
                let e = self.to_bits().wrapping_sub(least) as $signed >> Self::FRACTION_BITS;
                let m = self.to_bits().wrapping_sub((e as $unsigned) << Self::FRACTION_BITS);
                ($ty::from_bits(m), e as i32)
            }
        }
    };
}
real!(f32, u32, i32, single_reciprocal; EXP_LIMIT = 105.0, NEGLIGIBLE = 20.0, ERF_LIMIT = 4.0, ANGLE_LIMIT = 131072.0);
real!(f64, u64, i64, double_reciprocal; EXP_LIMIT = 750.0, NEGLIGIBLE = 40.0, ERF_LIMIT = 6.0, ANGLE_LIMIT = 1e12);

/// `(m, e)` with `x = m 2ᵉ` and `m` in `[√½, √2)`, for any positive finite number.
#[device]
pub fn split<T: Real>(x: T) -> (T, i32) {
    let subnormal = x < T::MIN_POSITIVE;
    let (m, e) = T::split_normal(if subnormal { x * T::two_to(T::FRACTION_BITS) } else { x });
    (m, if subnormal { e - T::FRACTION_BITS } else { e })
}

/// `x 2ⁿ` for `x` near one, rounded once. Two factors reach both overflow and the subnormals.
#[device]
pub fn scale<T: Real>(x: T, n: i32) -> T {
    x * T::two_to(n >> 1) * T::two_to(n - (n >> 1))
}

/// The integer nearest to `x y`, as a float and as itself.
#[device]
pub fn nearest<T: Real>(x: T, y: T) -> (T, i32) {
    let shifted = x.mul_add(y, T::ROUNDER);
    (shifted - T::ROUNDER, T::rounded(shifted))
}

/// Unlike `min`, this keeps a NaN.
#[device]
pub fn at_most<T: Real>(x: T, limit: T) -> T {
    if x > limit { limit } else { x }
}

/// Unlike `max`, this keeps a NaN.
#[device]
pub fn at_least<T: Real>(x: T, limit: T) -> T {
    if x < limit { limit } else { x }
}

/// `x` brought into `[-limit, limit]`, or NaN if it is.
#[device]
pub fn within<T: Real>(x: T, limit: T) -> T {
    at_least(at_most(x, limit), -limit)
}

#[device]
#[inline]
fn double_reciprocal(x: f64) -> f64 {
    1.0 / x
}

#[device(cuda = refined_reciprocal)]
#[inline]
fn single_reciprocal(x: f32) -> f32 {
    1.0 / x
}

/// The GPU's own correctly rounded reciprocal, without its branch for the operands that are not tame.
#[device(only)]
fn refined_reciprocal(x: f32) -> f32 {
    // SAFETY: the instruction touches only its registers.
    let guess: f32 = unsafe { crate::ptx("rcp.approx.ftz.f32 $0, $1;", (x,)) };
    guess.mul_add((-x).mul_add(guess, 1.0), guess)
}
