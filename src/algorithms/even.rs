//! Bins of equal width, with exact edges.
//!
//! Float arithmetic finds the edge that is nearest to a sample, and on which side of it that lies. Only
//! where rounding errors leave the side in doubt do integers decide.

use super::Binning;
use crate::{prelude::*, reinterpret};

/// Cuts the floats from `low` up to but not including `high` into bins of equal width.
///
/// The bin of `x` is `(x - low) * bins / (high - low)`, computed without any error and rounded down. So a
/// sample on an edge is in the bin above it.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Even<T> {
    /// Where the first bin begins.
    pub low: T,
    /// Where the last bin ends.
    pub high: T,
}

#[device]
impl<T: Float> Binning<T> for Even<T> {
    fn bin(self, value: T, bins: usize) -> usize {
        let (count, width) = (bins.cast::<T>(), self.high - self.low);
        let (step, scale) = (width / count, count / width);
        // Otherwise there are too many bins, or they are too narrow or too wide, to bound the errors.
        let is_bounded = (count * T::EPSILON <= 0.125.cast())
            & (step * T::EPSILON >= T::MIN_POSITIVE)
            & (scale >= T::MIN_POSITIVE);
        let has_exact_step =
            self.is_offset(self.high, width) & (step.mul_add(count, -width) == T::ZERO);

        // From this power of two on, floats are whole numbers and their bits count up. Outside the range,
        // `edge` or the bin below it comes out as `bins` or more.
        let (offset, whole) = (value - self.low, T::ONE / T::EPSILON);
        let rounded = offset.mul_add(scale, whole);
        let edge = reinterpret::<T, u64>(rounded).wrapping_sub(reinterpret(whole)) as usize;
        let past_edge = (whole - rounded).mul_add(step, offset);
        // The roundings of `offset`, `width` and `step` come to five half epsilons of `offset` at most.
        let doubt = offset * (T::EPSILON * 4.cast());

        if is_bounded
            && (past_edge.abs() >= doubt || has_exact_step && self.is_offset(value, offset))
        {
            edge.wrapping_sub((past_edge < T::ZERO) as usize)
        } else if self.low <= value && value < self.high && bins > 0 {
            let (first, last) = if is_bounded { (edge.saturating_sub(1), edge) } else { (0, bins) };
            self.search(value, first, last.min(bins - 1), bins)
        } else {
            usize::MAX
        }
    }
}

#[device]
impl<T: Float> Even<T> {
    /// Whether `offset`, which is `value - low`, was not rounded. One of these two operations never is.
    fn is_offset(self, value: T, offset: T) -> bool {
        (value - offset == self.low) & (self.low + offset == value)
    }

    /// The bin of `value`, which is from `first` to `last`.
    fn search(self, value: T, mut first: usize, mut last: usize, bins: usize) -> usize {
        while first < last {
            let middle = last - (last - first) / 2;
            // The edge is the mean of the two ends with these weights.
            let reaches = is_sum_nonnegative(
                Term::product(value, bins),
                Term::product(-self.low, bins - middle),
                Term::product(-self.high, middle),
            );
            (first, last) = if reaches { (middle, last) } else { (first, middle - 1) };
        }
        first
    }
}

/// A multiple of a power of two. The powers of all terms have the same bias.
#[derive(Clone, Copy, DeviceType)]
struct Term {
    multiple: i128,
    power: u32,
}

#[device]
impl Term {
    /// An infinity counts as a number so large that no multiple of a finite one comes near it.
    fn product<T: Float>(number: T, count: usize) -> Self {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        const INFINITE: u32 = 0x7ff;
        let bits = number.cast::<f64>().to_bits();
        let exponent = (bits >> FRACTION_BITS) as u32 & INFINITE;
        let significand =
            (bits % (1 << FRACTION_BITS)) | (((exponent > 0) as u64) << FRACTION_BITS);
        let size = (significand as u128 * count as u128) as i128;
        Self {
            multiple: if number < T::ZERO { -size } else { size },
            power: if exponent == INFINITE { 2 * INFINITE } else { exponent.max(1) },
        }
    }

    /// The sum with a term of no lower power, rounded down to a multiple of that.
    fn add_to(self, other: Self) -> Self {
        let shifted = self.multiple >> (other.power - self.power).min(i128::BITS - 1);
        Self { multiple: other.multiple + shifted, power: other.power }
    }

    fn in_order(self, other: Self) -> (Self, Self) {
        if self.power <= other.power { (self, other) } else { (other, self) }
    }
}

/// Whether the exact sum is at least zero, which rounding down does not change.
#[device]
fn is_sum_nonnegative(a: Term, b: Term, c: Term) -> bool {
    let (a, b) = a.in_order(b);
    let (b, c) = b.in_order(c);
    let (a, b) = a.in_order(b);
    a.add_to(b).add_to(c).multiple >= 0
}
