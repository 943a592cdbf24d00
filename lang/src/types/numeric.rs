//! The bounds with which generic device code does arithmetic.

use std::{
    fmt::{Debug, Display, LowerExp},
    ops::*,
};

use trilby_ir::{Bits, Scalar, eval};

use crate::{
    DeviceType,
    source::{
        Describe, Source,
        lookup::{Inherent, Owned, Unnamed, Unsettled},
        overload::Concrete,
        shapes,
        witness::Sibling,
    },
    standard::{Sealed, cast, inherent::__Elementary},
    types::device_type::Constant,
};

/// A primitive integer or float, `f16` or `bf16`.
pub trait Number:
    Sealed
    + DeviceType
    + bytemuck::Pod
    + Debug
    + Display
    + LowerExp
    + Default
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + std::iter::Sum
    + std::iter::Product
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;

    /// `self as T`. A half goes through `f32`, either way.
    fn cast<T: Number>(self) -> T {
        let Constant::Scalar(bits) = self.__widened().to_constant() else {
            unreachable!("a number is a scalar")
        };
        let bits: Bits = eval::cast(Self::SCALAR, T::SCALAR, bits);
        T::__rounded(bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T::__Wide>()]))
    }

    trilby_macros::bound_mark!(cast);

    #[doc(hidden)]
    fn cast_needs_device_attribute<T: Number>(self) -> Sibling<impl Describe, T, Self> {
        Sibling::new(|| Source::emitted(shapes![Self, T], cast::<T>()))
    }
}

/// Declares a trait's methods, and a macro that implements them with the type's own.
macro_rules! forwarding {
    (
        $(#[$doc:meta])*
        pub trait $name:ident: [$($bounds:tt)*] for [$($ty:ty)*] $(and [$($half:ty)*])? {
            $(const $constant:ident: $constant_ty:ty;)*
            methods $methods:tt
        }
    ) => {
        $(#[$doc])*
        pub trait $name: $($bounds)* {
            $(#[doc = concat!("The type's own `", stringify!($constant), "`.")] const $constant: $constant_ty;)*
            forwarding!(@declare $methods);

            #[doc(hidden)]
            fn number_needs_a_known_type(self) {}
        }
        forwarding!(@rows $name $methods);
        forwarding!(@each $name [$($ty)*] {$($constant: $constant_ty,)*} $methods);
        forwarding!(@halves [$($($half)*)?] {$($constant)*} $methods);
    };
    (@halves [$($ty:ty)*] $constants:tt $methods:tt) => {
        $(super::halves::float!($ty, $constants $methods);)*
    };
    (@declare {$(fn $method:ident($($param:ident: $param_ty:ty),*) -> $result:ty;)*}) => {$(
        #[doc = concat!("The type's own `", stringify!($method), "`.")]
        #[must_use]
        fn $method(self, $($param: $param_ty),*) -> $result;

        trilby_macros::bound_mark!($method);
    )*};
    // On a type parameter, or a literal whose type is open, rustc finds these methods if it sees the trait.
    (@rows $name:ident {$(fn $method:ident $params:tt -> $result:ty;)*}) => {
        const _: () = {
            pub enum Family {}

            $(impl<T: $name> Inherent<{ trilby_macros::method_key!($method) }, Family, Unnamed> for T {
                type Takes = Owned;
                type Subject = T;
                type Evidence = T;
            }

            impl<T: $name + Concrete> Inherent<{ trilby_macros::method_key!($method) }, Family, Unsettled> for T {
                type Takes = Owned;
                type Subject = T;
                type Evidence = T;
            })*
        };
    };
    (@each $name:ident [$($ty:ty)*] $constants:tt $methods:tt) => {
        $(forwarding!(@implement $name $ty, $constants $methods);)*
    };
    (
        @implement $name:ident $ty:ty, {$($constant:ident: $constant_ty:ty,)*}
        {$(fn $method:ident($($param:ident: $param_ty:ty),*) -> $result:ty;)*}
    ) => {
        impl $name for $ty {
            $(const $constant: $constant_ty = <$ty>::$constant;)*
            $(#[inline] fn $method(self, $($param: $param_ty),*) -> $result { <$ty>::$method(self, $($param),*) })*
        }
    };
}

forwarding! {
    /// `f32`, `f64`, `f16` or `bf16`. A half computes each result in `f32`, and rounds that.
    pub trait Float: [Number + Neg<Output = Self> + __Elementary] for [f32 f64] and [half::f16 half::bf16] {
        const EPSILON: Self;
        const INFINITY: Self;
        const NEG_INFINITY: Self;
        const NAN: Self;
        const MIN_POSITIVE: Self;
        methods {
            fn abs() -> Self;
            fn sqrt() -> Self;
            fn min(other: Self) -> Self;
            fn max(other: Self) -> Self;
            fn mul_add(factor: Self, addend: Self) -> Self;
            fn floor() -> Self;
            fn ceil() -> Self;
            fn trunc() -> Self;
            fn round() -> Self;
            fn round_ties_even() -> Self;
            fn fract() -> Self;
            fn recip() -> Self;
            fn signum() -> Self;
            fn copysign(sign: Self) -> Self;
            fn clamp(min: Self, max: Self) -> Self;
            fn exp() -> Self;
            fn exp2() -> Self;
            fn exp_m1() -> Self;
            fn ln() -> Self;
            fn log2() -> Self;
            fn log10() -> Self;
            fn ln_1p() -> Self;
            fn cbrt() -> Self;
            fn sin() -> Self;
            fn cos() -> Self;
            fn tan() -> Self;
            fn asin() -> Self;
            fn acos() -> Self;
            fn atan() -> Self;
            fn sinh() -> Self;
            fn cosh() -> Self;
            fn tanh() -> Self;
            fn asinh() -> Self;
            fn acosh() -> Self;
            fn atanh() -> Self;
            fn log(base: Self) -> Self;
            fn powf(exponent: Self) -> Self;
            fn powi(exponent: i32) -> Self;
            fn hypot(other: Self) -> Self;
            fn atan2(x: Self) -> Self;
            fn is_nan() -> bool;
            fn is_finite() -> bool;
            fn is_infinite() -> bool;
        }
    }
}

forwarding! {
    /// A primitive integer.
    pub trait Int: [
        Number + Ord + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
            + Shl<u32, Output = Self> + Shr<u32, Output = Self> + BitAndAssign + BitOrAssign + BitXorAssign
            + ShlAssign<u32> + ShrAssign<u32>
    ] for [i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize] {
        const BITS: u32;
        methods {
            fn wrapping_add(other: Self) -> Self;
            fn wrapping_sub(other: Self) -> Self;
            fn wrapping_mul(other: Self) -> Self;
            fn checked_add(other: Self) -> Option<Self>;
            fn checked_sub(other: Self) -> Option<Self>;
            fn checked_mul(other: Self) -> Option<Self>;
            fn saturating_add(other: Self) -> Self;
            fn saturating_sub(other: Self) -> Self;
            fn rem_euclid(divisor: Self) -> Self;
            fn pow(exponent: u32) -> Self;
            fn count_ones() -> u32;
            fn leading_zeros() -> u32;
            fn trailing_zeros() -> u32;
            fn rotate_left(count: u32) -> Self;
            fn rotate_right(count: u32) -> Self;
        }
    }
}

macro_rules! numbers {
    ($($ty:ident = $scalar:ident, $unsigned:ident, $signed:ident;)*) => {$(
        impl Sealed for $ty {
            const SCALAR: Scalar = Scalar::$scalar;
            type __Unsigned = $unsigned;
            type __Signed = $signed;
            type __Bytes = [u8; size_of::<$ty>()];
            type __Wide = Self;

            fn __widened(self) -> Self {
                self
            }

            fn __rounded(wide: Self) -> Self {
                wide
            }
        }

        impl Number for $ty {
            const ZERO: Self = 0 as $ty;
            const ONE: Self = 1 as $ty;
            const MIN: Self = $ty::MIN;
            const MAX: Self = $ty::MAX;
        }
    )*};
}
numbers! {
    f32 = F32, u32, i32; f64 = F64, u64, i64;
    i8 = I8, u8, i8; i16 = I16, u16, i16; i32 = I32, u32, i32; i64 = I64, u64, i64; i128 = I128, u128, i128;
    u8 = U8, u8, i8; u16 = U16, u16, i16; u32 = U32, u32, i32; u64 = U64, u64, i64; u128 = U128, u128, i128;
    isize = I64, usize, isize; usize = U64, usize, isize;
}
