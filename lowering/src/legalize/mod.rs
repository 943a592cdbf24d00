//! The passes that replace what a target lacks with what it has.

pub(crate) mod approximations;
pub(crate) mod atomic_subnormals;
pub(crate) mod capabilities;
pub(crate) mod support;
pub(crate) mod wide_casts;
