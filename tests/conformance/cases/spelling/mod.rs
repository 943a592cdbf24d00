//! A name means what rustc says, however it is spelled. `refusals` has the programs that lack a mark.

// The cases are spelled as they are to test that spelling.
#![allow(non_upper_case_globals, unused_assignments, clippy::all)]

mod bounds;
mod captures;
mod indices;
mod iterators;
mod literals;
mod macros;
mod methods;
#[rustfmt::skip]
mod raw;
mod relaxed;
mod slices;
mod traits;
mod variants;
