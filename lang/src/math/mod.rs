//! The elementary functions in kernel Rust, within 2 ULP everywhere and with C's special values.
//! They use only IEEE operations, so the host and every device give the same bits.

mod arc;
mod coefficients;
mod exponential;
mod hyperbolic;
mod logarithm;
mod pair;
mod power;
mod real;
mod root;
mod special;
mod trigonometry;

use crate::Number;

macro_rules! functions {
    ($($(#[$doc:meta])* $module:ident::$name:ident($($param:ident: $ty:ty),*);)*) => {
        /// The functions on `f32`.
        pub mod single {
            type T = f32;
            $($(#[$doc])* #[crate::device] #[inline]
            pub fn $name($($param: $ty),*) -> T { super::$module::$name($($param),*) })*
        }

        /// The functions on `f64`.
        pub mod double {
            type T = f64;
            $($(#[$doc])* #[crate::device] #[inline]
            pub fn $name($($param: $ty),*) -> T { super::$module::$name($($param),*) })*
        }
    };
}

functions! {
    /// `eˣ`.
    exponential::exp(x: T);
    /// `2ˣ`.
    exponential::exp2(x: T);
    /// `eˣ - 1`, accurate near zero too.
    exponential::exp_m1(x: T);
    /// The error function.
    exponential::erf(x: T);
    /// The natural logarithm.
    logarithm::ln(x: T);
    /// The logarithm to base 2.
    logarithm::log2(x: T);
    /// The logarithm to base 10.
    logarithm::log10(x: T);
    /// `ln(1 + x)`, accurate near zero too.
    logarithm::ln_1p(x: T);
    /// `xʸ`.
    power::powf(x: T, y: T);
    /// `xⁿ`, accurate for large `n` too.
    power::powi(x: T, n: i32);
    /// The cube root.
    root::cbrt(x: T);
    /// `sqrt(x² + y²)`, without overflow or underflow on the way.
    root::hypot(x: T, y: T);
    /// The sine of `x` radians.
    trigonometry::sin(x: T);
    /// The cosine of `x` radians.
    trigonometry::cos(x: T);
    /// The tangent of `x` radians.
    trigonometry::tan(x: T);
    /// The arcsine, in `[-π/2, π/2]`.
    arc::asin(x: T);
    /// The arccosine, in `[0, π]`.
    arc::acos(x: T);
    /// The arctangent, in `[-π/2, π/2]`.
    arc::atan(x: T);
    /// The angle of the point `(x, y)`, in `[-π, π]`.
    arc::atan2(y: T, x: T);
    /// The hyperbolic sine.
    hyperbolic::sinh(x: T);
    /// The hyperbolic cosine.
    hyperbolic::cosh(x: T);
    /// The hyperbolic tangent.
    hyperbolic::tanh(x: T);
    /// The inverse of `sinh`.
    hyperbolic::asinh(x: T);
    /// The inverse of `cosh`.
    hyperbolic::acosh(x: T);
    /// The inverse of `tanh`.
    hyperbolic::atanh(x: T);
    /// `1 - erf(x)`, accurate in the tail too.
    special::erfc(x: T);
    /// `Γ(x)`.
    special::gamma(x: T);
    /// `ln |Γ(x)|`.
    special::ln_gamma(x: T);
}

macro_rules! generic {
    ($($name:ident: $what:literal,)*) => {$(
        #[doc = concat!($what, ", which the stable standard library lacks. The host gets the same bits.")]
        #[crate::device]
        pub fn $name<T: crate::Float>(x: T) -> T {
            if const { size_of::<T>() <= 4 } {
                single::$name(x.cast()).cast()
            } else {
                double::$name(x.cast()).cast()
            }
        }
    )*};
}
generic! {
    erf: "The error function",
    erfc: "The complementary error function, `1 - erf(x)`",
    gamma: "The gamma function",
    ln_gamma: "The logarithm of the gamma function's absolute value",
}
