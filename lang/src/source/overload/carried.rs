//! The overloads that a type carries, for code that knows it only as a parameter.

use std::{any::type_name, marker::PhantomData};

use super::{Operator, Overload, Probe, operators};
use crate::{
    DeviceType,
    source::{Callee, answer::Answer, hiding::Hidden},
    types::ty::Ty,
};

/// An overload that a type carries.
#[derive(Clone, Copy)]
pub struct Found {
    /// The name of its trait.
    pub(crate) name: &'static str,
    /// `None` is the type itself.
    right: Option<fn() -> Ty>,
    /// Rust's name for the right operand's type, which tells `usize` from `u64`.
    pub(crate) right_name: &'static str,
    /// Whether the operands stand the other way round.
    pub(crate) is_reversed: bool,
    pub(crate) callee: Callee,
    pub(crate) hidden: fn() -> Vec<Hidden>,
}

impl Found {
    pub fn new<O: Operator, Right: DeviceType>(
        callee: Callee,
        hidden: fn() -> Vec<Hidden>,
    ) -> Self {
        Self {
            name: O::NAME,
            right: Some(Right::ty),
            right_name: type_name::<Right>(),
            is_reversed: false,
            callee,
            hidden,
        }
    }

    /// The right operand, if `owner` carries it.
    pub(crate) fn right_of(&self, owner: &Ty) -> Ty {
        self.right.map_or_else(|| owner.clone(), |right| right())
    }

    fn own<L: Overload<O, L>, O: Operator>() -> Self {
        Self {
            right: None,
            right_name: type_name::<L>(),
            ..Self::new::<O, ()>(L::callee(), L::hidden)
        }
    }

    #[cfg(any(feature = "glam", feature = "num-complex"))]
    pub(crate) fn reversed(self) -> Self {
        Self { is_reversed: true, ..self }
    }

    /// The `PartialEq` of `T`, as if it were derived.
    pub(crate) fn equality<T: DeviceType>() -> Self {
        Self::new::<operators::PartialEq, T>(operators::PartialEq::derived::<T>(), Vec::new)
    }

    /// The same, with its `PartialOrd` and `Ord`.
    pub(crate) fn comparisons<T: DeviceType>() -> Vec<Self> {
        vec![
            Self::equality::<T>(),
            Self::new::<operators::PartialOrd, T>(operators::PartialOrd::derived::<T>(), Vec::new),
            Self::new::<operators::Ord, T>(operators::Ord::derived::<T>(), Vec::new),
        ]
    }

    pub(crate) fn of<L: Overload<O, Right>, O: Operator, Right: DeviceType>() -> Self {
        Self::new::<O, Right>(L::callee(), L::hidden)
    }
}

/// What gives an overload that a type may carry.
pub type Finder = Option<fn() -> Found>;

impl Found {
    /// The `derived` ones, after those that the `finders` give.
    pub fn all(finders: &[&[Finder]], derived: Vec<Self>) -> Vec<Self> {
        finders.iter().copied().flatten().flatten().map(|find| find()).chain(derived).collect()
    }
}

pub trait __Found {
    fn __find(self) -> impl Answer<Finder>;
}

impl<O: Operator, L: Overload<O, R>, R: DeviceType> __Found for &&Probe<O, L, R> {
    fn __find(self) -> impl Answer<Finder> {
        Probe::<O, L, R>::NEW
    }
}

impl<O: Operator, L: Overload<O, R>, R: DeviceType> Answer<Finder> for Probe<O, L, R> {
    const VALUE: Finder = Some(Found::of::<L, O, R>);
}

/// The same where the right operand is the type itself, which need not be known to be a `DeviceType`.
pub trait __FoundOwn {
    fn __find_own(self) -> impl Answer<Finder>;
}

pub struct Own<O, L>(PhantomData<(O, L)>);

impl<O: Operator, L: Overload<O, L>> __FoundOwn for &&Probe<O, L, L> {
    fn __find_own(self) -> impl Answer<Finder> {
        Own::<O, L>(PhantomData)
    }
}

impl<O: Operator, L: Overload<O, L>> Answer<Finder> for Own<O, L> {
    const VALUE: Finder = Some(Found::own::<L, O>);
}

/// An overload that a type does not carry.
pub struct NotFound;

impl Answer<Finder> for NotFound {
    const VALUE: Finder = None;
}
