//! Which numbers have which of the inherent methods that device code knows. `#[standard(numbers)]`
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
    log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh powf powi hypot atan2";
const INTEGERS: &str = "count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones \
    reverse_bits rotate_left rotate_right swap_bytes abs_diff ilog2 pow rem_euclid div_euclid \
    wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_neg wrapping_shl \
    wrapping_shr wrapping_pow overflowing_add overflowing_sub overflowing_mul overflowing_div \
    overflowing_rem overflowing_neg overflowing_shl overflowing_shr overflowing_pow checked_add \
    checked_sub checked_mul checked_div checked_rem checked_neg checked_shl checked_shr checked_pow \
    saturating_add saturating_sub saturating_mul saturating_div saturating_pow";
const SIGNED: &str = "is_negative is_positive signum abs wrapping_abs unsigned_abs checked_abs \
    saturating_neg saturating_abs";
const UNSIGNED: &str = "is_power_of_two next_power_of_two div_ceil next_multiple_of is_multiple_of";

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
            Self::Float => &[FLOATS],
            Self::Signed => &[INTEGERS, SIGNED],
            Self::Unsigned => &[INTEGERS, UNSIGNED],
        };
        let method = method.to_string();
        lists.iter().flat_map(|list| list.split(' ')).any(|name| name == method)
    }
}

/// Whether `name` is spelled as a primitive type, or as one of the 16-bit floats.
pub fn is_primitive(name: &Ident) -> bool {
    Class::of(name).is_some() || is_one_of(name, &["bool", "char", "str", "f16", "bf16"])
}
