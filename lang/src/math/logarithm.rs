//! The logarithms, as an exponent plus a polynomial in the significand's distance from one.

use super::{
    pair::{product_sum, sum},
    real::{Real, split},
};
use crate::device;

/// `ln(1 + f) - f + extra`, for `1 + f` in `[√½, √2)`.
#[device]
fn curvature<T: Real>(f: T, extra: T) -> T {
    (f * f).mul_add(T::ln_series(f).mul_add(f, -T::HALF), extra)
}

/// `value` if `x` is positive and finite, and else what every logarithm of `x` is.
#[device]
fn or_special<T: Real>(x: T, value: T) -> T {
    let value = if x < T::INFINITY { value } else { x };
    let special = if x == T::ZERO { T::NEG_INFINITY } else { T::NAN };
    if x > T::ZERO { value } else { special }
}

#[device]
pub fn ln<T: Real>(x: T) -> T {
    let (m, e) = split(x);
    let (f, e) = (m - T::ONE, T::from_i32(e));
    or_special(x, e.mul_add(T::LN_2, f + curvature(f, e * T::LN_2_LOW)))
}

#[device]
pub fn log2<T: Real>(x: T) -> T {
    let (m, e) = split(x);
    let f = m - T::ONE;
    let tail = curvature(f, T::ZERO).mul_add(T::LOG2_E, f * T::LOG2_E_LOW);
    or_special(x, T::from_i32(e) + f.mul_add(T::LOG2_E, tail))
}

#[device]
pub fn log10<T: Real>(x: T) -> T {
    let (m, e) = split(x);
    let (f, e) = (m - T::ONE, T::from_i32(e));
    // Keeping this rounding error makes the logarithms of powers of ten exact.
    let (head, rest) = product_sum(f, T::LOG10_E, e * T::LOG10_2);
    let rest = f.mul_add(T::LOG10_E_LOW, e.mul_add(T::LOG10_2_LOW, rest));
    or_special(x, head + curvature(f, T::ZERO).mul_add(T::LOG10_E, rest))
}

#[device]
pub fn ln_1p<T: Real>(x: T) -> T {
    let total = T::ONE + x;
    or_special(total, ln_of_sum(total, x - (total - T::ONE)).copysign(x))
}

/// `ln(1 + a + b)`, for finite numbers that are not negative, without rounding their sum.
#[device]
pub fn ln_1p_of_sum<T: Real>(a: T, b: T) -> T {
    let (x, low) = sum(a.max(b), a.min(b));
    let total = T::ONE + x;
    ln_of_sum(total, x - (total - T::ONE) + low)
}

/// `ln(total + lost)`, where `lost` is what rounding took from a normal `total`.
#[device]
fn ln_of_sum<T: Real>(total: T, lost: T) -> T {
    let (m, e) = T::split_normal(total);
    let lost = lost * T::two_to(-e.min(T::BIAS - 1));
    let (f, e) = (m - T::ONE, T::from_i32(e));
    // What the sum lost is so small that three terms of `1 / (1 + f)` are enough for its slope.
    let extra = lost.mul_add(f.mul_add(f - T::ONE, T::ONE), e * T::LN_2_LOW);
    e.mul_add(T::LN_2, f + curvature(f, extra))
}
