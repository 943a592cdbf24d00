//! The passes that leave a function at its stage, and make it cheaper to run.

pub(crate) mod assume;
pub(crate) mod cse;
pub(crate) mod dce;
pub(crate) mod fold;
pub(crate) mod fuse;
pub(crate) mod if_conversion;
pub(crate) mod mem2reg;
pub(crate) mod narrow;
pub(crate) mod simplify_cfg;
pub(crate) mod specialise;
pub(crate) mod sroa;
pub(crate) mod unroll;
