//! Inherent methods without siblings that hide a trait's. The macros look for them at each marked `impl`,
//! where the type has a name.

#![allow(missing_docs)]

use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
};

use super::{Shape, lookup::Pointer};

/// An inherent method that has no sibling.
#[derive(Clone, Copy)]
pub struct Hidden {
    name: &'static str,
    /// How many references its `self` has and whether the first is unique, if that is known.
    takes: Option<(usize, bool)>,
    /// The name of a type that has it. Without one, it is of the type in question.
    owner: Option<&'static str>,
}

/// Takes a name, and gives those of a type's inherent methods without siblings that could have it.
pub type Unmarked = fn(&str) -> Vec<Hidden>;

impl Hidden {
    /// Stands for a method that nothing shows and nothing rules out.
    const UNSEEN: Self = Self { name: "?", takes: None, owner: None };

    /// Marks a list as [`incomplete`].
    const GAP: Self = Self { name: "", takes: None, owner: None };

    /// One that the source file of a type shows.
    pub const fn written(name: &'static str, is_reference: bool, unique: bool) -> Self {
        Self { name, takes: Some((is_reference as usize, unique)), owner: None }
    }

    pub fn listed(all: &[Self]) -> Vec<Self> {
        all.to_vec()
    }

    /// Those of a type that may have more than are `written`, and of which rustc `found` some when `asked`.
    pub fn beyond_text(
        name: &str,
        asked: &[&str],
        written: Vec<Self>,
        found: Vec<Self>,
    ) -> Vec<Self> {
        let unseen = (!asked.contains(&name)).then_some(Self::UNSEEN);
        written.into_iter().chain(found).chain(unseen).collect()
    }

    pub(crate) fn is_unseen(&self) -> bool {
        self.name == Self::UNSEEN.name
    }

    pub(crate) fn is_gap(&self) -> bool {
        self.name == Self::GAP.name
    }

    /// Whether rustc prefers it to a trait's method `name` that takes `self` as `receiver`.
    pub(crate) fn hides(&self, name: &str, receiver: Shape) -> bool {
        self.name == name
            && self.takes.is_none_or(|takes| takes == (receiver.depth, receiver.unique))
            && self.owner.is_none_or(|owner| family(owner) == family(receiver.core))
    }
}

/// What the name of a type has in common with those of the types that have the same inherent methods.
fn family(name: &str) -> &str {
    let is_array = || {
        name.rsplit_once("; ").is_some_and(|(_, len)| len[..len.len() - 1].parse::<usize>().is_ok())
    };
    match name {
        _ if name.starts_with('[') => {
            if is_array() {
                "array"
            } else {
                "slice"
            }
        }
        _ if name.starts_with('*') => name.split(' ').next().unwrap_or(name),
        _ if name.starts_with("core::sync::atomic::") => "atomic",
        _ => name.split('<').next().unwrap_or(name),
    }
}

/// The type that stands for complex numbers, if there are any.
#[cfg(feature = "num-complex")]
pub type Complex = num_complex::Complex<f32>;
#[cfg(not(feature = "num-complex"))]
pub type Complex = Absent;

pub fn found(all: &[Option<Hidden>]) -> Vec<Hidden> {
    all.iter().flatten().copied().collect()
}

/// `found`, marked as a list to which the methods that a type's source file shows must be added. rustc cannot
/// be asked about all the types that a generic `impl` is for.
pub fn incomplete(mut found: Vec<Hidden>) -> Vec<Hidden> {
    found.push(Hidden::GAP);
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

/// Tells whether `T` is a reference. The inherent constant comes before that of [`__NoReference`].
pub struct Alias<T: ?Sized>(PhantomData<T>);

impl<T: Pointer> Alias<T> {
    pub const IS_REFERENCE: bool = true;
}

pub trait __NoReference {
    const IS_REFERENCE: bool = false;
}

impl<T: ?Sized> __NoReference for Alias<T> {}

/// `Self`, or if that is a reference, what it refers to.
pub trait Referent<const IS_REFERENCE: bool> {
    type Is: ?Sized;
}

impl<T: ?Sized> Referent<false> for T {
    type Is = T;
}

impl<T: Pointer> Referent<true> for T {
    type Is = T::Target;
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
    fn __hides<Owner: ?Sized>(&self, name: &'static str) -> Option<Hidden>;
}

impl __Hides<()> for &&Item<Absent> {
    fn __hides<Owner: ?Sized>(&self, _: &'static str) -> Option<Hidden> {
        None
    }
}

impl<F: super::witness::Signature<A, R>, A, R> __Hides<(A, R)> for &Item<F> {
    fn __hides<Owner: ?Sized>(&self, name: &'static str) -> Option<Hidden> {
        let Shape { depth, unique, .. } = F::first()?;
        Some(Hidden { name, takes: Some((depth, unique)), owner: Some(type_name::<Owner>()) })
    }
}

/// An `unsafe` or a generic function does not tell its parameters.
impl<F> __Hides<()> for Item<F> {
    fn __hides<Owner: ?Sized>(&self, name: &'static str) -> Option<Hidden> {
        Some(Hidden { name, takes: None, owner: Some(type_name::<Owner>()) })
    }
}
