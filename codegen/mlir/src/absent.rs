//! Stands in for the pipeline in a build without MLIR.

use trilby_runtime::{Error, Result};

use crate::{Listing, Ptx, Request};

/// Says that this build cannot compile for the GPU.
pub fn compile(_: &Request<'_>) -> Result<Ptx> {
    Err(unavailable())
}

/// Says that this build cannot compile for the GPU.
pub fn list(_: &Request<'_>, _: Listing) -> Result<String> {
    Err(unavailable())
}

fn unavailable() -> Error {
    Error::Unavailable(
        "this build makes no code for the GPU; turn on Trilby's feature `mlir`".into(),
    )
}
