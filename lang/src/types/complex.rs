//! The `num-complex` crate's `Complex<f32>` and `Complex<f64>` on a device. Each operation rounds
//! where the host's does, so arithmetic gives the same bits.

use std::{
    f64::consts::{LN_2, LN_10},
    mem::offset_of,
};

use num_complex::Complex;
use trilby_macros::standard;

use crate::{
    __private::never,
    DeviceType, Float,
    source::{
        Callee,
        overload::{Found, operators},
    },
    standard::folds::{__Product, __Sum},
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
            let mut all = Vec::from(
                carried!(Add Sub Mul Div Rem AddAssign SubAssign MulAssign DivAssign RemAssign),
            );
            all.extend([
                Found::of::<Self, operators::Neg, ()>(),
                Found::of::<Self, operators::PartialEq, Self>(),
                Found::new::<operators::Default, ()>(
                    operators::Default::derived::<Self>(),
                    Vec::new,
                ),
            ]);
            all.extend(with_real_on_left::<T>());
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

    fn is_infinite(self) -> bool { !self.is_nan() && !self.is_finite() }
    fn is_normal(self) -> bool { self.re.is_normal() && self.im.is_normal() }
    fn finv(self) -> Self { self.conj().unscale(self.norm()).unscale(self.norm()) }
    fn fdiv(self, divisor: Self) -> Self { self.times(divisor.finv()) }
    fn powi(&self, exponent: i32) -> Self { (if exponent < 0 { self.inv() } else { *self }).powu(exponent.unsigned_abs()) }
    fn powf(self, exponent: T) -> Self {
        if exponent == T::ZERO { Self::new(T::ONE, T::ZERO) } else { Self::from_polar(self.norm().powf(exponent), self.arg() * exponent) }
    }
    fn powc(self, exponent: Self) -> Self {
        if exponent.re == T::ZERO && exponent.im == T::ZERO { Self::new(T::ONE, T::ZERO) } else { exponent.times(self.ln()).exp() }
    }
    fn expf(self, base: T) -> Self { Self::from_polar(base.powf(self.re), self.im * base.ln()) }
    fn exp2(self) -> Self { Self::from_polar(self.re.exp2(), self.im * LN_2.cast()) }
    fn log(self, base: T) -> Self { self.ln().unscale(base.ln()) }
    fn log2(self) -> Self { self.ln().unscale(LN_2.cast()) }
    fn log10(self) -> Self { self.ln().unscale(LN_10.cast()) }

    fn sinh(self) -> Self { Self::new(self.re.sinh() * self.im.cos(), self.re.cosh() * self.im.sin()) }
    fn cosh(self) -> Self { Self::new(self.re.cosh() * self.im.cos(), self.re.sinh() * self.im.sin()) }
    fn tanh(self) -> Self {
        let Self { re, im } = self.plus(self);
        Self::new(re.sinh(), im.sin()).unscale(re.cosh() + im.cos())
    }
    // `sin z = i sinh(-iz)`, and so on. The signs cancel, so that is a swap of the parts.
    fn sin(self) -> Self { self.swapped().sinh().swapped() }
    fn cos(self) -> Self { self.swapped().cosh().conj() }
    fn tan(self) -> Self { self.swapped().tanh().swapped() }

    // The inverses take the principal values, with the cuts that their logarithms and roots have.
    fn asinh(self) -> Self { self.plus(Self::real(1).plus(self.times(self)).sqrt()).ln() }
    fn asin(self) -> Self { Self::minus_i().times(self.complement().plus(Self::i().times(self)).ln()) }
    fn acos(self) -> Self { Self::minus_i().times(Self::i().times(self.complement()).plus(self).ln()) }
    fn acosh(self) -> Self {
        let [above, below] = [self.plus(Self::real(1)), self.minus(Self::real(1))].map(|z| z.over(Self::real(2)).sqrt());
        Self::real(2).times(above.plus(below).ln())
    }
    fn atanh(self) -> Self {
        let is_pole = self.re.abs() == T::ONE && self.im == T::ZERO;
        if is_pole { Self::new(self.re * T::INFINITY, T::ZERO) } else { self.log_ratio().over(Self::real(2)) }
    }
    fn atan(self) -> Self {
        let (is_pole, turned) = (self.re == T::ZERO && self.im.abs() == T::ONE, Self::i().times(self));
        if is_pole { Self::new(T::ZERO, self.im * T::INFINITY) } else { turned.log_ratio().over(Self::real(2).times(Self::i())) }
    }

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
        } else if im == T::ZERO && !self.re.is_finite() {
            Self { re: radius, im }
        } else {
            Self { re: radius * im.cos(), im: radius * im.sin() }
        }
    }

    fn powu(&self, exponent: u32) -> Self {
        let (mut power, mut square, mut left) = (Self::new(T::ONE, T::ZERO), *self, exponent);
        while left != 0 {
            // The first factor is taken as it is, since a product with 1 can turn an infinity into NaN.
            let is_first = left == exponent >> exponent.trailing_zeros();
            if left & 1 == 1 {
                power = if is_first { square } else { power.times(square) };
            }
            (square, left) = (square.times(square), left >> 1);
        }
        power
    }

    fn cbrt(self) -> Self {
        let (Self { re, im }, two, three): (_, T, T) = (self, 2u8.cast(), 3u8.cast());
        if im == T::ZERO && re.is_sign_positive() {
            Self::new(re.cbrt(), im)
        } else if im == T::ZERO {
            let near = re.abs().cbrt() / two;
            Self::new(near, (near * three.sqrt()).copysign(im))
        } else if re == T::ZERO {
            let near = im.abs().cbrt() / two;
            Self::new(near * three.sqrt(), near.copysign(im))
        } else {
            Self::from_polar(self.norm().cbrt(), self.arg() / three)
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

/// Steps of the methods. `Complex<T>` has Rust's operators only with bounds that `Float` does not imply.
#[standard]
trait Steps<T>: Sized {
    fn real(value: u8) -> Self;
    fn minus_i() -> Self;
    fn swapped(self) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn over(self, other: Self) -> Self;
    /// What is left over the quotient whose parts are rounded toward zero.
    fn modulo(self, other: Self) -> Self;
    /// `sqrt(1 - z²)`.
    fn complement(self) -> Self;
    /// `ln(1 + z) - ln(1 - z)`.
    fn log_ratio(self) -> Self;
}

#[rustfmt::skip]
#[standard]
impl<T: Float> Steps<T> for Complex<T> {
    fn real(value: u8) -> Self { Self { re: value.cast(), im: T::ZERO } }
    fn minus_i() -> Self { Self { re: -T::ZERO, im: -T::ONE } }
    fn swapped(self) -> Self { Self { re: self.im, im: self.re } }
    fn plus(self, other: Self) -> Self { Self { re: self.re + other.re, im: self.im + other.im } }
    fn minus(self, other: Self) -> Self { Self { re: self.re - other.re, im: self.im - other.im } }
    fn times(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
    fn over(self, other: Self) -> Self { self.times(other.conj()).unscale(other.norm_sqr()) }
    fn modulo(self, other: Self) -> Self {
        let Self { re, im } = self.over(other);
        self.minus(other.times(Self { re: re - re % T::ONE, im: im - im % T::ONE }))
    }
    fn complement(self) -> Self { Self::real(1).minus(self.times(self)).sqrt() }
    fn log_ratio(self) -> Self { Self::real(1).plus(self).ln().minus(Self::real(1).minus(self).ln()) }
}

macro_rules! folds {
    ($($name:ident $method:ident: $start:literal, $step:ident;)*) => {$(
        #[standard]
        impl<T: Float> $name<Self> for Complex<T> {
            fn $method<I: Iterator<Item = Self>>(items: I) -> Self { items.fold(Self::real($start), |all, z| all.$step(z)) }
        }

        #[standard]
        impl<'a, T: Float> $name<&'a Self> for Complex<T> {
            fn $method<I: Iterator<Item = &'a Self>>(items: I) -> Self { items.fold(Self::real($start), |all, z| all.$step(*z)) }
        }
    )*};
}
folds! {
    __Sum sum: 0, plus;
    __Product product: 1, times;
}

#[standard]
impl<T: Float> From<T> for Complex<T> {
    fn from(re: T) -> Self {
        Self { re, im: T::ZERO }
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
    Rem RemAssign |a, b: Self| a.modulo(b).re, a.modulo(b).im;
    Add AddAssign |a, b: T| a.re + b, a.im;
    Sub SubAssign |a, b: T| a.re - b, a.im;
    Mul MulAssign |a, b: T| a.re * b, a.im * b;
    Div DivAssign |a, b: T| a.re / b, a.im / b;
    Rem RemAssign |a, b: T| a.re % b, a.im % b;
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
    ($($name:ident |$a:ident, $b:ident| $re:expr, $im:expr;)*) => {
        fn with_real_on_left<T: Float>() -> Vec<Found> {
            vec![$({
                struct OnLeft<T>(T);

                #[standard]
                impl<T: Float> OnLeft<T> {
                    fn operator($a: T, $b: Complex<T>) -> Complex<T> { Complex { re: $re, im: $im } }
                }

                let callee = Callee::called_by(|| OnLeft::<T>::operator_needs_device_attribute(never(), never()));
                Found::new::<operators::$name, T>(callee, Vec::new).reversed()
            }),*]
        }
    };
}
reals! {
    Add |a, b| a + b.re, b.im;
    Sub |a, b| a - b.re, T::ZERO - b.im;
    Mul |a, b| a * b.re, a * b.im;
    Div |a, b| a * b.re / b.norm_sqr(), T::ZERO - a * b.im / b.norm_sqr();
    Rem |a, b| Complex::new(a, T::ZERO).modulo(b).re, Complex::new(a, T::ZERO).modulo(b).im;
}
