//! The standard library's enums without data, and its errors.

use std::{
    array::TryFromSliceError,
    char::{CharTryFromError, TryFromCharError},
    cmp::Ordering,
    convert::Infallible,
    num::{FpCategory, IntErrorKind, TryFromIntError},
    slice::GetDisjointMutError,
};

use super::{device_type::Constant, discriminants::Discriminants, ty::Ty, words::Words};
use crate::{DeviceType, source::overload::Found};

macro_rules! enums {
    ($($ty:ident: $($variant:ident)*;)*) => {$(
        impl DeviceType for $ty {
            fn ty() -> Ty {
                let variants = vec![$((stringify!($variant), Vec::new())),*];
                Ty::of_enum::<Self>(variants, Discriminants::of(&[$(Some(Self::$variant as i8)),*]), true)
            }

            fn to_constant(&self) -> Constant {
                let position = [$(Self::$variant),*].iter().position(|variant| variant == self);
                Constant::Variant(position.expect("all variants are listed"), Vec::new())
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new([$(Self::$variant),*][words.word() as usize].clone())
            }
        }
    )*};
}
enums! {
    Ordering: Less Equal Greater;
    FpCategory: Nan Infinite Zero Subnormal Normal;
    IntErrorKind: Empty InvalidDigit PosOverflow NegOverflow Zero;
    GetDisjointMutError: IndexOutOfBounds OverlappingIndices;
}

/// Errors that hold nothing, each with a conversion that gives it.
macro_rules! errors {
    ($($ty:ident = $failure:expr;)*) => {$(
        impl DeviceType for $ty {
            fn ty() -> Ty {
                // One that holds a cause on a later Rust cannot be compared.
                let ty = Ty::of_struct::<Self>(Vec::new(), &[]);
                if size_of::<Self>() == 0 { ty.with_overloads(|| vec![Found::equality::<Self>()]) } else { ty }
            }

            fn to_constant(&self) -> Constant {
                Constant::Parts(Vec::new())
            }

            fn restore(_: &mut Words<'_>) -> Box<Self> {
                Box::new($failure.expect_err("it does not fit"))
            }
        }
    )*};
}
errors! {
    TryFromIntError = u8::try_from(256u32);
    TryFromCharError = u8::try_from(char::MAX);
    CharTryFromError = char::try_from(u32::MAX);
    TryFromSliceError = <[u8; 1]>::try_from(&[][..]);
}

impl DeviceType for Infallible {
    fn ty() -> Ty {
        Ty::never()
    }

    fn to_constant(&self) -> Constant {
        match *self {}
    }

    fn restore(_: &mut Words<'_>) -> Box<Self> {
        unreachable!("no device has such a value to send")
    }
}
