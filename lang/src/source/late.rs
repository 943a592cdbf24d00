//! Lets one compiled instance of a kernel serve any type argument that it only passes on and calls one method of.
//!
//! Reflection goes by the types of the arguments that it meets. So a library can instantiate its kernel with a stand-in,
//! and a user's crate then compiles only the method of its own type, however many variants the kernel has.

use super::{Callee, Identity};
use crate::types::ty::Ty;

/// What takes the place of a stand-in in one instance of a kernel.
#[derive(Clone, Copy)]
pub struct Late {
    pub(crate) identity: Identity,
    /// The types of the kernel's last parameters.
    pub(crate) params: &'static [fn() -> Ty],
    stand_in: Callee,
    method: Callee,
}

impl Late {
    /// Has the kernel call `method` for `stand_in`. `Key` must tell the result from every other kernel.
    pub const fn new<Key>(params: &'static [fn() -> Ty], stand_in: Callee, method: Callee) -> Self {
        Self { identity: Identity::of::<Key>(), params, stand_in, method }
    }

    /// What a call of `callee` means.
    pub(crate) fn resolve(&self, callee: Callee) -> Callee {
        if callee == self.stand_in { self.method } else { callee }
    }
}
