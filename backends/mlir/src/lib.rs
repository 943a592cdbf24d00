//! Translates mapped pointers to MLIR's GPU dialect, and has MLIR and LLVM turn that into PTX.
//! It needs no GPU and no CUDA toolkit. Without the feature `mlir` the crate is empty.

#![cfg(feature = "mlir")]

mod arithmetic;
mod build;
mod errata;
mod kernel;
mod memory;
mod pipeline;
mod target;

pub use pipeline::{Error, Ptx, compile};
pub use target::Target;
