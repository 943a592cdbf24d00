//! What witnesses tell, as types. A generic function is described anew for each set of arguments, so the
//! description is constant data: rustc need not compile it, and equal answers share their few functions.

#![allow(missing_docs)]

use std::{any::type_name, marker::PhantomData};

use super::{
    Callee, Describe, Identity, LazyShape, Seen,
    invocation::Invocation,
    witness::{Stateless, Witness, never},
};
use crate::{
    DeviceType,
    types::{constant::Evaluator, ty::Ty},
};

/// A type that stands for a `T`, which is usually something that rustc inferred.
pub trait Answer<T = LazySeen> {
    const VALUE: T;
}

/// A [`Seen`] that a constant can hold.
#[derive(Clone, Copy)]
pub enum LazySeen {
    Ready(&'static Seen),
    Type(fn() -> Ty),
    Shape(LazyShape),
    Constant(fn() -> Ty, Evaluator),
    Computed(fn() -> Seen),
}

impl LazySeen {
    pub(crate) fn force(self) -> Seen {
        match self {
            Self::Ready(seen) => seen.clone(),
            Self::Type(ty) => Seen::Type(ty()),
            Self::Shape(shape) => Seen::Shape(shape.force()),
            Self::Constant(ty, evaluator) => Seen::Constant(ty(), evaluator),
            Self::Computed(compute) => compute(),
        }
    }
}

/// Declares an answer, and a function that gives it.
macro_rules! answers {
    ($(fn $name:ident[$($params:tt)*] -> [$($types:ty),*][$($arguments:tt)*] = $value:expr;)*) => {$(
        pub fn $name<$($params)*>() -> impl Answer {
            struct Is<$($params)*>(PhantomData<($(*const $types,)*)>);

            impl<$($params)*> Answer for Is<$($arguments)*> {
                const VALUE: LazySeen = $value;
            }

            Is::<$($arguments)*>(PhantomData)
        }
    )*};
}
answers! {
    fn ty[T: DeviceType + ?Sized] -> [T][T] = LazySeen::Type(T::ty);
    fn shape[T] -> [T][T] = LazySeen::Shape(LazyShape::of::<T>());
    fn length[const N: usize] -> [][N] = LazySeen::Ready(&Seen::Length(N as u64));
    fn is_copy[const IS: bool] -> [][IS] = LazySeen::Ready(&Seen::IsCopy(IS));
    fn invocation[const WHICH: usize] -> [][WHICH] = LazySeen::Ready(&Seen::Invocation(Invocation::ALL[WHICH]));
    fn callee[D: Describe] -> [D][D] = LazySeen::Ready(&Seen::Callee(Callee::new::<D>()));
    fn method[D: Describe, const IS_NAMED: bool] -> [D][D, IS_NAMED] =
        LazySeen::Ready(&Seen::Method { callee: Callee::new::<D>(), is_on_named_type: IS_NAMED });
    fn function[D: Describe, Item] -> [D, Item][D, Item] =
        LazySeen::Ready(&Seen::Function(Callee::new::<D>(), Identity::of::<Item>(), type_name::<Item>));
    fn constant[F: FnOnce() -> R + Copy, R: DeviceType] -> [F, R][F, R] =
        LazySeen::Constant(R::ty, Evaluator::of::<F, R>());
}

/// The value of a const parameter as a type, which saves each instance the functions of any other constant.
pub trait ConstParameter: Answer {
    type Value;
}

macro_rules! const_parameters {
    ($($name:ident: $ty:ty),*) => {$(
        pub struct $name<const VALUE: $ty>;

        impl<const VALUE: $ty> ConstParameter for $name<VALUE> {
            type Value = $ty;
        }

        impl<const VALUE: $ty> Answer for $name<VALUE> {
            const VALUE: LazySeen = LazySeen::Constant(<$ty>::ty, Evaluator::Known(VALUE as u64));
        }
    )*};
}
const_parameters!(Bool: bool, U32: u32, Usize: usize);

impl<P: ConstParameter> Witness<P> {
    pub fn parameter(self, _: P) -> P::Value {
        never()
    }
}

/// An operator on numbers.
pub struct Primitive;

impl Answer for Primitive {
    const VALUE: LazySeen = LazySeen::Ready(&Seen::Primitive);
}

/// See [`Seen::Opaque`].
pub struct Opaque;

impl Answer for Opaque {
    const VALUE: LazySeen = LazySeen::Ready(&Seen::Opaque);
}

/// What a closure gives that captures nothing.
pub fn computed<F: Fn() -> Seen + Copy>(_: F) -> impl Answer {
    struct Is<F>(PhantomData<F>);

    impl<F: Fn() -> Seen + Copy> Answer for Is<F> {
        const VALUE: LazySeen = LazySeen::Computed(compute::<F>);
    }

    fn compute<F: Fn() -> Seen + Copy>() -> Seen {
        F::ONLY()
    }

    Is::<F>(PhantomData)
}

/// A tuple of answers.
pub trait Answers<T: 'static> {
    const VALUES: &'static [T];
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@for LazySeen, $first $($rest)*);
        tuples!(@for super::overload::Finder, $first $($rest)*);
        tuples!($($rest)*);
    };
    (@for $value:ty, $($each:ident)*) => {
        impl<$($each: Answer<$value>),*> Answers<$value> for ($($each,)*) {
            const VALUES: &'static [$value] = &[$($each::VALUE),*];
        }
    };
}
tuples!(A B C D E F G H I J K L M N O P);

impl<L> Witness<L> {
    pub const fn answers<T>(self) -> &'static [T]
    where
        L: Answers<T>,
    {
        L::VALUES
    }
}
