//! Sine, cosine and tangent, as polynomials in an angle's distance from a multiple of π/2.

use super::{
    coefficients::{Coefficients, TWO_OVER_PI_WORDS},
    pair::{product, sum, times},
    real::{Real, nearest},
};
use crate::device;

/// `(n, high, low)` with `a = n π/2 + high + low` modulo 2π, for `a` not negative.
#[device]
fn quadrants<T: Real>(a: T) -> (i32, T, T) {
    if (a > T::ANGLE_LIMIT) & (a < T::INFINITY) {
        let (n, high, low) = huge_quadrants(T::to_f64(a));
        let head = T::from_f64(high);
        return (n, head, T::from_f64(high - T::to_f64(head) + low));
    }
    let (whole, n) = nearest(a, T::TWO_OVER_PI);
    let (second, second_low) = product(whole, -T::HALF_PI_LOW);
    let (high, low) = sum(whole.mul_add(-T::HALF_PI, a), second);
    (n, high, whole.mul_add(-T::HALF_PI_LOWEST, low + second_low))
}

/// The 64 bits of `TWO_OVER_PI_WORDS` that follow the first `skipped`.
#[device]
fn window(skipped: u32) -> u128 {
    let (word, shift) = ((skipped >> 6) as usize, skipped & 63);
    let next = TWO_OVER_PI_WORDS[word + 1] >> 1 >> (63 - shift);
    (TWO_OVER_PI_WORDS[word] << shift | next) as u128
}

/// Payne and Hanek's reduction, for a finite `a` of at least one. It multiplies the significand by
/// 192 bits of 2/π: those before them add whole turns, and those after them too little to matter.
#[device]
fn huge_quadrants(a: f64) -> (i32, f64, f64) {
    let significand = (a.to_bits() & ((1 << 52) - 1) | 1 << 52) as u128;
    // The last place of `a` is 2^(field - 1075), and the window opens on the bit that turns it to 2.
    let skipped = (a.to_bits() >> 52) as u32 - (1075 - 62);
    let turns = ((significand * window(skipped)) << 64)
        .wrapping_add(significand * window(skipped + 64))
        .wrapping_add((significand * window(skipped + 128)) >> 64);
    let n = (turns.wrapping_add(1 << 125) >> 126) as i32;
    let fraction = (turns << 2) as i128;

    let zeros = fraction.unsigned_abs().leading_zeros() & 127;
    let bits = fraction.unsigned_abs() << zeros;
    let unit = f64::two_to(-53 - zeros as i32) * if fraction < 0 { -1.0 } else { 1.0 };
    let high = (bits >> 75) as i64 as f64 * unit;
    let low = (bits << 53 >> 75) as i64 as f64 * unit * f64::two_to(-53);
    let (high, low) = times((high, low), (f64::HALF_PI, f64::HALF_PI_LOW));
    let (high, low) = sum(high, low);
    (n, high, low)
}

/// `sin(n π/2 + high + low)`.
#[device]
fn wave<T: Real>(n: i32, high: T, low: T) -> T {
    let square = high * high;
    let sine = high + (square * high).mul_add(T::sin_series(square), low);
    let cosine = T::cos_series(square).mul_add(square, -T::HALF).mul_add(square, T::ONE);
    let value = if n & 1 == 0 { sine } else { cosine };
    if n & 2 == 0 { value } else { -value }
}

#[device]
pub fn sin<T: Real>(x: T) -> T {
    let (n, high, low) = quadrants(x.abs());
    wave(n, high, low) * T::ONE.copysign(x)
}

#[device]
pub fn cos<T: Real>(x: T) -> T {
    let (n, high, low) = quadrants(x.abs());
    wave(n.wrapping_add(1), high, low)
}

#[device]
pub fn tan<T: Real>(x: T) -> T {
    let (n, high, low) = quadrants(x.abs());
    let square = high * high;
    let tail = (square * high).mul_add(T::tan_series(square), low.mul_add(square, low));
    let (tangent, tangent_low) = sum(high, tail);
    // A Newton step brings the low part into the reciprocal.
    let inverse = -T::ONE / tangent;
    let residue = inverse.mul_add(tangent_low, inverse.mul_add(tangent, T::ONE));
    let value = if n & 1 == 0 { tangent } else { inverse.mul_add(residue, inverse) };
    value * T::ONE.copysign(x)
}
