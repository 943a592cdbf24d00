//! Translates a launch entry to MLIR's GPU dialect, and has MLIR and LLVM turn that into PTX. It needs no GPU and no CUDA
//! toolkit. For the host it has them make machine code. Without the feature `mlir` the crate is empty.
//!
//! LLVM must not run beside `exit`, or in a thread-local's destructor. The runtime's `in_compiler` sees to both.

#![cfg(feature = "mlir")]

mod arithmetic;
mod atomics;
mod bitcode;
mod blocks;
mod build;
mod gpu;
mod host;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod image;
mod jit;
mod kernel;
mod lines;
mod memory;
mod session;
mod tensor;
mod vector;
mod wide_masks;

pub use gpu::{Listing, Memo, list, ptx};
pub use jit::{JitCode, ObjectMemo};

type Result<T> = std::result::Result<T, trilby_lowering::CodegenError>;
