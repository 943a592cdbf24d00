//! From PTX to a module in the current context, with line tables for profilers and sanitizers.

use std::{
    ffi::{CStr, c_void},
    ptr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use cudarc::driver::{
    CudaContext, DriverError,
    sys::{self, CUjit_option, CUjit_option::*},
};
use trilby_runtime::{DiskCache, InCompiler, new_thread};
use trilby_runtime::{Error, Kernel, Result};

use crate::{Driver, allocation_error, architecture, assembler::Assembler, linker, stalls};

/// The room for what the driver's assembler has to say.
const LOG_BYTES: usize = 4096;

/// Runs `open`, which makes a context and mostly waits. Meanwhile another thread loads the assembler and has it assemble
/// once, since its first job takes milliseconds longer than the rest.
pub(crate) fn prepare_beside<R>(ordinal: usize, open: impl FnOnce() -> R) -> R {
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if IS_PREPARED.swap(true, Relaxed) {
        return open();
    }
    let subscriber = tracing::dispatcher::get_default(Clone::clone);
    thread::scope(|scope| {
        let prepare = || tracing::dispatcher::with_default(&subscriber, || prepare(ordinal));
        // The first kernel does whatever this leaves undone.
        _ = new_thread().and_then(|thread| thread.spawn_scoped(scope, prepare));
        open()
    })
}

fn prepare(ordinal: usize) -> Option<Vec<u8>> {
    const EMPTY: &CStr =
        c".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry empty() { ret; }";
    let _inside = InCompiler::enter().ok()?;
    let (version, target) = (Driver::find().ok()?.version, architecture(ordinal).ok()?);
    let assembler = stalls::need_patching(version, target).then(|| Assembler::get(version))??;
    assembler.assemble(EMPTY, &target.name_for("")).ok()
}

/// Leaves the PTX to the driver, unless its machine code needs patching.
pub(crate) fn load(
    context: &CudaContext,
    kernel: &Kernel,
    ptx: &CStr,
    disk: Option<&DiskCache>,
) -> Result<sys::CUmodule> {
    let _span = tracing::debug_span!("pass", name = "driver").entered();
    let (version, target) =
        (Driver::find().map_err(Error::Unavailable)?.version, architecture(context.ordinal())?);
    if !stalls::need_patching(version, target) {
        return load_image(kernel, ptx.to_bytes_with_nul());
    }
    let text = ptx.to_string_lossy();
    let gpu = target.name_for(&text);
    let load_from = |tool: &str, make: &dyn Fn() -> Result<Vec<u8>>| {
        let mut cubin = match disk {
            Some(disk) => disk.get_bytes(&[&text, &gpu, &version.to_string(), tool], make),
            None => make(),
        }?;
        stalls::patch(&mut cubin).map_err(|error| {
            Error::Backend(format!("cannot read the driver's machine code: {error}"))
        })?;
        load_image(kernel, &cubin)
    };
    if let Some(assembler) = Assembler::get(version) {
        let assemble = || assembler.assemble(ptx, &gpu).map_err(|log| refusal(kernel, &log));
        match load_from("assembler", &assemble) {
            Ok(module) => return Ok(module),
            Err(error) => {
                tracing::warn!(%error, "the driver's assembler failed; trying its linker")
            }
        }
    }
    load_from("linker", &|| {
        let mut options = Options::new();
        linker::link(&text, &mut options)
            .map_err(|error| options.explain(error, kernel, text.len()))
    })
}

/// `image` is a cubin, or PTX that ends with a NUL.
fn load_image(kernel: &Kernel, image: &[u8]) -> Result<sys::CUmodule> {
    let (mut module, mut options) = (ptr::null_mut(), Options::new());
    let (count, names, values) = options.raw();
    // SAFETY: either kind of image says where it ends. Each option has its value, and the log its room.
    let loaded = unsafe {
        sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), count, names, values)
    };
    loaded.result().map(|()| module).map_err(|error| options.explain(error, kernel, image.len()))
}

/// What the driver is asked for when it compiles: line tables, and a log of errors.
pub(crate) struct Options {
    names: [CUjit_option; 3],
    values: [*mut c_void; 3],
    log: Vec<u8>,
}

impl Options {
    fn new() -> Self {
        let mut log = vec![0; LOG_BYTES + 1];
        let number = ptr::without_provenance_mut;
        Self {
            names: [
                CU_JIT_GENERATE_LINE_INFO,
                CU_JIT_ERROR_LOG_BUFFER,
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ],
            values: [number(1), log.as_mut_ptr().cast(), number(LOG_BYTES)],
            log,
        }
    }

    pub fn raw(&mut self) -> (u32, *mut CUjit_option, *mut *mut c_void) {
        (self.names.len() as u32, self.names.as_mut_ptr(), self.values.as_mut_ptr())
    }

    fn explain(&self, error: DriverError, kernel: &Kernel, bytes: usize) -> Error {
        let log = CStr::from_bytes_until_nul(&self.log).unwrap_or_default().to_string_lossy();
        match error.0 {
            sys::CUresult::CUDA_ERROR_INVALID_PTX => refusal(kernel, &log),
            _ => allocation_error(error, bytes),
        }
    }
}

fn refusal(kernel: &Kernel, log: &str) -> Error {
    Error::refused(kernel, format!("the driver's assembler says: {}", log.trim()))
}
