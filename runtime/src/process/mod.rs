//! Living in somebody else's process: its threads, stacks, destructors, forks and exit.

pub(crate) mod exit;
pub mod fork;
pub(crate) mod locals;
pub(crate) mod mutex;
pub(crate) mod pool;
pub(crate) mod registry;
pub(crate) mod threads;
