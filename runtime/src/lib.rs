//! What all of Trilby's backends share. It knows nothing of macros or of Rust's types: kernels,
//! arguments and buffers reach a [`Backend`] untyped.

mod backend;
mod buffer;
mod cache;
mod call;
mod compute;
mod disk;
pub mod environment;
mod error;
mod fault;
pub mod graph;
mod kernel;
mod model;
mod output;
mod pass;
mod process;
mod range;
mod stats;
mod variants;

pub use backend::{Backend, CodeGenerator, Hardware, Replayer, Sequence};
pub use buffer::host::HostSide;
pub use buffer::pending::{Recording, overlap};
pub use buffer::poison::{Footprint, Poison};
pub use buffer::region::Region;
pub use buffer::storage::{ALIGNMENT, DeviceMemory, MAX_BUFFER_BYTES, Storage};
pub use cache::{CodeCache, CodeKey};
pub use call::{Argument, HostArgument, KernelCall, MemberUse, Native, WorkItem};
pub use compute::{ComputeCall, Executor, Host, HostCode, KernelOfCall, ModelMemory};
pub use disk::DiskCache;
pub use error::{Error, Result};
pub use fault::{Fault, FaultKind};
pub use kernel::{Kernel, Options, PORTABLE_GROUP_BYTES};
pub use model::{Model, Stage};
pub use output::{Output, Transcript};
pub use pass::Op;
#[cfg(feature = "exit-guard")]
pub use process::exit::InCompiler;
pub use process::fork;
pub use process::locals::{COMPILER_STACK_BYTES, Canary, beside_locals, with_compiler_stack};
pub use process::mutex::Mutex;
pub use process::registry::Registry;
pub use range::{NDRange, Size};
pub use stats::{Counters, Stats};
pub use trilby_lowering::{Given, Variant};
pub use variants::Variants;
