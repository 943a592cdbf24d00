//! The levels that rustc tries before it finds a sibling, for the decoys.

use std::{marker::PhantomData, ops::Deref};

use crate::source::witness::{Sibling, Witness, never};

/// Compiles only if nothing is called `$name` at a level before that of the sibling `$found`.
#[doc(hidden)]
#[macro_export]
macro_rules! __confirm_method {
    ($ty:ident, $found:ident, $name:ident, $probes:ident) => {{
        use $probes::TheOtherMethodNeedsDeviceAttribute;
        let __way = $crate::__private::lookup::Way::<_, _, $probes::Nothing>::new($ty, &$found);
        let __levels = (&&&&&__way).__earlier();
        let _: [$crate::__private::lookup::MethodWithDeviceAttribute; 15] = [
            __levels.0.0.$name(),
            __levels.0.1.$name(),
            __levels.0.2.$name(),
            __levels.1.0.$name(),
            __levels.1.1.$name(),
            __levels.1.2.$name(),
            __levels.2.0.$name(),
            __levels.2.1.$name(),
            __levels.2.2.$name(),
            __levels.3.0.$name(),
            __levels.3.1.$name(),
            __levels.3.2.$name(),
            __levels.3.3.$name(),
            __levels.3.4.$name(),
            __levels.3.5.$name(),
        ];
    }};
}

/// What a decoy gives.
pub struct MethodWithDeviceAttribute;

/// The way from a receiver `R` to the `S` that a sibling takes as `self`.
pub struct Way<R: ?Sized, S, Nothing>(PhantomData<(*const R, S, Nothing)>);

impl<R: ?Sized, S, Nothing> Way<R, S, Nothing> {
    pub fn new<D, T, const IS_OPAQUE: bool>(
        _: Witness<R>,
        _: &Sibling<D, T, S, IS_OPAQUE>,
    ) -> Self {
        never()
    }
}

/// A type as a level: one without a size cannot be `self`.
pub trait Level<N> {
    type Is;
}

impl<T, N> Level<N> for T {
    type Is = T;
}

impl<T, N> Level<N> for [T] {
    type Is = N;
}

impl<N> Level<N> for str {
    type Is = N;
}

/// The levels of this receiver that come before `S`, filled up with `N`.
pub trait Before<'a, S, N> {
    type Levels;
}

macro_rules! before {
    ($([$($generics:tt)*] $from:ty => $to:ty: $levels:ty;)*) => {$(
        impl<'a, N, $($generics)*> Before<'a, $to, N> for $from {
            type Levels = $levels;
        }
    )*};
}
#[rustfmt::skip]
before! {
    [T] T => T: (N, N, N, N, N, N);
    [T: Level<N> + ?Sized] T => &T: (T::Is, N, N, N, N, N);
    [T: Level<N> + ?Sized + 'a] T => &mut T: (T::Is, &'a T, N, N, N, N);
    [T: 'a] &T => T: (&'a T, &'a &'a T, &'a mut &'a T, N, N, N);
    [T: 'a] &mut T => T: (&'a mut T, &'a &'a mut T, &'a mut &'a mut T, N, N, N);
    [T: Level<N> + ?Sized + 'a] &mut T => &T: (&'a mut T, &'a &'a mut T, &'a mut &'a mut T, T::Is, N, N);
    [T: Level<N> + ?Sized + 'a] &T => &mut T: (&'a T, &'a &'a T, &'a mut &'a T, T::Is, N, N);
    [T: 'a, const L: usize] &[T; L] => &mut [T]:
        (&'a [T; L], &'a &'a [T; L], &'a mut &'a [T; L], [T; L], &'a mut [T; L], &'a [T]);
    [T: 'a, const L: usize] [T; L] => &[T]: ([T; L], &'a [T; L], &'a mut [T; L], N, N, N);
    [T: 'a, const L: usize] [T; L] => &mut [T]: ([T; L], &'a [T; L], &'a mut [T; L], &'a [T], N, N);
    [T: 'a, const L: usize] &[T; L] => &[T]:
        (&'a [T; L], &'a &'a [T; L], &'a mut &'a [T; L], [T; L], &'a mut [T; L], N);
    [T: 'a, const L: usize] &mut [T; L] => &[T]:
        (&'a mut [T; L], &'a &'a mut [T; L], &'a mut &'a mut [T; L], [T; L], &'a [T; L], N);
    [T: 'a, const L: usize] &mut [T; L] => &mut [T]:
        (&'a mut [T; L], &'a &'a mut [T; L], &'a mut &'a mut [T; L], [T; L], &'a [T; L], &'a [T]);
}

/// Gives a value of each level before the sibling's: those of up to three types that the receiver derefs through
/// until [`Before`] knows the way, and then those from there on.
pub trait __Earlier<'a> {
    type Levels;

    fn __earlier(&self) -> Self::Levels {
        never()
    }
}

/// The levels of one type.
type Three<'a, T> = (T, &'a T, &'a mut T);
type Empty<N> = (N, N, N);

macro_rules! earlier {
    ($($probe:ty: $($outer:ident > $inner:ident),*; $last:ident, [$($empty:ty),*];)*) => {$(
        impl<'a, R: ?Sized, S, N, $($inner: ?Sized),*> __Earlier<'a> for $probe
        where
            $($outer: Deref<Target = $inner> + Sized + 'a,)*
            $last: Before<'a, S, N>,
        {
            type Levels = ($(Three<'a, $outer>,)* $($empty,)* $last::Levels);
        }
    )*};
}
earlier! {
    &&&&Way<R, S, N>: ; R, [Empty<N>, Empty<N>, Empty<N>];
    &&&Way<R, S, N>: R > X; X, [Empty<N>, Empty<N>];
    &&Way<R, S, N>: R > X, X > Y; Y, [Empty<N>];
    &Way<R, S, N>: R > X, X > Y, Y > Z; Z, [];
}

/// The sibling is further away, where reflection follows no `Deref`.
impl<R: ?Sized, S, N> __Earlier<'_> for Way<R, S, N> {
    type Levels = (Empty<N>, Empty<N>, Empty<N>, (N, N, N, N, N, N));
}
