//! Writes PTX for a launch entry, with no other compiler. It also has what Trilby knows of NVIDIA's GPUs whichever
//! generator writes the PTX: the architectures, the instructions that are spelled by hand, the layout of group memory, line
//! tables, and the workarounds for the assembler's bugs.

mod architecture;
mod emit;
mod group_memory;
pub mod intrinsics;
pub mod lines;
mod signs;
mod stand_ins;
pub mod tensor;
pub mod toolkit;
mod warpgroups;
pub mod workarounds;

pub use architecture::Architecture;
pub use emit::generate;
pub use group_memory::GroupMemory;
use trilby_ir::Function;
use trilby_lowering::Entry;

/// Everything that a kernel's code for the GPU depends on.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The entry, which was lowered for the architecture's target.
    pub entry: &'a Entry,
    /// The functions that it was made from, whose names go into its line tables.
    pub sources: &'a [&'a Function],
    /// The GPU's architecture.
    pub architecture: Architecture,
}

impl Request<'_> {
    /// The kernel's name in PTX.
    pub fn symbol(&self) -> String {
        let name = self.entry.module.entry().name.as_str();
        format!("trilby_{}", name.replace(|c: char| !c.is_ascii(), "_"))
    }
}

/// A kernel that is ready for the driver. Its parameters are those of its [`Entry`](trilby_lowering::Entry).
#[derive(Clone, Debug)]
pub struct Ptx {
    /// The PTX.
    pub text: String,
    /// The name of its entry.
    pub symbol: String,
    /// The bytes of dynamic shared memory that a launch must give.
    pub dynamic_memory: u64,
}
