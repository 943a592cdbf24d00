//! The marked `impl` that serves a call of a standard trait's method, where rustc can tell it.

use super::{Overload, Probe, operators};
use crate::{
    source::{
        Callee, Seen,
        answer::{self, Answer, LazySeen},
        hiding::Hidden,
        inference::LateOverload,
        witness::never,
    },
    standard::{
        conversions::{__Into, __TryInto},
        folds::{__FromIterator, __Product, __Sum},
    },
};

/// A trait whose required method takes `S` as `self` and gives `R`, for a type that has a marked `impl` of it.
pub trait Serves<S, R, Late> {
    fn overloaded(call: LazySeen) -> Seen;
}

fn overloaded(call: LazySeen, own: Callee, hidden: fn() -> Vec<Hidden>) -> Seen {
    Seen::Overloaded(call.force().into(), own, hidden)
}

macro_rules! serves {
    ($($name:ident: $receiver:ty => $result:ty, $right:ty;)*) => {$(
        impl<T: LateOverload<Self, $right, Late>, Late> Serves<$receiver, $result, Late> for operators::$name {
            fn overloaded(call: LazySeen) -> Seen {
                overloaded(call, T::callee(), T::hidden)
            }
        }
    )*};
}
serves! {
    Clone: &T => T, ();
    Default: () => T, ();
    Ord: &T => std::cmp::Ordering, T;
    PartialOrd: &T => Option<std::cmp::Ordering>, T;
}

macro_rules! views {
    ($($name:ident $($unique:ident)?),*) => {$(
        impl<T: LateOverload<Self, U, Late>, U: ?Sized, Late> Serves<&$($unique)? T, &$($unique)? U, Late> for operators::$name {
            fn overloaded(call: LazySeen) -> Seen {
                overloaded(call, T::callee(), T::hidden)
            }
        }
    )*};
}
views!(AsRef, AsMut mut);

macro_rules! folds {
    ($($name:ident: $companion:ident::$sibling:ident;)*) => {$(
        impl<I: Iterator, R: $companion<I::Item>> Overload<operators::$name, I> for R {
            fn callee() -> Callee {
                Callee::called_by(|| R::$sibling::<I>(never()))
            }

            fn hidden() -> Vec<Hidden> {
                Vec::new()
            }
        }

        impl<I, R: LateOverload<Self, I, Late>, Late> Serves<I, R, Late> for operators::$name {
            fn overloaded(call: LazySeen) -> Seen {
                overloaded(call, R::callee(), R::hidden)
            }
        }
    )*};
}
folds! {
    FromIterator: __FromIterator::from_iter_needs_device_attribute;
    Sum: __Sum::sum_needs_device_attribute;
    Product: __Product::product_needs_device_attribute;
}

/// A probe, as in [`super::lookup`]. A type does not carry an `impl` that has more bounds than it has itself,
/// so a call that is spelled as the trait's method asks again.
pub trait __Served<O, Late> {
    fn __or_overload<Call: Answer>(&self, call: Call, _: Late) -> impl Answer;
}

impl<O: Serves<S, R, Late>, S, R, Late> __Served<O, Late> for &Probe<O, S, R> {
    fn __or_overload<Call: Answer>(&self, _: Call, _: Late) -> impl Answer {
        answer::computed(|| O::overloaded(Call::VALUE))
    }
}

impl<O, S, R> __Served<O, i32> for Probe<O, S, R> {
    fn __or_overload<Call: Answer>(&self, call: Call, _: i32) -> impl Answer {
        call
    }
}

/// A probe, as in [`super::lookup`], for `into` and `try_into`. `Found` is what rustc infers on the way.
pub trait __Converted<Found> {
    fn __or_conversion<Call: Answer>(&self, call: Call) -> impl Answer;
}

impl<T: __Into<U, Which>, U, Which> __Converted<Which> for &Probe<operators::Into, T, U> {
    fn __or_conversion<Call: Answer>(&self, _: Call) -> impl Answer {
        answer::computed(|| {
            Seen::Converted(
                Call::VALUE.force().into(),
                Callee::called_by(|| T::into_needs_device_attribute(never())),
            )
        })
    }
}

impl<T: __TryInto<U, Which>, U, E, Which> __Converted<Which>
    for &Probe<operators::TryInto, T, Result<U, E>>
{
    fn __or_conversion<Call: Answer>(&self, _: Call) -> impl Answer {
        answer::computed(|| {
            Seen::Converted(
                Call::VALUE.force().into(),
                Callee::called_by(|| T::try_into_needs_device_attribute(never())),
            )
        })
    }
}

impl<O, T, U> __Converted<()> for Probe<O, T, U> {
    fn __or_conversion<Call: Answer>(&self, call: Call) -> impl Answer {
        call
    }
}
