//! One conversion of C's `printf`, with the text that glibc gives. The C libraries of other hosts spell exponents,
//! hexadecimal floats and NaN differently, and one of Windows' rounds wrongly, so none is asked.

/// No `f64` has more digits than this after its point, and Rust's formatting takes no precision above 65,535.
const MAX_DIGITS: usize = 1100;
const FRACTION_DIGITS: usize = 13;

/// A conversion such as `%-8.3hd`, with numbers in the place of any `*`.
pub(super) struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    length: &'a str,
    letter: char,
}

impl<'a> Conversion<'a> {
    /// `options` is all that comes before the letter. It panics at a width or a precision that is no `int`.
    pub fn new(options: &'a str, letter: char) -> Self {
        let (all, number) = (&options[1..], |digits: &str| match digits {
            "" => 0,
            _ => digits.parse::<i32>().expect("the width or the precision is too great for C")
                as usize,
        });
        let (all, length) = all.split_at(all.trim_end_matches(['h', 'l']).len());
        let numbers = all.trim_start_matches(['-', '+', ' ', '#', '0']);
        let (width, precision) = match numbers.split_once('.') {
            Some((width, precision)) => (width, Some(number(precision))),
            None => (numbers, None),
        };
        let flags = &all[..all.len() - numbers.len()];
        Self { flags, width: number(width), precision, length, letter }
    }

    pub fn text(&self, bytes: &[u8]) -> Vec<u8> {
        self.padded("", &bytes[..bytes.len().min(self.precision.unwrap_or(usize::MAX))], false)
    }

    pub fn integer(&self, value: i64) -> Vec<u8> {
        if self.letter == 'c' {
            return self.padded("", &[value as u8], false);
        }
        let unused_bits = match self.length {
            "hh" => 56,
            "h" => 48,
            "" => 32,
            _ => 0,
        };
        let signed = value << unused_bits >> unused_bits;
        let unsigned = (value as u64) << unused_bits >> unused_bits;
        let (prefix, digits) = match self.letter {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'u' => ("", unsigned.to_string()),
            'o' => ("", format!("{unsigned:o}")),
            _ => (if self.has('#') && unsigned != 0 { "0x" } else { "" }, format!("{unsigned:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let least_zeros = usize::from(self.letter == 'o' && self.has('#'));
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len()).max(least_zeros);
        self.number(prefix, "0".repeat(zeros) + digits, self.precision.is_none())
    }

    pub fn float(&self, value: f64) -> Vec<u8> {
        let (sign, size) = (self.sign(value.is_sign_negative()), value.abs());
        if !size.is_finite() {
            return self.number(sign, if size.is_nan() { "nan" } else { "inf" }.into(), false);
        }
        let (letter, precision) = (self.letter.to_ascii_lowercase(), self.precision.unwrap_or(6));
        let (mut digits, exponent) = match letter {
            'f' => (fixed(size, precision), None),
            'e' => scientific(size, precision),
            'g' => general(size, precision.max(1)),
            _ => hexadecimal(size, self.precision),
        };
        let is_trimmed =
            letter == 'g' && !self.has('#') || letter == 'a' && self.precision.is_none();
        if is_trimmed {
            digits.truncate(digits.trim_end_matches('0').len());
        }
        if digits.ends_with('.') && !self.has('#') {
            digits.pop();
        }
        match exponent {
            Some(power) if letter == 'a' => {
                self.number(&format!("{sign}0x"), format!("{digits}p{power:+}"), true)
            }
            Some(power) => self.number(sign, format!("{digits}e{power:+03}"), true),
            None => self.number(sign, digits, true),
        }
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let flagged = || ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
        if is_negative { "-" } else { flagged().unwrap_or("") }
    }

    fn number(&self, prefix: &str, digits: String, takes_zeros: bool) -> Vec<u8> {
        let mut all = self.padded(prefix, digits.as_bytes(), takes_zeros);
        if self.letter.is_ascii_uppercase() {
            all.make_ascii_uppercase();
        }
        all
    }

    fn padded(&self, prefix: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let (prefix, room) =
            (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        if self.has('-') {
            [prefix, body, &vec![b' '; room]].concat()
        } else if self.has('0') && takes_zeros {
            [prefix, &vec![b'0'; room], body].concat()
        } else {
            [&vec![b' '; room], prefix, body].concat()
        }
    }
}

/// Digits, which always have a point, and an exponent if one is to be shown.
type Digits = (String, Option<i32>);

/// Gives `digits` a point if they lack one, and zeros up to `precision` places after it.
fn with_places(digits: &str, precision: usize) -> String {
    let (whole, places) = digits.split_once('.').unwrap_or((digits, ""));
    format!("{whole}.{places}{}", "0".repeat(precision - places.len()))
}

fn fixed(size: f64, precision: usize) -> String {
    with_places(&format!("{size:.*}", precision.min(MAX_DIGITS)), precision)
}

fn scientific(size: f64, precision: usize) -> Digits {
    let all = format!("{size:.*e}", precision.min(MAX_DIGITS));
    let (digits, power) = all.split_once('e').expect("Rust writes an exponent");
    (with_places(digits, precision), Some(power.parse().expect("an exponent is a number")))
}

fn general(size: f64, significant: usize) -> Digits {
    match scientific(size, significant - 1) {
        (_, Some(power)) if (-4..significant as i32).contains(&power) => {
            (fixed(size, (significant - 1).strict_add_signed(-power as isize)), None)
        }
        digits => digits,
    }
}

fn hexadecimal(size: f64, precision: Option<usize>) -> Digits {
    let (biased, fraction) = ((size.to_bits() >> 52) as i32, size.to_bits() % (1 << 52));
    let power = if size == 0.0 { 0 } else { biased.max(1) - 1023 };
    let precision = precision.unwrap_or(FRACTION_DIGITS);
    let places = precision.min(FRACTION_DIGITS);
    let (all, unit) =
        (u64::from(biased != 0) << 52 | fraction, 1 << (4 * (FRACTION_DIGITS - places)));
    // A tie goes to the even digit.
    let rounded = all / unit + u64::from(2 * (all % unit) + all / unit % 2 > unit);
    let mut digits = format!("{rounded:00$x}", places + 1);
    digits.insert(1, '.');
    (with_places(&digits, precision), Some(power))
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use std::ffi::CString;

    use super::Conversion;

    #[test]
    fn random_conversions_give_glibcs_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut room = vec![0u8; 80_000];
        for _ in 0..100_000 {
            let letter = char::from(random.choice(*b"diuoxXcsfFeEgGaA").unwrap());
            let flags = String::from_iter("-+ #0".chars().filter(|_| random.u8(..4) == 0));
            let width = random.choice(["", "", "1", "7", "30"]).unwrap();
            let precision = match random.u32(..1000) {
                0 => ".70000",
                _ => random
                    .choice(["", "", ".", ".0", ".1", ".2", ".5", ".12", ".13", ".40"])
                    .unwrap(),
            };
            let lengths =
                if "diuoxX".contains(letter) { &["", "h", "hh", "ll"][..] } else { &[""] };
            let length = random.choice(lengths).unwrap();
            let options = format!("%{flags}{width}{precision}{length}");
            let whole = random.i64(..) >> random.u32(..64);
            let float = match random.u8(..4) {
                0 => f64::from_bits(random.u64(..) >> random.choice([0, 0, 12]).unwrap()),
                1 => random
                    .choice([0.0, -0.0, f64::INFINITY, f64::NAN, -f64::NAN, f64::MAX, 1e-4, 1e5])
                    .unwrap(),
                2 => f64::from(random.i32(-99..99)) / 32.0,
                _ => random.f64() * 10f64.powi(random.i32(-8..8)),
            };

            let (ours, format) = (Conversion::new(&options, letter), format!("{options}{letter}"));
            let in_c = CString::new(&*format).unwrap();
            let (to, size, in_c) = (room.as_mut_ptr().cast(), room.len(), in_c.as_ptr());
            // SAFETY: each format is one conversion, for an argument of the type given, and at most `size` bytes are written.
            let (ours, len) = unsafe {
                match letter {
                    's' => {
                        (ours.text(b"top hat"), libc::snprintf(to, size, in_c, c"top hat".as_ptr()))
                    }
                    _ if *length == "ll" => {
                        (ours.integer(whole), libc::snprintf(to, size, in_c, whole))
                    }
                    _ if "diuoxXc".contains(letter) => {
                        (ours.integer(whole), libc::snprintf(to, size, in_c, whole as i32))
                    }
                    _ => (ours.float(float), libc::snprintf(to, size, in_c, float)),
                }
            };
            let theirs = &room[..len as usize];
            // Where `%#g` rounds up to a power of ten that needs an exponent, glibc drops zeros that C says to keep.
            let is_glibcs_fault = "gG".contains(letter)
                && theirs.to_ascii_lowercase().windows(3).any(|it| it == b"1.e");
            let [ours, theirs] = [&ours, theirs].map(|bytes| bytes.escape_ascii().to_string());
            assert!(
                ours == theirs || is_glibcs_fault,
                "{format} of {whole} or {float:?}: {ours}, not {theirs}"
            );
        }
    }
}
