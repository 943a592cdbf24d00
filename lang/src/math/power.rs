//! Powers, as the exponential of a product. That magnifies the logarithm's error by as much as the
//! range of exponents, so the logarithm is taken in `f64` for `f32`, and in a pair for `f64`.

use super::{
    coefficients::{Coefficients, atanh_series, log2_series, power_series},
    exponential::{add_exp_m1, octaves},
    pair::{product, sum, times},
    real::{Real, nearest, scale, split, within},
};
use crate::device;

/// The part of a power that differs between the widths.
#[device]
pub trait Power: Real {
    /// `selfʸ`, for a positive finite `self` and a `y` that is not NaN.
    fn raised(self, y: Self) -> Self;
}

#[device]
impl Power for f32 {
    #[inline]
    fn raised(self, y: f32) -> f32 {
        let (m, e) = split(self);
        let f = (m - 1.0) as f64;
        let exponent = within(y as f64 * log2_series(f).mul_add(f, e as f64), 200.0);
        let (whole, n) = nearest(exponent, 1.0);
        let r = exponent - whole;
        (power_series(r).mul_add(r, 1.0) * f64::two_to(n)) as f32
    }
}

#[device]
impl Power for f64 {
    #[inline]
    fn raised(self, y: f64) -> f64 {
        let (exponent, exponent_low) = times(long_ln(self), (y, 0.0));
        let exponent_low = if exponent.abs() < f64::EXP_LIMIT { exponent_low } else { 0.0 };
        let (n, high, low) = octaves(within(exponent, f64::EXP_LIMIT));
        scale(add_exp_m1(1.0, high, low + exponent_low), n)
    }
}

/// `ln x` to about 64 bits, from `ln m = 2 atanh((m - 1) / (m + 1))`.
#[device]
#[inline]
pub fn long_ln(x: f64) -> (f64, f64) {
    let (m, e) = split(x);
    let (f, e) = (m - 1.0, e as f64);
    let (divisor, divisor_low) = sum(2.0, f);
    let inverse = 1.0 / divisor;
    let s = f * inverse;
    let s_low = s.mul_add(-divisor_low, s.mul_add(-divisor, f)) * inverse;

    let square = times((s, s_low), (s, s_low));
    let series = atanh_series(square.0);
    let (factor, factor_low) = sum(f64::THIRD, square.0 * series);
    let factor_low = square.1.mul_add(series, factor_low + f64::THIRD_LOW);
    let (cubic, cubic_low) = times(times(square, (s, s_low)), (factor, factor_low));
    let (half, half_low) = sum(s, cubic);

    let (whole, whole_low) = product(e, f64::LN_2);
    let (high, low) = sum(whole, half + half);
    let rest = e.mul_add(f64::LN_2_LOW, whole_low + low);
    (high, (half_low + s_low + cubic_low).mul_add(2.0, rest))
}

/// `xʸ` given its `magnitude` for ordinary operands.
#[device]
fn complete<T: Real>(x: T, y: T, odd: bool, magnitude: T) -> T {
    let a = x.abs();
    let limit = if (a > T::ONE) == (y > T::ZERO) { T::INFINITY } else { T::ZERO };
    let value = if (a == T::ZERO) | (a == T::INFINITY) { limit } else { magnitude };
    let value = if x.is_nan() | y.is_nan() { T::NAN } else { value };
    let value = if (y == T::ZERO) | (x == T::ONE) { T::ONE } else { value };
    if odd { value.copysign(x) } else { value }
}

#[device]
pub fn powf<T: Power>(x: T, y: T) -> T {
    let (whole, half) = (y.floor() == y, y * T::HALF);
    // Only ±1 has a finite nonzero power beyond this, and an infinity would make that one NaN.
    let magnitude = T::raised(x.abs(), within(y, T::two_to(80)));
    let magnitude = if (x < T::ZERO) & !whole { T::NAN } else { magnitude };
    complete(x, y, whole & (half.floor() != half), magnitude)
}

/// The products that rustc's own `powi` takes, in its order. A constant `n` leaves nothing but those.
#[device]
pub fn powi<T: Real>(x: T, n: i32) -> T {
    let (mut base, mut power, mut left) = (x, T::ONE, n.unsigned_abs());
    while left != 0 {
        power = if left & 1 == 1 { power * base } else { power };
        base = base * base;
        left >>= 1;
    }
    if n < 0 { T::ONE / power } else { power }
}
