//! The `num-complex` crate's `Complex<f32>` and `Complex<f64>` on a device. Each operation rounds
//! where the host's does, so arithmetic gives the same bits.

use std::mem::offset_of;

use num_complex::Complex;
use trilby_macros::standard;

use crate::{
    DeviceType, Float,
    source::overload::{Found, operators},
    types::{device_type::Constant, ty::Ty, words::Words},
};

impl<T: Float> DeviceType for Complex<T> {
    fn ty() -> Ty {
        macro_rules! carried {
            ($($operator:ident)*) => {
                [$(Found::of::<Self, operators::$operator, Self>(), Found::of::<Self, operators::$operator, T>()),*]
            };
        }
        let (fields, offsets) =
            (vec![("re", T::ty()), ("im", T::ty())], [offset_of!(Self, re), offset_of!(Self, im)]);
        Ty::of_struct::<Self>(fields, &offsets).with_overloads(|| {
            let mut all =
                Vec::from(carried!(Add Sub Mul Div AddAssign SubAssign MulAssign DivAssign));
            all.extend([
                Found::of::<Self, operators::Neg, ()>(),
                Found::of::<Self, operators::PartialEq, Self>(),
            ]);
            all
        })
    }

    fn to_constant(&self) -> Constant {
        (self.re, self.im).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (re, im) = *DeviceType::restore(words);
        Box::new(Self { re, im })
    }
}

/// Declares the methods, and gives them to `Complex`.
macro_rules! methods {
    ($(fn $name:ident $params:tt -> $result:ty $body:block)*) => {
        #[standard(inherent)]
        pub trait __Complex<T>: Sized {
            $(fn $name $params -> $result;)*
        }

        #[standard]
        impl<T: Float> __Complex<T> for Complex<T> {
            $(fn $name $params -> $result $body)*
        }
    };
}

methods! {
    fn new(re: T, im: T) -> Self { Self { re, im } }
    fn i() -> Self { Self { re: T::ZERO, im: T::ONE } }
    fn cis(phase: T) -> Self { Self { re: phase.cos(), im: phase.sin() } }
    fn from_polar(radius: T, phase: T) -> Self { Self { re: radius * phase.cos(), im: radius * phase.sin() } }
    fn to_polar(self) -> (T, T) { (self.re.hypot(self.im), self.im.atan2(self.re)) }
    fn conj(&self) -> Self { Self { re: self.re, im: -self.im } }
    fn scale(&self, factor: T) -> Self { Self { re: self.re * factor, im: self.im * factor } }
    fn unscale(&self, divisor: T) -> Self { Self { re: self.re / divisor, im: self.im / divisor } }
    fn norm_sqr(&self) -> T { self.re * self.re + self.im * self.im }
    fn l1_norm(&self) -> T { self.re.abs() + self.im.abs() }
    fn norm(self) -> T { self.re.hypot(self.im) }
    fn arg(self) -> T { self.im.atan2(self.re) }
    fn is_nan(self) -> bool { self.re.is_nan() || self.im.is_nan() }
    fn is_finite(self) -> bool { self.re.is_finite() && self.im.is_finite() }
    fn ln(self) -> Self { Self { re: self.re.hypot(self.im).ln(), im: self.im.atan2(self.re) } }

    fn inv(&self) -> Self {
        let square = self.re * self.re + self.im * self.im;
        Self { re: self.re / square, im: -self.im / square }
    }

    fn exp(self) -> Self {
        let (radius, im) = (self.re.exp(), self.im);
        // The special cases are those of C's `cexp`.
        if self.re == T::NEG_INFINITY && !im.is_finite() {
            Self { re: T::ZERO, im: T::ZERO }
        } else if self.re == T::INFINITY && !im.is_finite() {
            Self { re: radius, im: T::NAN }
        } else if im == T::ZERO {
            Self { re: radius, im }
        } else {
            Self { re: radius * im.cos(), im: radius * im.sin() }
        }
    }

    fn sqrt(self) -> Self {
        let (Self { re, im }, two) = (self, T::ONE + T::ONE);
        if im == T::ZERO && T::ONE.copysign(re) > T::ZERO {
            Self { re: re.sqrt(), im }
        } else if im == T::ZERO {
            Self { re: T::ZERO, im: re.abs().sqrt().copysign(im) }
        } else if re == T::ZERO {
            let side = (im.abs() / two).sqrt();
            Self { re: side, im: side.copysign(im) }
        } else {
            let (radius, phase) = (re.hypot(im).sqrt(), im.atan2(re) / two);
            Self { re: radius * phase.cos(), im: radius * phase.sin() }
        }
    }
}

/// Each row gives the parts of the result, for the operator and for its assignment.
macro_rules! arithmetic {
    ($($name:ident $update:ident |$a:ident, $b:ident: $right:ty| $re:expr, $im:expr;)*) => {$(
        #[standard]
        impl<T: Float> $name<$right> for Complex<T> {
            fn operator($a: Self, $b: $right) -> Self { Self { re: $re, im: $im } }
        }

        #[standard]
        impl<T: Float> $update<$right> for Complex<T> {
            fn update($a: &mut Self, $b: $right) { *$a = Self { re: $re, im: $im }; }
        }
    )*};
}
arithmetic! {
    Add AddAssign |a, b: Self| a.re + b.re, a.im + b.im;
    Sub SubAssign |a, b: Self| a.re - b.re, a.im - b.im;
    Mul MulAssign |a, b: Self| a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re;
    Div DivAssign |a, b: Self|
        (a.re * b.re + a.im * b.im) / (b.re * b.re + b.im * b.im),
        (a.im * b.re - a.re * b.im) / (b.re * b.re + b.im * b.im);
    Add AddAssign |a, b: T| a.re + b, a.im;
    Sub SubAssign |a, b: T| a.re - b, a.im;
    Mul MulAssign |a, b: T| a.re * b, a.im * b;
    Div DivAssign |a, b: T| a.re / b, a.im / b;
}

#[standard]
impl<T: Float> Neg for Complex<T> {
    fn neg(self) -> Self {
        Self { re: -self.re, im: -self.im }
    }
}

#[standard]
impl<T: Float> PartialEq for Complex<T> {
    fn eq(&self, other: &Self) -> bool {
        self.re == other.re && self.im == other.im
    }
}

/// The operators that have a real number on the left.
macro_rules! reals {
    ($($name:ident |$a:ident, $b:ident| $re:expr, $im:expr;)*) => {$(
        reals!(@each [f32 f64] $name |$a, $b| $re, $im);
    )*};
    (@each [$($ty:ty)*] $name:ident |$a:ident, $b:ident| $re:expr, $im:expr) => {$(
        #[standard]
        impl $name<Complex<$ty>> for $ty {
            fn operator($a: Self, $b: Complex<$ty>) -> Complex<$ty> { Complex { re: $re, im: $im } }
        }
    )*};
}
reals! {
    Add |a, b| a + b.re, b.im;
    Sub |a, b| a - b.re, 0.0 - b.im;
    Mul |a, b| a * b.re, a * b.im;
    Div |a, b| a * b.re / b.norm_sqr(), 0.0 - a * b.im / b.norm_sqr();
}
