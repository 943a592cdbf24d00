//! Integers from text.

#![allow(missing_docs)]

use std::{
    num::{IntErrorKind, NonZero, ParseIntError},
    str::FromStr,
};

use trilby_macros::standard;

use crate::{
    DeviceType, Int,
    source::{
        Callee, Intrinsic,
        overload::{Found, Overload, operators},
    },
    standard::{assembled, emit, parts},
    types::{constant::Constant, ty::Ty, words::Words},
};

#[standard]
#[diagnostic::on_unimplemented(
    message = "device code cannot parse a `{Self}`",
    note = "it parses integers, and the types that have a `#[device] impl FromStr`"
)]
pub trait __FromStr: FromStr {
    fn from_str(text: &str) -> Result<Self, <Self as FromStr>::Err>;
}

#[standard]
#[diagnostic::do_not_recommend]
impl<T: FromStr + Overload<operators::FromStr, ()>> __FromStr for T {
    #[intrinsic(called(T::callee()))]
    fn from_str(text: &str) -> Result<Self, T::Err>;
}

fn called(callee: Callee) -> Intrinsic {
    emit(move |e, arguments| e.call(callee, arguments.to_vec()))
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        #[standard]
        impl FromStr for $ty {
            fn from_str(text: &str) -> Result<Self, ParseIntError> { Self::from_str_radix(text, 10) }
        }
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

#[standard(integers)]
pub trait __IntParse: Int {
    fn from_str_radix(text: &str, radix: u32) -> Result<Self, ParseIntError> {
        assert!(
            radix >= 2 && radix <= 36,
            "from_ascii_radix: radix must lie in the range `[2, 36]`"
        );
        let (is_negative, digits) = match text.as_bytes() {
            [] => return Err(ParseIntError::__of(IntErrorKind::Empty)),
            [b'+', digits @ ..] if !digits.is_empty() => (false, digits),
            [b'-', digits @ ..] if !digits.is_empty() && Self::MIN < Self::ZERO => (true, digits),
            digits => (false, digits),
        };
        let mut number = Self::ZERO;
        for &byte in digits {
            let Some(digit) = (byte as char).to_digit(radix) else {
                return Err(ParseIntError::__of(IntErrorKind::InvalidDigit));
            };
            let longer = number.checked_mul(radix.cast()).and_then(|shifted| match is_negative {
                true => shifted.checked_sub(digit.cast()),
                false => shifted.checked_add(digit.cast()),
            });
            number = longer.ok_or(ParseIntError::__of(match is_negative {
                true => IntErrorKind::NegOverflow,
                false => IntErrorKind::PosOverflow,
            }))?;
        }
        Ok(number)
    }
}

impl<T: Int> __IntParse for T {}

#[standard(inherent)]
impl __ParseIntError for ParseIntError {
    #[intrinsic(assembled(ParseIntError::ty))]
    fn __of(kind: IntErrorKind) -> Self;
    #[intrinsic(parts(1))]
    fn __parts(&self) -> (&IntErrorKind,);

    fn kind(&self) -> &IntErrorKind {
        self.__parts().0
    }
}

impl DeviceType for ParseIntError {
    fn ty() -> Ty {
        Ty::of_struct::<Self>(vec![("kind", IntErrorKind::ty())], &[])
            .with_overloads(|| vec![Found::equality::<Self>()])
    }

    fn to_constant(&self) -> Constant {
        (self.kind(),).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let text = match *IntErrorKind::restore(words) {
            IntErrorKind::Empty => "",
            IntErrorKind::PosOverflow => "999",
            IntErrorKind::NegOverflow => "-999",
            IntErrorKind::Zero => "0",
            _ => "?",
        };
        Box::new(text.parse::<NonZero<i8>>().expect_err("it is no such number"))
    }
}
