//! The exponentials, as a power of two times a polynomial, and `erf`, whose tail is one.

use super::{
    pair::sum,
    real::{Real, at_least, at_most, nearest, scale, within},
};
use crate::device;

/// `(n, high, low)` with `x = n ln 2 + high + low` and `|high + low|` at most about `ln 2 / 2`.
#[device]
pub fn octaves<T: Real>(x: T) -> (i32, T, T) {
    let (whole, n) = nearest(x, T::LOG2_E);
    (n, whole.mul_add(-T::LN_2, x), whole * -T::LN_2_LOW)
}

/// `(m, n)` with `eˣ = m 2ⁿ`, for `|x|` up to `EXP_LIMIT`.
#[device]
pub fn exp_parts<T: Real>(x: T) -> (T, i32) {
    let (whole, n) = nearest(x, T::LOG2_E);
    let r = whole.mul_add(-T::LN_2_LOW, whole.mul_add(-T::LN_2, x));
    (T::exp_series(r).mul_add(r, T::ONE).mul_add(r, T::ONE), n)
}

/// `2ˣ` for `|x|` up to a half.
#[device]
fn exp2_near_zero<T: Real>(x: T) -> T {
    T::exp2_series(x).mul_add(x, T::ONE)
}

/// `base + e^(high + low) - 1` for the parts that `octaves` gives, with one large rounding.
#[device]
pub fn add_exp_m1<T: Real>(base: T, high: T, low: T) -> T {
    let r = high + low;
    let (head, rest) = sum(base, high);
    head + (r * r).mul_add(T::exp_m1_series(r), low + rest)
}

#[device]
pub fn exp<T: Real>(x: T) -> T {
    let (m, n) = exp_parts(within(x, T::EXP_LIMIT));
    scale(m, n)
}

#[device]
pub fn exp2<T: Real>(x: T) -> T {
    let x = within(x, T::TWO * T::EXP_LIMIT);
    let (whole, n) = nearest(x, T::ONE);
    scale(exp2_near_zero(x - whole), n)
}

#[device]
pub fn exp_m1<T: Real>(x: T) -> T {
    let (n, high, low) = octaves(at_least(at_most(x, T::EXP_LIMIT), -T::NEGLIGIBLE));
    // Subtracting before scaling makes the cancellation exact.
    let base = T::ONE - T::two_to(n.min(T::BIAS - 1).wrapping_neg());
    scale(add_exp_m1(base, high, low), n).copysign(x)
}

#[device]
pub fn erf<T: Real>(x: T) -> T {
    let a = at_most(x.abs(), T::ERF_LIMIT);
    let near = T::erf_series(a * a).mul_add(a, a);
    let exponent = T::erfc_series(a - T::ONE);
    let (whole, n) = nearest(exponent, T::ONE);
    let far = exp2_near_zero(exponent - whole).mul_add(-T::two_to(n), T::ONE);
    (if a < T::ONE { near } else { far }).copysign(x)
}
