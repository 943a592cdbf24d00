//! The marked `impl`s of conversions and folds that have no type parameters, found by their types at run time.
//!
//! Generic code has such an `impl` only through a bound, which says nothing of marks, so rustc cannot be asked there.

#![allow(missing_docs)]

use std::any::TypeId;

pub use inventory::submit;

use super::{Callee, Identity};

/// An `impl Trait<Argument> for Subject`.
pub struct Registered {
    name: &'static str,
    types: [Identity; 2],
    callee: Callee,
}

inventory::collect!(Registered);

impl Registered {
    /// `name` is the trait's, and `callee` its required method.
    pub const fn new<Subject: ?Sized, Argument: ?Sized>(
        name: &'static str,
        callee: Callee,
    ) -> Self {
        Self { name, types: [Identity::of::<Subject>(), Identity::of::<Argument>()], callee }
    }
}

/// The method of the trait `name`, for this subject and argument.
pub(crate) fn find(name: &str, types: [TypeId; 2]) -> Option<Callee> {
    let mut all = inventory::iter::<Registered>.into_iter();
    all.find(|it| it.name == name && it.types.map(Identity::get) == types).map(|it| it.callee)
}
