//! What a call does to the closure that is called. rustc calls it in place if its type is known to be `FnMut`
//! there. Otherwise the call takes it by value, so one that is `Copy` keeps its state.

#![allow(missing_docs)]

use std::marker::PhantomData;

use super::{
    answer::{self, Answer},
    witness::Witness,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Invocation {
    InPlace,
    /// The callee is moved or copied. In an instance of generic code it may be a reference to a closure.
    ByValue,
    /// What is behind the callee's references is copied.
    ByReferent,
}

impl Invocation {
    pub(super) const ALL: [Self; 3] = [Self::InPlace, Self::ByValue, Self::ByReferent];
}

/// A callee `F` with the number of its arguments.
pub struct Invoked<F: ?Sized, const ARITY: usize>(PhantomData<F>);

impl<F: ?Sized> Witness<F> {
    pub fn invoked<const ARITY: usize>(self) -> Invoked<F, ARITY> {
        Invoked(PhantomData)
    }
}

/// A probe, as in [`super::lookup`].
pub trait __Invocation<Signature> {
    fn __invocation(&self) -> impl Answer;
}

macro_rules! invocations {
    ($($argument:ident)*) => {
        invocations!(@one &&, FnMut, InPlace, $($argument)*);
        invocations!(@one &, FnOnce, ByValue, $($argument)*);
        invocations!(@fewer $($argument)*);
    };
    (@one $depth:tt, $bound:ident, $answer:ident, $($argument:ident)*) => {
        impl<F: $bound($($argument),*) -> R + ?Sized, $($argument,)* R> __Invocation<($($argument,)* R,)>
            for $depth Invoked<F, { <[&str]>::len(&[$(stringify!($argument)),*]) }>
        {
            fn __invocation(&self) -> impl Answer {
                answer::invocation::<{ Invocation::$answer as usize }>()
            }
        }
    };
    (@fewer) => {};
    (@fewer $first:ident $($rest:ident)*) => { invocations!($($rest)*); };
}
invocations!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15);

impl<F: ?Sized, const ARITY: usize> __Invocation<()> for Invoked<F, ARITY> {
    fn __invocation(&self) -> impl Answer {
        answer::invocation::<{ Invocation::ByReferent as usize }>()
    }
}
