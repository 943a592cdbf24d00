//! The standard library's conversions of `char`, `NonZero` and slices, by name and through a bound.

use std::num::NonZero;

use trilby::prelude::*;

use super::as_on_host;

#[device]
fn tried<A: TryInto<B>, B>(value: A) -> Option<B> {
    value.try_into().ok()
}

#[device]
fn made<A, B: TryFrom<A>>(value: A) -> Option<B> {
    B::try_from(value).ok()
}

#[device]
fn widened<A: Into<B>, B>(value: A) -> B {
    value.into()
}

as_on_host! {
    fn characters_convert_through_a_bound(a, b: u32 = [0, 0xff, 0x100, 0xd800, 0xe000, 0x10_ffff, 0x11_0000]) {
        let letter = char::from_u32(b).unwrap_or('?');
        =>
        (tried::<_, char>(a), made::<_, char>(a), tried::<_, char>(a as u8)),
        (tried::<_, u8>(letter), made::<_, u16>(letter), tried::<_, u64>(letter)),
        (tried::<_, bool>(a), widened::<_, u32>(letter)),
    }

    fn non_zero_numbers_convert(a, b: i32 = [0, 1, -1, 200, 256, i32::MIN]) {
        let (n, small) = (NonZero::new(b).unwrap_or(NonZero::<i32>::MAX), NonZero::new(b as u8).unwrap_or(NonZero::<u8>::MIN));
        =>
        (tried::<_, NonZero<i32>>(a).map(|it| it.get()), NonZero::<i32>::try_from(a).is_ok()),
        (tried::<_, NonZero<u8>>(n).map(|it| it.get()), made::<_, NonZero<u64>>(n).map(|it| it.get())),
        (tried::<_, NonZero<i64>>(n).map(|it| it.get()), NonZero::<i8>::try_from(n).ok().map(|it| it.get())),
        (widened::<_, NonZero<i128>>(n).get(), NonZero::<i16>::from(small).get(), widened::<_, i32>(n)),
        { let (wide, same): (NonZero<u32>, Result<NonZero<i32>, _>) = (small.into(), a.try_into()); (wide.get(), same.is_ok()) },
    }

    fn slices_become_arrays_through_a_bound(a, b: u32 = [0, 2, 3]) {
        let (mut all, len) = ([b, 5, 6], a as usize);
        =>
        (tried::<_, [u32; 2]>(&all[..len]), made::<_, &[u32; 3]>(&all[..len]), tried::<_, [u32; 0]>(&all[..len])),
        { if let Some(pair) = tried::<_, &mut [u32; 2]>(&mut all[..len]) { pair[1] = 9; } all },
        { if let Some(mut pair) = tried::<_, [u32; 2]>(&mut all[..len]) { pair[0] = 9; } all },
    }
}
