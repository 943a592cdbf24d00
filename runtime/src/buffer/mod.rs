//! Untyped buffers: where their bytes are current, what is recorded for them, and which faults have poisoned them.

pub(crate) mod host;
pub(crate) mod pending;
pub(crate) mod poison;
pub(crate) mod region;
pub(crate) mod reserved;
pub(crate) mod storage;
