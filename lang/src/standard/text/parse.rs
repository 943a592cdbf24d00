//! Integers from text.

#![allow(missing_docs)]

use std::{
    num::{IntErrorKind, NonZero, ParseIntError},
    str::FromStr,
};

use trilby_macros::standard;

use crate::{
    DeviceType, Int,
    source::overload::Found,
    standard::{assembled, parts},
    types::{constant::Constant, ty::Ty, words::Words},
};

#[standard]
#[diagnostic::on_unimplemented(
    message = "device code can parse only integers, and not a `{Self}`",
    note = "parse it on the host, or write a `#[device]` function that reads the bytes"
)]
pub trait __Parsed: FromStr {
    fn __parse(text: &str) -> Result<Self, <Self as FromStr>::Err>;
}

#[standard]
#[diagnostic::do_not_recommend]
impl<T: Int + FromStr<Err = ParseIntError>> __Parsed for T {
    fn __parse(text: &str) -> Result<Self, ParseIntError> {
        T::from_str_radix(text, 10)
    }
}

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
