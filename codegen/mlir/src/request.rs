//! What code for the GPU is asked for with, and what comes back.

use trilby_lowering::{
    TensorMap,
    entry::{self, Entry, Guard, Site},
};
use trilby_runtime::{Kernel, Variant};

use crate::Architecture;

/// Everything that a kernel's code for the GPU depends on.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// What is made of it for some dispatches.
    pub variant: &'a Variant,
    /// The architecture.
    pub target: Architecture,
}

impl Request<'_> {
    /// The function that is translated to MLIR, after all of Trilby's own passes.
    pub fn entry(&self) -> Entry {
        entry::for_gpu(self.variant, self.kernel.features(), self.target.capability())
    }
}

/// A kernel that is ready for the driver. Its parameters are those of [`entry::for_gpu`].
#[derive(Clone, Debug)]
pub struct Ptx {
    /// The PTX.
    pub text: String,
    /// The name of its entry.
    pub symbol: String,
    /// The bytes of dynamic shared memory that a launch must give.
    pub dynamic_memory: u64,
    /// What its fault record can name.
    pub sites: Vec<Site>,
    /// As [`Entry::width`].
    pub width: u64,
    /// As [`Entry::maps`].
    pub maps: Vec<TensorMap>,
    /// As [`Entry::guard`].
    pub guard: Guard,
}

/// A form that the code has on its way to PTX.
#[derive(Clone, Copy, Debug)]
pub enum Listing {
    /// The `gpu.module`, before MLIR's passes.
    Mlir,
    /// LLVM IR.
    Llvm {
        /// Whether LLVM's optimisations have run.
        optimised: bool,
        /// Whether to leave out all but the entry function.
        entry_only: bool,
    },
}
