//! Which type's `Index` rustc takes for `base[index]`: the first that has one, as it follows the references and `Deref`s of
//! `base`. The traits here are probes, as in [`super::lookup`].

#![allow(missing_docs)]

use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
    ops::{Deref, Index},
};

use super::{
    Callee, Seen, Shape,
    answer::{self, Answer},
    inference::LateOverload,
    overload::operators,
    witness::Witness,
};

/// What rustc makes of an index.
#[derive(Clone, Copy)]
pub struct Indexing {
    /// The type that has the `impl`.
    pub(crate) indexed: Shape,
    /// Rust's name for the type of the index.
    pub(crate) by: &'static str,
    /// The marked `index` and `index_mut`. rustc finds none for a type parameter, whose argument may carry them.
    pub(crate) marked: [Option<Callee>; 2],
}

/// A base `B` and an index `I`.
pub struct Subscript<B: ?Sized, I>(PhantomData<(*const B, I)>);

impl<B: ?Sized> Witness<B> {
    pub fn subscript<I>(self, _: Witness<I>) -> Subscript<B, I> {
        Subscript(PhantomData)
    }
}

/// The type `X` whose `Index<I>` is taken. It is [`Unknown`] if rustc cannot tell.
pub struct Indexed<X: ?Sized, I>(PhantomData<(*const X, I)>);

pub enum Unknown {}

impl<X: ?Sized, I> Indexed<X, I> {
    fn seen(marked: [Option<Callee>; 2]) -> Seen {
        indexing(typeid::of::<X>(), type_name::<X>(), type_name::<I>(), marked)
    }
}

fn indexing(id: TypeId, name: &'static str, by: &'static str, marked: [Option<Callee>; 2]) -> Seen {
    let (indexed, is_known) = (Shape::named(name, 0), id != TypeId::of::<Unknown>());
    Seen::Indexing(is_known.then_some(Indexing { indexed, by, marked }))
}

pub trait __Indexed<I> {
    type Is: ?Sized;

    fn __indexed(&self) -> Indexed<Self::Is, I> {
        Indexed(PhantomData)
    }
}

macro_rules! indexed {
    ($($probe:ty: $($outer:ident > $inner:ident),*; $last:ident;)*) => {$(
        impl<B: ?Sized, I, $($inner: ?Sized),*> __Indexed<I> for $probe
        where
            $($outer: Deref<Target = $inner>,)*
            $last: Index<I>,
        {
            type Is = $last;
        }
    )*};
}
indexed! {
    &&&&Subscript<B, I>: ; B;
    &&&Subscript<B, I>: B > X; X;
    &&Subscript<B, I>: B > X, X > Y; Y;
    &Subscript<B, I>: B > X, X > Y, Y > Z; Z;
}

/// The `impl` is further away.
impl<B: ?Sized, I> __Indexed<I> for Subscript<B, I> {
    type Is = Unknown;
}

/// `Late` is that of [`LateOverload`].
pub trait __MarkedIndex<Late> {
    fn __marked_index(&self, _: Late) -> impl Answer;
}

impl<X: ?Sized, I, Late> __MarkedIndex<Late> for &&Indexed<X, I>
where
    X: LateOverload<operators::Index, I, Late> + LateOverload<operators::IndexMut, I, Late>,
{
    fn __marked_index(&self, _: Late) -> impl Answer {
        answer::computed(|| {
            Indexed::<X, I>::seen([
                Some(<X as LateOverload<operators::Index, I, Late>>::callee()),
                Some(<X as LateOverload<operators::IndexMut, I, Late>>::callee()),
            ])
        })
    }
}

impl<X: LateOverload<operators::Index, I, Late> + ?Sized, I, Late> __MarkedIndex<Late>
    for &Indexed<X, I>
{
    fn __marked_index(&self, _: Late) -> impl Answer {
        answer::computed(|| Indexed::<X, I>::seen([Some(X::callee()), None]))
    }
}

impl<X: ?Sized, I> __MarkedIndex<i32> for Indexed<X, I> {
    fn __marked_index(&self, _: i32) -> impl Answer {
        answer::computed(|| Indexed::<X, I>::seen([None; 2]))
    }
}
