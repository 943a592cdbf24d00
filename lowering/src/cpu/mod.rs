//! The passes that turn a kernel into a loop over work-items, for a thread of the host.

pub(crate) mod extremes;
pub(crate) mod item_loop;
pub(crate) mod resume;
pub(crate) mod scratch;
pub(crate) mod slots;
pub(crate) mod spmd;
