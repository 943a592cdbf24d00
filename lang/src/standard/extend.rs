//! `Extend`, for the types that have a marked `impl` of it.

#![allow(missing_docs)]

use trilby_macros::standard;

use super::emit;
use crate::source::{hiding::Hidden, inference::HoldsLiteral};

/// `#[device] impl Extend` implements this too. `Which` only keeps the other `impl`s here apart from those.
#[standard]
#[diagnostic::on_unimplemented(
    message = "device code has no `Extend<{A}>` for `{Self}`",
    note = "put `#[device]` on the `impl`, and call `extend` where the code names that type"
)]
pub trait __Extend<A, Which = ()> {
    /// It has a name of its own, since this trait is in scope in the body of a marked `impl`.
    fn __extend<I: IntoIterator<Item = A>>(&mut self, items: I);

    #[verbatim]
    fn __hidden() -> Vec<Hidden> {
        Vec::new()
    }
}

// No type meets these. They keep a marked `impl` from deciding the type of a literal. With only one, rustc would blame its bound.
macro_rules! decoys {
    ($($number:literal)*) => {$(
        #[standard]
        impl<T: ?Sized, A: HoldsLiteral<Path>, Path> __Extend<A, [Path; $number]> for T {
            #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
            fn __extend<I: IntoIterator<Item = A>>(&mut self, items: I);
        }
    )*};
}
decoys!(0 1);

/// It is there for the types that have the original, so that rustc finds it at the same level.
#[standard]
pub trait __AnyExtend<A, Which> {
    #[hidden_by(<Self as __Extend<A, Which>>::__hidden())]
    fn extend<I: IntoIterator<Item = A>>(&mut self, items: I)
    where
        Self: __Extend<A, Which>,
    {
        <Self as __Extend<A, Which>>::__extend(self, items);
    }
}

impl<T: Extend<A> + ?Sized, A, Which> __AnyExtend<A, Which> for T {}
