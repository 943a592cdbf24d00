//! `Wrapping`, `Saturating`, `NonZero` and `Reverse` on a device.

use std::{
    cmp::{Ordering, Reverse},
    num::{NonZero, Saturating, Wrapping},
};

use trilby_macros::standard;

use crate::{
    DeviceType, Int,
    reflect::Question,
    source::{
        Callee, Source,
        lookup::Integer,
        overload::{Found, operators},
        shapes,
    },
    standard::{
        emit,
        folds::{__Product, __Sum},
        part,
    },
    types::{device_type::Constant, ty::Ty, words::Words},
};

/// Implements `DeviceType` for a struct of one field.
macro_rules! transparent {
    ([$($generics:tt)*] $ty:ty: $field:ty, |$this:ident| $get:expr, $new:expr, $overloads:expr) => {
        impl<$($generics)*> DeviceType for $ty {
            fn ty() -> Ty {
                Ty::of_struct::<Self>(vec![("0", <$field>::ty())], &[0]).with_overloads(|| $overloads)
            }

            fn to_constant(&self) -> Constant {
                let $this = self;
                Constant::Parts(vec![$get.to_constant()])
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new($new(*<$field>::restore(words)))
            }
        }
    };
}

macro_rules! arithmetic {
    ($ty:ident: |$a:ident, $b:ident| $($name:ident $update:ident $result:expr,)*; $negated:expr) => {
        transparent!([T: Int] $ty<T>: T, |it| it.0, $ty, {
            let mut all = Found::comparisons::<Self>();
            all.extend([$(Found::of::<Self, operators::$name, Self>(), Found::of::<Self, operators::$update, Self>()),*]);
            all.extend([Found::of::<Self, operators::Neg, ()>(), Found::of::<Self, operators::Not, ()>()]);
            all
        });

        $(
            #[standard]
            impl<T: Int> $name for $ty<T> {
                fn operator(self, other: Self) -> Self { let ($a, $b) = (self.0, other.0); $ty($result) }
            }

            #[standard]
            impl<T: Int> $update for $ty<T> {
                fn update(&mut self, other: Self) { let ($a, $b) = (self.0, other.0); self.0 = $result; }
            }

            #[standard]
            impl<T: Int> $update<T> for $ty<T> {
                fn update(&mut self, $b: T) { let $a = self.0; self.0 = $result; }
            }
        )*

        #[standard]
        impl<T: Int> Neg for $ty<T> {
            fn neg(self) -> Self { let $a = self.0; $ty($negated) }
        }

        #[standard]
        impl<T: Int> Not for $ty<T> {
            fn not(self) -> Self { $ty(!self.0) }
        }
    };
}
arithmetic! {
    Wrapping: |a, b| Add AddAssign a + b, Sub SubAssign a - b, Mul MulAssign a * b, Div DivAssign a.wrapping_div(b),
    Rem RemAssign a.wrapping_rem(b), BitAnd BitAndAssign a & b, BitOr BitOrAssign a | b, BitXor BitXorAssign a ^ b,;
    a.wrapping_neg()
}
arithmetic! {
    Saturating: |a, b| Add AddAssign a.saturating_add(b), Sub SubAssign a.saturating_sub(b),
    Mul MulAssign a.saturating_mul(b), Div DivAssign a.saturating_div(b), Rem RemAssign a % b,
    BitAnd BitAndAssign a & b, BitOr BitOrAssign a | b, BitXor BitXorAssign a ^ b,;
    a.saturating_neg()
}

macro_rules! shifts {
    ($($name:ident $update:ident $op:tt),*) => {$(
        #[standard]
        impl<T: Int> $name<usize> for Wrapping<T> {
            fn operator(self, count: usize) -> Self { Wrapping(self.0 $op count as u32) }
        }

        #[standard]
        impl<T: Int> $update<usize> for Wrapping<T> {
            fn update(&mut self, count: usize) { self.0 = self.0 $op count as u32; }
        }
    )*};
}
shifts!(Shl ShlAssign <<, Shr ShrAssign >>);

macro_rules! folds {
    ($([$($lifetime:lifetime)?] $item:ty),*) => {$(
        #[standard]
        impl<$($lifetime,)? T: Int> __Sum<$item> for Wrapping<T> {
            fn sum<I: Iterator<Item = $item>>(items: I) -> Self { Wrapping(items.fold(T::ZERO, |sum, item| sum + item.0)) }
        }

        #[standard]
        impl<$($lifetime,)? T: Int> __Product<$item> for Wrapping<T> {
            fn product<I: Iterator<Item = $item>>(items: I) -> Self { Wrapping(items.fold(T::ONE, |all, item| all * item.0)) }
        }
    )*};
}
folds!([] Wrapping<T>, ['a] &'a Wrapping<T>);

#[standard(inherent)]
impl<T: Int> __Wrapping<T> for Wrapping<T> {
    fn reverse_bits(self) -> Self {
        Wrapping(self.0.reverse_bits())
    }
}

#[rustfmt::skip]
#[standard(inherent)]
impl<T: Int> __Saturating<T> for Saturating<T> {
    fn count_ones(self) -> u32 { self.0.count_ones() }
    fn count_zeros(self) -> u32 { self.0.count_zeros() }
    fn leading_zeros(self) -> u32 { self.0.leading_zeros() }
    fn trailing_zeros(self) -> u32 { self.0.trailing_zeros() }
    fn rotate_left(self, count: u32) -> Self { Saturating(self.0.rotate_left(count)) }
    fn rotate_right(self, count: u32) -> Self { Saturating(self.0.rotate_right(count)) }
    fn swap_bytes(self) -> Self { Saturating(self.0.swap_bytes()) }
    fn reverse_bits(self) -> Self { Saturating(self.0.reverse_bits()) }
    fn from_be(value: Self) -> Self { value.swap_bytes() }
    fn from_le(value: Self) -> Self { value }
    fn to_be(self) -> Self { self.swap_bytes() }
    fn to_le(self) -> Self { self }
    fn pow(self, exponent: u32) -> Self { Saturating(self.0.saturating_pow(exponent)) }
    #[only(T: Integer<true>)]
    fn abs(self) -> Self { Saturating(self.0.saturating_abs()) }
    #[only(T: Integer<true>)]
    fn signum(self) -> Self { Saturating(self.0.signum()) }
    #[only(T: Integer<true>)]
    fn is_positive(self) -> bool { self.0.is_positive() }
    #[only(T: Integer<true>)]
    fn is_negative(self) -> bool { self.0.is_negative() }
    #[only(T: Integer<false>)]
    fn is_power_of_two(self) -> bool { self.0.is_power_of_two() }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __NonZero: DeviceType + Copy {
    type __Int: Int;
    /// The one of the same size whose integer has a sign if this has none, and none if it has.
    type __Other: __NonZero;

    #[intrinsic(crate::standard::assembled(Self::ty))]
    fn __of(value: Self::__Int) -> Self;
    #[intrinsic(part(0))]
    fn get(self) -> Self::__Int;

    fn new(value: Self::__Int) -> Option<Self> { (value != <Self::__Int>::ZERO).then_some(Self::__of(value)) }
    unsafe fn new_unchecked(value: Self::__Int) -> Self { Self::__of(value) }
    fn leading_zeros(self) -> u32 { self.get().leading_zeros() }
    fn trailing_zeros(self) -> u32 { self.get().trailing_zeros() }
    fn count_ones(self) -> NonZero<u32> { <NonZero<u32>>::__of(self.get().count_ones()) }
    fn checked_mul(self, other: Self) -> Option<Self> { Some(Self::__of(self.get().checked_mul(other.get())?)) }
    fn saturating_mul(self, other: Self) -> Self { Self::__of(self.get().saturating_mul(other.get())) }
    fn checked_pow(self, exponent: u32) -> Option<Self> { Some(Self::__of(self.get().checked_pow(exponent)?)) }
    fn saturating_pow(self, exponent: u32) -> Self { Self::__of(self.get().saturating_pow(exponent)) }
    fn __other(self) -> Self::__Other { <Self::__Other>::__of(self.get().cast()) }

    #[only(Self::__Int: Integer<false>)]
    fn checked_add(self, other: Self::__Int) -> Option<Self> { Some(Self::__of(self.get().checked_add(other)?)) }
    #[only(Self::__Int: Integer<false>)]
    fn saturating_add(self, other: Self::__Int) -> Self { Self::__of(self.get().saturating_add(other)) }
    #[only(Self::__Int: Integer<false>)]
    fn checked_next_power_of_two(self) -> Option<Self> { Self::new(self.get().next_power_of_two()) }
    #[only(Self::__Int: Integer<false>)]
    fn ilog2(self) -> u32 { self.get().ilog2() }
    #[only(Self::__Int: Integer<false>)]
    fn ilog10(self) -> u32 { self.get().ilog10() }
    #[only(Self::__Int: Integer<false>)]
    fn midpoint(self, other: Self) -> Self { Self::__of(self.get().midpoint(other.get())) }
    #[only(Self::__Int: Integer<false>)]
    fn is_power_of_two(self) -> bool { self.get().is_power_of_two() }
    #[only(Self::__Int: Integer<false>)]
    fn isqrt(self) -> Self { Self::__of(self.get().isqrt()) }
    #[only(Self::__Int: Integer<false>)]
    fn div_ceil(self, other: Self) -> Self { Self::__of(self.get().div_ceil(other.get())) }
    #[only(Self::__Int: Integer<false>)]
    fn cast_signed(self) -> Self::__Other { self.__other() }

    #[only(Self::__Int: Integer<true>)]
    fn abs(self) -> Self { Self::__of(self.get().abs()) }
    #[only(Self::__Int: Integer<true>)]
    fn checked_abs(self) -> Option<Self> { Some(Self::__of(self.get().checked_abs()?)) }
    #[only(Self::__Int: Integer<true>)]
    fn overflowing_abs(self) -> (Self, bool) { (self.abs(), self.get().overflowing_abs().1) }
    #[only(Self::__Int: Integer<true>)]
    fn saturating_abs(self) -> Self { Self::__of(self.get().saturating_abs()) }
    #[only(Self::__Int: Integer<true>)]
    fn wrapping_abs(self) -> Self { self.abs() }
    #[only(Self::__Int: Integer<true>)]
    fn unsigned_abs(self) -> Self::__Other { self.abs().__other() }
    #[only(Self::__Int: Integer<true>)]
    fn is_positive(self) -> bool { self.get().is_positive() }
    #[only(Self::__Int: Integer<true>)]
    fn is_negative(self) -> bool { self.get().is_negative() }
    #[only(Self::__Int: Integer<true>)]
    fn checked_neg(self) -> Option<Self> { Some(Self::__of(self.get().checked_neg()?)) }
    #[only(Self::__Int: Integer<true>)]
    fn overflowing_neg(self) -> (Self, bool) { (self.wrapping_neg(), self.get().overflowing_neg().1) }
    #[only(Self::__Int: Integer<true>)]
    fn saturating_neg(self) -> Self { Self::__of(self.get().saturating_neg()) }
    #[only(Self::__Int: Integer<true>)]
    fn wrapping_neg(self) -> Self { Self::__of(self.get().wrapping_neg()) }
    #[only(Self::__Int: Integer<true>)]
    fn cast_unsigned(self) -> Self::__Other { self.__other() }
}

macro_rules! non_zero {
    ($($unsigned:ident $signed:ident),*) => {$(
        non_zero!(@one $unsigned $signed);
        non_zero!(@one $signed $unsigned);

        #[standard]
        impl Div<NonZero<$unsigned>> for $unsigned {
            fn div(self, divisor: NonZero<$unsigned>) -> Self { self / divisor.get() }
        }

        #[standard]
        impl Rem<NonZero<$unsigned>> for $unsigned {
            fn rem(self, divisor: NonZero<$unsigned>) -> Self { self % divisor.get() }
        }

        #[standard]
        impl DivAssign<NonZero<$unsigned>> for $unsigned {
            fn div_assign(&mut self, divisor: NonZero<$unsigned>) { *self /= divisor.get(); }
        }

        #[standard]
        impl RemAssign<NonZero<$unsigned>> for $unsigned {
            fn rem_assign(&mut self, divisor: NonZero<$unsigned>) { *self %= divisor.get(); }
        }

        #[standard]
        impl Neg for NonZero<$signed> {
            fn neg(self) -> Self { self.wrapping_neg() }
        }
    )*};
    (@one $int:ident $other:ident) => {
        // Group memory can hold a zero.
        transparent!([] NonZero<$int>: $int, |it| it.get(), |n| Self::new(n).unwrap_or(Self::MAX), Found::comparisons::<Self>());

        impl __NonZero for NonZero<$int> {
            type __Int = $int;
            type __Other = NonZero<$other>;
        }

        #[standard]
        impl From<NonZero<$int>> for $int {
            fn from(value: NonZero<$int>) -> Self { value.get() }
        }

        #[standard]
        impl BitOr<NonZero<$int>> for $int {
            fn bitor(self, other: NonZero<$int>) -> NonZero<$int> { <NonZero<$int>>::__of(self | other.get()) }
        }

        non_zero!(@or NonZero<$int>, NonZero<$int>, |other| other.get());
        non_zero!(@or NonZero<$int>, $int, |other| other);
    };
    (@or $ty:ty, $right:ty, |$other:ident| $bits:expr) => {
        #[standard]
        impl BitOr<$right> for $ty {
            fn bitor(self, $other: $right) -> Self { Self::__of(self.get() | $bits) }
        }

        #[standard]
        impl BitOrAssign<$right> for $ty {
            fn bitor_assign(&mut self, $other: $right) { *self = Self::__of((*self).get() | $bits); }
        }
    };
}
non_zero!(u8 i8, u16 i16, u32 i32, u64 i64, u128 i128, usize isize);

transparent!([T: DeviceType] Reverse<T>: T, |it| it.0, Reverse, vec![
    Found::equality::<Self>(),
    Found::new::<operators::PartialOrd, Self>(Callee::of(|| reversed::<T, Option<Ordering>>(Question::Order)), Vec::new),
    Found::new::<operators::Ord, Self>(Callee::of(|| reversed::<T, Ordering>(Question::TotalOrder)), Vec::new),
]);

/// The comparison of two `Reverse<T>` that gives an `R`.
fn reversed<T, R>(question: Question) -> Source {
    let swapped = emit(move |e, arguments| {
        e.derived(question, &[arguments[1].clone(), arguments[0].clone()])
    });
    Source::emitted(shapes![&Reverse<T>, &Reverse<T>, R], swapped)
}
