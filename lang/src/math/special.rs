//! `erfc` and the gamma functions. They compute in `f64` for both widths.

use std::f64::consts::PI;

use super::{
    coefficients::{GAMMA_SLOPE, GAMMA_SLOPE_LOW, LN_ROOT_TAU, gamma_series, scaled_erfc_series},
    exponential::{add_exp_m1, erf, octaves},
    logarithm::ln,
    pair::{over, product, product_sum, sum, times},
    power::long_ln,
    real::{Real, at_most, scale},
    trigonometry::sin,
};
use crate::device;

/// Below this, `Γ(x)` is `1 / x`.
const TINY: f64 = 1e-18;
/// Beyond this on either side, `Γ(x)` overflows or vanishes.
const GAMMA_LIMIT: f64 = 200.0;
/// From here on, four terms of Stirling's series are enough.
const STIRLING_LIMIT: f64 = 40.0;

#[device]
pub fn erfc<T: Real>(x: T) -> T {
    let x = T::to_f64(x);
    if x < 0.5 {
        return T::from_f64(1.0 - erf(x));
    }
    let x = at_most(x, 28.0);
    let (square, square_low) = product(x, x);
    let (n, high, low) = octaves(-square);
    let bell = add_exp_m1(1.0, high, low - square_low);
    let scaled = product_sum(bell, scaled_erfc_series((x - 4.0) / (x + 4.0)), bell);
    let (high, low) = over(scaled, sum(x + x, 1.0));
    T::from_f64(scale(high + low, n))
}

/// `(m, e)` with `Γ(x) = m 2ᵉ`, where `m` is a pair. `Γ(x + 1) = x Γ(x)` leads there from near 2.
#[device]
fn gamma_parts(x: f64) -> ((f64, f64), i32) {
    let whole = x.round_ties_even();
    let (n, t) = (whole as i32, x - whole);
    let (linear, linear_low) = times((GAMMA_SLOPE, GAMMA_SLOPE_LOW), (t, 0.0));
    let (excess, excess_low) = sum(linear, (t * t).mul_add(gamma_series(t), linear_low));
    let (high, low) = sum(1.0, excess);
    let near_two = (high, low + excess_low);

    // A long product starts small, so that it stays in range.
    let shift = if whole.abs() > 100.0 { 400 } else { 0 };
    let mut factors = (f64::two_to(-shift), 0.0);
    for k in n.min(2)..n.max(2) {
        factors = times(factors, sum(k as f64, t));
    }
    if n < 2 { (over(near_two, factors), -shift) } else { (times(near_two, factors), shift) }
}

#[device]
pub fn gamma<T: Real>(x: T) -> T {
    let x = T::to_f64(x);
    T::from_f64(if x.abs() < TINY {
        1.0 / x
    } else if x.is_nan() || x < 0.0 && x == x.floor() {
        f64::NAN
    } else if x < -GAMMA_LIMIT {
        if (0.5 * x).floor() == 0.5 * x.floor() { 0.0 } else { -0.0 }
    } else {
        let ((high, low), exponent) = gamma_parts(x.min(GAMMA_LIMIT));
        (high + low) * f64::two_to(exponent)
    })
}

/// `ln Γ(x)`, for a large `x`.
#[device]
fn stirling(x: f64) -> f64 {
    let (high, low) = long_ln(x);
    let inverse = 1.0 / x;
    let square = inverse * inverse;
    let series = square
        .mul_add(-1.0 / 1680.0, 1.0 / 1260.0)
        .mul_add(square, -1.0 / 360.0)
        .mul_add(square, 1.0 / 12.0);
    let rest = (x - 0.5).mul_add(low, series.mul_add(inverse, LN_ROOT_TAU - 0.5));
    (x - 0.5).mul_add(high - 1.0, rest)
}

#[device]
pub fn ln_gamma<T: Real>(x: T) -> T {
    let x = T::to_f64(x);
    let size = x.abs();
    T::from_f64(if size < TINY {
        -ln(size)
    } else if !x.is_finite() {
        size
    } else if x < 0.0 && x == x.floor() {
        f64::INFINITY
    } else if size < STIRLING_LIMIT {
        let ((high, low), _) = gamma_parts(x);
        let (high, low) = sum(high, low);
        ln(high.abs()) + low / high
    } else if x > 0.0 {
        stirling(x)
    } else {
        // `Γ(x) Γ(-x) = -π / (x sin πx)`.
        ln(PI / (x * sin(PI * (x - x.round_ties_even()))).abs()) - stirling(size)
    })
}
