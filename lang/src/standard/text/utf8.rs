//! Encoding, decoding and validating UTF-8.

use std::str::{CharIndices, Chars, Utf8Error};

use trilby_macros::standard;

use crate::{
    DeviceType,
    source::overload::Found,
    standard::{Reflected, assembled, part},
    types::{constant::Constant, ty::Ty, words::Words},
};

pub(in crate::standard) enum Utf8 {}

#[standard]
impl Utf8 {
    #[intrinsic(assembled(Utf8Error::ty))]
    fn error(valid_up_to: usize, error_len: Option<usize>) -> Utf8Error;

    /// Whether `byte` is not the first of its character.
    pub(super) fn continues(byte: u8) -> bool {
        byte & 0xc0 == 0x80
    }

    /// The character that all of `bytes` encode.
    fn decoded(bytes: &[u8]) -> char {
        let first = bytes[0] as u32 & 0x7f >> bytes[0].leading_ones();
        char::__of(bytes[1..].iter().fold(first, |code, &byte| code << 6 | byte as u32 & 0x3f))
    }

    pub(super) fn pop_first(text: &mut &str) -> Option<char> {
        let len = text.as_bytes().first()?.leading_ones().max(1) as usize;
        let first = Self::decoded(&text.as_bytes()[..len]);
        *text = &text[len..];
        Some(first)
    }

    pub(super) fn pop_last(text: &mut &str) -> Option<char> {
        let start = text.as_bytes().iter().rposition(|&byte| !Self::continues(byte))?;
        let last = Self::decoded(&text.as_bytes()[start..]);
        *text = &text[..start];
        Some(last)
    }

    /// `bytes` has the length that `character` needs.
    pub(in crate::standard) fn encode(character: char, bytes: &mut [u8]) {
        let mut code = character as u32;
        for byte in bytes[1..].iter_mut().rev() {
            (*byte, code) = (0x80 | code as u8 & 0x3f, code >> 6);
        }
        bytes[0] = code as u8 | if bytes.len() > 1 { !(0xff >> bytes.len()) } else { 0 };
    }

    pub(super) fn validated(bytes: &[u8]) -> Result<&str, Utf8Error> {
        let mut start = 0;
        while let Some(&first) = bytes.get(start) {
            // The second byte's range rules out long forms, surrogates and codes past the last.
            let (len, mut least, mut most): (usize, u8, u8) = match first {
                0..0x80 => (1, 0, 0),
                0xe0 => (3, 0xa0, 0xbf),
                0xed => (3, 0x80, 0x9f),
                0xf0 => (4, 0x90, 0xbf),
                0xf4 => (4, 0x80, 0x8f),
                0xc2..0xf4 => (first.leading_ones() as usize, 0x80, 0xbf),
                _ => return Err(Self::error(start, Some(1))),
            };
            for good in 1..len {
                let Some(&byte) = bytes.get(start + good) else {
                    return Err(Self::error(start, None));
                };
                if byte < least || byte > most {
                    return Err(Self::error(start, Some(good)));
                }
                (least, most) = (0x80, 0xbf);
            }
            start += len;
        }
        Ok(Reflected::retyped(bytes))
    }
}

#[standard(inherent)]
impl<'a> __Chars<'a> for Chars<'a> {
    #[intrinsic(part(1))]
    fn as_str(&self) -> &'a str;
}

#[standard(inherent)]
impl<'a> __CharIndices<'a> for CharIndices<'a> {
    #[intrinsic(part(1))]
    fn __state(&self) -> (&'a str, usize);

    fn as_str(&self) -> &'a str {
        self.__state().0
    }

    fn offset(&self) -> usize {
        self.__state().1
    }
}

#[standard(inherent)]
impl __Utf8Error for Utf8Error {
    #[intrinsic(part(0))]
    fn valid_up_to(&self) -> usize;
    #[intrinsic(part(1))]
    fn error_len(&self) -> Option<usize>;
}

impl DeviceType for Utf8Error {
    fn ty() -> Ty {
        let fields = vec![("valid_up_to", usize::ty()), ("error_len", <Option<usize>>::ty())];
        Ty::of_struct::<Self>(fields, &[]).with_overloads(|| vec![Found::equality::<Self>()])
    }

    fn to_constant(&self) -> Constant {
        (self.valid_up_to(), self.error_len()).to_constant()
    }

    /// Only a failure makes one. Unwritten group memory can hold any numbers, so they are limited.
    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (valid, len) = *<(usize, Option<usize>)>::restore(words);
        let tail: &[u8] = match len {
            None => b"\xf1",
            Some(..=1) => b"\xf1 ",
            Some(2) => b"\xf1\x80 ",
            Some(_) => b"\xf1\x80\x80 ",
        };
        // Zeros that are only read take no memory.
        let mut bytes = vec![0; valid.min(u32::MAX as usize) + tail.len()];
        bytes.iter_mut().rev().zip(tail.iter().rev()).for_each(|(to, from)| *to = *from);
        Box::new(str::from_utf8(&bytes).expect_err("the tail is no character"))
    }
}
