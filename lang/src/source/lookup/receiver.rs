//! Chooses what a sibling is called on: the receiver itself, the stand-in that has the standard library's
//! inherent methods, or a marked trait's lens.

use std::{marker::PhantomData, ops::Deref, rc::Rc};

use super::{Base, Named, Owned, Shared, Unique, Unsettled};
use crate::source::{overload::Concrete, witness::never};

/// The receiver for the sibling of a call on what `$ty` witnesses.
#[doc(hidden)]
#[macro_export]
macro_rules! __receiver {
    ($ty:ident, $naming:ident, $key:literal, $mark:ident, $confirm:ident, $probes:ident) => {{
        let __base = (&&&&$ty).__base();
        let (__naming, __number) = (&&&__base).__naming();
        $naming.see(__naming);
        let __call = __base.call::<$key, _, $probes::Nothing>((*__number).to_ne_bytes());
        let (__outer, __own, __slice) = (&&&&&__call).__candidates();
        let (__receiver, __evidence) =
            (&&&&&&__call.among(__outer.$mark(), __own.$mark(), __slice.$mark())).__receiver();
        __evidence.$confirm();
        __receiver
    }};
}

/// A row of the table of the standard library's inherent methods: `Self` has the one whose name is `KEY`.
/// `Family` only keeps rows apart. `Known` is what `to_ne_bytes` gave.
pub trait Inherent<const KEY: u64, Family, Known> {
    type Takes;
    /// What [`Standard`] stands in for: `Self`, or [`Bound`].
    type Subject: ?Sized;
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

/// A type parameter, with the methods of another crate's traits.
pub struct Bound<T: ?Sized>(PhantomData<T>);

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
    for &&&&Call<KEY, R, [E; LEN], H, K, N>
{
    type Three = (H::Is, Rc<[E; LEN]>, Rc<[E]>);
}

impl<const KEY: u64, R: ?Sized, B: Inherent<KEY, F, K> + ?Sized, F, H: Reference<R, N>, K, N>
    __Candidates<F> for &&&Call<KEY, R, B, H, K, N>
{
    type Three = (H::Is, Rc<B>, N);
}

impl<const KEY: u64, R: ?Sized, B: Deref, H: Reference<R, N>, K, N> __Candidates<()>
    for &&Call<KEY, R, B, H, K, N>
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

/// A marked `impl`, or a marked trait in scope, has the method for this type. `Way` is its [`Lens`], or `()`.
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
    type Receiver = Standard<B::Subject, G>;
    type Evidence = B::Evidence;
}

impl<const KEY: u64, R: ?Sized, E, const LEN: usize, H, K, N, Slice, F> __Receiver<F>
    for &&&&Choice<Call<KEY, R, [E; LEN], H, K, N>, Unmarked, Unmarked, Slice>
where
    [E]: Inherent<KEY, F, K>,
    Slice: Yields<Owned, <[E] as Inherent<KEY, F, K>>::Takes>,
{
    type Receiver = Standard<[E], F>;
    type Evidence = <[E] as Inherent<KEY, F, K>>::Evidence;
}

impl<const KEY: u64, R: ?Sized, E, const LEN: usize, H, K, N, T, L: Lens<[E]>> __Receiver<()>
    for &&&Choice<Call<KEY, R, [E; LEN], H, K, N>, Unmarked, Unmarked, Marked<T, L>>
{
    type Receiver = L::Siblings;
    type Evidence = Evident;
}

/// The target of a `Deref`, or the slice that it becomes, has the inherent method whose name is `KEY`.
pub trait Behind<const KEY: u64, Family> {
    type Owner: ?Sized;
}

impl<const KEY: u64, F, T: Named + Inherent<KEY, F, Unsettled> + ?Sized> Behind<KEY, [F; 0]> for T {
    type Owner = T;
}

impl<const KEY: u64, F, T: Concrete + Inherent<KEY, F, [u8; 0]>> Behind<KEY, [F; 1]> for T {
    type Owner = T;
}

impl<const KEY: u64, F, E, const LEN: usize> Behind<KEY, [F; 2]> for [E; LEN]
where
    [E]: Inherent<KEY, F, Unsettled>,
{
    type Owner = [E];
}

impl<const KEY: u64, R: ?Sized, B: Deref<Target: Behind<KEY, F>>, H, K, N, Slice, F, G>
    __Receiver<(F, G)> for &&&Choice<Call<KEY, R, B, H, K, N>, Unmarked, Unmarked, Slice>
{
    type Receiver = Standard<<B::Target as Behind<KEY, F>>::Owner, G>;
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
