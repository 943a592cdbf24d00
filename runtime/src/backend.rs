//! The trait that every backend implements.

use std::{
    any::Any,
    time::{Duration, Instant},
};

use smallvec::SmallVec;
use trilby_ir::Machine;

use crate::{ComputeCall, KernelCall, NDRange, Result};

/// Something that runs kernels.
///
/// The accelerator has checked each call before it arrives: the range suits the kernel and is not
/// empty, and the buffers are the accelerator's own. A buffer follows its contents from one backend
/// to another, so one backend may hand calls on to others.
pub trait Backend: Send + Sync {
    /// A short name for messages, such as `cuda:0`.
    fn name(&self) -> String {
        std::any::type_name::<Self>().into()
    }

    /// What compiles its kernels, if one of Trilby's generators does.
    fn code_generator(&self) -> Option<CodeGenerator> {
        None
    }

    /// Runs `call` for each work-item of `range`, or queues it to run.
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()>;

    /// Does ahead of time what the first dispatch of `call` would, such as compiling it.
    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        _ = (range, call);
        Ok(())
    }

    /// Another queue, whose work may overlap this one's except where they share a buffer. `None`
    /// says that this backend serves that queue too.
    fn queue(&self) -> Result<Option<Box<dyn Backend>>> {
        Ok(None)
    }

    /// Runs a compute function, or other host code that dispatches kernels. Those come back through
    /// [`Self::dispatch_kernel`], once something needs their results or the code ends.
    fn dispatch_compute(&self, call: ComputeCall<'_>) -> Result<()> {
        call.run()
    }

    /// Waits for all queued work, and gives the first fault that nothing has reported yet.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Runs `call`, waits as [`Self::synchronize`] does, and gives the time that its work took.
    /// The default reads the host's clock.
    fn time(&self, call: ComputeCall<'_>) -> Result<Duration> {
        self.synchronize()?;
        let start = Instant::now();
        call.run()?;
        self.synchronize().map(|()| start.elapsed())
    }

    /// What its kernels run on, if their speed is worth tuning.
    #[doc(hidden)]
    fn hardware(&self) -> Option<Hardware> {
        None
    }

    /// How many threads a dispatch from this one may use, if the backend runs on the host's.
    #[doc(hidden)]
    fn threads(&self) -> Option<usize> {
        None
    }

    /// The machine that it compiles for, if it takes fused kernels. It then calls no Rust function.
    #[doc(hidden)]
    fn fuses_for(&self) -> Option<Machine> {
        None
    }

    /// What runs a whole sequence more cheaply than its dispatches, if anything does.
    #[doc(hidden)]
    fn replayer(&self) -> Option<&dyn Replayer> {
        None
    }

    /// Itself, if it has more to offer to those who know its type.
    #[doc(hidden)]
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
}

/// A processor or a GPU.
pub struct Hardware {
    /// What tells it from those on which other code might be quicker.
    pub name: String,
    /// How many cores or multiprocessors it has.
    pub cores: usize,
}

/// Runs sequences that repeat.
pub trait Replayer {
    /// Queues all the calls, or else none, and tells which.
    fn replay(&self, sequence: &Sequence<'_>) -> bool;
}

/// Calls in the order of their dispatch. None of them prints.
pub struct Sequence<'a> {
    /// The calls.
    pub calls: &'a [KernelCall<'a>],
    /// For each, the positions of the earlier ones that it must directly follow.
    pub after: &'a [SmallVec<[usize; 2]>],
}

/// What turns a kernel into machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeGenerator {
    /// It compiles quickly, for 128-bit vectors.
    Cranelift,
    /// It compiles for the processor's widest vectors, or for a GPU. It needs the feature `mlir`.
    Llvm,
}
