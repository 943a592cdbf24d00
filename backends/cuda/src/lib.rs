//! The backend for NVIDIA GPUs. It loads the driver at run time, and needs no toolkit.
//! Without the feature `cuda` the crate is empty.
//!
//! Each queue's launches go to its own stream. A dispatch returns once it is queued; its fault, if
//! any, is found when something next waits for that stream.

#![cfg(feature = "cuda")]

mod assembler;
mod code;
mod current;
mod device;
mod discovery;
mod grid;
mod interop;
mod launch;
mod lineage;
mod linker;
mod loader;
mod memory;
mod pinning;
mod pool;
mod queue;
mod replay;
mod schedule;
mod staging;
mod stalls;
mod tensor_map;
mod uses;
mod words;

use std::{any::Any, sync::Arc, time::Duration};

use code::Code;
pub use cudarc;
use cudarc::driver::{CudaStream, DriverError, sys};
use current::{Current, Tidy};
use device::Device;
pub use discovery::{architecture, ordinals};
pub use interop::{Loan, download, hand_over, upload};
use queue::Queue;
use trilby_ir::Machine;
use trilby_mlir::{Architecture, DiskCache};
use trilby_runtime::{
    Backend, CodeCache, CodeGenerator, ComputeCall, Error, Hardware, KernelCall, NDRange, Replayer,
    Result, Sequence, Variants,
};

/// A backend that runs kernels on one queue of a GPU.
pub struct Cuda {
    queue: Tidy<Queue>,
    compiler: Tidy<Arc<Compiler>>,
}

/// What all queues compile with.
struct Compiler {
    target: Architecture,
    memory: CodeCache<Variants<Code>>,
    disk: Option<DiskCache>,
}

impl Cuda {
    /// Opens the GPU that the driver gives this number.
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::with_architecture(ordinal, architecture(ordinal)?)
    }

    /// As [`Self::new`], with code for an earlier architecture, to test that on a later GPU.
    pub fn with_architecture(ordinal: usize, target: Architecture) -> Result<Self> {
        let _current = Current::keep();
        Self::on(Device::open(ordinal)?, target)
    }

    /// A backend in the context of `stream`, whose first queue that is.
    pub fn with_stream(stream: Arc<CudaStream>) -> Result<Self> {
        let _current = Current::keep();
        if stream.cu_stream() == stream.context().per_thread_stream().cu_stream() {
            return Err(Error::Unavailable(
                "the per-thread stream is another on each thread; give the accelerator any other"
                    .into(),
            ));
        }
        let target = architecture(stream.context().ordinal())?;
        Self::on(Device::new(stream)?, target)
    }

    fn on(device: Device, target: Architecture) -> Result<Self> {
        let disk = DiskCache::from_env();
        let compiler = Arc::new(Compiler { target, memory: CodeCache::default(), disk });
        Ok(Self { queue: Tidy::new(Queue::new(Arc::new(device))?), compiler: Tidy::new(compiler) })
    }

    #[inline]
    fn code(&self, call: &KernelCall<'_>) -> Result<Arc<Code>> {
        let (Compiler { target, memory, disk }, context) =
            (&**self.compiler, &self.queue.device.context);
        let variants = memory.get(call, || Ok(Variants::new(call, Machine::Cuda)))?;
        let code = variants
            .get(call, |variant| Code::compile(context, call, variant, *target, disk.as_ref()))?;
        code.admit(call).map(|()| code)
    }
}

impl Backend for Cuda {
    fn name(&self) -> String {
        format!("cuda:{}", self.queue.device.context.ordinal())
    }

    fn code_generator(&self) -> Option<CodeGenerator> {
        Some(CodeGenerator::Llvm)
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let _current = Current::keep();
        self.queue.submit(self.code(&call)?, &call)
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let _current = Current::keep();
        call.over(range)?.map_or(Ok(()), |call| self.code(&call).map(drop))
    }

    fn queue(&self) -> Result<Option<Box<dyn Backend>>> {
        let _current = Current::keep();
        let queue = Tidy::new(Queue::new(self.queue.device.clone())?);
        Ok(Some(Box::new(Self { queue, compiler: Tidy::new(self.compiler.clone()) })))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    fn time(&self, call: ComputeCall<'_>) -> Result<Duration> {
        self.queue.time(call)
    }

    fn hardware(&self) -> Option<Hardware> {
        let context = &self.queue.device.context;
        let cores = context
            .attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
            .ok()?;
        Some(Hardware {
            name: format!("{} for {}", context.name().ok()?, self.compiler.target),
            cores: cores as usize,
        })
    }

    fn fuses_for(&self) -> Option<Machine> {
        Some(Machine::Cuda)
    }

    fn replayer(&self) -> Option<&dyn Replayer> {
        Some(self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Replayer for Cuda {
    /// Whatever goes wrong here comes up again when the calls are dispatched one by one.
    fn replay(&self, sequence: &Sequence<'_>) -> bool {
        let _current = Current::keep();
        let code = |call| self.code(call).ok().filter(|code| grid::fits(code.grid(call).0));
        let codes: Option<Vec<_>> = sequence.calls.iter().map(code).collect();
        codes.is_some_and(|codes| matches!(self.queue.replay(codes, sequence), Ok(true)))
    }
}

fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}

fn driver(error: DriverError) -> Error {
    use sys::CUresult::*;
    let is_lasting = matches!(
        error.0,
        CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_LAUNCH_FAILED
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUDA_ERROR_MISALIGNED_ADDRESS
    );
    let outlook = if is_lasting { "; this process cannot use the GPU again" } else { "" };
    Error::Backend(format!("the CUDA driver failed: {}{outlook}", describe(error)))
}

fn allocation_error(error: DriverError, bytes: usize) -> Error {
    match error.0 {
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::out_of_memory(bytes as u128, "device"),
        _ => driver(error),
    }
}
