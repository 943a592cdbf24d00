//! Searching, splitting and parsing a `str`.

use std::{num::IntErrorKind, str::from_utf8};

use trilby::prelude::*;

use super::{all, as_on_host};

#[rustfmt::skip]
const SAMPLES: [&str; 14] = [
    "", ",", "a", "é", "aa", "a,b", ",,é,", "aaa,€aa", " \t𝄞 x\u{a0}y \n", "one\r\ntwo\n\nthree\r", "éé€é", "-128", "+255", "12é",
];
const ALL: [usize; 14] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13];

#[device]
fn text(text: &str) -> u64 {
    all(text.bytes())
}

#[device]
fn texts<'a>(texts: impl Iterator<Item = &'a str>) -> u64 {
    all(texts.map(text))
}

#[device]
fn halves(halves: Option<(&str, &str)>) -> Option<(u64, u64)> {
    halves.map(|(a, b)| (text(a), text(b)))
}

/// Takes from either end in turn.
#[device]
fn from_both_ends<'a>(mut pieces: impl DoubleEndedIterator<Item = &'a str>) -> u64 {
    all((0..8).map(|n| if n % 2 == 0 { pieces.next_back() } else { pieces.next() }.map(text)))
}

#[device]
mod version {
    use std::{num::ParseIntError, str::FromStr};

    pub struct Version(pub u8, pub i16);

    impl FromStr for Version {
        type Err = ParseIntError;

        fn from_str(text: &str) -> Result<Self, Self::Err> {
            let (major, minor) = text.split_once('2').unwrap_or((text, "0"));
            Ok(Self(major.parse()?, i16::from_str(minor)?))
        }
    }
}

as_on_host! {
    fn a_str_is_searched_for_another(a, b: usize = ALL) {
        let (s, t) = (SAMPLES[a], SAMPLES[b]);
        =>
        (s.starts_with(t), s.ends_with(t), s.contains(&t)),
        (s.find(t), s.rfind(t)),
        (s.strip_prefix(t).map(text), s.strip_suffix(t).map(text)),
        (halves(s.split_once(t)), halves(s.rsplit_once(t))),
        (text(s.trim_start_matches(t)), text(s.trim_end_matches(t))),
        (texts(s.split(t)), texts(s.rsplit(t))),
        (texts(s.split_terminator(t)), texts(s.split_inclusive(t))),
        (texts(s.splitn(2, t)), texts(s.rsplitn(3, t))),
        (texts(s.rsplit_terminator(t)), texts(s.rmatches(t)), all(s.rmatch_indices(t).map(|it| it.0))),
        all(s.match_indices(t).map(|(at, it)| (at, text(it)))),
    }

    fn a_str_is_searched_for_characters(a, b: usize = ALL) {
        let (s, c) = (SAMPLES[a], SAMPLES[b].chars().last().unwrap_or(' '));
        let mut seen = 0u64;
        let mut test = |it: char| { seen = seen.wrapping_mul(31).wrapping_add(it as u64); it == c };
        =>
        (s.find(c), s.rfind([c, ',']), s.contains(&[c, 'b'][..])),
        (from_both_ends(s.split(c)), from_both_ends(s.split_terminator(c))),
        (from_both_ends(s.rsplit(&[c, ','])), s.matches(char::is_alphabetic).rev().count()),
        (from_both_ends(s.split_inclusive(c)), texts(s.split_inclusive(c).rev()), from_both_ends(s.matches(c))),
        (text(s.trim_matches(&mut test)), from_both_ends(s.split(&mut test))),
        seen,
    }

    fn a_str_has_characters_and_parts(a, b: usize = ALL) {
        let s = SAMPLES[a];
        let mut rest = s.char_indices();
        =>
        (all(s.chars()), all(s.chars().rev()), all(s.char_indices().rev())),
        (rest.nth(b % 3), rest.offset(), text(rest.as_str())),
        (s.is_char_boundary(b), s.floor_char_boundary(b), s.ceil_char_boundary(b)),
        (s.get(b..).map(text), s.get(1..=b).map(text), halves(s.split_at_checked(b))),
        (text(&s[s.floor_char_boundary(b)..]), halves(Some(s.split_at(s.ceil_char_boundary(b))))),
        (text(s.trim()), text(s.trim_ascii()), s.eq_ignore_ascii_case("A,B")),
        (texts(s.lines()), texts(s.split_whitespace()), texts(s.split_ascii_whitespace().rev())),
        match s { "a" | "aa" => 1u8, _ if s < SAMPLES[b] => 2, _ => 3 },
    }

    fn integers_are_parsed(a, b: usize = ALL) {
        let s = SAMPLES[a].get(b % 3..).unwrap_or("-");
        let kind = |kind: &IntErrorKind| kind.clone() as u8;
        =>
        s.parse::<i8>().map_err(|it| kind(it.kind())),
        s.parse::<u8>().map_err(|it| kind(it.kind())),
        i8::from_str_radix(s, 9 + b as u32).map_err(|it| kind(it.kind())),
        u128::from_str_radix(s, 36).ok(),
        s.parse().ok().map(|version::Version(major, minor)| (major, minor)),
        s.parse::<u16>() == "".parse(),
    }

    fn bytes_are_validated(a, b: u16 = [0, 0x4141, 0x7f80, 0x8080, 0x8fbf, 0xbf41, 0xc1bf, 0xc280, 0xdfc0, 0xe09f, 0xe0a0, 0xed9f, 0xeda0, 0xefbf, 0xf08f, 0xf090, 0xf48f, 0xf490, 0xf580, 0x41e1]) {
        let bytes = ((a as u32) << 16 | b as u32).to_be_bytes();
        =>
        from_utf8(&bytes).map(|it| all(it.chars())).map_err(|it| (it.valid_up_to(), it.error_len())),
        (core::str::from_utf8(&bytes[..3]).is_ok(), str::from_utf8(&bytes[1..]).is_ok()),
    }

    fn characters_are_encoded_and_change_case(a, b: u32 = [0, 0x41, 0x7a, 0x7f, 0x80, 0xdf, 0x130, 0x390, 0x7ff, 0x800, 0xffff, 0x1_0000, 0x1_0400, 0x10_ffff]) {
        let c = std::char::from_u32(a + b % 2).unwrap_or('?');
        =>
        text(c.encode_utf8(&mut [0; 4])),
        (all(c.to_lowercase()), all(c.to_uppercase().rev()), c.to_uppercase().len()),
    }
}
