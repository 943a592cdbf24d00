//! Inherent methods without siblings that hide a trait's. The macros look for them at each marked `impl`,
//! where the type has a name.

#![allow(missing_docs)]

use std::{any::TypeId, marker::PhantomData};

use super::Shape;

/// An inherent method that has no sibling.
#[derive(Clone, Copy)]
pub struct Hidden {
    name: &'static str,
    /// How it takes `self`, if that is known.
    receiver: Option<Shape>,
    /// Whether it is known only of that very type.
    is_exact: bool,
}

impl Hidden {
    pub fn presumed(name: &'static str) -> Self {
        Self { name, receiver: None, is_exact: false }
    }

    /// One that the source file of a type shows.
    pub const fn written(name: &'static str, is_reference: bool, unique: bool) -> Self {
        let receiver = Shape { depth: is_reference as usize, unique, wide: false, core: "" };
        Self { name, receiver: Some(receiver), is_exact: false }
    }

    /// Whether it only marks a list as [`incomplete`].
    pub(crate) fn is_gap(&self) -> bool {
        self.name.is_empty()
    }

    /// Whether rustc prefers it to a trait's method `name` that takes `self` as `receiver`.
    pub(crate) fn hides(&self, name: &str, receiver: Shape) -> bool {
        self.name == name
            && self.receiver.is_none_or(|own| {
                (own.depth, own.unique) == (receiver.depth, receiver.unique)
                    && (!self.is_exact || own.core == receiver.core)
            })
    }
}

pub fn found(all: &[Option<Hidden>]) -> Vec<Hidden> {
    all.iter().flatten().copied().collect()
}

/// `found`, marked as a list to which the methods that a type's source file shows must be added. rustc cannot
/// be asked about all the types that a generic `impl` is for.
pub fn incomplete(mut found: Vec<Hidden>) -> Vec<Hidden> {
    found.push(Hidden::presumed(""));
    found
}

pub fn are_same<A, B>(_: A, _: B) -> bool {
    let [a, b]: [TypeId; 2] = [typeid::of::<A>(), typeid::of::<B>()];
    a == b
}

/// What a path names if the type has no such method.
pub struct Absent;

/// `Self`, or if its method is marked, a type without methods.
pub trait Unless<const IS_MARKED: bool> {
    type Is: ?Sized;
}

impl<T: ?Sized> Unless<false> for T {
    type Is = T;
}

impl<T: ?Sized> Unless<true> for T {
    type Is = Absent;
}

/// The type of what a path names.
pub struct Item<F>(PhantomData<F>);

impl<F> Item<F> {
    pub fn of(_: F) -> Self {
        Self(PhantomData)
    }
}

/// A probe, as in [`super::lookup`].
pub trait __Hides<Arguments> {
    fn __hides(&self, name: &'static str, is_exact: bool) -> Option<Hidden>;
}

impl __Hides<()> for &&Item<Absent> {
    fn __hides(&self, _: &'static str, _: bool) -> Option<Hidden> {
        None
    }
}

impl<F: super::witness::Signature<A, R>, A, R> __Hides<(A, R)> for &Item<F> {
    fn __hides(&self, name: &'static str, is_exact: bool) -> Option<Hidden> {
        F::first().map(|receiver| Hidden { name, receiver: Some(receiver), is_exact })
    }
}

/// An `unsafe` function does not tell its parameters.
impl<F> __Hides<()> for Item<F> {
    fn __hides(&self, name: &'static str, _: bool) -> Option<Hidden> {
        Some(Hidden::presumed(name))
    }
}
