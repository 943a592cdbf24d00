//! The methods that a type parameter has from the traits of `num-traits`, where its argument is a primitive.

#![allow(missing_docs, non_snake_case)]

use std::{any::TypeId, f64::consts, num::FpCategory};

use trilby_macros::standard;

use super::{
    bounded::{Named, conversion},
    emit,
};
use crate::{
    __private::never,
    Float, Int, Number,
    source::{Callee, Intrinsic},
};

/// Lets rustc infer a trait's `Self` from the `T` that stands for it, in a call such as `Zero::zero()`.
pub trait Same {
    type It;
}

impl<T> Same for T {
    type It = T;
}

/// Declares the siblings of a trait. Each method is written for a `T` that has a `$bound` of Trilby's, and reflection
/// takes the instance for the parameter's argument. Brackets hold how the original takes `self`.
macro_rules! bound {
    (
        $name:ident: $original:ident, $module:ident, $bound:ident for $types:tt;
        $(fn $method:ident($([$($receiver:tt)*] $this:ident: $own:ty,)? $($param:ident: $ty:ty),*) -> $result:ty $body:block)*
    ) => {
        #[standard(bound)]
        pub trait $name<T>: num_traits::$original + Sized {
            $(#[intrinsic(on_primitive(Named::of::<Self>(), $module::$method::instance))]
            fn $method($($($receiver)*,)? $($param: $ty),*) -> $result where T: Same<It = Self>;)*
        }

        impl<T: num_traits::$original> $name<T> for T {}

        mod $module {
            $(pub mod $method {
                use super::super::*;

                struct On<T>(T);

                #[standard]
                impl<T: $bound> On<T> {
                    fn $method($($this: $own,)? $($param: $ty),*) -> $result $body
                }

                impl<T: $bound> On<T> {
                    fn callee() -> Callee {
                        Callee::called_by(|| trilby_macros::sibling!(Self::$method)($(never::<$own>(),)? $(never::<$ty>()),*))
                    }
                }

                pub fn instance(id: TypeId) -> Option<Callee> {
                    bound!(@among id $types)
                }
            })*
        }
    };
    (@among $id:ident numbers) => { bound!(@among $id floats).or_else(|| bound!(@among $id integers)) };
    (@among $id:ident floats) => { bound!(@among $id [f32 f64]) };
    (@among $id:ident integers) => { bound!(@among $id [i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize]) };
    (@among $id:ident [$($ty:ty)*]) => {
        [$((TypeId::of::<$ty>(), On::<$ty>::callee())),*].into_iter().find_map(|(id, callee)| (id == $id).then_some(callee))
    };
}

fn on_primitive(argument: Named, instance: fn(TypeId) -> Option<Callee>) -> Intrinsic {
    emit(move |e, arguments| {
        match instance(argument.id) {
        Some(callee) => e.call(callee, arguments.to_vec()),
        None => e.fail(format!(
            "device code has the traits of `num-traits` only for primitives, and not for `{}`; bound the parameter by \
             a `#[device]` trait of your own",
            argument.name
        )),
    }
    })
}

bound! {
    __Zero: Zero, zero, Number for numbers;
    fn zero() -> T { T::ZERO }
    fn is_zero([&self] x: &T,) -> bool { *x == T::ZERO }
}
bound! {
    __One: One, one, Number for numbers;
    fn one() -> T { T::ONE }
    fn is_one([&self] x: &T,) -> bool { *x == T::ONE }
}
bound! {
    __Bounded: Bounded, bounded, Number for numbers;
    fn min_value() -> T { T::MIN }
    fn max_value() -> T { T::MAX }
}
bound! {
    __Signed: Signed, signed, Number for [f32 f64 i8 i16 i32 i64 i128 isize];
    fn abs([&self] x: &T,) -> T { if Sign::is_negative(*x) { Sign::negated(*x) } else { *x } }
    fn is_negative([&self] x: &T,) -> bool { Sign::is_negative(*x) }
    fn is_positive([&self] x: &T,) -> bool { !Sign::is_negative(*x) && (Sign::<T>::IS_FLOAT || *x != T::ZERO) }
    fn signum([&self] x: &T,) -> T {
        let keeps = if Sign::<T>::IS_FLOAT { *x != *x } else { *x == T::ZERO };
        if keeps { *x } else if Sign::is_negative(*x) { T::ZERO - T::ONE } else { T::ONE }
    }
}

/// The sign of an integer or a float.
struct Sign<T>(T);

#[standard]
impl<T: Number> Sign<T> {
    const IS_FLOAT: bool = T::SCALAR.is_float();

    fn is_negative(x: T) -> bool {
        if Self::IS_FLOAT {
            crate::reinterpret::<T, u64>(x) >> const { 8 * size_of::<T>() - 1 } != 0
        } else {
            x < T::ZERO
        }
    }

    /// Unlike `0 - x`, it turns -0 into +0 and back.
    fn negated(x: T) -> T {
        (-0.0f32).cast::<T>() - x
    }
}

macro_rules! floats {
    ($($unary:ident)*; $($binary:ident)*; $($test:ident)*) => {
        bound! {
            __Float: Float, float, Float for floats;
            $(fn $unary([self] x: T,) -> T { x.$unary() })*
            $(fn $binary([self] x: T, y: T) -> T { x.$binary(y) })*
            $(fn $test([self] x: T,) -> bool { x.$test() })*
            fn mul_add([self] x: T, factor: T, addend: T) -> T { x.mul_add(factor, addend) }
            fn clamp([self] x: T, min: T, max: T) -> T { x.clamp(min, max) }
            fn powi([self] x: T, n: i32) -> T { x.powi(n) }
            fn sin_cos([self] x: T,) -> (T, T) { x.sin_cos() }
            fn classify([self] x: T,) -> FpCategory { x.classify() }
            fn nan() -> T { T::NAN }
            fn infinity() -> T { T::INFINITY }
            fn neg_infinity() -> T { T::NEG_INFINITY }
            fn neg_zero() -> T { -T::ZERO }
            fn epsilon() -> T { T::EPSILON }
            fn min_value() -> T { T::MIN }
            fn max_value() -> T { T::MAX }
            fn min_positive_value() -> T { T::MIN_POSITIVE }
        }
    };
}
floats! {
    floor ceil round trunc fract abs signum recip sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10 sin cos tan asin acos atan
        sinh cosh tanh asinh acosh atanh to_degrees to_radians;
    min max powf log hypot atan2 copysign;
    is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive is_sign_negative
}

macro_rules! constants {
    ($($name:ident)*) => {
        bound! {
            __FloatConst: FloatConst, float_const, Float for floats;
            $(fn $name() -> T { consts::$name.cast() })*
        }
    };
}
constants! {
    E PI TAU SQRT_2 LN_2 LN_10 LOG2_E LOG10_E LOG2_10 LOG10_2 FRAC_1_PI FRAC_2_PI FRAC_1_SQRT_2 FRAC_2_SQRT_PI FRAC_PI_2
    FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8
}

bound! {
    __PrimInt: PrimInt, prim_int, Int for integers;
    fn count_ones([self] x: T,) -> u32 { x.count_ones() }
    fn count_zeros([self] x: T,) -> u32 { x.count_zeros() }
    fn leading_zeros([self] x: T,) -> u32 { x.leading_zeros() }
    fn trailing_zeros([self] x: T,) -> u32 { x.trailing_zeros() }
    fn rotate_left([self] x: T, count: u32) -> T { x.rotate_left(count) }
    fn rotate_right([self] x: T, count: u32) -> T { x.rotate_right(count) }
    fn swap_bytes([self] x: T,) -> T { x.swap_bytes() }
    fn reverse_bits([self] x: T,) -> T { x.reverse_bits() }
    fn pow([self] x: T, exponent: u32) -> T { x.pow(exponent) }
}

macro_rules! arithmetic {
    ($($name:ident: $original:ident $method:ident -> $result:ty;)*) => {$(
        bound! {
            $name: $original, $method, Int for integers;
            fn $method([&self] x: &T, y: &T) -> $result { (*x).$method(*y) }
        }
    )*};
}
arithmetic! {
    __WrappingAdd: WrappingAdd wrapping_add -> T;
    __WrappingSub: WrappingSub wrapping_sub -> T;
    __WrappingMul: WrappingMul wrapping_mul -> T;
    __CheckedAdd: CheckedAdd checked_add -> Option<T>;
    __CheckedSub: CheckedSub checked_sub -> Option<T>;
    __CheckedMul: CheckedMul checked_mul -> Option<T>;
    __CheckedDiv: CheckedDiv checked_div -> Option<T>;
}

macro_rules! conversions {
    ($($ty:ident $to:ident $from:ident,)*) => {
        #[standard(bound)]
        pub trait __ToPrimitive: num_traits::ToPrimitive + Sized {
            $(#[intrinsic(conversion(Named::of::<Self>(), Named::of::<$ty>(), true))]
            fn $to(&self) -> Option<$ty>;)*
        }

        #[standard]
        pub trait __FromPrimitive: num_traits::FromPrimitive {
            $(#[intrinsic(conversion(Named::of::<$ty>(), Named::of::<Self>(), true))]
            fn $from(value: $ty) -> Option<Self>;)*
        }
    };
}
conversions! {
    f32 to_f32 from_f32, f64 to_f64 from_f64, i8 to_i8 from_i8, i16 to_i16 from_i16, i32 to_i32 from_i32,
    i64 to_i64 from_i64, i128 to_i128 from_i128, isize to_isize from_isize, u8 to_u8 from_u8, u16 to_u16 from_u16,
    u32 to_u32 from_u32, u64 to_u64 from_u64, u128 to_u128 from_u128, usize to_usize from_usize,
}

impl<T: num_traits::ToPrimitive> __ToPrimitive for T {}
impl<T: num_traits::FromPrimitive> __FromPrimitive for T {}

#[standard(bound)]
pub trait __AsPrimitive<U: Copy + 'static>: num_traits::AsPrimitive<U> {
    #[intrinsic(conversion(Named::of::<Self>(), Named::of::<U>(), false))]
    fn as_(self) -> U;
}

impl<T: num_traits::AsPrimitive<U>, U: Copy + 'static> __AsPrimitive<U> for T {}

/// It stands apart, since a type parameter has its `from` from `__FromByBound`.
pub(super) mod cast {
    use super::{Named, conversion, standard};

    #[standard]
    pub trait __NumCast: num_traits::NumCast {
        #[intrinsic(conversion(Named::of::<A>(), Named::of::<Self>(), true))]
        fn from<A>(value: A) -> Option<Self>;
    }

    impl<T: num_traits::NumCast> __NumCast for T {}
}
