//! What Trilby knows of NVIDIA's GPUs and of PTX, whichever generator writes it: the architectures, the instructions
//! that are spelled by hand, the layout of group memory, and the workarounds for the assembler's bugs.

mod architecture;
mod group_memory;
pub mod intrinsics;
mod signs;
mod stand_ins;
pub mod tensor;
pub mod toolkit;
mod warpgroups;
pub mod workarounds;

pub use architecture::Architecture;
pub use group_memory::GroupMemory;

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
