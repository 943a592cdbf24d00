//! Witnesses: zero-sized values that take on a type in a copy of a body that never runs, and tell it
//! afterwards.

#![allow(missing_docs)]

use std::{any::type_name, marker::PhantomData};

use crate::{
    DeviceType,
    source::{Callee, Describe, Seen, Shape, lookup::Naming, overload::Probe},
    types::{constant::with_stack_for, words::Words},
};

pub fn diverge() -> ! {
    unreachable!("the copy of a device function is only type-checked")
}

pub fn never<T>() -> T {
    diverge()
}

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// `!`, which stable Rust has no other name for.
pub type Never = <fn() -> ! as Returns>::Output;

/// The one value of a closure type that captures nothing.
pub(crate) fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a constant cannot depend on a variable") };
    // SAFETY: the macros give only the types of closures that capture nothing. Such a type has no
    // bytes and one value.
    unsafe { std::mem::zeroed() }
}

/// What a sibling gives: the type `D` of its description, the original's result, and the type of its `self`.
pub struct Sibling<D, R, S = ()> {
    pub result: R,
    types: PhantomData<(D, S)>,
}

impl<D, R, S> Sibling<D, R, S> {
    pub fn new(_describe: D) -> Self {
        diverge()
    }

    /// Gives the witnesses its types.
    #[must_use]
    pub fn with_types(self, _: Witness<S>, _: Witness<R>) -> Self {
        self
    }

    /// Takes what the original gives.
    #[must_use]
    pub fn beside(self, _: R) -> Self {
        self
    }
}

/// Has rustc infer the generic arguments of `_value` from the part of a value that a pattern meets.
pub fn same_type<T>(_value: T, _part: &T) {}

pub fn result_of<A, R>(_: impl Signature<A, R>) -> R {
    diverge()
}

/// Compiles only if both paths name one function.
pub fn standard_trait_or_path_from_crate<F>(_: F, _: F) {}

pub struct Witness<T: ?Sized>(PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Clone for Witness<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Witness<T> {}

impl<T: ?Sized> Witness<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(PhantomData)
    }

    pub fn of(_: &T) -> Self {
        Self::new()
    }

    pub fn see_ref(self, value: &T) -> &T {
        value
    }

    pub fn see_mut(self, value: &mut T) -> &mut T {
        value
    }

    pub fn is_unique(self) -> Seen {
        Seen::IsUnique(type_name::<T>().starts_with("&mut "))
    }

    pub fn operands<Operator, R: ?Sized>(self, _: Witness<R>) -> Probe<Operator, T, R> {
        Probe::NEW
    }

    pub fn ty(self) -> Seen
    where
        T: DeviceType,
    {
        Seen::Type(T::ty())
    }

    pub fn restore(self, words: &mut Words<'_>) -> Box<T>
    where
        T: DeviceType,
    {
        T::restore(words)
    }
}

impl<T> Witness<T> {
    pub fn see(self, value: T) -> T {
        value
    }

    pub fn never(self) -> T {
        diverge()
    }

    /// The copy takes the result out of the [`Sibling`] itself, so that rustc can still coerce it.
    pub fn call<R, S>(self, described: Sibling<T, R, S>) -> Sibling<T, R, S> {
        described
    }

    pub fn evaluate<R>(self, closure: T) -> R
    where
        T: FnOnce() -> R,
    {
        closure()
    }

    /// An associated function as a value, beside its sibling.
    pub fn associated<F: Signature<A, R>, A, R, S>(
        self,
        function: F,
        _: impl Signature<A, Sibling<T, R, S>>,
    ) -> F {
        function
    }

    /// A free function as a value, beside its sibling and the generics that it was given.
    pub fn free<F: Signature<A, R>, A, R, G, O>(
        self,
        function: F,
        _: impl FreeSignature<G, O, A, Sibling<T, R>>,
        _: G,
    ) -> F {
        function
    }

    pub fn shape(self) -> Seen {
        Seen::Shape(self.as_shape())
    }

    pub fn as_shape(self) -> Shape {
        Shape::of::<T>()
    }

    pub fn constant<R: DeviceType>(self) -> Seen
    where
        T: FnOnce() -> R + Copy,
    {
        Seen::Constant(R::ty(), || {
            with_stack_for(size_of::<R>(), || conjure::<T>()().to_constant())
        })
    }

    pub fn callee(self) -> Seen
    where
        T: Describe,
    {
        Seen::Callee(Callee::new::<T>())
    }

    pub fn method<const IS_NAMED: bool>(self, _: Witness<Naming<IS_NAMED>>) -> Seen
    where
        T: Describe,
    {
        Seen::Method { callee: Callee::new::<T>(), is_on_named_type: IS_NAMED }
    }

    pub fn function<Item>(self, _: Witness<Item>) -> Seen
    where
        T: Describe,
    {
        Seen::Function(Callee::new::<T>(), typeid::of::<Item>(), type_name::<Item>())
    }
}

impl<const N: usize> Witness<[(); N]> {
    pub fn repeat<E>(self, _: [(); N], _: E) -> [E; N] {
        diverge()
    }

    pub fn length(self) -> Seen {
        Seen::Length(N as u64)
    }
}

/// A function that takes `Arguments`, which are a tuple, and gives `R`.
pub trait Signature<Arguments, R> {
    /// That of its first parameter.
    fn first() -> Option<Shape>;
}

/// As [`Signature`], after the two arguments that begin those of a free function's sibling.
pub trait FreeSignature<Generics, Original, Arguments, R> {}

macro_rules! signatures {
    ($($argument:ident)*) => {
        impl<T: FnOnce($($argument),*) -> R, $($argument,)* R> Signature<($($argument,)*), R> for T {
            fn first() -> Option<Shape> {
                None$(.or(Some(Shape::of::<$argument>())))*
            }
        }

        impl<T: FnOnce(G, O, $($argument),*) -> R, G, O, $($argument,)* R> FreeSignature<G, O, ($($argument,)*), R> for T {}
        signatures!(@fewer $($argument)*);
    };
    (@fewer) => {};
    (@fewer $first:ident $($rest:ident)*) => { signatures!($($rest)*); };
}
signatures!(A0 A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12 A13 A14 A15);

/// A probe, as in [`super::lookup`].
pub trait __Copy {
    fn __is_copy(&self) -> Seen;
}

impl<T: Copy> __Copy for &Witness<T> {
    fn __is_copy(&self) -> Seen {
        Seen::IsCopy(true)
    }
}

impl<T: ?Sized> __Copy for Witness<T> {
    fn __is_copy(&self) -> Seen {
        Seen::IsCopy(false)
    }
}

impl Seen {
    /// `format` captures only witnesses.
    pub fn formatter<F: Fn(&mut Words<'_>) -> String + Copy>(_format: F) -> Self {
        Self::Formatter(|words| conjure::<F>()(words))
    }
}
