//! The constants and minimax polynomials that `scripts/coefficients.py` derives for each width.

#![allow(clippy::approx_constant, reason = "the script prints the parts of each constant together")]

mod double;
mod single;

pub use double::{
    GAMMA_SLOPE, GAMMA_SLOPE_LOW, LN_ROOT_TAU, TWO_OVER_PI_WORDS, atanh_series, gamma_series,
    scaled_erfc_series,
};
pub use single::{log2_series, power_series};

use crate::{Float, device};

/// A `_LOW` constant is what rounding took from the one before it. Each function is the `p` of
/// the formula that it states.
#[device]
pub trait Coefficients: Float {
    const LN_2: Self;
    const LN_2_LOW: Self;
    const LOG2_E: Self;
    const LOG2_E_LOW: Self;
    const LOG10_E: Self;
    const LOG10_E_LOW: Self;
    /// Short enough that its product with any exponent is exact.
    const LOG10_2: Self;
    const LOG10_2_LOW: Self;
    const HALF_PI: Self;
    const HALF_PI_LOW: Self;
    const HALF_PI_LOWEST: Self;
    const TWO_OVER_PI: Self;
    const THIRD: Self;
    const THIRD_LOW: Self;
    const CBRT_HALF: Self;
    const CBRT_QUARTER: Self;

    /// `exp(x) = 1 + x + x² p(x)`.
    fn exp_series(x: Self) -> Self;
    /// `exp(x) - 1 = x + x² p(x)`.
    fn exp_m1_series(x: Self) -> Self;
    /// `2ˣ = 1 + x p(x)`.
    fn exp2_series(x: Self) -> Self;
    /// `sinh(s) = s + s³ p(s²)`.
    fn sinh_series(x: Self) -> Self;
    /// `cosh(s) = 1 + s² p(s²)`.
    fn cosh_series(x: Self) -> Self;
    /// `tanh(s) = s + s³ p(s²)`.
    fn tanh_series(x: Self) -> Self;
    /// `ln(1 + x) = x - x²/2 + x³ p(x)`.
    fn ln_series(x: Self) -> Self;
    /// `1 / cbrt(1 + x) = p(x)`, to a little over half the precision.
    fn cbrt_series(x: Self) -> Self;
    /// `sin(s) = s + s³ p(s²)`.
    fn sin_series(x: Self) -> Self;
    /// `cos(s) = 1 - s²/2 + s⁴ p(s²)`.
    fn cos_series(x: Self) -> Self;
    /// `tan(s) = s + s³ p(s²)`.
    fn tan_series(x: Self) -> Self;
    /// `asin(s) = s + s³ p(s²)`.
    fn asin_series(x: Self) -> Self;
    /// `atan(s) = s + s³ p(s²)`.
    fn atan_series(x: Self) -> Self;
    /// `erf(s) = s + s p(s²)`.
    fn erf_series(x: Self) -> Self;
    /// `log2(1 - erf(1 + x)) = p(x)`.
    fn erfc_series(x: Self) -> Self;
}
