//! From PTX to a module in the current context, with line tables for profilers and sanitizers.

use std::{ffi::CStr, ptr};

use cudarc::driver::{CudaContext, sys};
use trilby_backend_api::{Error, Kernel, Result};
use trilby_mlir::{DiskCache, InCompiler};

use crate::{
    allocation_error, architecture, assembler::Assembler, discovery::driver_version, driver, stalls,
};

/// The room for what the driver's assembler has to say.
const LOG_BYTES: usize = 4096;

/// Leaves the PTX to the driver, unless its machine code needs mending and can be had.
pub(crate) fn load(
    context: &CudaContext,
    kernel: &Kernel,
    ptx: &CStr,
    disk: Option<&DiskCache>,
) -> Result<sys::CUmodule> {
    let _span = tracing::debug_span!("pass", name = "driver").entered();
    let _inside = InCompiler::enter()?;
    let version = driver_version().map_err(driver)?;
    let Some(assembler) = (version < stalls::MENDED_IN).then(Assembler::get).flatten() else {
        return load_image(kernel, ptx.to_bytes_with_nul());
    };
    let text = ptx.to_string_lossy();
    let gpu = architecture(context.ordinal())?.name_for(&text);
    let assemble = || assembler.assemble(ptx, &gpu).map_err(|log| refusal(kernel, &log));
    let mut cubin = match disk {
        Some(disk) => disk.get_bytes(&[&text, &gpu, &version.to_string()], assemble),
        None => assemble(),
    }?;
    stalls::mend(&mut cubin).map_err(|error| {
        Error::Backend(format!("cannot read the driver's machine code: {error}"))
    })?;
    load_image(kernel, &cubin)
}

/// `image` is a cubin, or PTX that ends with a NUL.
fn load_image(kernel: &Kernel, image: &[u8]) -> Result<sys::CUmodule> {
    use sys::CUjit_option::*;
    let (mut module, mut log) = (ptr::null_mut(), vec![0u8; LOG_BYTES + 1]);
    let mut options =
        [CU_JIT_GENERATE_LINE_INFO, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [
        ptr::without_provenance_mut(1),
        log.as_mut_ptr().cast(),
        ptr::without_provenance_mut(LOG_BYTES),
    ];
    // SAFETY: either kind of image says where it ends. Each option has its value, and the log its room.
    let loaded = unsafe {
        sys::cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            options.len() as u32,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    loaded.result().map(|()| module).map_err(|error| match error.0 {
        sys::CUresult::CUDA_ERROR_INVALID_PTX => refusal(kernel, &log),
        _ => allocation_error(error, image.len()),
    })
}

fn refusal(kernel: &Kernel, log: &str) -> Error {
    Error::refused(kernel, format!("the driver's assembler says: {}", log.trim()))
}
