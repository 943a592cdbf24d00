//! The methods of the integers. One generic body serves all twelve types, and the copy compiles only
//! where the original has the method.

mod bytes;
mod mixed;
mod roots;
mod strict;

pub use bytes::__IntBytes;
pub use mixed::__MixedInt;
pub use roots::__IntRoots;
pub use strict::__StrictInt;
use trilby_ir::{BinaryOp, UnaryOp};
use trilby_macros::standard;

use super::{binary, unary};
use crate::Int;

#[standard(integers)]
pub trait __Int: Int {
    const __SIGNED: bool = Self::SCALAR.is_signed();

    #[intrinsic(binary(BinaryOp::Add))]
    fn wrapping_add(self, other: Self) -> Self;
    #[intrinsic(binary(BinaryOp::Sub))]
    fn wrapping_sub(self, other: Self) -> Self;
    #[intrinsic(binary(BinaryOp::Mul))]
    fn wrapping_mul(self, other: Self) -> Self;
    #[intrinsic(binary(BinaryOp::Shl))]
    fn wrapping_shl(self, count: u32) -> Self;
    #[intrinsic(binary(BinaryOp::Shr))]
    fn wrapping_shr(self, count: u32) -> Self;
    #[intrinsic(unary::<Self>(UnaryOp::Neg))]
    fn wrapping_neg(self) -> Self;
    #[intrinsic(unary::<u32>(UnaryOp::CountOnes))]
    fn count_ones(self) -> u32;
    #[intrinsic(unary::<u32>(UnaryOp::LeadingZeros))]
    fn leading_zeros(self) -> u32;
    #[intrinsic(unary::<u32>(UnaryOp::TrailingZeros))]
    fn trailing_zeros(self) -> u32;
    #[intrinsic(unary::<Self>(UnaryOp::ReverseBits))]
    fn reverse_bits(self) -> Self;

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }
    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }
    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }
    fn rotate_right(self, count: u32) -> Self {
        self.rotate_left(count.wrapping_neg())
    }

    fn rotate_left(self, count: u32) -> Self {
        let bits: Self::__Unsigned = self.cast();
        (bits << count | bits >> count.wrapping_neg()).cast()
    }

    fn swap_bytes(self) -> Self {
        let mut swapped = Self::ZERO;
        for byte in 0..Self::BITS / 8 {
            swapped = swapped << 8 | (self >> (8 * byte)).cast::<u8>().cast();
        }
        swapped
    }

    fn is_negative(self) -> bool {
        self < Self::ZERO
    }
    fn is_positive(self) -> bool {
        self > Self::ZERO
    }
    fn signum(self) -> Self {
        self.min(Self::ONE).max(!Self::ZERO)
    }
    fn abs(self) -> Self {
        self.max(self.wrapping_neg())
    }
    fn wrapping_abs(self) -> Self {
        self.abs()
    }
    fn unsigned_abs(self) -> Self::__Unsigned {
        self.abs().cast()
    }
    fn abs_diff(self, other: Self) -> Self::__Unsigned {
        (self.max(other) - self.min(other)).cast()
    }
    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    fn next_power_of_two(self) -> Self {
        if self <= Self::ONE {
            Self::ONE
        } else {
            (Self::MAX >> (self - Self::ONE).leading_zeros()) + Self::ONE
        }
    }

    fn overflowing_add(self, other: Self) -> (Self, bool) {
        (self + other, (self + other < self) != other.is_negative())
    }

    fn overflowing_sub(self, other: Self) -> (Self, bool) {
        (self - other, (self - other > self) != other.is_negative())
    }

    fn overflowing_mul(self, other: Self) -> (Self, bool) {
        let product = self * other;
        let overflows = if const { Self::BITS <= 32 } {
            self.cast::<i64>() * other.cast::<i64>() != product.cast::<i64>()
        } else if const { Self::BITS == 64 } {
            self.cast::<i128>() * other.cast::<i128>() != product.cast::<i128>()
        } else {
            other != Self::ZERO && product.checked_div(other) != Some(self)
        };
        (product, overflows)
    }

    fn overflowing_neg(self) -> (Self, bool) {
        Self::ZERO.overflowing_sub(self)
    }
    fn overflowing_shl(self, count: u32) -> (Self, bool) {
        (self << count, count >= Self::BITS)
    }
    fn overflowing_shr(self, count: u32) -> (Self, bool) {
        (self >> count, count >= Self::BITS)
    }

    fn overflowing_div(self, divisor: Self) -> (Self, bool) {
        let overflows = Self::__SIGNED & (self == Self::MIN) & (divisor == !Self::ZERO);
        (self / if overflows { Self::ONE } else { divisor }, overflows)
    }

    fn overflowing_rem(self, divisor: Self) -> (Self, bool) {
        let (quotient, overflows) = self.overflowing_div(divisor);
        (self - quotient * divisor, overflows)
    }

    fn overflowing_pow(self, mut exponent: u32) -> (Self, bool) {
        let (mut base, mut power, mut overflows) = (self, Self::ONE, false);
        loop {
            if exponent & 1 == 1 {
                let (product, now) = power.overflowing_mul(base);
                (power, overflows) = (product, overflows | now);
            }
            exponent >>= 1;
            if exponent == 0 {
                return (power, overflows);
            }
            let (square, now) = base.overflowing_mul(base);
            (base, overflows) = (square, overflows | now);
        }
    }

    fn wrapping_div(self, divisor: Self) -> Self {
        self.overflowing_div(divisor).0
    }
    fn wrapping_rem(self, divisor: Self) -> Self {
        self.overflowing_rem(divisor).0
    }
    fn wrapping_pow(self, exponent: u32) -> Self {
        self.overflowing_pow(exponent).0
    }
    fn pow(self, exponent: u32) -> Self {
        self.overflowing_pow(exponent).0
    }

    fn __exact((value, overflows): (Self, bool)) -> Option<Self> {
        (!overflows).then_some(value)
    }
    fn checked_add(self, other: Self) -> Option<Self> {
        Self::__exact(self.overflowing_add(other))
    }
    fn checked_sub(self, other: Self) -> Option<Self> {
        Self::__exact(self.overflowing_sub(other))
    }
    fn checked_mul(self, other: Self) -> Option<Self> {
        Self::__exact(self.overflowing_mul(other))
    }
    fn checked_neg(self) -> Option<Self> {
        Self::__exact(self.overflowing_neg())
    }
    fn checked_shl(self, count: u32) -> Option<Self> {
        Self::__exact(self.overflowing_shl(count))
    }
    fn checked_shr(self, count: u32) -> Option<Self> {
        Self::__exact(self.overflowing_shr(count))
    }
    fn checked_pow(self, exponent: u32) -> Option<Self> {
        Self::__exact(self.overflowing_pow(exponent))
    }
    fn checked_abs(self) -> Option<Self> {
        Self::__exact((self.abs(), self == Self::MIN))
    }

    fn checked_div(self, divisor: Self) -> Option<Self> {
        if divisor == Self::ZERO { None } else { Self::__exact(self.overflowing_div(divisor)) }
    }

    fn checked_rem(self, divisor: Self) -> Option<Self> {
        if divisor == Self::ZERO { None } else { Self::__exact(self.overflowing_rem(divisor)) }
    }

    fn __limited((value, overflows): (Self, bool), downwards: bool) -> Self {
        if !overflows {
            value
        } else if downwards {
            Self::MIN
        } else {
            Self::MAX
        }
    }

    fn saturating_add(self, other: Self) -> Self {
        Self::__limited(self.overflowing_add(other), other.is_negative())
    }
    fn saturating_sub(self, other: Self) -> Self {
        if const { Self::__SIGNED } {
            Self::__limited(self.overflowing_sub(other), other.is_positive())
        } else {
            self.max(other) - other
        }
    }
    fn saturating_div(self, divisor: Self) -> Self {
        Self::__limited(self.overflowing_div(divisor), false)
    }
    fn saturating_neg(self) -> Self {
        Self::ZERO.saturating_sub(self)
    }
    fn saturating_abs(self) -> Self {
        self.max(self.saturating_neg())
    }

    fn saturating_mul(self, other: Self) -> Self {
        Self::__limited(self.overflowing_mul(other), self.is_negative() != other.is_negative())
    }

    fn saturating_pow(self, exponent: u32) -> Self {
        Self::__limited(self.overflowing_pow(exponent), self.is_negative() & (exponent & 1 == 1))
    }

    fn rem_euclid(self, divisor: Self) -> Self {
        let rest = self % divisor;
        if rest.is_negative() { rest + divisor.abs() } else { rest }
    }

    fn div_euclid(self, divisor: Self) -> Self {
        if (self % divisor).is_negative() {
            self / divisor - divisor.signum()
        } else {
            self / divisor
        }
    }

    fn overflowing_div_euclid(self, divisor: Self) -> (Self, bool) {
        let overflows = self.overflowing_div(divisor).1;
        (self.div_euclid(if overflows { Self::ONE } else { divisor }), overflows)
    }

    fn overflowing_rem_euclid(self, divisor: Self) -> (Self, bool) {
        let overflows = self.overflowing_div(divisor).1;
        (self.rem_euclid(if overflows { Self::ONE } else { divisor }), overflows)
    }

    fn wrapping_div_euclid(self, divisor: Self) -> Self {
        self.overflowing_div_euclid(divisor).0
    }
    fn wrapping_rem_euclid(self, divisor: Self) -> Self {
        self.overflowing_rem_euclid(divisor).0
    }
    fn checked_div_euclid(self, divisor: Self) -> Option<Self> {
        self.checked_div(divisor).map(|_| self.div_euclid(divisor))
    }
    fn checked_rem_euclid(self, divisor: Self) -> Option<Self> {
        self.checked_div(divisor).map(|_| self.rem_euclid(divisor))
    }

    fn checked_next_multiple_of(self, divisor: Self) -> Option<Self> {
        let rest = self.checked_rem(divisor)?;
        if rest == Self::ZERO { Some(self) } else { self.checked_add(divisor - rest) }
    }

    fn checked_next_power_of_two(self) -> Option<Self> {
        let power = self.next_power_of_two();
        (power != Self::ZERO).then_some(power)
    }

    fn overflowing_abs(self) -> (Self, bool) {
        (self.abs(), self == Self::MIN)
    }
    fn unbounded_shl(self, count: u32) -> Self {
        if count < Self::BITS { self << count } else { Self::ZERO }
    }
    fn unbounded_shr(self, count: u32) -> Self {
        if count < Self::BITS { self >> count } else { self >> (Self::BITS - 1) >> 1 }
    }

    fn midpoint(self, other: Self) -> Self {
        let below = (self & other) + ((self ^ other) >> 1);
        if below.is_negative() { below + ((self ^ other) & Self::ONE) } else { below }
    }

    fn carrying_add(self, other: Self, carry: bool) -> (Self, bool) {
        let (sum, first) = self.overflowing_add(other);
        let (sum, second) = sum.overflowing_add((carry as u8).cast());
        (sum, first | second)
    }

    fn borrowing_sub(self, other: Self, borrow: bool) -> (Self, bool) {
        let (rest, first) = self.overflowing_sub(other);
        let (rest, second) = rest.overflowing_sub((borrow as u8).cast());
        (rest, first | second)
    }

    fn carrying_mul(self, other: Self, carry: Self) -> (Self, Self) {
        self.carrying_mul_add(other, carry, Self::ZERO)
    }

    fn carrying_mul_add(self, other: Self, carry: Self, addend: Self) -> (Self, Self) {
        let high = if const { Self::BITS <= 32 } {
            ((self.cast::<u64>() * other.cast::<u64>()) >> Self::BITS).cast()
        } else if const { Self::BITS == 64 } {
            ((self.cast::<u128>() * other.cast::<u128>()) >> 64).cast()
        } else {
            let (half, mask) = (Self::BITS / 2, Self::MAX >> (Self::BITS / 2));
            let (a, b, c, d) = (self >> half, self & mask, other >> half, other & mask);
            let middle = a * d + ((b * d) >> half);
            a * c + (middle >> half) + ((b * c + (middle & mask)) >> half)
        };
        let (low, first) = (self * other).overflowing_add(carry);
        let (low, second) = low.overflowing_add(addend);
        (low, high + (first as u8 + second as u8).cast())
    }

    fn div_ceil(self, divisor: Self) -> Self {
        self / divisor + (self % divisor).min(Self::ONE)
    }
    fn next_multiple_of(self, divisor: Self) -> Self {
        self.div_ceil(divisor) * divisor
    }

    fn is_multiple_of(self, divisor: Self) -> bool {
        (if divisor == Self::ZERO { self } else { self % divisor }) == Self::ZERO
    }
}

impl<T: Int> __Int for T {}
