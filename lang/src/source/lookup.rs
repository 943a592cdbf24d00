//! Makes the look-up of a method's sibling agree with rustc's look-up of the method.
//!
//! rustc tries a list of types for `self`: the receiver's, a reference to it, a unique one, and then the
//! same for what the receiver refers to. At each of those *levels* an inherent method comes before a trait's.
//! Siblings stand where their methods do, so the two look-ups can differ in three ways:
//!
//! - The standard library's inherent methods have siblings in traits. [`receiver!`](crate::__receiver) gives
//!   them their priority, by sending such a call to the stand-in [`Standard`].
//! - A method without a sibling is at an earlier level. [`confirm_method!`](crate::__confirm_method) offers a
//!   decoy at each, which compiles only if there is no such method.
//! - An inherent method without a sibling is at the same level. [`super::hiding`] finds those.
//!
//! A *probe* is a method of one trait, implemented for several depths of reference to a zero-sized question.
//! Called on the deepest, it takes the first `impl` whose bounds hold. None of this code runs.

#![allow(missing_docs)]

use std::{marker::PhantomData, ops::Deref, rc::Rc};

use super::{
    overload::Concrete,
    witness::{Sibling, Witness, never},
};

/// The receiver for the sibling of a call on what `$ty` witnesses.
#[doc(hidden)]
#[macro_export]
macro_rules! __receiver {
    ($ty:ident, $naming:ident, $key:literal, $mark:ident, $probes:ident) => {{
        let base = (&&&&$ty).__base();
        let (naming, number) = (&&&base).__naming();
        $naming.see(naming);
        let call = base.call::<$key, _, $probes::Nothing>((*number).to_ne_bytes());
        let (outer, own, slice) = (&&&&call).__candidates();
        let (receiver, evidence) =
            (&&&&&&call.among(outer.$mark(), own.$mark(), slice.$mark())).__receiver();
        evidence.number_needs_a_known_type();
        receiver
    }};
}

/// Compiles only if nothing is called `$name` at a level before that of the sibling `$found`.
#[doc(hidden)]
#[macro_export]
macro_rules! __confirm_method {
    ($ty:ident, $found:ident, $name:ident, $probes:ident) => {{
        use $probes::TheOtherMethodNeedsDeviceAttribute;
        let way = $crate::__private::lookup::Way::<_, _, $probes::Nothing>::new($ty, &$found);
        let ((a, b, c), (d, e, f, g, h, i)) = (&&&&&way).__earlier();
        let _: [$crate::__private::lookup::MethodWithDeviceAttribute; 9] = [
            a.$name(),
            b.$name(),
            c.$name(),
            d.$name(),
            e.$name(),
            f.$name(),
            g.$name(),
            h.$name(),
            i.$name(),
        ];
    }};
}

/// The traits of the probes.
pub mod probes {
    pub use super::{__Base, __Candidates, __Earlier, __Naming, __Receiver, __Unsettled};
}

/// What a decoy gives.
pub struct MethodWithDeviceAttribute;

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
impl<T> Named for std::ops::Range<T> {}
impl<T> Named for std::ops::RangeInclusive<T> {}
impl<D, const N: usize> Named for crate::View<D, N> {}
impl Named for str {}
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
    type Answer = (Naming<false>, &'static mut Unsettled);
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

/// A row of the table of the standard library's inherent methods: `Self` has the one whose name is `KEY`.
/// `Family` only keeps rows apart. `Known` is what `to_ne_bytes` gave.
pub trait Inherent<const KEY: u64, Family, Known> {
    type Takes;
    /// What must have `number_needs_a_known_type` for the row to hold.
    type Evidence;
}

pub struct Evident;

impl Evident {
    pub fn number_needs_a_known_type(self) {}
}

/// An integer, with a sign or without.
pub trait Integer<const IS_SIGNED: bool> {}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        impl Integer<true> for $signed {}
        impl Integer<false> for $unsigned {}
    )*};
}
integers! { i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize; }

/// Stands in for a `B`, and has the siblings of its inherent methods as inherent methods.
pub struct Standard<B: ?Sized, Family>(PhantomData<(*const B, Family)>);

/// A call of the method whose name is `KEY`. `Nothing` is a type that no trait's method can be found on.
pub struct Call<const KEY: u64, R: ?Sized, B: ?Sized, Holds, Known, Nothing>(
    PhantomData<(Base<R, B, Holds>, Known, Nothing)>,
);

impl<const KEY: u64, R: ?Sized, B: ?Sized, H, K, N> Call<KEY, R, B, H, K, N> {
    pub fn among<Outer, Own, Slice>(
        &self,
        _: Outer,
        _: Own,
        _: Slice,
    ) -> Choice<Self, Outer, Own, Slice> {
        never()
    }
}

/// Gives what to ask for the method of a marked trait: on the receiver if it is a reference, on the base, and
/// on the slice that an array becomes.
pub trait __Candidates<Family> {
    type Three;

    fn __candidates(&self) -> Self::Three {
        never()
    }
}

impl<const KEY: u64, R: ?Sized, E, const LEN: usize, H: Reference<R, N>, K, N> __Candidates<()>
    for &&&Call<KEY, R, [E; LEN], H, K, N>
{
    type Three = (H::Is, Rc<[E; LEN]>, Rc<[E]>);
}

impl<const KEY: u64, R: ?Sized, B: Inherent<KEY, F, K> + ?Sized, F, H: Reference<R, N>, K, N>
    __Candidates<F> for &&Call<KEY, R, B, H, K, N>
{
    type Three = (H::Is, Rc<B>, N);
}

impl<const KEY: u64, R: ?Sized, B, H: Reference<R, N>, K, N> __Candidates<()>
    for &Call<KEY, R, B, H, K, N>
{
    type Three = (N, N, N);
}

impl<const KEY: u64, R: ?Sized, B: ?Sized, H: Reference<R, N>, K, N> __Candidates<()>
    for Call<KEY, R, B, H, K, N>
{
    type Three = (H::Is, Rc<B>, N);
}

/// How a receiver `R` holds its base. This is what to ask about `R` itself, or `N` if it is the base.
pub trait Reference<R: ?Sized, N> {
    type Is;
}

impl<R: ?Sized, N> Reference<R, N> for Owned {
    type Is = N;
}

impl<R: ?Sized, N> Reference<R, N> for Shared {
    type Is = Rc<R>;
}

impl<R: ?Sized, N> Reference<R, N> for Unique {
    type Is = Rc<R>;
}

/// A marked trait in scope has the method for this type. `Way` is its [`Lens`], or `()`.
pub struct Marked<Takes, Way>(PhantomData<(Takes, Way)>);
pub struct Unmarked;

/// What a marked trait has beside it for a `B` that has no size.
pub trait Lens<B: ?Sized> {
    type Siblings;
}

/// A trait's method that comes after an inherent one which `Takes` its `self` so, from a receiver that
/// `Holds` its base so.
pub trait Yields<Holds, Takes> {}

impl<H, T> Yields<H, T> for Unmarked {}
impl<H, T, W> Yields<H, T> for Marked<T, W> {}

macro_rules! levels {
    ($($holds:ty: $first:ty, $second:ty, $third:ty;)*) => {$(
        impl<W> Yields<$holds, $first> for Marked<$second, W> {}
        impl<W> Yields<$holds, $first> for Marked<$third, W> {}
        impl<W> Yields<$holds, $second> for Marked<$third, W> {}
    )*};
}
levels! {
    Owned: Owned, Shared, Unique;
    Shared: Shared, Owned, Unique;
    Unique: Unique, Owned, Shared;
}

/// A trait's method for the reference `R` that does not come before one of `B` which `Takes` its `self` so.
pub trait Defers<R: ?Sized, B: ?Sized, Takes> {}

impl<R: ?Sized, B: ?Sized, T> Defers<R, B, T> for Unmarked {}
impl<B: ?Sized, T, W> Defers<&B, B, Shared> for Marked<T, W> {}
impl<B: ?Sized, T, W> Defers<&mut B, B, Unique> for Marked<T, W> {}

pub struct Choice<Call, Outer, Own, Slice>(PhantomData<(Call, Outer, Own, Slice)>);

/// Gives what the sibling is called on, and the evidence of an [`Inherent`].
pub trait __Receiver<Free> {
    type Receiver: ?Sized;
    type Evidence;

    fn __receiver<'a>(&self) -> (&'a Self::Receiver, Self::Evidence) {
        never()
    }
}

impl<const KEY: u64, R: ?Sized, B: ?Sized, H, K, N, Outer, Own, Slice, F, G> __Receiver<(F, G)>
    for &&&&&Choice<Call<KEY, R, B, H, K, N>, Outer, Own, Slice>
where
    B: Inherent<KEY, F, K>,
    Outer: Defers<R, B, B::Takes>,
    Own: Yields<H, B::Takes>,
{
    type Receiver = Standard<B, G>;
    type Evidence = B::Evidence;
}

impl<const KEY: u64, R: ?Sized, E, const LEN: usize, H, K, N, Slice, F> __Receiver<F>
    for &&&&Choice<Call<KEY, R, [E; LEN], H, K, N>, Unmarked, Unmarked, Slice>
where
    [E]: Inherent<KEY, F, K>,
    Slice: Yields<Owned, <[E] as Inherent<KEY, F, K>>::Takes>,
{
    type Receiver = Standard<[E], F>;
    type Evidence = Evident;
}

impl<const KEY: u64, R: ?Sized, E, const LEN: usize, H, K, N, T, L: Lens<[E]>> __Receiver<()>
    for &&&Choice<Call<KEY, R, [E; LEN], H, K, N>, Unmarked, Unmarked, Marked<T, L>>
{
    type Receiver = L::Siblings;
    type Evidence = Evident;
}

impl<const KEY: u64, R: ?Sized, B, H, K, N, Outer, Own, Slice> __Receiver<()>
    for &&Choice<Call<KEY, R, B, H, K, N>, Outer, Own, Slice>
{
    type Receiver = R;
    type Evidence = Evident;
}

impl<const KEY: u64, R: ?Sized, B: ?Sized, H, K, N, Outer, T, L: Lens<B>, Slice> __Receiver<()>
    for &Choice<Call<KEY, R, B, H, K, N>, Outer, Marked<T, L>, Slice>
where
    Outer: Defers<R, B, T>,
{
    type Receiver = L::Siblings;
    type Evidence = Evident;
}

impl<const KEY: u64, R: ?Sized, B: ?Sized, H, K, N, Outer, Own, Slice> __Receiver<()>
    for Choice<Call<KEY, R, B, H, K, N>, Outer, Own, Slice>
{
    type Receiver = R;
    type Evidence = Evident;
}

/// The way from a receiver `R` to the `S` that a sibling takes as `self`.
pub struct Way<R: ?Sized, S, Nothing>(PhantomData<(*const R, S, Nothing)>);

impl<R: ?Sized, S, Nothing> Way<R, S, Nothing> {
    pub fn new<D, T>(_: Witness<R>, _: &Sibling<D, T, S>) -> Self {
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

/// Gives a value of each level before the sibling's: those of the receiver itself, if [`Before`] knows only
/// what it refers to, and then those from there on.
pub trait __Earlier<'a> {
    type Levels;

    fn __earlier(&self) -> Self::Levels {
        never()
    }
}

impl<'a, R: Before<'a, S, N> + ?Sized, S, N> __Earlier<'a> for &&&&Way<R, S, N> {
    type Levels = ((N, N, N), R::Levels);
}

macro_rules! earlier {
    ($($probe:ty: $($outer:ident > $inner:ident),*; $last:ident;)*) => {$(
        impl<'a, R: 'a, S, N, $($inner: ?Sized),*> __Earlier<'a> for $probe
        where
            $($outer: Deref<Target = $inner>,)*
            $last: Before<'a, S, N>,
        {
            type Levels = ((R, &'a R, &'a mut R), $last::Levels);
        }
    )*};
}
earlier! {
    &&&Way<R, S, N>: R > X; X;
    &&Way<R, S, N>: R > X, X > Y; Y;
    &Way<R, S, N>: R > X, X > Y, Y > Z; Z;
}

/// The sibling is behind a `Deref`, which reflection follows only for a buffer.
impl<R: ?Sized, S, N> __Earlier<'_> for Way<R, S, N> {
    type Levels = ((N, N, N), (N, N, N, N, N, N));
}
