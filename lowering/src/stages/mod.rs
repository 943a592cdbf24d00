//! The passes that take a function from one stage to the next.

pub mod checks;
pub mod copies;
pub mod dead_ends;
pub mod flatten;
pub mod inline;
pub mod pointers;
pub mod polls;
pub mod promote;
pub mod split;
