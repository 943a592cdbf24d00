//! What all of Trilby's backends share. It knows nothing of macros or of Rust's types: kernels,
//! arguments and buffers reach a [`Backend`] untyped.

mod backend;
mod cache;
mod call;
mod claims;
mod compute;
pub mod environment;
mod error;
mod fault;
mod host;
mod kernel;
mod model;
mod output;
mod pass;
mod range;
mod registry;
mod reserved;
mod stats;
mod storage;
mod taint;
mod variants;
mod view;

pub use backend::{Backend, CodeGenerator, Hardware, Replayer, Sequence};
pub use cache::{CodeCache, CodeKey};
pub use call::{Argument, HostArgument, KernelCall, MemberUse, Native, WorkItem};
pub use claims::{Recording, overlap};
pub use compute::{ComputeCall, Executor, Host, HostCode, KernelOfCall, ModelMemory};
pub use error::{Error, Result};
pub use fault::{Fault, FaultKind};
pub use host::HostSide;
pub use kernel::{Kernel, Options, PORTABLE_GROUP_BYTES};
pub use model::{Model, Stage};
pub use output::{Output, Transcript};
pub use pass::Op;
pub use range::{NDRange, Size};
pub use registry::Registry;
pub use stats::{Counters, Stats};
pub use storage::{ALIGNMENT, DeviceMemory, MAX_BUFFER_BYTES, Storage};
pub use taint::{Footprint, Taint};
pub use trilby_lowering::{Given, Variant};
pub use variants::Variants;
pub use view::View;
