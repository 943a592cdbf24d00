//! The cube root and the hypotenuse, each scaled to where no step overflows or underflows.

use super::real::{Real, split};
use crate::device;

#[device]
pub fn cbrt<T: Real>(x: T) -> T {
    let a = x.abs();
    let (m, e) = split(a);
    // `floor(e / 3)` by multiplication, with an offset that makes every exponent positive.
    let third = (((e + 1200) * (65536 / 3 + 1)) >> 16) - 400;
    let left = e - 3 * third;
    let factor = if left == 1 { T::CBRT_HALF } else { T::CBRT_QUARTER };
    let inverse = T::cbrt_series(m - T::ONE) * if left == 0 { T::ONE } else { factor };
    // The inverse root gives both the estimate and the slope for a Newton step, with no division.
    let (cube, slope) = (m * T::two_to(left), inverse * inverse);
    let estimate = cube * slope;
    let residue = (estimate * estimate).mul_add(-estimate, cube);
    let value = residue.mul_add(slope * T::THIRD, estimate) * T::two_to(third);
    if (a > T::ZERO) & (a < T::INFINITY) { value.copysign(x) } else { x }
}

#[device]
pub fn hypot<T: Real>(x: T, y: T) -> T {
    let (x, y) = (x.abs(), y.abs());
    let (long, short) = if x > y { (x, y) } else { (y, x) };
    let (safe, step) = (const { T::BIAS * 2 / 5 }, const { T::BIAS * 7 / 10 });
    let n = if long > T::two_to(safe) { -step } else { 0 };
    let n = if long < T::two_to(-safe) { step } else { n };
    let (long, short) = (long * T::two_to(n), short * T::two_to(n));
    let value = long.mul_add(long, short * short).sqrt() * T::two_to(-n);
    if (x == T::INFINITY) | (y == T::INFINITY) { T::INFINITY } else { value }
}
