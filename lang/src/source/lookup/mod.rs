//! Makes the look-up of a method's sibling agree with rustc's look-up of the method.
//!
//! rustc tries a list of types for `self`: the receiver's, a reference to it, a unique one, and then the
//! same for what the receiver refers to. At each of those *levels* an inherent method comes before a trait's.
//! Siblings stand where their methods do, so the two look-ups can differ in four ways:
//!
//! - The standard library's inherent methods have siblings in traits. [`receiver!`](crate::__receiver) gives
//!   them their priority, by sending such a call to the stand-in [`Standard`].
//! - A method without a sibling is at an earlier level. [`confirm_method!`](crate::__confirm_method) offers a
//!   decoy at each, which compiles only if there is no such method.
//! - An inherent method without a sibling is at the same level. [`super::hiding`] finds those.
//! - A bound of a type parameter has a method without a sibling at the same level.
//!   [`confirm_bounds!`](crate::__confirm_bounds) finds those.
//!
//! A *probe* is a method of one trait, implemented for several depths of reference to a zero-sized question.
//! Called on the deepest, it takes the first `impl` whose bounds hold. None of this code runs.

#![allow(missing_docs)]

mod base;
mod bounds;
mod explained;
mod levels;
mod receiver;

pub use base::*;
pub use bounds::*;
pub use explained::*;
pub use levels::*;
pub use receiver::*;

/// The traits of the probes.
pub mod probes {
    pub use super::{__Base, __Candidates, __Earlier, __Naming, __Receiver, __Unsettled};
}
