//! Integers, floats, characters and their wrappers.

use std::{
    cmp::{self, Reverse},
    hint, mem,
    num::{FpCategory, NonZero, NonZeroU32, Saturating, Wrapping},
};

use trilby::{bytemuck, prelude::*};

use super::as_on_host;

macro_rules! integers {
    ($($name:ident: $ty:ident |$a:ident, $b:ident| [$($own:expr,)*];)*) => {$(as_on_host! {
        fn $name($a, $b: $ty = [0, 1, 2, 9, 10, 100, <$ty>::MAX / 3, <$ty>::MAX / 2 + 1, <$ty>::MAX, !0, !1, !99, <$ty>::MIN]) {
            let (count, divisor, small) = ($b as u32 % (2 * $ty::BITS), $b.max(1), $a & 3);
            =>
            ($a.to_be(), $a.to_le(), $ty::from_be($a) ^ $ty::from_le($b)),
            ($a.to_be_bytes(), $a.to_le_bytes(), $a.to_ne_bytes()),
            ($ty::from_be_bytes($a.to_le_bytes()), $ty::from_le_bytes($a.to_be_bytes()), $ty::from_ne_bytes($b.to_be_bytes())),
            ($a.max(0).isqrt(), $a.midpoint($b)),
            ($a.checked_ilog($b), $a.checked_ilog2(), $a.checked_ilog10()),
            ($a.checked_div_euclid($b), $a.checked_rem_euclid($b)),
            ($a.overflowing_div_euclid($b | 1), $a.overflowing_rem_euclid($b | 1)),
            ($a.wrapping_div_euclid($b | 1), $a.wrapping_rem_euclid($b | 1)),
            ($a.unbounded_shl(count), $a.unbounded_shr(count)),
            (small.strict_add(5), small.strict_mul(9).strict_sub(small), small.strict_pow(3).strict_shl(1).strict_shr(2)),
            ($a.strict_div(divisor), $a.strict_rem(divisor), $a.strict_div_euclid(divisor) ^ $a.strict_rem_euclid(divisor)),
            // SAFETY: it is at most 3.
            unsafe { small.unchecked_add(4).unchecked_sub(1).unchecked_mul(3).unchecked_shl(2).unchecked_shr(1) },
            (u8::try_from($a).ok(), i8::try_from($a).ok(), u64::try_from($a).ok()),
            (i32::try_from($a).ok(), i128::try_from($a).ok(), bool::try_from($a).ok()),
            $($own,)*
        }
    })*};
}

macro_rules! signed {
    ($($name:ident: $ty:ident),*) => {$(integers! {
        $name: $ty |a, b| [
            (a.overflowing_abs(), a.checked_isqrt(), a.cast_unsigned()),
            ((a / 2).strict_abs(), (a / 2).strict_neg(), (a | 1).min(0).strict_add_unsigned(5).strict_sub_unsigned(5)),
            (a.overflowing_add_unsigned(b as _), a.overflowing_sub_unsigned(b as _)),
            (a.wrapping_add_unsigned(b as _), a.checked_add_unsigned(b as _), a.saturating_add_unsigned(b as _)),
            (a.wrapping_sub_unsigned(b as _), a.checked_sub_unsigned(b as _), a.saturating_sub_unsigned(b as _)),
        ];
    })*};
}
signed!(signed_bytes: i8, signed_words: i64);

macro_rules! unsigned {
    ($($name:ident: $ty:ident),*) => {$(integers! {
        $name: $ty |a, b| [
            (a.checked_next_multiple_of(b), a.checked_next_power_of_two(), a.checked_signed_diff(b)),
            (a.carrying_add(b, a & 1 == 1), a.borrowing_sub(b, b & 1 == 1), a.cast_signed()),
            (a.carrying_mul(b, !a), a.carrying_mul_add(b, a, b)),
            (a.overflowing_add_signed(b as _), a.overflowing_sub_signed(b as _)),
            (a.wrapping_add_signed(b as _), a.checked_add_signed(b as _), a.saturating_add_signed(b as _)),
            (a.wrapping_sub_signed(b as _), a.checked_sub_signed(b as _), a.saturating_sub_signed(b as _)),
            (a / 2).strict_sub_signed(-3).strict_add_signed(-2),
        ];
    })*};
}
unsigned!(unsigned_halves: u32, unsigned_pairs: u128);

macro_rules! floats {
    ($($name:ident: $ty:ident),*) => {$(as_on_host! {
        fn $name(a, b: $ty = [0.0, -0.0, 1.0, -2.5, $ty::MAX, $ty::MIN, $ty::from_bits(1), -$ty::from_bits(3), $ty::MIN_POSITIVE, $ty::INFINITY, $ty::NEG_INFINITY, $ty::NAN, -$ty::NAN]) {
            =>
            (a.next_up(), a.next_down(), a.midpoint(b)),
            (a.total_cmp(&b), a.classify() as u8, a.classify() == FpCategory::Zero),
            (a.to_be_bytes(), a.to_le_bytes(), a.to_ne_bytes()),
            ($ty::from_be_bytes(a.to_le_bytes()), $ty::from_le_bytes(a.to_be_bytes()), $ty::from_ne_bytes(b.to_le_bytes())),
            // SAFETY: it is between -9 and 9.
            unsafe { a.max(-9.0).min(9.0).to_int_unchecked::<i16>() },
            (a.abs().min(4.0).max(1.5).powi(3).log(a.abs().min(4.0).max(1.5)) * 100.0).round(),
            (a.eq(&b), a.ne(&b), [a.lt(&b), a.le(&b), a.gt(&b), a.ge(&b)]),
        }
    })*};
}
floats!(singles: f32, doubles: f64);

macro_rules! signs {
    ($($name:ident: $ty:ident),*) => {$(as_on_host! {
        fn $name(a, b: $ty = [1.0, -0.0, $ty::NAN, -$ty::NAN, $ty::from_bits(!6), $ty::from_bits($ty::INFINITY.to_bits() + 5)]) {
            let (bits, sign) = (a.to_bits(), (-0.0 as $ty).to_bits());
            =>
            ((-a).to_bits(), a.abs().to_bits(), (-a.abs()).to_bits()),
            (a.copysign(b).to_bits(), (-b).is_sign_negative(), b.abs().is_sign_positive()),
            (bits ^ sign, bits | sign, bits & !sign),
            if b.is_sign_negative() { !b.to_bits() } else { b.to_bits() | sign },
        }
    })*};
}
signs!(a_single_nan_keeps_its_bits_but_the_sign: f32, a_double_nan_keeps_its_bits_but_the_sign: f64);

#[device]
fn ascii_classes(byte: u8, letter: char) -> [[bool; 2]; 12] {
    [
        [byte.is_ascii(), letter.is_ascii()],
        [byte.is_ascii_alphabetic(), letter.is_ascii_alphabetic()],
        [byte.is_ascii_uppercase(), letter.is_ascii_uppercase()],
        [byte.is_ascii_lowercase(), letter.is_ascii_lowercase()],
        [byte.is_ascii_alphanumeric(), letter.is_ascii_alphanumeric()],
        [byte.is_ascii_digit(), letter.is_ascii_digit()],
        [byte.is_ascii_hexdigit(), letter.is_ascii_hexdigit()],
        [byte.is_ascii_punctuation(), letter.is_ascii_punctuation()],
        [byte.is_ascii_graphic(), letter.is_ascii_graphic()],
        [byte.is_ascii_whitespace(), letter.is_ascii_whitespace()],
        [byte.is_ascii_control(), letter.is_ascii_control()],
        [byte.eq_ignore_ascii_case(&b'k'), letter.eq_ignore_ascii_case(&'K')],
    ]
}

as_on_host! {
    fn characters(a, b: u32 = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0x3b, 0x66, 0x200, 0xd80, 0x1d40, 0x11000]) {
        let (code, radix) = (a * 16 + b % 16, 2 + b * 7 % 35);
        let (mut byte, mut letter) = (code as u8, char::from_u32(code).unwrap_or('\u{3000}'));
        =>
        ascii_classes(byte, letter),
        [letter.is_alphabetic(), letter.is_lowercase(), letter.is_uppercase(), letter.is_numeric()],
        [letter.is_alphanumeric(), letter.is_whitespace(), letter.is_control(), letter.is_digit(radix)],
        (letter.to_digit(radix), char::from_digit(a, radix), (letter.len_utf8(), letter.len_utf16())),
        &*letter.encode_utf16(&mut [0; 2]),
        (char::try_from(code).ok(), u8::try_from(letter).is_ok(), u16::try_from(letter).ok()),
        [byte, b'7'].iter().filter(|it| it.is_ascii_digit()).count() + Some(&byte).is_some_and(u8::is_ascii) as usize,
        { byte.make_ascii_uppercase(); letter.make_ascii_lowercase(); (byte, letter) },
        { byte.make_ascii_lowercase(); letter.make_ascii_uppercase(); (byte, letter) },
    }

    fn wrappers(a, b: i8 = [0, 1, -1, 7, 100, -128, 127]) {
        let (x, y, s, t) = (Wrapping(a), Wrapping(b | 1), Saturating(a), Saturating(b | 1));
        let (u, n) = (NonZeroU32::new(a as u8 as u32 | 2).unwrap(), NonZero::new(b | 1).unwrap());
        =>
        [x + y, x - y, x * Wrapping(3), x / y, x % y, -x, !x & y | x ^ y, x << 9 >> b as usize, x.reverse_bits()].map(|it| it.0),
        [s + t, s - t, s * t, s / t, s % Saturating(3), -s, s.pow(2), s.abs(), s.signum(), s.rotate_left(3)].map(|it| it.0),
        { let (mut x, mut s) = (x, s); x += y; x *= 3; x <<= 1; s -= t; s += 100; (x.0, s.0) },
        (x < y, x == y, x.max(Wrapping::default()).0),
        ([x, y, y].iter().sum::<Wrapping<i8>>().0, [x, y].into_iter().product::<Wrapping<i8>>().0),
        (NonZero::new(a).map(NonZero::get), b as u32 / u + b as u32 % u, u32::from(u)),
        (u.checked_add(b as u32).map(|it| it.get()), u.saturating_pow(5).get(), u.ilog2() + u.isqrt().get() + u.count_ones().get()),
        (n.unsigned_abs().get(), n.checked_mul(n).map(|it| it.get()), n.saturating_neg() > n),
        (Reverse(a) < Reverse(b), Reverse((a, 1)).cmp(&Reverse((b, 0))), Reverse(a) == Reverse(b)),
    }

    fn free_functions(a, b: u32 = [0, 3, 13, 0x8102_0304]) {
        let mut kept = (a, [b; 2]);
        =>
        (cmp::min_by(a, b, |x, y| (x % 10).cmp(&(y % 10))), cmp::max_by(a, b, |x, y| (x % 10).cmp(&(y % 10)))),
        (cmp::min_by_key(a, b, |x| x % 10), cmp::max_by_key(a, b, |x| x % 10)),
        (mem::take(&mut kept.1), kept, std::array::repeat::<_, 3>(a)),
        (size_of_val(&kept.1[a as usize % 2..]), align_of_val(&a), align_of::<u16>()),
        (hint::black_box(a), hint::select_unpredictable(a < b, a, 5), std::convert::identity(b)),
        { drop(0..a); mem::needs_drop::<u32>() },
        (bytemuck::cast::<_, [u8; 4]>(a), bytemuck::cast::<u32, f32>(b)),
        [a.cmp(&b).is_eq(), a.cmp(&b).is_ne(), a.cmp(&b).is_lt(), a.cmp(&b).is_le(), a.cmp(&b).is_gt(), a.cmp(&b).is_ge()],
        [(a..b).is_empty(), (a..=b).is_empty(), (a..).contains(&3), (..b).contains(&a), (..=b).contains(&a)],
        (((0, a)..(1, 0)).contains(&(0, b)), std::ops::RangeInclusive::new(a, b).into_inner(), *(a..=b).end()),
    }
}
