//! Reduces whatever a method of the standard library gives to one number.

use std::{
    cmp::Ordering,
    num::{NonZero, Saturating},
};

use trilby::prelude::*;

use crate::value::{Value, mix};

#[device]
pub trait Print {
    fn print(self) -> u64;
}

/// The print of all the `items`, in order.
#[device]
pub fn each(items: impl IntoIterator<Item: Print>) -> u64 {
    let mut state = 7;
    for item in items {
        state = mix(state, item.print());
    }
    state
}

macro_rules! prints {
    ($([$($generics:tt)*] $ty:ty: |$it:ident| $print:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Print for $ty {
            fn print(self) -> u64 {
                #[allow(clippy::let_unit_value)]
                let $it = self;
                $print
            }
        }
    )*};
    (integers $($ty:ty)*) => {
        prints!($([] $ty: |it| it.digest(); [] NonZero<$ty>: |it| it.get().digest();)*);
    };
}
prints!(integers i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
prints! {
    [] (): |_it| 0;
    [] bool: |it| it.digest();
    [] char: |it| it.digest();
    [] f32: |it| it.digest();
    [] f64: |it| it.digest();
    [] Ordering: |it| it as u64;
    [T: Print] Saturating<T>: |it| it.0.print();
    [T: Print + Copy] &T: |it| (*it).print();
    [T: Print + Copy] &mut T: |it| (*it).print();
    [T: Print + Copy] &[T]: |it| each(it);
    [T: Print + Copy] &mut [T]: |it| each(it);
    [T: Print, const N: usize] [T; N]: |it| each(it);
    [T: Print] Option<T>: |it| it.map_or(0, |it| mix(1, it.print()));
    [T: Print, E: Print] Result<T, E>: |it| it.map_or_else(|it| mix(2, it.print()), |it| mix(3, it.print()));
    [A: Print, B: Print] (A, B): |it| mix(it.0.print(), it.1.print());
    [A: Print, B: Print, C: Print] (A, B, C): |it| ((it.0, it.1), it.2).print();
}
