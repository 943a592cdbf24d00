//! A function with its generic arguments, as a value that a constant can hold.
//!
//! Each instance of a device function has one, so each function here is compiled thousands of times in a large
//! program. That is why they call no generic helpers.

use std::{any::TypeId, marker::PhantomData, mem};

use super::{
    Source,
    overload::Overload,
    witness::{Sibling, Stateless},
};

/// A closure that captures nothing and gives a function's source.
pub trait Describe: Fn() -> Source + Copy {}

impl<F: Fn() -> Source + Copy> Describe for F {}

/// Tells a type from every other, whatever lifetimes it has.
#[derive(Clone, Copy)]
pub struct Identity(&'static dyn Identified);

trait Identified: Sync {
    fn id(&self) -> TypeId
    where
        Self: 'static;
}

impl<T: ?Sized> Identified for PhantomData<fn() -> *const T> {
    fn id(&self) -> TypeId
    where
        Self: 'static,
    {
        const { TypeId::of::<T>() }
    }
}

impl Identity {
    pub(crate) const fn of<T: ?Sized>() -> Self {
        let marker: &dyn Identified = &PhantomData::<fn() -> *const T>;
        // SAFETY: the marker has no bytes, and its one method reads nothing and gives no reference.
        Self(unsafe { mem::transmute::<&dyn Identified, &'static dyn Identified>(marker) })
    }

    pub(crate) fn get(self) -> TypeId {
        self.0.id()
    }
}

/// A function with its generic arguments, not yet described.
#[derive(Clone, Copy)]
pub struct Callee(&'static dyn Described);

/// One method answers both questions, since each is compiled for every instance.
trait Described: Sync {
    fn tell(&self, wants_source: bool) -> Told
    where
        Self: 'static;
}

#[allow(clippy::large_enum_variant)] // It is never stored.
enum Told {
    Id(TypeId),
    Source(Source),
}

impl<D: Describe> Described for PhantomData<fn() -> D> {
    fn tell(&self, wants_source: bool) -> Told
    where
        Self: 'static,
    {
        if wants_source { Told::Source(D::ONLY()) } else { Told::Id(const { TypeId::of::<D>() }) }
    }
}

impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Callee {
    /// The function that the closure describes.
    pub const fn of<D: Describe>(_: D) -> Self {
        Self::new::<D>()
    }

    /// The method of a marked `impl`, as a constant.
    pub const fn of_overload<T: Overload<O, Right> + ?Sized, O, Right: ?Sized>() -> Self {
        Self::of(|| T::callee().describe())
    }

    pub(crate) const fn new<D: Describe>() -> Self {
        let marker: &dyn Described = &PhantomData::<fn() -> D>;
        // SAFETY: the marker has no bytes. Its one method runs a closure that captures nothing, and that closure's
        // `Source` borrows nothing.
        Self(unsafe { mem::transmute::<&dyn Described, &'static dyn Described>(marker) })
    }

    /// The callee of the one call of a sibling that `call` makes. It is not run.
    pub const fn called_by<D: Describe, R, S>(
        _call: impl FnOnce() -> Sibling<D, R, S> + Copy,
    ) -> Self {
        const { Self::new::<D>() }
    }

    pub(crate) fn id(self) -> TypeId {
        let Told::Id(id) = self.0.tell(false) else { unreachable!("it was asked for its id") };
        id
    }

    pub(crate) fn describe(self) -> Source {
        let Told::Source(source) = self.0.tell(true) else {
            unreachable!("it was asked for its source")
        };
        source
    }
}
