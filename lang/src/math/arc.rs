//! The inverse trigonometric functions, as a multiple of π/2 plus or minus an odd polynomial.

use super::{pair::sum, real::Real};
use crate::device;

/// `quarters π/2 + s + s bend`, with one large rounding. `quarters` is 0, 1 or 2.
#[device]
fn angle<T: Real>(quarters: T, s: T, bend: T) -> T {
    let (head, rest) = sum(quarters * T::HALF_PI, s);
    head + s.mul_add(bend, quarters.mul_add(T::HALF_PI_LOW, rest))
}

/// `(far, s, bend)`, where `s + s bend` is `acos a` if `far`, and else `asin a`. The slope is
/// unbounded near one, so that half goes by `acos a = 2 asin sqrt((1 - a) / 2)`.
#[device]
fn arc_parts<T: Real>(a: T) -> (bool, T, T) {
    let far = a > T::HALF;
    let square = if far { a.mul_add(-T::HALF, T::HALF) } else { a * a };
    let chord = T::TWO * square.sqrt();
    (far, if far { chord } else { a }, square * T::asin_series(square))
}

#[device]
pub fn asin<T: Real>(x: T) -> T {
    let (far, s, bend) = arc_parts(x.abs());
    angle(if far { T::ONE } else { T::ZERO }, if far { -s } else { s }, bend).copysign(x)
}

#[device]
pub fn acos<T: Real>(x: T) -> T {
    let (far, s, bend) = arc_parts(x.abs());
    let end = if x < T::ZERO { T::TWO } else { T::ZERO };
    angle(if far { end } else { T::ONE }, if far { s.copysign(x) } else { -x }, bend)
}

/// `quarters π/2 + atan s`, for `|s|` up to one.
#[device]
fn add_atan<T: Real>(quarters: T, s: T) -> T {
    let square = s * s;
    let bend = square * T::atan_series(square);
    // The diagonals must give the nearest multiples of π/4, which the polynomial can just miss.
    angle(quarters, s, if square == T::ONE { T::HALF_PI * T::HALF - T::ONE } else { bend })
}

#[device]
pub fn atan<T: Real>(x: T) -> T {
    let a = x.abs();
    let (steep, inverse) = (a > T::ONE, -T::ONE / a);
    add_atan(if steep { T::ONE } else { T::ZERO }, if steep { inverse } else { a }).copysign(x)
}

#[device]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    let (rise, run) = (y.abs(), x.abs());
    let (steep, behind) = (rise > run, T::ONE.copysign(x) < T::ZERO);
    let ratio = (if steep { run } else { rise }) / (if steep { rise } else { run });
    // Two zeros lie along the axis and two infinities on the diagonal, though neither has a ratio.
    let tie = if run == T::ZERO { T::ZERO } else { T::ONE };
    let ratio = if rise == run { tie } else { ratio };
    let end = if behind { T::TWO } else { T::ZERO };
    let s = if steep == behind { ratio } else { -ratio };
    add_atan(if steep { T::ONE } else { end }, s).copysign(y)
}
