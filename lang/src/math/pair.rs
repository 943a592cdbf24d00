//! Arithmetic that keeps its rounding error: a pair `(high, low)` stands for the sum of its parts.

use super::real::Real;
use crate::device;

/// `a + b` exactly, if `a` is a multiple of `b`'s last place, as it is when `|a| >= |b|`.
#[device]
pub fn sum<T: Real>(a: T, b: T) -> (T, T) {
    let high = a + b;
    (high, (a - high) + b)
}

/// `a b` exactly, unless it overflows or underflows.
#[device]
pub fn product<T: Real>(a: T, b: T) -> (T, T) {
    let high = a * b;
    (high, a.mul_add(b, -high))
}

/// `a b + c`, to twice the precision if `c` is zero or the result is within a factor of two of it.
#[device]
pub fn product_sum<T: Real>(a: T, b: T, c: T) -> (T, T) {
    let high = a.mul_add(b, c);
    (high, a.mul_add(b, c - high))
}

/// The product of two pairs, less that of their low parts.
#[device]
pub fn times<T: Real>(a: (T, T), b: (T, T)) -> (T, T) {
    let (high, low) = product(a.0, b.0);
    (high, a.0.mul_add(b.1, a.1.mul_add(b.0, low)))
}

/// The quotient of two pairs.
#[device]
pub fn over<T: Real>(a: (T, T), b: (T, T)) -> (T, T) {
    let high = a.0 / b.0;
    (high, high.mul_add(-b.1, high.mul_add(-b.0, a.0) + a.1) / b.0)
}
