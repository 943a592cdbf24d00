//! Arithmetic whose overflow is a fault, or that the caller vouches for.

use trilby_macros::standard;

use crate::Int;

#[rustfmt::skip]
#[standard(integers)]
pub trait __StrictInt: Int {
    fn strict_add(self, other: Self) -> Self { self.checked_add(other).expect("attempt to add with overflow") }
    fn strict_sub(self, other: Self) -> Self { self.checked_sub(other).expect("attempt to subtract with overflow") }
    fn strict_mul(self, other: Self) -> Self { self.checked_mul(other).expect("attempt to multiply with overflow") }
    fn strict_pow(self, other: u32) -> Self { self.checked_pow(other).expect("attempt to multiply with overflow") }
    fn strict_shl(self, other: u32) -> Self { self.checked_shl(other).expect("attempt to shift left with overflow") }
    fn strict_shr(self, other: u32) -> Self { self.checked_shr(other).expect("attempt to shift right with overflow") }
    fn strict_neg(self) -> Self { self.checked_neg().expect("attempt to negate with overflow") }
    fn strict_abs(self) -> Self { self.checked_abs().expect("attempt to negate with overflow") }
    fn strict_div(self, divisor: Self) -> Self { self / divisor }
    fn strict_rem(self, divisor: Self) -> Self { self % divisor }
    fn strict_div_euclid(self, divisor: Self) -> Self { self.div_euclid(divisor) }
    fn strict_rem_euclid(self, divisor: Self) -> Self { self.rem_euclid(divisor) }

    unsafe fn unchecked_add(self, other: Self) -> Self { self + other }
    unsafe fn unchecked_sub(self, other: Self) -> Self { self - other }
    unsafe fn unchecked_mul(self, other: Self) -> Self { self * other }
    unsafe fn unchecked_shl(self, other: u32) -> Self { self << other }
    unsafe fn unchecked_shr(self, other: u32) -> Self { self >> other }
    unsafe fn unchecked_neg(self) -> Self { self.wrapping_neg() }
}

impl<T: Int> __StrictInt for T {}
