//! The overloads of a generic type that ask more than the type does, as `impl<I: Iterator> Iterator for Pairs<I>`.
//!
//! Its derive cannot find those. So rustc is asked again where a value is made or iterated, and the value's type keeps
//! the answer. The traits here are probes, as in [`crate::source::lookup`].

use std::{any::type_name, marker::PhantomData};

use super::{Finder, Found, NotFound, Operator, Probe};
use crate::{
    DeviceType,
    source::{
        Seen,
        answer::{Answer, Answers, LazySeen},
        inference::LateOverload,
        lookup::Base,
        unbounded::Composite,
    },
};

/// An answer that gives the [`Lesson`] of what `$ty` witnesses.
#[doc(hidden)]
#[macro_export]
macro_rules! __lesson {
    ($ty:ident) => {{
        use $crate::__private::{lookup::__Base as _, operators::*};
        let __pupil = (&&(&&&&$ty).__base()).__pupil();
        __pupil.lesson((
            (&&__pupil.owned::<Iterator, ()>()).__learn(0),
            (&&__pupil.owned::<DoubleEndedIterator, ()>()).__learn(0),
            (&&__pupil.owned::<ExactSizeIterator, ()>()).__learn(0),
            (&&__pupil.owned::<SizeHint, ()>()).__learn(0),
            (&&__pupil.owned::<Deref, ()>()).__learn(0),
            (&&__pupil.owned::<DerefMut, ()>()).__learn(0),
            (&&__pupil.owned::<IntoIterator, [(); 0]>()).__learn(0),
            (&&__pupil.shared::<IntoIterator, [(); 1]>()).__learn(0),
            (&&__pupil.unique::<IntoIterator, [(); 2]>()).__learn(0),
        ))
    }};
}

/// The overloads that rustc found for a type at one place.
#[derive(Clone, Copy)]
pub struct Lesson {
    pub(crate) name: fn() -> &'static str,
    pub(crate) finders: &'static [Finder],
}

/// A generic type of the user's.
pub struct Pupil<T>(PhantomData<fn() -> T>);

/// Any other type.
pub struct NoPupil;

pub trait __Pupil {
    type Is;

    fn __pupil(&self) -> Self::Is;
}

impl<R: ?Sized, B: Composite, H> __Pupil for &Base<R, B, H> {
    type Is = Pupil<B>;

    fn __pupil(&self) -> Pupil<B> {
        Pupil(PhantomData)
    }
}

impl<R: ?Sized, B: ?Sized, H> __Pupil for Base<R, B, H> {
    type Is = NoPupil;

    fn __pupil(&self) -> NoPupil {
        NoPupil
    }
}

impl<T> Pupil<T> {
    pub fn owned<O, R>(&self) -> Probe<O, T, R> {
        Probe::NEW
    }

    pub fn shared<'a, O, R>(&self) -> Probe<O, &'a T, R> {
        Probe::NEW
    }

    pub fn unique<'a, O, R>(&self) -> Probe<O, &'a mut T, R> {
        Probe::NEW
    }

    pub fn lesson<L: Answers<Finder>>(&self, _: L) -> Learned<T, L> {
        Learned(PhantomData)
    }
}

pub struct Learned<T, L>(PhantomData<fn(T, L)>);

impl<T, L: Answers<Finder>> Answer for Learned<T, L> {
    const VALUE: LazySeen =
        LazySeen::Ready(&Seen::Lesson(Lesson { name: type_name::<T>, finders: L::VALUES }));
}

#[allow(clippy::extra_unused_type_parameters)] // They are those of a `Pupil`.
impl NoPupil {
    pub fn owned<O, R>(&self) -> Self {
        Self
    }

    pub fn shared<O, R>(&self) -> Self {
        Self
    }

    pub fn unique<O, R>(&self) -> Self {
        Self
    }

    pub fn __learn(&self, _: i32) {}

    pub fn lesson<L>(&self, _: L) -> crate::source::answer::Opaque {
        crate::source::answer::Opaque
    }
}

/// `Late` is that of [`LateOverload`].
pub trait __Learn<Late> {
    fn __learn(&self, _: Late) -> impl Answer<Finder>;
}

pub struct Late<O, L, R, Literal>(PhantomData<fn(O, L, R, Literal)>);

impl<O: Operator, L: LateOverload<O, R, Literal>, R: DeviceType, Literal> __Learn<Literal>
    for &Probe<O, L, R>
{
    fn __learn(&self, _: Literal) -> impl Answer<Finder> {
        Late::<O, L, R, Literal>(PhantomData)
    }
}

impl<O: Operator, L: LateOverload<O, R, Literal>, R: DeviceType, Literal> Answer<Finder>
    for Late<O, L, R, Literal>
{
    const VALUE: Finder = Some(|| Found::new::<O, R>(L::callee(), L::hidden));
}

impl<O, L, R> __Learn<i32> for Probe<O, L, R> {
    fn __learn(&self, _: i32) -> impl Answer<Finder> {
        NotFound
    }
}
