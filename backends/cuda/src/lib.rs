//! The backend for NVIDIA GPUs. It loads the driver at run time, and needs no toolkit.
//! Without the feature `cuda` the crate is empty.
//!
//! Copies and launches go to one stream in order. A dispatch returns once it is queued; its fault,
//! if any, is found when something next waits for the stream.

#![cfg(feature = "cuda")]

mod code;
mod grid;
mod memory;
mod queue;

use std::sync::Arc;

use code::Code;
use cudarc::driver::{CudaContext, DriverError, result, sys};
use queue::Queue;
use trilby_backend_api::{Backend, CodeCache, Error, KernelCall, NDRange, Result, Variants};
use trilby_ir::Machine;
use trilby_mlir::Target;

/// A backend that runs kernels on one GPU.
pub struct Cuda {
    ordinal: usize,
    target: Target,
    queue: Arc<Queue>,
    cache: CodeCache<Variants<Code>>,
}

impl Cuda {
    /// Opens the GPU that the driver gives this number.
    pub fn new(ordinal: usize) -> Result<Self> {
        let target = architecture(ordinal)?;
        let context = CudaContext::new(ordinal).map_err(driver)?;
        Ok(Self {
            ordinal,
            target,
            queue: Arc::new(Queue::new(&context)?),
            cache: CodeCache::default(),
        })
    }
}

impl Backend for Cuda {
    fn name(&self) -> String {
        format!("cuda:{}", self.ordinal)
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let variants = self.cache.get(&call, || Ok(Variants::new(&call, Machine::Cuda)))?;
        let code = variants
            .get(&call, |variant| Code::compile(&self.queue, &call, variant, self.target))?;
        code.admit(&call)?;
        self.queue.submit(code, &call, range)
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    fn time(&self, call: trilby_backend_api::ComputeCall<'_>) -> Result<std::time::Duration> {
        self.queue.time(call)
    }
}

/// The architecture of the GPU that the driver gives this number. It opens no context.
pub fn architecture(ordinal: usize) -> Result<Target> {
    use sys::CUdevice_attribute::*;
    let unavailable = |why: String| {
        Error::Unavailable(format!(
            "cannot use `cuda:{ordinal}`: {why}, or choose the `cpu` backend"
        ))
    };
    // SAFETY: this only tries to load the driver's library, whose initialisers are sound.
    if !unsafe { sys::is_culib_present() } {
        return Err(unavailable("there is no NVIDIA driver (libcuda); install it".into()));
    }
    let count = CudaContext::device_count().map_err(|error| {
        unavailable(format!("the driver says: {}; check `nvidia-smi`", describe(error)))
    })?;
    if ordinal >= count as usize {
        return Err(unavailable(format!("the driver has {count} GPUs, numbered from 0; pick one")));
    }
    let device = result::device::get(ordinal as i32).map_err(driver)?;
    // SAFETY: the driver gave this device.
    let ask =
        |attribute| unsafe { result::device::get_attribute(device, attribute) }.map_err(driver);
    let major = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Target::for_capability(major as u32, minor as u32).ok_or_else(|| {
        unavailable(format!(
            "its compute capability is {major}.{minor}; use a GPU with 7.0 or more"
        ))
    })
}

fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}

fn driver(error: DriverError) -> Error {
    Error::Backend(format!("the CUDA driver failed: {}", describe(error)))
}
