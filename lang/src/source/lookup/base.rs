//! What is behind a receiver's references, and how much rustc knows of that type.

use std::marker::PhantomData;

use super::Call;
use crate::source::{
    overload::Concrete,
    witness::{Witness, never},
};

/// How a method takes `self`, or how a receiver holds its base.
pub enum Owned {}
pub enum Shared {}
pub enum Unique {}

/// A reference.
pub trait Pointer {
    type Target: ?Sized;
    type Kind;
}

impl<T: ?Sized> Pointer for &T {
    type Target = T;
    type Kind = Shared;
}

impl<T: ?Sized> Pointer for &mut T {
    type Target = T;
    type Kind = Unique;
}

/// A receiver `R`, the base `B` behind all its references, and how the last of those holds it.
pub struct Base<R: ?Sized, B: ?Sized, Holds>(PhantomData<(*const R, *const B, Holds)>);

impl<R: ?Sized, B: ?Sized, Holds> Base<R, B, Holds> {
    pub fn call<const KEY: u64, Known, Nothing>(
        &self,
        _: Known,
    ) -> Call<KEY, R, B, Holds, Known, Nothing> {
        never()
    }
}

pub trait __Base {
    type Base;

    fn __base(&self) -> Self::Base {
        never()
    }
}

macro_rules! bases {
    ($($probe:ty: $($outer:ident > $inner:ident),*; $last:ident > B;)*) => {$(
        impl<R: ?Sized, B: ?Sized, $($inner: ?Sized),*> __Base for $probe
        where
            $($outer: Pointer<Target = $inner>,)*
            $last: Pointer<Target = B>,
        {
            type Base = Base<R, B, $last::Kind>;
        }
    )*};
}
bases! {
    &&&Witness<R>: R > X, X > Y; Y > B;
    &&Witness<R>: R > X; X > B;
    &Witness<R>: ; R > B;
}

impl<R: ?Sized> __Base for Witness<R> {
    type Base = Base<R, R, Owned>;
}

/// A type whose inherent methods rustc can see: not a type parameter.
pub trait Named {}

impl<T> Named for [T] {}
impl<T, const N: usize> Named for [T; N] {}
impl<T> Named for Option<T> {}
impl<T, E> Named for Result<T, E> {}
impl<T> Named for std::cell::Cell<T> {}
impl<T> Named for std::ops::Bound<T> {}
impl<B, C> Named for std::ops::ControlFlow<B, C> {}
impl<T> Named for std::ops::Range<T> {}
impl<T> Named for std::ops::RangeFrom<T> {}
impl Named for std::ops::RangeFull {}
impl<T> Named for std::ops::RangeInclusive<T> {}
impl<T> Named for std::ops::RangeTo<T> {}
impl<T> Named for std::ops::RangeToInclusive<T> {}
impl<T> Named for std::slice::Iter<'_, T> {}
impl<T> Named for std::slice::IterMut<'_, T> {}
impl<T> Named for std::slice::ChunksExact<'_, T> {}
impl<T> Named for std::slice::ChunksExactMut<'_, T> {}
impl<T> Named for std::slice::RChunksExact<'_, T> {}
impl<T> Named for std::slice::RChunksExactMut<'_, T> {}
impl<T, const N: usize> Named for std::array::IntoIter<T, N> {}
impl<I: Iterator> Named for std::iter::Peekable<I> {}
impl<T> Named for *const T {}
impl<T> Named for *mut T {}
impl<D, const N: usize> Named for crate::View<D, N> {}
impl Named for str {}
impl Named for std::num::ParseIntError {}
impl Named for std::str::CharIndices<'_> {}
impl Named for std::str::Chars<'_> {}
impl Named for std::str::Utf8Error {}
impl Named for std::time::Duration {}
impl Named for trilby_runtime::Error {}
impl Named for std::sync::atomic::AtomicU32 {}
impl Named for std::sync::atomic::AtomicI32 {}
impl Named for std::sync::atomic::AtomicU64 {}
impl Named for std::sync::atomic::AtomicI64 {}
impl Named for std::sync::atomic::AtomicUsize {}
impl Named for std::sync::atomic::AtomicIsize {}
impl Named for std::cmp::Ordering {}
impl Named for half::f16 {}
impl Named for half::bf16 {}
#[cfg(feature = "num-complex")]
impl<T> Named for num_complex::Complex<T> {}

/// Whether a base is [`Named`] or a primitive.
pub struct Naming<const IS_NAMED: bool>;

/// Gives the base's [`Naming`], and the base itself if it may be a number.
pub trait __Naming {
    type Answer;

    fn __naming(&self) -> Self::Answer {
        never()
    }
}

impl<R: ?Sized, B: Concrete + 'static, H> __Naming for &&Base<R, B, H> {
    type Answer = (Naming<true>, &'static mut B);
}

impl<R: ?Sized, B: Named + ?Sized, H> __Naming for &Base<R, B, H> {
    type Answer = (Naming<true>, &'static mut Unsettled);
}

impl<R: ?Sized, B: ?Sized, H> __Naming for Base<R, B, H> {
    type Answer = (Naming<false>, &'static mut Unnamed);
}

/// What `to_ne_bytes` gives unless its receiver is known to be one certain number. While a literal's type is
/// open, rustc finds no inherent method for it.
pub struct Unsettled;

pub trait __Unsettled {
    fn to_ne_bytes(&mut self) -> Unsettled {
        Unsettled
    }
}

impl<T: Concrete> __Unsettled for T {}

impl Unsettled {
    pub fn to_ne_bytes(&self) -> Self {
        Self
    }
}

/// The same for a base that is not [`Named`]. It may be a type parameter, which has the methods of its bounds.
pub struct Unnamed;

impl Unnamed {
    pub fn to_ne_bytes(&self) -> Self {
        Self
    }
}
