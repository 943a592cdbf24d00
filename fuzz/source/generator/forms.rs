//! Uses of the standard library and of the test's `library`, as [templates](crate::template).

use crate::{Generator, types::Type};

/// These give a `T` of any type.
const ANY: &[&str] = &[
    "`?T`.unwrap_or(`=T`)",
    "`?T`.unwrap_or_else(`>T`)",
    "`?U`.map_or(`T`, `U>T`)",
    "`!T`.unwrap_or(`=T`)",
    "`?T`.or(Some(`=T`)).expect(\"one is there\")",
    "`T`.clone()",
    "`?T`.xor(`=?T`).or_else(`>?T`).map_or_else(`>T`, `T>T`)",
    "`?T`.filter(|_| `bool`).zip(`?U`).unzip().0.ok_or(0).unwrap_or(`=T`)",
    "match `?T` { mut a => { *a.get_or_insert_with(`>T`) } }",
    "`!T`.map_err(|_| ()).ok().into_iter().chain(`[T;2]`).nth(`count` % 2).unwrap()",
    "`&[T]`.windows(1).chain(`&[T]`.rchunks(2)).flatten().last().copied().unwrap()",
    "*`&[T]`.iter().cycle().skip_while(|_| false).nth(`count`).unwrap()",
    "*`&[T]`.split_last().unwrap().0",
    "`[T;3]`[`count` % 3]",
    "(`U`, `T`).1",
    "*`&[T]`.first().unwrap()",
    "`&[T]`.last().copied().unwrap_or(`=T`)",
    "`&[T]`.get(`usize` % 4).map_or(`T`, |a| *a)",
    "`&[T]`.get(`count`..`count`).and_then(|a| a.first()).copied().unwrap_or(`=T`)",
    "unsafe { *`&[T]`.get_unchecked(0) }",
    "mem::replace(`&mut T`, `=T`)",
    "*either(`bool`, `&T`, `&T`)",
    "repeat::<2, _>(`T`, `T>T`)",
    "apply(`U`, `U>T`)",
    "`T`.again()",
    "Ring(`[T;3]`).turned(`count`)[`count`]",
    "Pair { first: `U`, second: `T` }.swapped().first",
    "const { <`#T`>::SAMPLE }",
    "{ let a; if `bool` { a = `T`; } else { a = `=T`; } a }",
    "{ let mut a = (`T`, `T`); (a.0, a.1) = (a.1, a.0); a.0 }",
    "{ let mut a = `[T;2]`; a = [a[1], a[0]]; a[1] }",
    "match (Cursor { rest: `&[T]`, taken: 0 }) { mut a => { a.take(); a.take().unwrap_or(`=T`) } }",
    "{ let mut a = Owned(`T`); let b = || a.open(); a = Owned(`T`); either(`bool`, b(), a.open()) }",
    "{ let (mut a, c) = ((`&T`, 0), `&T`); let mut b = || { a.1 += 1; *a.0 }; a.0 = c; b() }",
    "{ let (mut a, d) = (`&mut T`, `&mut T`); let mut b = |c| mem::replace(&mut *a, c); a = d; b(*a) }",
    "{ let b = `[T;2]`; let mut a: (&[`#T`], u8) = (&b, 1); if `bool` { a.0 = &b[1..]; } a.0[0] }",
    "{ let b = `[T;2]`; let mut a: [&[`#T`]; 1] = [&b]; if `bool` { a[0] = &b[1..]; } a[0][0] }",
];
const MAY_PANIC: &[&str] =
    &["`?T`.unwrap()", "`!T`.unwrap()", "`&[T]`[`count`]", "`&[T]`.split_at(`count`).1[0]"];

/// These are in `Int`, so they work on a type parameter too.
const GENERIC_INTEGER: &[&str] = &[
    "`T`.wrapping_add(`=T`)",
    "`T`.wrapping_sub(`=T`)",
    "`T`.wrapping_mul(`=T`)",
    "`T`.saturating_add(`=T`)",
    "`T`.saturating_sub(`=T`)",
    "`T`.checked_add(`=T`).unwrap_or(`=T`)",
    "`T`.rem_euclid(`divisor`)",
    "`T`.pow(`u32` % 9)",
    "`T`.rotate_left(`=u32`)",
    "`T`.rotate_right(`=u32`)",
    "`T`.min(`=T`)",
    "`T`.max(`=T`)",
    "cmp::min(`T`, `=T`)",
    "cmp::max(`=T`, `T`)",
    "`U`.cast::<`#T`>()",
    "polynomial(`T`, `[T;2]`)",
];
const INTEGER: &[&str] = &[
    "`T`.clamp(2, 100)",
    "`T`.div_euclid(`divisor`)",
    "`T`.swap_bytes()",
    "`T`.midpoint(`=T`)",
    "`T`.max(0).isqrt()",
    "`T`.checked_ilog(`=T`).unwrap_or(7) as `#T`",
    "`T`.checked_div_euclid(`=T`).unwrap_or(7)",
    "`T`.wrapping_rem_euclid(`divisor`)",
    "`T`.unbounded_shl(`=u32`)",
    "`T`.unbounded_shr(`=u32`)",
    "`#T`::from_be_bytes(`T`.to_le_bytes())",
    "`#T`::try_from(`i64`).unwrap_or(7)",
    "`#T`::try_from(`u128`).unwrap_or(7)",
    "(std::num::Saturating(`T`) * std::num::Saturating(`T`)).0",
    "match `[T;3]` { mut a => { a.sort_unstable(); a[`count` % 3] } }",
    "`&[T]`.iter().copied().max_by_key(|a| a % 4).unwrap()",
    "`&[T]`.partition_point(|a| a % 2 == 0) as `#T`",
    "`T`.reverse_bits()",
    "`T`.wrapping_neg()",
    "`T`.wrapping_div(`divisor`)",
    "`T`.wrapping_rem(`divisor`)",
    "`T`.wrapping_shl(`=u32`)",
    "`T`.wrapping_shr(`=u32`)",
    "`T`.wrapping_pow(`=u32`)",
    "`T`.saturating_mul(`=T`)",
    "`T`.saturating_div(`divisor`)",
    "`T`.saturating_pow(`u32` % 9)",
    "`T`.abs_diff(`=T`) as `#T`",
    "`T`.count_ones() as `#T`",
    "`T`.count_zeros() as `#T`",
    "`T`.leading_zeros() as `#T`",
    "`T`.leading_ones() as `#T`",
    "`T`.trailing_zeros() as `#T`",
    "`T`.trailing_ones() as `#T`",
    "`T`.max(1).ilog2() as `#T`",
    "`#T`::from(`bool`)",
    "{ let a: `#T` = `bool`.into(); a }",
    "`#T`::wrapping_sub(`=T`, `=T`)",
    "size_of::<`#U`>() as `#T`",
    "`&T` - `T`",
    "`T` ^ `&T`",
    "!`&T`",
    "flagged(`T`.overflowing_add(`=T`))",
    "flagged(`T`.overflowing_sub(`=T`))",
    "flagged(`T`.overflowing_mul(`=T`))",
    "flagged(`T`.overflowing_div(`divisor`))",
    "flagged(`T`.overflowing_rem(`divisor`))",
    "flagged(`T`.overflowing_neg())",
    "flagged(`T`.overflowing_shl(`=u32`))",
    "flagged(`T`.overflowing_shr(`=u32`))",
    "flagged(`T`.overflowing_pow(`u32` % 9))",
    "`T`.checked_sub(`=T`).unwrap_or(7)",
    "`T`.checked_mul(`=T`).unwrap_or(7)",
    "`T`.checked_div(`=T`).unwrap_or(7)",
    "`T`.checked_rem(`=T`).unwrap_or(7)",
    "`T`.checked_neg().unwrap_or(7)",
    "`T`.checked_shl(`=u32`).unwrap_or(7)",
    "`T`.checked_shr(`=u32`).unwrap_or(7)",
    "`T`.checked_pow(`u32` % 9).unwrap_or(7)",
    "`&[T]`.iter().sum::<`#T`>()",
    "`&[T]`.iter().copied().fold(`T`, `#T`::wrapping_sub)",
    "TABLE[`count`] as `#T`",
];
const SIGNED: &[&str] = &[
    "`T`.abs()",
    "`T`.signum()",
    "`T`.wrapping_abs()",
    "`T`.saturating_add_unsigned(`T`.cast_unsigned())",
    "flagged(`T`.overflowing_sub_unsigned(`T`.cast_unsigned()))",
    "`T`.saturating_abs()",
    "`T`.saturating_neg()",
    "`T`.checked_abs().unwrap_or(7)",
    "(`T`.unsigned_abs() / 3) as `#T`",
    "`T`.is_negative() as `#T`",
    "`T`.is_positive() as `#T`",
];
const UNSIGNED: &[&str] = &[
    "`T`.div_ceil(`divisor`)",
    "`T`.carrying_mul(`=T`, `=T`).1",
    "flagged(`T`.borrowing_sub(`=T`, `bool`))",
    "`T`.saturating_add_signed(`T`.cast_signed())",
    "`T`.next_multiple_of(`divisor`)",
    "`T`.next_power_of_two()",
    "`T`.is_multiple_of(`=T`) as `#T`",
    "`T`.is_power_of_two() as `#T`",
    "`#T`::from(`u8`)",
];
/// Rust leaves open the sign of a NaN, and which zero `min` and `max` give.
const FLOAT: &[&str] = &[
    "`T`.abs()",
    "`T`.sqrt()",
    "`T`.floor()",
    "`T`.ceil()",
    "`T`.trunc()",
    "`T`.round()",
    "`T`.round_ties_even()",
    "`T`.fract()",
    "`T`.recip()",
    "`T`.next_up()",
    "`T`.next_down()",
    "`T`.midpoint(`=T`)",
    "`T`.signum()",
    "`T`.to_radians()",
    "`T`.to_degrees()",
    "`T`.min(`=T`) + 0.0",
    "`T`.max(`=T`) + 0.0",
    "`T`.clamp(-1.5, 100.0)",
    "`T`.mul_add(`=T`, `=T`)",
    "`T`.copysign(not_nan(`=T`))",
    "`T`.div_euclid(`=T`)",
    "`T`.rem_euclid(`=T`)",
    "`#T`::from_bits(not_nan(`T`).to_bits() >> 2)",
    "`#T`::from(`i16`)",
    "`#T`::from(`f32`)",
    "`U`.cast::<`#T`>()",
    "`&T` / `&T`",
    "polynomial(`T`, `[T;3]`)",
    "`&[T]`.iter().copied().map(`#T`::abs).product::<`#T`>()",
    "f16::from_f32(`=f32`).to_f64() as `#T`",
    "f32::from(bf16::from_f32(`=f32`)) as `#T`",
];
const FLOAT_TESTS: &[&str] = &[
    "`T`.is_nan()",
    "`T`.is_finite()",
    "`T`.is_infinite()",
    "`T`.is_normal()",
    "`T`.is_subnormal()",
    "not_nan(`T`).is_sign_negative()",
    "not_nan(`T`).is_sign_positive()",
];
/// These give a `bool`; `U` is a number.
const TESTS: &[&str] = &[
    "`?T`.is_some()",
    "`?T`.is_none()",
    "`?T`.is_some_and(`T>bool`)",
    "`?T`.is_none_or(`T>bool`)",
    "`!T`.is_ok()",
    "`!T`.is_err()",
    "`&[T]`.contains(`&T`)",
    "`&[T]`[1..].is_empty()",
    "`&[T]` < `&[T]`",
    "`&[T]` == `&[T]`",
    "`&T` >= `&T`",
    "before(`&T`, `&T`)",
    "(`U`..`=U`).contains(`&U`)",
    "(`U`..=`=U`).contains(`&U`)",
    "`U`.partial_cmp(&`~U`) == Some(cmp::Ordering::Less)",
    "WORDS[`count`] <= WORDS[`count`]",
    "matches!(WORDS[`count`], \"ab\" | \"\")",
];
/// These give an `Option<T>`.
const OPTION: &[&str] = &[
    "`bool`.then_some(`T`)",
    "`bool`.then(`>T`)",
    "`?U`.map(`U>T`)",
    "`?U`.and_then(`U>?T`)",
    "`?T`.or(`=?T`)",
    "`&[T]`.get(`usize` % 5).copied()",
    "<Option<`#T`>>::default()",
];
const RESULT: &[&str] = &["`!U`.map(`U>T`)", "`!U`.and_then(`U>!T`)"];
const SKEW: &[&str] =
    &["Skew::from(`u8`)", "`=i32` * `Skew`", "Skew::default()", "mixed(`Skew`, `Skew`)"];
const HALF: &[&str] = &["`#T`::from_f32(`=f32`)", "`#T`::from_bits(`u16` >> 2)", "mixed(`T`, `T`)"];

/// Statements.
const CHANGES: &[&str] = &[
    "mem::swap(`&mut T`, `&mut T`);",
    "`&mut [T]`.reverse();",
    "`&mut [T]`.rotate_left(1);",
    "`&mut [T]`.copy_within(1.., 0);",
    "`&mut [T]`.fill(`=T`);",
    "match `&mut [T]` { a => a.swap(`count` % a.len(), 0) }",
    "`&mut [T]`[..1].copy_from_slice(&`&[T]`[..1]);",
    "if let Some(a) = `&mut [T]`.get_mut(`usize` % 3) { *a = `=T`; }",
    "if let ([a], [.., b]) = `&mut [T]`.split_at_mut(1) { mem::swap(a, b); }",
    "*either(`bool`, `&mut T`, `&mut T`) = <`#T`>::SAMPLE;",
    "`&mut T`.update(`T>T`);",
];

impl Generator {
    pub fn common_form(&mut self, ty: &Type) -> String {
        let (other, forms) = (self.any_type(), if self.one_in(25) { MAY_PANIC } else { ANY });
        self.fill(forms, [ty, &other])
    }

    /// A form that only values of this kind have.
    pub fn own_form(&mut self, ty: &Type) -> Option<String> {
        let (other, number) = (self.any_type(), self.number_type());
        Some(match ty {
            Type::Int(_) => {
                let by_sign = if ty.is_signed() { SIGNED } else { UNSIGNED };
                self.fill(&[GENERIC_INTEGER, INTEGER, by_sign].concat(), [ty, &number])
            }
            Type::Parameter => self.fill(GENERIC_INTEGER, [ty, &number]),
            Type::Float(_) => self.fill(FLOAT, [ty, &number]),
            Type::Half(_) => self.fill(HALF, [ty, ty]),
            Type::Skew => self.fill(SKEW, [ty, ty]),
            Type::Bool if matches!(number, Type::Float(_)) => self.fill(FLOAT_TESTS, [&number, ty]),
            Type::Bool if self.one_in(3) => self.matches(),
            Type::Bool => self.fill(TESTS, [&other, &number]),
            Type::Option(inner) => self.fill(OPTION, [inner, &other]),
            Type::Result(inner) => self.fill(RESULT, [inner, &other]),
            Type::Array(element, len) => {
                let mapped = format!("`[U;{len}]`.map(`U>T`)");
                let counted = format!("array::from_fn::<_, {len}, _>(`usize>T`)");
                self.fill(&[&mapped, &counted], [element, &other])
            }
            _ => return None,
        })
    }

    pub fn change(&mut self) -> String {
        let element = self.element_type();
        self.scoped(|g| g.fill(CHANGES, [&element, &element]))
    }
}
