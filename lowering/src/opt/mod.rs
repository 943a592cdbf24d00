//! The passes that leave a function at its stage, and make it cheaper to run.

pub(crate) mod accesses;
pub(crate) mod addresses;
pub(crate) mod algebra;
pub(crate) mod assume;
pub(crate) mod counters;
pub(crate) mod cse;
pub(crate) mod dce;
pub(crate) mod divisions;
pub(crate) mod fold;
pub(crate) mod fuse;
pub(crate) mod if_conversion;
pub(crate) mod licm;
pub(crate) mod mem2reg;
pub(crate) mod narrow;
pub(crate) mod own_atomics;
pub(crate) mod pins;
pub(crate) mod reassociate;
pub(crate) mod remainders;
pub(crate) mod runtime_unroll;
pub(crate) mod simplify_cfg;
pub(crate) mod small_arrays;
pub(crate) mod specialise;
pub(crate) mod sroa;
pub(crate) mod stacks;
pub(crate) mod unroll;
