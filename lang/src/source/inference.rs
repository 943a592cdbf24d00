//! Keeps the marked `impl`s from deciding the type of a literal.
//!
//! If only one `impl` can meet a bound, rustc infers types from it. The marked `impl`s may be fewer than the real
//! ones, so a bound on them could make `f32` of a literal that rustc leaves to become `f64`. The traits here
//! leave such a bound ambiguous until the literal's type is settled.

#![allow(missing_docs)]

use super::{
    Callee,
    hiding::Hidden,
    overload::{Concrete, Overload},
};

/// [`Overload`], with an `impl` for each of two integer types. `Late` is the type of a literal that the copy
/// passes to the probe, so rustc chooses between them only after all literals have got their default types.
#[diagnostic::on_unimplemented(
    message = "device code has no such operator for `{Self}` with `{Right}`",
    note = "put `#[device]` on the `impl`, or give the literal a suffix"
)]
pub trait LateOverload<Operator, Right: ?Sized, Late> {
    fn callee() -> Callee;
    fn hidden() -> Vec<Hidden>;
}

macro_rules! late_overloads {
    ($($late:ty)*) => {$(
        impl<T: Overload<O, R> + ?Sized, O, R: ?Sized> LateOverload<O, R, $late> for T {
            fn callee() -> Callee {
                <T as Overload<O, R>>::callee()
            }

            fn hidden() -> Vec<Hidden> {
                <T as Overload<O, R>>::hidden()
            }
        }
    )*};
}
late_overloads!(i32 u8);

/// No type has this trait, but rustc cannot know that of a type with an unsettled literal in it. `Path` leads
/// to the literal, and only keeps the `impl`s apart.
pub trait HoldsLiteral<Path> {}

/// No type has this trait.
pub trait Impossible {}

impl<T: Concrete<Itself: Impossible>> HoldsLiteral<()> for T {}
impl<T: HoldsLiteral<Path> + ?Sized, Path> HoldsLiteral<Box<Path>> for &T {}
impl<T: HoldsLiteral<Path>, Path> HoldsLiteral<Box<Path>> for Option<T> {}
impl<T: HoldsLiteral<Path>, Path> HoldsLiteral<Box<Path>> for std::ops::Range<T> {}
impl<T: HoldsLiteral<Path>, Path, const N: usize> HoldsLiteral<Box<Path>> for [T; N] {}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: HoldsLiteral<Path>, $($rest,)* Path> HoldsLiteral<[Path; 0]> for ($first, $($rest,)*) {}
        impl<$first, $($rest,)* Path> HoldsLiteral<[Path; 1]> for ($first, $($rest,)*)
        where
            ($($rest,)*): HoldsLiteral<Path>,
        {}
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);
