//! Which numbers have which of the inherent methods that device code knows. `#[standard]`
//! refuses a method that is missing here.

use syn::Ident;

use crate::names::is_one_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Float,
    Signed,
    Unsigned,
}

const FLOATS: &str = "abs sqrt min max mul_add to_bits from_bits floor ceil trunc round_ties_even round \
    fract sin_cos recip copysign signum clamp rem_euclid div_euclid to_radians to_degrees is_nan \
    is_infinite is_finite is_normal is_subnormal is_sign_negative is_sign_positive exp exp2 exp_m1 ln \
    log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh powf powi hypot atan2 log classify total_cmp \
    asinh acosh atanh next_up next_down to_int_unchecked";
const NUMBERS: &str =
    "midpoint to_le_bytes to_ne_bytes to_be_bytes from_le_bytes from_ne_bytes from_be_bytes";
const INTEGERS: &str = "count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones \
    reverse_bits rotate_left rotate_right swap_bytes abs_diff ilog2 pow rem_euclid div_euclid \
    wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_neg wrapping_shl \
    wrapping_shr wrapping_pow overflowing_add overflowing_sub overflowing_mul overflowing_div \
    overflowing_rem overflowing_neg overflowing_shl overflowing_shr overflowing_pow checked_add \
    checked_sub checked_mul checked_div checked_rem checked_neg checked_shl checked_shr checked_pow \
    saturating_add saturating_sub saturating_mul saturating_div saturating_pow to_le to_be from_le from_be isqrt ilog \
    ilog10 checked_ilog checked_ilog2 checked_ilog10 overflowing_div_euclid overflowing_rem_euclid \
    wrapping_div_euclid wrapping_rem_euclid checked_div_euclid checked_rem_euclid unbounded_shl unbounded_shr \
    strict_add strict_sub strict_mul strict_pow strict_shl strict_shr strict_neg strict_div strict_rem \
    strict_div_euclid strict_rem_euclid unchecked_add unchecked_sub unchecked_mul unchecked_shl unchecked_shr \
    from_str_radix";
const SIGNED: &str = "is_negative is_positive signum abs wrapping_abs unsigned_abs checked_abs \
    saturating_neg saturating_abs overflowing_abs strict_abs unchecked_neg checked_isqrt cast_unsigned \
    overflowing_add_unsigned wrapping_add_unsigned checked_add_unsigned saturating_add_unsigned \
    strict_add_unsigned overflowing_sub_unsigned wrapping_sub_unsigned checked_sub_unsigned \
    saturating_sub_unsigned strict_sub_unsigned";
const UNSIGNED: &str = "is_power_of_two next_power_of_two div_ceil next_multiple_of is_multiple_of \
    checked_next_multiple_of checked_next_power_of_two carrying_add borrowing_sub carrying_mul carrying_mul_add \
    cast_signed checked_signed_diff overflowing_add_signed wrapping_add_signed checked_add_signed \
    saturating_add_signed strict_add_signed overflowing_sub_signed wrapping_sub_signed checked_sub_signed \
    saturating_sub_signed strict_sub_signed";
/// Of the unsigned integers, only `u8` has these.
const ASCII: &str = "is_ascii is_ascii_uppercase is_ascii_lowercase is_ascii_digit is_ascii_alphabetic \
    is_ascii_alphanumeric is_ascii_hexdigit is_ascii_graphic is_ascii_punctuation is_ascii_whitespace \
    is_ascii_control to_ascii_uppercase to_ascii_lowercase make_ascii_uppercase make_ascii_lowercase \
    eq_ignore_ascii_case";

impl Class {
    pub const ALL: [Self; 3] = [Self::Float, Self::Signed, Self::Unsigned];

    /// That of the type which is spelled `name`.
    pub fn of(name: &Ident) -> Option<Self> {
        Self::ALL.into_iter().find(|class| is_one_of(name, class.types()))
    }

    pub fn types(self) -> &'static [&'static str] {
        match self {
            Self::Float => &["f32", "f64"],
            Self::Signed => &["i8", "i16", "i32", "i64", "i128", "isize"],
            Self::Unsigned => &["u8", "u16", "u32", "u64", "u128", "usize"],
        }
    }

    pub fn has(self, method: &Ident) -> bool {
        let lists: &[&str] = match self {
            Self::Float => &[NUMBERS, FLOATS],
            Self::Signed => &[NUMBERS, INTEGERS, SIGNED],
            Self::Unsigned => &[NUMBERS, INTEGERS, UNSIGNED, ASCII],
        };
        let method = method.to_string();
        lists.iter().flat_map(|list| list.split(' ')).any(|name| name == method)
    }
}

/// Whether `name` is spelled as a primitive type, or as one of the 16-bit floats.
pub fn is_primitive(name: &Ident) -> bool {
    Class::of(name).is_some() || is_one_of(name, &["bool", "char", "str", "f16", "bf16"])
}
