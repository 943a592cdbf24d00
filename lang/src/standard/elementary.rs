//! Sends `exp`, `sin` and their like to Trilby's own functions, so that all devices agree. A compute
//! function has the host's, however it is run.

use trilby_macros::standard;

use crate::{
    Number,
    host::function,
    math::{double, single},
    types::halves::__Half,
};

macro_rules! elementary {
    ($($name:ident($($param:ident: $ty:ty),*);)*) => {
        /// A supertrait of `Float`, which is how generic code finds these.
        #[standard(floats)]
        pub trait __Elementary: Sized {
            $(fn $name(self, $($param: $ty),*) -> Self;)*
        }

        #[standard]
        impl __Elementary for f32 {
            $(#[on_host(function!($name: |x: Self $(, $param: $ty)*| -> Self { x.$name($($param),*) }).call())]
            fn $name(self, $($param: $ty),*) -> Self { single::$name(self, $($param),*) })*
        }

        #[standard]
        impl __Elementary for f64 {
            $(#[on_host(function!($name: |x: Self $(, $param: $ty)*| -> Self { x.$name($($param),*) }).call())]
            fn $name(self, $($param: $ty),*) -> Self { double::$name(self, $($param),*) })*
        }

        #[standard]
        impl<H: __Half + Number> __Elementary for H {
            $(fn $name(self, $($param: $ty),*) -> Self { self.to_f32().$name($($param.cast()),*).cast() })*
        }
    };
}

elementary! {
    exp(); exp2(); exp_m1(); ln(); log2(); log10(); ln_1p(); cbrt();
    sin(); cos(); tan(); asin(); acos(); atan(); sinh(); cosh(); tanh(); asinh(); acosh(); atanh();
    powf(exponent: Self); powi(exponent: i32); hypot(other: Self); atan2(x: Self);
}
