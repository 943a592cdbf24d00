//! The passes that turn a kernel into the code of one thread of a grid.

pub(crate) mod batches;
pub(crate) mod coarsen;
pub(crate) mod drain;
mod geometry;
pub(crate) mod grid;
pub(crate) mod guard;
pub(crate) mod neighbours;
pub(crate) mod tensor_maps;
pub(crate) mod whole_warps;
pub(crate) mod wide_accesses;
