//! What iterators are folded into. The originals of these traits are not in the prelude, so these are in no scope.

#![allow(missing_docs)]

use std::ops::ControlFlow;

use trilby_ir::BinaryOp;
use trilby_macros::standard;

use super::{Reflected, emit};
use crate::{
    DeviceType, Number, bf16, f16,
    source::{
        Callee, Intrinsic,
        hiding::Hidden,
        lookup::Named,
        registry::{self, Registered},
        witness::Sibling,
    },
};

macro_rules! folds {
    ($($name:ident $method:ident $message:literal: |$ty:ident| $start:expr, $step:ident;)*) => {$(
        /// A `#[device] impl` of the original implements this too.
        #[standard]
        #[diagnostic::on_unimplemented(message = $message, note = "put `#[device]` on the `impl`")]
        pub trait $name<A = Self>: Sized {
            fn $method<I: Iterator<Item = A>>(items: I) -> Self;

            /// It holds the macro's confirmations.
            #[verbatim]
            fn __hidden_into() -> Vec<Hidden> {
                Vec::new()
            }
        }

        folds!(@numbers $name $method $ty [] $ty, $start, $step);
        folds!(@numbers $name $method $ty ['a] &'a $ty, $start, $step);

        folds!(@register $name $method: f16 bf16 f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

        #[standard]
        impl<T: $name<A>, A, E> $name<Result<A, E>> for Result<T, E> {
            fn $method<I: Iterator<Item = Result<A, E>>>(mut items: I) -> Self {
                let mut error = Reflected::none(|| items.next()?.err());
                let all = T::$method(items.map_while(|item| item.map_err(|it| error = Some(it)).ok()));
                match error {
                    Some(error) => Err(error),
                    None => Ok(all),
                }
            }
        }

        #[standard]
        impl<T: $name<A>, A> $name<Option<A>> for Option<T> {
            fn $method<I: Iterator<Item = Option<A>>>(items: I) -> Self {
                let mut is_whole = true;
                let all = T::$method(items.map_while(|item| {
                    is_whole = item.is_some();
                    item
                }));
                is_whole.then_some(all)
            }
        }
    )*};
    (@register $name:ident $method:ident: $($ty:ty)*) => {$(
        const _: () = {
            const NAME: &str = stringify!($name).split_at("__".len()).1;
            // It reads each item through any reference.
            const CALLEE: Callee = Callee::called_by(|| trilby_macros::sibling!($name::$method)(std::iter::empty::<$ty>()) as Sibling<_, $ty>);
            registry::submit!(Registered::new::<$ty, $ty>(NAME, CALLEE));
            registry::submit!(Registered::new::<$ty, &$ty>(NAME, CALLEE));
        };
    )*};
    (@numbers $name:ident $method:ident $ty:ident [$($lifetime:lifetime)?] $item:ty, $start:expr, $step:ident) => {
        #[standard]
        impl<$($lifetime,)? $ty: Number> $name<$item> for $ty {
            fn $method<I: Iterator<Item = $item>>(items: I) -> Self {
                items.fold($start, |all: $ty::__Wide, item| all.$step(item)).cast()
            }
        }
    };
}
folds! {
    // The standard library starts a sum of floats from -0, and so does the empty sum here.
    __Sum sum "device code has no `Sum<{A}>` for `{Self}`": |T| (-0.0f32).cast(), __plus;
    __Product product "device code has no `Product<{A}>` for `{Self}`": |T| 1u8.cast(), __times;
}

/// A `#[device] impl` of the original implements this too.
#[standard]
#[diagnostic::on_unimplemented(
    message = "device code has no `FromIterator<{A}>` for `{Self}`",
    note = "put `#[device]` on the `impl`"
)]
pub trait __FromIterator<A>: Sized {
    fn from_iter<I: IntoIterator<Item = A>>(items: I) -> Self;

    /// It holds the macro's confirmations.
    #[verbatim]
    fn __hidden_into() -> Vec<Hidden> {
        Vec::new()
    }
}

/// What device code may be able to collect into. The marked `impl`s are no bound, since they could decide a literal's type.
#[diagnostic::on_unimplemented(
    message = "device code cannot use the heap; use an array, or a buffer that the host made",
    label = "this collects into a `{Self}`"
)]
pub trait Collected {}

#[diagnostic::do_not_recommend]
impl<T: Named> Collected for T {}

#[standard]
pub trait __AnyFromIterator<A>: FromIterator<A> + Collected {
    fn from_iter<I: IntoIterator<Item = A>>(items: I) -> Self {
        items.into_iter().collect()
    }
}

impl<A, T: FromIterator<A> + Collected> __AnyFromIterator<A> for T {}

/// Arithmetic with an item that is a number or a reference to one. Halves accumulate in `f32`, as on the host.
#[standard]
pub trait __Accumulator: Number {
    #[intrinsic(accumulate(BinaryOp::Add))]
    fn __plus<T>(self, item: T) -> Self;
    #[intrinsic(accumulate(BinaryOp::Mul))]
    fn __times<T>(self, item: T) -> Self;
}

impl<T: Number> __Accumulator for T {}

fn accumulate(op: BinaryOp) -> Intrinsic {
    emit(move |e, arguments| {
        let item = e.promoted(arguments[1].clone())?;
        e.arithmetic(op, arguments[0].clone(), e.scalar(item))
    })
}

/// What `try_fold` can give.
#[standard]
#[diagnostic::on_unimplemented(
    message = "device code can stop a fold only with an `Option`, a `Result` or a `ControlFlow`"
)]
pub trait __Try: Sized {
    type Output;

    fn __fold<I: Iterator, F: FnMut(Self::Output, I::Item) -> Self>(
        items: I,
        state: Self::Output,
        f: F,
    ) -> Self;
}

macro_rules! tries {
    ($([$($generics:tt)*] $ty:ty: $variant:ident;)*) => {$(
        #[standard]
        impl<$($generics)*> __Try for $ty {
            type Output = T;

            fn __fold<I: Iterator, F: FnMut(T, I::Item) -> Self>(items: I, mut state: T, mut f: F) -> Self {
                for item in items {
                    state = f(state, item)?;
                }
                $variant(state)
            }
        }
    )*};
}
tries! {
    [T] Option<T>: Some;
    [T, E] Result<T, E>: Ok;
}

#[standard]
impl<B: DeviceType, C: DeviceType> __Try for ControlFlow<B, C> {
    type Output = C;

    fn __fold<I: Iterator, F: FnMut(C, I::Item) -> Self>(items: I, mut state: C, mut f: F) -> Self {
        for item in items {
            match f(state, item) {
                ControlFlow::Continue(next) => state = next,
                stop => return stop,
            }
        }
        ControlFlow::Continue(state)
    }
}
