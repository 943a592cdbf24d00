//! The hyperbolic functions and their inverses, arranged so that nothing cancels near zero or overflows early.

use super::{
    exponential::{exp_parts, octaves},
    logarithm::ln_1p_of_sum,
    pair::{product_sum, sum},
    real::{Real, at_most, scale},
};
use crate::device;

/// `(e^|x| + sign e^-|x|) / 2`. With `|x| = n ln 2 + r` and `w = sign 4⁻ⁿ`, that is
/// `2ⁿ⁻¹ ((1 + w) cosh r + (1 - w) sinh r)`, which needs no division.
#[device]
fn mean_of_exponentials<T: Real>(x: T, sign: T) -> T {
    let (n, high, low) = octaves(at_most(x.abs(), T::EXP_LIMIT));
    let w = sign * T::two_to(n.min(T::FRACTION_BITS).wrapping_mul(-2));
    let ((even, even_low), odd) = (sum(T::ONE, w), T::ONE - w);
    let r = high + low;
    let square = r * r;
    let (head, rest) = product_sum(odd, high, even);
    let tail = odd.mul_add((square * r).mul_add(T::sinh_series(square), low), rest + even_low);
    scale(head + (even * square).mul_add(T::cosh_series(square), tail), n.wrapping_sub(1))
}

#[device]
pub fn sinh<T: Real>(x: T) -> T {
    mean_of_exponentials(x, -T::ONE).copysign(x)
}

#[device]
pub fn cosh<T: Real>(x: T) -> T {
    mean_of_exponentials(x, T::ONE)
}

#[device]
pub fn tanh<T: Real>(x: T) -> T {
    let a = at_most(x.abs(), T::NEGLIGIBLE);
    let square = a * a;
    let near = (square * T::tanh_series(square)).mul_add(a, a);
    let (m, n) = exp_parts(a + a);
    let far = m.mul_add(T::two_to(n), T::ONE).tame_reciprocal().mul_add(-T::TWO, T::ONE);
    (if a < T::from_f64(0.75) { near } else { far }).copysign(x)
}

/// `ln(1 + a + b)`. If `x` is so large that its square swallows a 1, `ln 2x` instead, which cannot overflow.
#[device]
fn area<T: Real>(x: T, a: T, b: T) -> T {
    let is_large = x > T::two_to(T::FRACTION_BITS / 2 + 2);
    let (a, b, doubling) = if is_large { (x - T::ONE, T::ZERO, T::LN_2) } else { (a, b, T::ZERO) };
    let value = ln_1p_of_sum(a, b) + doubling;
    if x < T::INFINITY { value } else { x }
}

#[device]
pub fn asinh<T: Real>(x: T) -> T {
    let a = x.abs();
    area(a, a, a * a / (T::ONE + a.mul_add(a, T::ONE).sqrt())).copysign(x)
}

#[device]
pub fn acosh<T: Real>(x: T) -> T {
    let excess = x - T::ONE;
    let value = area(x, excess, excess.mul_add(excess, excess + excess).sqrt());
    if x < T::ONE { T::NAN } else { value }
}

#[device]
pub fn atanh<T: Real>(x: T) -> T {
    let a = x.abs();
    let value = T::HALF * ln_1p_of_sum(a + a, (a + a) * a / (T::ONE - a));
    let special = if a == T::ONE { T::INFINITY } else { T::NAN };
    (if a < T::ONE { value } else { special }).copysign(x)
}
