//! Translates mapped pointers to MLIR's GPU dialect, and has MLIR and LLVM turn that into PTX.
//! It needs no GPU and no CUDA toolkit. For the host it has them make machine code.
//! Without the feature `mlir`, compiling gives an error.

#[cfg(not(feature = "mlir"))]
mod absent;
mod architecture;
#[cfg(feature = "mlir")]
mod arithmetic;
#[cfg(feature = "mlir")]
mod atomics;
#[cfg(feature = "mlir")]
mod bitcode;
#[cfg(feature = "mlir")]
mod blocks;
#[cfg(feature = "mlir")]
mod build;
#[cfg(feature = "mlir")]
mod host;
#[cfg(feature = "mlir")]
mod jit;
#[cfg(feature = "mlir")]
mod kernel;
#[cfg(feature = "mlir")]
mod lines;
#[cfg(feature = "mlir")]
mod memory;
#[cfg(feature = "mlir")]
mod pipeline;
mod request;
#[cfg(feature = "mlir")]
mod session;
#[cfg(feature = "mlir")]
mod tensor;
mod toolkit;
#[cfg(feature = "mlir")]
mod vector;
#[cfg(feature = "mlir")]
mod warpgroups;
#[cfg(feature = "mlir")]
mod wide_masks;
#[cfg(feature = "mlir")]
mod workarounds;

#[cfg(not(feature = "mlir"))]
pub use absent::{compile, list};
pub use architecture::Architecture;
#[cfg(feature = "mlir")]
pub use jit::JitCode;
#[cfg(feature = "mlir")]
pub use pipeline::{compile, compile_cached, list};
pub use request::{Listing, Ptx, Request};
pub use toolkit::Cubin;
pub use trilby_runtime::DiskCache;
#[cfg(feature = "mlir")]
pub use trilby_runtime::InCompiler;
