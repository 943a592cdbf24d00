//! Arithmetic between an integer with a sign and one without.

use trilby_macros::standard;

use crate::Int;

#[rustfmt::skip]
#[standard(integers)]
pub trait __MixedInt: Int {
    fn cast_signed(self) -> Self::__Signed { self.cast() }
    fn cast_unsigned(self) -> Self::__Unsigned { self.cast() }

    fn checked_signed_diff(self, other: Self) -> Option<Self::__Signed> {
        let difference = (self - other).cast_signed();
        ((self < other) == difference.is_negative()).then_some(difference)
    }

    // `other` has the bits of the other kind of integer. If its top bit is set, it is off by 2ⁿ, and so is the overflow.
    fn __add(self, other: Self) -> (Self, bool) {
        (self + other, self.overflowing_add(other).1 != other.cast_signed().is_negative())
    }

    fn __sub(self, other: Self) -> (Self, bool) {
        (self - other, self.overflowing_sub(other).1 != other.cast_signed().is_negative())
    }

    fn overflowing_add_signed(self, other: Self::__Signed) -> (Self, bool) { self.__add(other.cast()) }
    fn wrapping_add_signed(self, other: Self::__Signed) -> Self { self.__add(other.cast()).0 }
    fn checked_add_signed(self, other: Self::__Signed) -> Option<Self> { Self::__exact(self.__add(other.cast())) }
    fn saturating_add_signed(self, other: Self::__Signed) -> Self { Self::__limited(self.__add(other.cast()), other.is_negative()) }
    fn strict_add_signed(self, other: Self::__Signed) -> Self { self.checked_add_signed(other).expect("attempt to add with overflow") }

    fn overflowing_sub_signed(self, other: Self::__Signed) -> (Self, bool) { self.__sub(other.cast()) }
    fn wrapping_sub_signed(self, other: Self::__Signed) -> Self { self.__sub(other.cast()).0 }
    fn checked_sub_signed(self, other: Self::__Signed) -> Option<Self> { Self::__exact(self.__sub(other.cast())) }
    fn saturating_sub_signed(self, other: Self::__Signed) -> Self { Self::__limited(self.__sub(other.cast()), other.is_positive()) }
    fn strict_sub_signed(self, other: Self::__Signed) -> Self { self.checked_sub_signed(other).expect("attempt to subtract with overflow") }

    fn overflowing_add_unsigned(self, other: Self::__Unsigned) -> (Self, bool) { self.__add(other.cast()) }
    fn wrapping_add_unsigned(self, other: Self::__Unsigned) -> Self { self.__add(other.cast()).0 }
    fn checked_add_unsigned(self, other: Self::__Unsigned) -> Option<Self> { Self::__exact(self.__add(other.cast())) }
    fn saturating_add_unsigned(self, other: Self::__Unsigned) -> Self { Self::__limited(self.__add(other.cast()), false) }
    fn strict_add_unsigned(self, other: Self::__Unsigned) -> Self { self.checked_add_unsigned(other).expect("attempt to add with overflow") }

    fn overflowing_sub_unsigned(self, other: Self::__Unsigned) -> (Self, bool) { self.__sub(other.cast()) }
    fn wrapping_sub_unsigned(self, other: Self::__Unsigned) -> Self { self.__sub(other.cast()).0 }
    fn checked_sub_unsigned(self, other: Self::__Unsigned) -> Option<Self> { Self::__exact(self.__sub(other.cast())) }
    fn saturating_sub_unsigned(self, other: Self::__Unsigned) -> Self { Self::__limited(self.__sub(other.cast()), true) }
    fn strict_sub_unsigned(self, other: Self::__Unsigned) -> Self { self.checked_sub_unsigned(other).expect("attempt to subtract with overflow") }
}

impl<T: Int> __MixedInt for T {}
