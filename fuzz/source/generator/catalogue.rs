//! Every method of the standard library that device code has, as [templates](crate::template) of any type.
//!
//! Each row has a form and the names that can stand for its `@`. The result is reduced to its `print`, so it needs no type
//! here. `scripts/core_coverage.py` prints the methods that no form has.

use crate::{
    Generator,
    types::{INTEGERS, Type},
};

type Rows = &'static [(&'static str, &'static str)];

/// `U` is the integer of the other sign.
#[rustfmt::skip]
const INTEGER: Rows = &[
    ("`T`.@()", "count_ones count_zeros leading_ones leading_zeros trailing_ones trailing_zeros reverse_bits swap_bytes to_be \
        to_le to_be_bytes to_le_bytes to_ne_bytes checked_ilog2 checked_ilog10 checked_neg overflowing_neg wrapping_neg"),
    ("`T`.max(1).@()", "ilog2 ilog10 isqrt"),
    ("`T`.max(1).@(`T`.max(2))", "ilog"),
    ("`T`.@(`=T`)", "abs_diff midpoint checked_ilog checked_add checked_sub checked_mul checked_div checked_rem \
        checked_div_euclid checked_rem_euclid overflowing_add overflowing_sub overflowing_mul saturating_add saturating_sub \
        saturating_mul wrapping_add wrapping_sub wrapping_mul"),
    ("`T`.@(`divisor`)", "div_euclid rem_euclid overflowing_div overflowing_rem overflowing_div_euclid overflowing_rem_euclid \
        saturating_div wrapping_div wrapping_rem wrapping_div_euclid wrapping_rem_euclid strict_div strict_rem \
        strict_div_euclid strict_rem_euclid"),
    ("(`T` / 3).@(`T` % 4)", "strict_add strict_sub strict_mul"),
    ("(`T` % 2).@()", "strict_neg"),
    ("`T`.@(`=u32`)", "checked_shl checked_shr overflowing_shl overflowing_shr unbounded_shl unbounded_shr wrapping_shl \
        wrapping_shr rotate_left rotate_right checked_pow overflowing_pow saturating_pow wrapping_pow"),
    ("(`T` % 5).@(`u32` % 9)", "pow strict_pow strict_shl strict_shr"),
    ("match (`T` % 4 + 8, `T` & 7) { (a, b) => unsafe { a.@(b) } }", "unchecked_add unchecked_sub unchecked_mul"),
    ("match (`T`, `u32` % 8) { (a, b) => unsafe { a.@(b) } }", "unchecked_shl unchecked_shr"),
    ("`#T`::@(`=T`)", "from_be from_le"),
    ("`#T`::@(`T`.to_le_bytes())", "from_be_bytes from_le_bytes from_ne_bytes"),
    ("(`#T`::@(`i64`).ok(), `#U`::@(`T`).ok())", "try_from"),
    ("{ let a: Result<`#U`, _> = `T`.@(); a.ok() }", "try_into"),
    ("{ use std::ops::*; `T`.@(`T`) }", "add sub mul bitand bitor bitxor"),
    ("{ use std::ops::*; `T`.@(`T` % 4 + 5) }", "div rem"),
    ("{ use std::ops::*; `T`.@(`u8`) }", "shl shr"),
    ("{ use std::ops::*; `T`.@() }", "not"),
    ("{ use std::ops::*; let mut a = `T`; a.@(`T` % 4 + 5); a }", "add_assign sub_assign mul_assign div_assign rem_assign \
        bitand_assign bitor_assign bitxor_assign shl_assign shr_assign"),
    ("num::Wrapping(`T`).@().0", "reverse_bits"),
    ("num::Saturating(`T`).@()", "count_ones count_zeros leading_zeros trailing_zeros reverse_bits swap_bytes to_be to_le"),
    ("num::Saturating(`T`).@(`u32` % 9)", "pow rotate_left rotate_right"),
    ("num::Saturating::<`#T`>::@(num::Saturating(`=T`))", "from_be from_le"),
    ("num::NonZero::new(`T`).map(|a| a.@())", "get count_ones leading_zeros trailing_zeros"),
    ("match `T` | 1 { a => unsafe { num::NonZero::@(a) }.get() }", "new_unchecked"),
    ("num::NonZero::new(`T`).zip(num::NonZero::new(`T`)).map(|(a, b)| a.@(b))", "checked_mul saturating_mul"),
    ("num::NonZero::new(`T`).zip(Some(`u32` % 9)).map(|(a, b)| a.@(b))", "checked_pow saturating_pow"),
    ("`T`.@(&`~T`)", "eq ne lt le gt ge cmp partial_cmp"),
    ("`T`.cmp(&`~T`).@()", "is_eq is_ne is_lt is_le is_gt is_ge reverse"),
    ("`T`.cmp(&3).@(`T`.cmp(&4))", "then"),
    ("`T`.cmp(&3).@(|| 4.cmp(&5))", "then_with"),
    ("cmp::@(`T`, `T`, |a, b| (a % 3).cmp(&(b % 3)))", "min_by max_by"),
    ("cmp::@(`T`, `T`, |a| a % 3)", "min_by_key max_by_key"),
    ("((`T`..`T`).@(), (`T`..=`T`).@())", "is_empty"),
    ("*std::ops::RangeInclusive::new(`T`, `T`).@()", "start end"),
    ("(`T`..=`T`).@()", "into_inner"),
    ("match `T` { a => unsafe { (mem::@::<`#T`, `#U`>(a), mem::zeroed::<`#T`>(), mem::transmute_copy::<`#T`, u8>(&a)) } }", "transmute"),
    ("(mem::@::<`#T`>(), mem::needs_drop::<`#T`>())", "size_of align_of"),
    ("mem::@(`&[T]`)", "size_of_val align_of_val"),
    ("{ let mut a = `T`; (mem::@(&mut a), a) }", "take"),
    ("(mem::@(&`T`.checked_add(`=T`)) == mem::discriminant(&`T`.checked_sub(`=T`)))", "discriminant"),
];
#[rustfmt::skip]
const SIGNED: Rows = &[
    ("`T`.@()", "abs cast_unsigned checked_abs checked_isqrt is_negative is_positive overflowing_abs saturating_abs \
        saturating_neg signum strict_abs unsigned_abs wrapping_abs"),
    ("`T`.@(`=U`)", "checked_add_unsigned checked_sub_unsigned overflowing_add_unsigned overflowing_sub_unsigned \
        saturating_add_unsigned saturating_sub_unsigned wrapping_add_unsigned wrapping_sub_unsigned"),
    ("`T`.@(`U` % 4)", "strict_add_unsigned strict_sub_unsigned"),
    ("match `T` / 2 { a => unsafe { a.@() } }", "unchecked_neg"),
    ("{ use std::ops::*; `T`.@() }", "neg"),
    ("num::Saturating(`T`).@()", "abs signum is_negative is_positive"),
    ("num::NonZero::new(`T`).map(|a| a.@())", "abs cast_unsigned checked_abs checked_neg is_negative is_positive \
        overflowing_abs overflowing_neg saturating_abs saturating_neg unsigned_abs wrapping_abs wrapping_neg"),
];
#[rustfmt::skip]
const UNSIGNED: Rows = &[
    ("`T`.@()", "cast_signed checked_next_power_of_two is_power_of_two next_power_of_two"),
    ("`T`.@(`=T`)", "checked_next_multiple_of checked_signed_diff is_multiple_of"),
    ("`T`.@(`divisor`)", "div_ceil next_multiple_of"),
    ("`T`.@(`=U`)", "checked_add_signed checked_sub_signed overflowing_add_signed overflowing_sub_signed \
        saturating_add_signed saturating_sub_signed wrapping_add_signed wrapping_sub_signed"),
    ("`T`.@(`U` % 4)", "strict_add_signed strict_sub_signed"),
    ("`T`.@(`=T`, `bool`)", "carrying_add borrowing_sub"),
    ("`T`.@(`=T`, `=T`)", "carrying_mul"),
    ("`T`.@(`=T`, `=T`, `=T`)", "carrying_mul_add"),
    ("num::Saturating(`T`).@()", "is_power_of_two"),
    ("num::NonZero::new(`T`).map(|a| a.@())", "cast_signed checked_next_power_of_two ilog2 ilog10 is_power_of_two isqrt"),
    ("num::NonZero::new(`T`).zip(Some(`T`)).map(|(a, b)| a.@(b))", "checked_add saturating_add"),
    ("num::NonZero::new(`T`).zip(num::NonZero::new(`T`)).map(|(a, b)| a.@(b))", "div_ceil midpoint"),
];
/// The maths functions are Trilby's own, and may differ from the host's in the last bit. So these keep only what kind
/// of number each gives, and the functions have tests of their own.
#[rustfmt::skip]
const FLOAT: Rows = &[
    ("`T`.@().is_nan()", "acos acosh asin asinh atan atanh cbrt cos cosh exp exp2 exp_m1 ln ln_1p log10 log2 sin sinh tan tanh"),
    ("`T`.@(`=T`).is_nan()", "atan2 hypot log powf"),
    ("`T`.@().1.is_nan()", "sin_cos"),
    ("`T`.@(`i8` as i32).is_nan()", "powi"),
    ("`T`.@() as u8", "classify"),
    ("not_nan(`T`).@()", "to_bits to_be_bytes to_le_bytes to_ne_bytes"),
    ("`#T`::@(not_nan(`T`).to_le_bytes())", "from_be_bytes from_le_bytes from_ne_bytes"),
    ("not_nan(`T`).@(&not_nan(`~T`))", "total_cmp"),
    ("match not_nan(`T`).clamp(-99.5, 99.5) { a => unsafe { a.@::<i8>() } }", "to_int_unchecked"),
];
/// `T` is a `char` or a `u8`.
#[rustfmt::skip]
const TEXT: Rows = &[
    ("`T`.@()", "is_ascii is_ascii_alphabetic is_ascii_alphanumeric is_ascii_control is_ascii_digit is_ascii_graphic \
        is_ascii_hexdigit is_ascii_lowercase is_ascii_punctuation is_ascii_uppercase is_ascii_whitespace to_ascii_lowercase \
        to_ascii_uppercase"),
    ("`T`.@(&`~T`)", "eq_ignore_ascii_case"),
    ("{ let mut a = `T`; a.@(); a }", "make_ascii_lowercase make_ascii_uppercase"),
    ("char::from_u32(`u32` % 0x11000).map(|a| a.@())", "is_alphabetic is_alphanumeric is_control is_lowercase is_numeric \
        is_uppercase is_whitespace len_utf16 len_utf8"),
    ("`char`.@(2 + `u32` % 35)", "is_digit to_digit"),
    ("char::@(`u32` % 40, 2 + `u32` % 35)", "from_digit"),
    ("match `u32` % 0xd800 { a => unsafe { char::@(a) } }", "from_u32_unchecked"),
    ("`char`.@(&mut [0; 2]).print()", "encode_utf16"),
    ("`char`.@(&mut [0; 4]).as_bytes().print()", "encode_utf8"),
    ("`char`.@().fold(0u32, |all, it| all ^ it as u32).print()", "to_lowercase to_uppercase"),
    ("[b' ', `u8` % 40, `u8`, `u8` % 40].@().print()", "is_ascii trim_ascii trim_ascii_start trim_ascii_end"),
    ("{ let mut a = `[u8;3]`; a.@(); (a, a.eq_ignore_ascii_case(b\"aB1\")) }", "make_ascii_lowercase make_ascii_uppercase"),
];
/// `a` is a slice of up to five integers, `b` another integer, `c` a small count and `d` one within `a`.
#[rustfmt::skip]
const SLICE: Rows = &[
    ("a.@()", "first first_mut last last_mut split_first split_first_mut split_last split_last_mut is_empty is_sorted len reverse \
        sort sort_unstable"),
    ("a.@::<2>()", "as_array as_mut_array as_chunks as_chunks_mut as_rchunks as_rchunks_mut first_chunk first_chunk_mut \
        last_chunk last_chunk_mut split_first_chunk split_first_chunk_mut split_last_chunk split_last_chunk_mut"),
    ("unsafe { a[..d & !1].@::<2>() }", "as_chunks_unchecked as_chunks_unchecked_mut"),
    ("a.as_chunks_mut::<2>().0.@()", "as_flattened as_flattened_mut"),
    ("each(a.@::<2>())", "array_windows"),
    ("each(a.@(c + 1))", "chunks chunks_mut chunks_exact chunks_exact_mut rchunks rchunks_mut rchunks_exact rchunks_exact_mut windows"),
    ("each(a.@(|x| x % 3 == 0))", "split split_mut rsplit rsplit_mut split_inclusive split_inclusive_mut"),
    ("each(a.@(c, |x| x % 3 == 0))", "splitn splitn_mut rsplitn rsplitn_mut"),
    ("each(a.@(|x, y| x <= y))", "chunk_by chunk_by_mut"),
    ("a.@(d)", "split_at split_at_mut rotate_left rotate_right"),
    ("unsafe { a.@(d) }", "split_at_unchecked split_at_mut_unchecked"),
    ("a.@(c)", "get get_mut split_at_checked split_at_mut_checked"),
    ("unsafe { a.@(d..) }", "get_unchecked get_unchecked_mut"),
    ("a.@([c, d]).ok()", "get_disjoint_mut"),
    ("(a.len() > 1).then(|| unsafe { a.@([1, 0]) }.print())", "get_disjoint_unchecked_mut"),
    ("a.@(&[b][..c % 2])", "starts_with ends_with strip_prefix strip_suffix"),
    ("a.@(|x, y| x % 3 <= y % 3)", "is_sorted_by"),
    ("a.@(|x| !x)", "is_sorted_by_key sort_by_key sort_unstable_by_key"),
    ("a.@(|x, y| y.cmp(x))", "sort_by sort_unstable_by"),
    // Which of equal elements a search finds is open, and so is the order that a selection leaves.
    ("{ a.sort(); a.@(&b).err() }", "binary_search"),
    ("{ a.sort(); a.@(|x| x.cmp(&b)).err() }", "binary_search_by"),
    ("{ a.sort(); a.@(&b, |x| *x).err() }", "binary_search_by_key"),
    ("(d < a.len()).then(|| (*a.@(d).1, a.sort()))", "select_nth_unstable"),
    ("(d < a.len()).then(|| (*a.@(d, |x, y| y.cmp(x)).1, a.sort()))", "select_nth_unstable_by"),
    ("(d < a.len()).then(|| (*a.@(d, |x| !x).1, a.sort()))", "select_nth_unstable_by_key"),
    ("a.@(|| b)", "fill_with"),
    ("a[..d].@(&mut [b; 5][..d])", "clone_from_slice swap_with_slice"),
    ("[b, !b].@().print()", "as_slice as_mut_slice each_ref each_mut"),
    ("(array::@(&b), std::slice::@(&b), array::repeat::<_, 2>(b))", "from_ref"),
    ("(array::@(&mut { b }).print(), std::slice::@(&mut { b }).print())", "from_mut"),
    ("each(a.iter().@([b].iter()))", "chain zip"),
    ("each(iter::@(a.iter(), [b].iter()))", "chain zip"),
    ("each(a.iter().@().take(7))", "cycle fuse peekable"),
    ("each(a.iter().@(|x| *x % 3 != 0))", "take_while skip_while"),
    ("each(a.iter().@(|x| x.checked_sub(b)))", "filter_map flat_map map_while"),
    ("each(a.iter().@(b, |x, y| { *x ^= y; (*x % 4 != 0).then_some(*x) }))", "scan"),
    ("{ let mut x = b; (each(a.iter().@(|y| x ^= *y).take(c)), x) }", "inspect"),
    ("a.iter().@(|x| x.checked_sub(b))", "find_map"),
    ("a.iter().@(|x| *x % 2 == 0)", "rposition rfind"),
    ("a.iter().@(c)", "nth nth_back"),
    ("a.iter().@()", "last len is_sorted"),
    ("a.iter().skip(c).@()", "size_hint"),
    ("a.iter().@(|x, y| *x % 3 <= *y % 3)", "is_sorted_by"),
    ("a.iter().@(|x| x % 3)", "is_sorted_by_key"),
    ("a.iter().@(|x| *x % 3)", "min_by_key max_by_key"),
    ("a.iter().@(|x, y| (*x % 3).cmp(&(*y % 3)))", "min_by max_by"),
    ("a.iter().copied().@(|x, y| x * 3 - y)", "reduce"),
    ("a.iter().@(b, |x, y| x * 3 - y)", "rfold"),
    ("a.iter().@(b, |x, y| x.checked_sub(*y))", "try_fold try_rfold"),
    ("a.iter().@(|x| x.checked_sub(b).map(drop))", "try_for_each"),
    ("a.iter().@(&a[d..])", "cmp partial_cmp eq ne lt le gt ge"),
    ("{ let mut x = a.iter().copied().peekable(); (x.@().print(), each(x)) }", "peek peek_mut"),
    ("{ let mut x = a.iter().copied().peekable(); (x.@(|y| y % 2 == 0), x.next_if_eq(&b), each(x)) }", "next_if"),
    ("{ let mut x = a.iter().copied().peekable(); (x.@(|y| y.checked_sub(b).ok_or(!y)), each(x)) }", "next_if_map"),
    ("{ let mut x = a.iter().copied().peekable(); (x.@(|y| { *y ^= 1; y.checked_sub(b) }), each(x)) }", "next_if_map_mut"),
    ("each(iter::@(b).take(c))", "once repeat"),
    ("each(iter::@(|| b).take(c))", "once_with repeat_with"),
    ("each(iter::@(b, c).chain(iter::empty()))", "repeat_n"),
    ("each(iter::@(Some(b), |x| x.checked_mul(3)).take(c))", "successors"),
    ("{ let mut x = a.iter(); each(iter::@(|| x.nth(c))) }", "from_fn"),
    ("{ hint::cold_path(); hint::spin_loop(); mem::forget(b); mem::drop(b); hint::@(std::convert::identity(b)) }", "black_box"),
    ("hint::@(c > d, b, !b)", "select_unpredictable"),
    ("unsafe { hint::assert_unchecked(d <= a.len()); if d > a.len() { hint::@() } }", "unreachable_unchecked"),
];
/// `a` is an `Option` or a `Result` of an integer, and `b` another integer.
#[rustfmt::skip]
const EITHER: Rows = &[
    ("a.@()", "as_ref as_mut unwrap_or_default"),
    ("each(a.@())", "iter iter_mut"),
    ("a.as_ref().@()", "cloned copied as_deref"),
    ("a.as_mut().@().into_iter().next().print()", "as_deref_mut"),
    ("a.@(a.map(|x| x ^ b))", "and"),
    ("a.map(|_| a).@()", "flatten"),
    ("{ let mut x = b; (a.@(|y| x ^= y), x) }", "inspect"),
    ("a.iter().next().map(|_| unsafe { a.@() })", "unwrap_unchecked"),
];
#[rustfmt::skip]
const OPTION: Rows = &[
    ("a.@()", "as_slice as_mut_slice get_or_insert_default take"),
    ("a.@(b)", "get_or_insert insert replace"),
    ("a.@(|x| *x > b)", "take_if"),
    ("a.@(|| b)", "ok_or_else"),
    ("a.map(|x| x.checked_sub(b).ok_or(x)).@()", "transpose"),
];
#[rustfmt::skip]
const RESULT: Rows = &[
    ("a.@()", "err"),
    ("a.@(|x| x % 2 == 0)", "is_ok_and is_err_and"),
    ("{ let mut x = 1; (a.@(|y| x ^= y), x) }", "inspect_err"),
    ("a.@(|x| x.checked_sub(9).map(|_| b).ok_or(x))", "or_else"),
    ("a.map(|x| x.checked_sub(b)).@()", "transpose"),
    ("a.is_err().then(|| (a.@(), a.expect_err(\"it is one\"), unsafe { a.unwrap_err_unchecked() }))", "unwrap_err"),
];

impl Generator {
    /// A `u64` that comes from some method of the standard library.
    pub fn catalogued(&mut self) -> String {
        let position = self.rng.usize(..INTEGERS.len());
        let [ty, other] = [position, position + 6].map(|it| Type::Int(INTEGERS[it % 12]));
        let in_slice = "match (`[T;5]`, `T`, `count`, `count`) { (mut a, b, c, d) => { let a = &mut a[d % 2 * c..]; \
                        let d = d.min(a.len()); (($).print(), &*a).print() } }";
        let holding =
            |hole| format!("match (`{hole}`, `T`) {{ (mut a, b) => (($).print(), a).print() }}");
        let (plain, optional, fallible) = ("($).print()", holding("?T"), holding("!T"));
        let (rows, around, ty) = match self.rng.u8(..20) {
            0..6 => (INTEGER, plain, ty),
            6..9 => (if ty.is_signed() { SIGNED } else { UNSIGNED }, plain, ty),
            9 => (FLOAT, plain, Type::Float(self.pick(&["f32", "f64"]))),
            10 | 11 => (TEXT, plain, self.pick(&[Type::Char, Type::Int("u8")])),
            12..18 => (SLICE, in_slice, ty),
            18 => (self.pick(&[EITHER, OPTION]), &*optional, ty),
            _ => (self.pick(&[EITHER, RESULT]), &*fallible, ty),
        };
        let forms = rows
            .iter()
            .flat_map(|(form, names)| names.split(' ').map(|name| form.replace('@', name)));
        let form = around.replace('$', &self.pick(&Vec::from_iter(forms)));
        self.fill(&[&form], [&ty, &other])
    }
}
