//! The methods of `char`, and those of `u8` for ASCII.

use std::{
    char::{ToLowercase, ToUppercase},
    sync::OnceLock,
};

use trilby_macros::standard;

use super::{Reflected, cast, emit, text::Utf8};
use crate::{DeviceType, source::Intrinsic};

macro_rules! ascii {
    ($(#[$standard:meta] $name:ident for $ty:ident;)*) => {$(
        #[$standard]
        impl $name for $ty {
            fn is_ascii(&self) -> bool { (*self as u32) < 128 }
            fn is_ascii_uppercase(&self) -> bool { *self as u32 - 'A' as u32 <= 25 }
            fn is_ascii_lowercase(&self) -> bool { *self as u32 - 'a' as u32 <= 25 }
            fn is_ascii_digit(&self) -> bool { *self as u32 - '0' as u32 <= 9 }
            fn is_ascii_alphabetic(&self) -> bool { self.is_ascii_uppercase() | self.is_ascii_lowercase() }
            fn is_ascii_alphanumeric(&self) -> bool { self.is_ascii_alphabetic() | self.is_ascii_digit() }
            fn is_ascii_hexdigit(&self) -> bool { self.is_ascii_digit() | ((*self as u32 | 32) - 'a' as u32 <= 5) }
            fn is_ascii_graphic(&self) -> bool { matches!(*self as u32, 33..=126) }
            fn is_ascii_punctuation(&self) -> bool { self.is_ascii_graphic() & !self.is_ascii_alphanumeric() }
            fn is_ascii_whitespace(&self) -> bool { matches!(*self as u32, 9 | 10 | 12 | 13 | 32) }
            fn is_ascii_control(&self) -> bool { matches!(*self as u32, 0..32 | 127) }
            fn to_ascii_uppercase(&self) -> $ty { if self.is_ascii_lowercase() { (*self as u8 - 32) as $ty } else { *self } }
            fn to_ascii_lowercase(&self) -> $ty { if self.is_ascii_uppercase() { (*self as u8 + 32) as $ty } else { *self } }
            fn make_ascii_uppercase(&mut self) { *self = self.to_ascii_uppercase(); }
            fn make_ascii_lowercase(&mut self) { *self = self.to_ascii_lowercase(); }
            fn eq_ignore_ascii_case(&self, other: &$ty) -> bool { self.to_ascii_lowercase() == other.to_ascii_lowercase() }
        }
    )*};
}
ascii! {
    #[standard(integers)] __AsciiByte for u8;
    #[standard(inherent)] __AsciiChar for char;
}

/// The table of a class of characters, made once from the host's own test.
macro_rules! class {
    ($test:ident) => {{
        static EDGES: OnceLock<Vec<u32>> = OnceLock::new();
        table(&EDGES, || edges(char::$test))
    }};
}

/// The same for a change of case.
macro_rules! case {
    ($change:ident) => {{
        static ROWS: OnceLock<Vec<[char; 4]>> = OnceLock::new();
        table(&ROWS, || changes(|it| it.$change().collect()))
    }};
}

#[rustfmt::skip]
#[standard(inherent)]
impl __Char for char {
    #[intrinsic(cast::<char>())]
    fn __of(code: u32) -> char;
    #[intrinsic(class!(is_alphabetic))]
    fn __alphabetic() -> &'static [u32];
    #[intrinsic(class!(is_lowercase))]
    fn __lowercase() -> &'static [u32];
    #[intrinsic(class!(is_uppercase))]
    fn __uppercase() -> &'static [u32];
    #[intrinsic(class!(is_numeric))]
    fn __numeric() -> &'static [u32];
    #[intrinsic(class!(is_whitespace))]
    fn __whitespace() -> &'static [u32];

    #[intrinsic(case!(to_lowercase))]
    fn __lowercased() -> &'static [[char; 4]];
    #[intrinsic(case!(to_uppercase))]
    fn __uppercased() -> &'static [[char; 4]];

    fn to_lowercase(self) -> ToLowercase { self.__changed(self.to_ascii_lowercase(), Self::__lowercased()) }
    fn to_uppercase(self) -> ToUppercase { self.__changed(self.to_ascii_uppercase(), Self::__uppercased()) }

    fn __changed<R>(self, if_ascii: char, rows: &[[char; 4]]) -> R {
        let row = if self.is_ascii() { None } else { rows.binary_search_by_key(&self, |row| row[0]).ok() };
        let [_, first, second, third] = row.map_or([self, if_ascii, '\0', '\0'], |row| rows[row]);
        Reflected::retyped([first, second, third].into_iter().take(1 + (second != '\0') as usize + (third != '\0') as usize))
    }

    fn encode_utf8(self, bytes: &mut [u8]) -> &mut str {
        let bytes = &mut bytes[..self.len_utf8()];
        Utf8::encode(self, bytes);
        Reflected::retyped(bytes)
    }

    fn __is_within(self, edges: &[u32]) -> bool { edges.partition_point(|&edge| edge <= self as u32) % 2 == 1 }
    fn is_alphabetic(self) -> bool { self.is_ascii_alphabetic() || !self.is_ascii() && self.__is_within(Self::__alphabetic()) }
    fn is_lowercase(self) -> bool { self.is_ascii_lowercase() || !self.is_ascii() && self.__is_within(Self::__lowercase()) }
    fn is_uppercase(self) -> bool { self.is_ascii_uppercase() || !self.is_ascii() && self.__is_within(Self::__uppercase()) }
    fn is_numeric(self) -> bool { self.is_ascii_digit() || !self.is_ascii() && self.__is_within(Self::__numeric()) }
    fn is_whitespace(self) -> bool { matches!(self, '\t'..='\r' | ' ') || !self.is_ascii() && self.__is_within(Self::__whitespace()) }
    fn is_alphanumeric(self) -> bool { self.is_alphabetic() || self.is_numeric() }
    fn is_control(self) -> bool { matches!(self as u32, 0..32 | 127..160) }

    fn from_u32(code: u32) -> Option<char> { <char>::try_from(code).ok() }
    unsafe fn from_u32_unchecked(code: u32) -> char { Self::__of(code) }
    fn is_digit(self, radix: u32) -> bool { self.to_digit(radix).is_some() }
    fn len_utf8(self) -> usize { match self as u32 { ..0x80 => 1, ..0x800 => 2, ..0x1_0000 => 3, _ => 4 } }
    fn len_utf16(self) -> usize { if (self as u32) < 0x1_0000 { 1 } else { 2 } }

    fn from_digit(digit: u32, radix: u32) -> Option<char> {
        assert!(radix <= 36, "from_digit: radix is too high (maximum 36)");
        (digit < radix).then_some(Self::__of(digit + if digit < 10 { '0' as u32 } else { 'a' as u32 - 10 }))
    }

    fn to_digit(self, radix: u32) -> Option<u32> {
        assert!(radix >= 2 && radix <= 36, "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive");
        let digit = match self.to_ascii_lowercase() {
            letter @ 'a'..='z' => letter as u32 - 'a' as u32 + 10,
            '0'..='9' => self as u32 - '0' as u32,
            _ => radix,
        };
        (digit < radix).then_some(digit)
    }

    fn encode_utf16(self, units: &mut [u16]) -> &mut [u16] {
        let (units, above) = (&mut units[..self.len_utf16()], self as u32 - 0x1_0000);
        if let [high, low] = units {
            (*high, *low) = (0xd800 | (above >> 10) as u16, 0xdc00 | (above & 0x3ff) as u16);
        } else {
            units[0] = self as u16;
        }
        units
    }
}

/// The codes at which the answer of `test` changes.
fn edges(test: fn(char) -> bool) -> Vec<u32> {
    let holds = |code: u32| char::from_u32(code).is_some_and(test);
    (1..=u32::from(char::MAX) + 1).filter(|&code| holds(code) != holds(code - 1)).collect()
}

/// Each character that `change` changes, before those that it becomes and then zeros.
fn changes(change: fn(char) -> Vec<char>) -> Vec<[char; 4]> {
    let changed = ('\0'..=char::MAX).map(|it| (it, change(it))).filter(|(it, to)| *to != [*it]);
    let at = |to: &[char], position| to.get(position).copied().unwrap_or_default();
    changed.map(|(it, to)| [it, at(&to, 0), at(&to, 1), at(&to, 2)]).collect()
}

fn table<T: DeviceType>(made: &'static OnceLock<Vec<T>>, make: fn() -> Vec<T>) -> Intrinsic {
    emit(move |e, _| {
        let table = made.get_or_init(make).to_constant();
        e.constant(&<&[T]>::ty(), &table).map(|table| e.take(&table))
    })
}
