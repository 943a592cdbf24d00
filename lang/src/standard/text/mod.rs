//! The methods of `str` that need no heap. On a device a `str` is its bytes.

mod needle;
mod parse;
mod search;
mod utf8;

use std::{slice::SliceIndex, str::*};

pub use needle::__Needle;
pub use parse::{__FromStr, __IntParse, __ParseIntError};
pub use search::__StrSearch;
use trilby_macros::standard;
pub(super) use utf8::Utf8;
pub use utf8::{__CharIndices, __Chars, __Utf8Error};

use super::{Reflected, iterator::adaptors::Written};
use crate::{__private::never, source::Callee};

#[rustfmt::skip]
#[standard(inherent)]
impl __Str for str {
    fn as_bytes(&self) -> &[u8] { Reflected::retyped(self) }
    fn len(&self) -> usize { self.as_bytes().len() }
    fn is_empty(&self) -> bool { self.len() == 0 }
    fn is_ascii(&self) -> bool { self.as_bytes().is_ascii() }
    fn bytes(&self) -> Bytes<'_> { Reflected::retyped(self.as_bytes().iter().copied()) }
    fn eq_ignore_ascii_case(&self, other: &str) -> bool { self.as_bytes().eq_ignore_ascii_case(other.as_bytes()) }
    fn make_ascii_uppercase(&mut self) { Reflected::retyped::<_, &mut [u8]>(self).make_ascii_uppercase(); }
    fn make_ascii_lowercase(&mut self) { Reflected::retyped::<_, &mut [u8]>(self).make_ascii_lowercase(); }
    fn from_utf8(bytes: &[u8]) -> Result<&str, Utf8Error> { Utf8::validated(bytes) }
    unsafe fn from_utf8_unchecked(bytes: &[u8]) -> &str { Reflected::retyped(bytes) }
    fn parse<F: __FromStr>(&self) -> Result<F, F::Err> { <F as __FromStr>::from_str(self) }

    fn is_char_boundary(&self, index: usize) -> bool {
        index == 0 || self.as_bytes().get(index).map_or(index == self.len(), |&byte| !Utf8::continues(byte))
    }

    fn floor_char_boundary(&self, index: usize) -> usize {
        (0..index.min(self.len()) + 1).rfind(|&at| self.is_char_boundary(at)).unwrap_or(0)
    }

    fn ceil_char_boundary(&self, index: usize) -> usize {
        (index..self.len()).find(|&at| self.is_char_boundary(at)).unwrap_or(self.len())
    }

    fn get<I: SliceIndex<str>>(&self, range: I) -> Option<&I::Output> {
        let (start, end) = self.as_bytes().__span(range);
        let fits = start <= end && self.is_char_boundary(start) && self.is_char_boundary(end);
        fits.then(|| Reflected::retyped(&self[start..end]))
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&str, &str)> { Some((self.get(..middle)?, self.get(middle..)?)) }

    fn split_at(&self, middle: usize) -> (&str, &str) {
        Text::check(self, 0, middle);
        (&self[..middle], &self[middle..])
    }

    fn chars(&self) -> Chars<'_> {
        Written::double_ended((), self, |_, rest| Utf8::pop_first(rest), |_, rest| Utf8::pop_last(rest))
    }

    fn char_indices(&self) -> CharIndices<'_> {
        Written::double_ended(
            (),
            (self, 0usize),
            |_, (rest, offset)| {
                let (start, before) = (*offset, rest.len());
                let first = Utf8::pop_first(rest)?;
                *offset += before - rest.len();
                Some((start, first))
            },
            |_, (rest, offset)| Utf8::pop_last(rest).map(|last| (*offset + rest.len(), last)),
        )
    }

    fn trim(&self) -> &str { self.trim_start().trim_end() }
    fn trim_start(&self) -> &str { self.trim_start_matches(|it: char| it.is_whitespace()) }
    fn trim_end(&self) -> &str { self.trim_end_matches(|it: char| it.is_whitespace()) }
    fn trim_ascii(&self) -> &str { Reflected::retyped(self.as_bytes().trim_ascii()) }
    fn trim_ascii_start(&self) -> &str { Reflected::retyped(self.as_bytes().trim_ascii_start()) }
    fn trim_ascii_end(&self) -> &str { Reflected::retyped(self.as_bytes().trim_ascii_end()) }

    fn split_whitespace(&self) -> SplitWhitespace<'_> {
        Reflected::retyped(self.split(|it: char| it.is_whitespace()).filter(|word| !word.is_empty()))
    }

    fn split_ascii_whitespace(&self) -> SplitAsciiWhitespace<'_> {
        Reflected::retyped(self.as_bytes().split(|it| it.is_ascii_whitespace()).filter(|word| !word.is_empty()))
    }

    fn lines(&self) -> Lines<'_> {
        Reflected::retyped(self.as_bytes().split_inclusive(|&it| it == b'\n').map(|line| match line {
            [text @ .., b'\r', b'\n'] => text,
            [text @ .., b'\n'] => text,
            _ => line,
        }))
    }
}

enum Text {}

#[standard]
impl Text {
    /// The library's own indices skip this. Bounds are checked where the part is taken.
    fn check(text: &str, start: usize, end: usize) {
        let is_between = |index: usize| index > text.len() || text.is_char_boundary(index);
        assert!(is_between(start) && is_between(end), "byte index is not a char boundary");
    }
}

/// What takes a `str` and the two ends of a part, and faults if either is inside a character.
pub(crate) fn boundary_check() -> Callee {
    Callee::called_by(|| trilby_macros::sibling!(Text::check)(never(), never(), never()))
}
