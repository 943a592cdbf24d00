//! Witnesses: zero-sized values that take on a type in a copy of a body that never runs, and tell it
//! afterwards.

#![allow(missing_docs)]

use std::{any::type_name, marker::PhantomData, ops::Deref};

use crate::{
    DeviceType,
    source::{
        Describe, Identity, Seen, Shape,
        answer::{self, Answer},
        lookup::Naming,
        overload::Probe,
    },
    types::words::Words,
};

#[inline(never)]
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

/// The type of a closure that captures nothing.
pub(crate) trait Stateless: Copy {
    /// Its one value.
    const ONLY: Self = {
        union Nothing<F: Copy> {
            bytes: (),
            closure: F,
        }
        assert!(size_of::<Self>() == 0, "a constant cannot depend on a variable");
        // SAFETY: the macros give only the types of closures that capture nothing. Such a type has no
        // bytes and one value.
        unsafe { Nothing { bytes: () }.closure }
    };
}

impl<F: Copy> Stateless for F {}

/// What a sibling gives: the type `D` of its description, the original's result, and the type of its `self`.
pub struct Sibling<D, R, S = (), const IS_OPAQUE: bool = false> {
    pub result: R,
    types: PhantomData<(D, S)>,
}

impl<D, R, S, const IS_OPAQUE: bool> Sibling<D, R, S, IS_OPAQUE> {
    pub fn new(_describe: D) -> Self {
        diverge()
    }

    /// Gives the witnesses its types.
    #[must_use]
    pub fn with_types(self, _: Witness<S>, _: Witness<R>) -> Self {
        self
    }

    /// Makes the type that an `impl Trait` hides that of the original's result.
    #[must_use]
    pub fn hiding(self, _: R) -> Self {
        self
    }
}

impl<D, R, S> Sibling<D, R, S> {
    /// Takes what the original gives.
    #[must_use]
    pub fn __beside(self, _: R) -> Self {
        self
    }
}

/// The same for an `impl Trait`. To a caller, the original's is another type.
pub trait __BesideOpaque: Sized {
    #[must_use]
    fn __beside<Original>(self, _: Original) -> Self {
        self
    }
}

impl<D, R, S> __BesideOpaque for Sibling<D, R, S, true> {}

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

    pub fn is_unique(self) -> impl Answer {
        answer::computed(|| Seen::IsUnique(type_name::<T>().starts_with("&mut ")))
    }

    pub fn operands<Operator, R: ?Sized>(self, _: Witness<R>) -> Probe<Operator, T, R> {
        Probe::NEW
    }

    pub fn ty(self) -> impl Answer
    where
        T: DeviceType,
    {
        answer::ty::<T>()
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
    pub fn call<R, S, const IS_OPAQUE: bool>(
        self,
        described: Sibling<T, R, S, IS_OPAQUE>,
    ) -> Sibling<T, R, S, IS_OPAQUE> {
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

    /// The same constant at another place.
    pub fn again<R>(self, value: R) -> R
    where
        T: FnOnce() -> R,
    {
        value
    }

    pub const fn identity(self) -> Identity {
        Identity::of::<T>()
    }

    pub fn shape(self) -> impl Answer {
        answer::shape::<T>()
    }

    pub fn constant<R: DeviceType>(self) -> impl Answer
    where
        T: FnOnce() -> R + Copy,
    {
        answer::constant::<T, R>()
    }

    pub fn callee(self) -> impl Answer
    where
        T: Describe,
    {
        answer::callee::<T>()
    }

    pub fn method<const IS_NAMED: bool>(self, _: Witness<Naming<IS_NAMED>>) -> impl Answer
    where
        T: Describe,
    {
        answer::method::<T, IS_NAMED>()
    }

    pub fn function<Item>(self, _: Witness<Item>) -> impl Answer
    where
        T: Describe,
    {
        answer::function::<T, Item>()
    }
}

impl<const N: usize> Witness<[(); N]> {
    pub fn repeat<E>(self, _: [(); N], _: E) -> [E; N] {
        diverge()
    }

    pub fn length(self) -> impl Answer {
        answer::length::<N>()
    }
}

/// A function that takes `Arguments`, which are a tuple, and gives `R`.
pub trait Signature<Arguments, R> {
    /// That of its first parameter.
    fn first() -> Option<Shape>;
}

/// As [`Signature`], after the two arguments that begin those of a free function's sibling.
pub trait FreeSignature<Generics, Original, Arguments, R> {}

/// The closures with this many parameters.
pub enum Arity<const N: usize> {}

macro_rules! signatures {
    ($($argument:ident)*) => {
        impl Arity<{ <[&str]>::len(&[$(stringify!($argument)),*]) }> {
            /// Gives the `_copy` of a closure the signature of the `pointer` that stands in for it.
            pub fn beside<P: FnOnce($($argument),*) -> R, $($argument,)* R>(pointer: P, _copy: impl FnOnce($($argument),*) -> R) -> P {
                pointer
            }
        }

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
    fn __is_copy(&self) -> impl Answer;
}

impl<T: Copy> __Copy for &Witness<T> {
    fn __is_copy(&self) -> impl Answer {
        answer::is_copy::<true>()
    }
}

impl<T: ?Sized> __Copy for Witness<T> {
    fn __is_copy(&self) -> impl Answer {
        answer::is_copy::<false>()
    }
}

/// A probe, as in [`super::lookup`].
pub trait __ShapeIfDeref {
    fn __shape_if_deref(&self) -> impl Answer;
}

impl<T: Deref + ?Sized> __ShapeIfDeref for &Witness<T> {
    fn __shape_if_deref(&self) -> impl Answer {
        answer::shape::<&T>()
    }
}

impl<T: ?Sized> __ShapeIfDeref for Witness<T> {
    fn __shape_if_deref(&self) -> impl Answer {
        answer::Opaque
    }
}

/// `format` captures only witnesses.
pub fn formatter<F: Fn(&mut Words<'_>) -> String + Copy>(_format: F) -> impl Answer {
    answer::computed(|| Seen::Formatter(|words| F::ONLY(words)))
}
