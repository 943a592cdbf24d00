//! The passes that take a function from one stage to the next.

pub(crate) mod checks;
pub(crate) mod copies;
pub(crate) mod dead_ends;
pub(crate) mod flatten;
pub(crate) mod inline;
pub(crate) mod pointers;
pub(crate) mod polls;
pub(crate) mod standalone;
