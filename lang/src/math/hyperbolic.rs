//! The hyperbolic functions, arranged so that nothing cancels near zero or overflows early.

use super::{
    exponential::{exp_parts, octaves},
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
    let far = T::ONE - T::TWO / m.mul_add(T::two_to(n), T::ONE);
    (if a < T::from_f64(0.75) { near } else { far }).copysign(x)
}
