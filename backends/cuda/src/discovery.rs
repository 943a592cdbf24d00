//! Which GPUs there are. Nothing here opens a context.

use std::{fmt, mem::ManuallyDrop, sync::OnceLock};

use cudarc::driver::{CudaContext, result, sys, sys::CUdevice_attribute::*};
use libloading::Library;
use trilby_ptx::Architecture;
use trilby_runtime::{Error, Result};

use crate::{assembler::Assembler, describe, driver, stalls};

/// CUDA 12.0, the first that takes PTX 8.0 and has all the functions that are used.
const MIN_DRIVER: Driver = Driver { version: 12_000 };
/// What a message calls the driver.
const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda" };
/// The driver's names, in the order in which cudarc tries them.
const LIBRARIES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

/// The driver's numbers for the GPUs that can be used.
pub fn ordinals() -> impl Iterator<Item = usize> {
    (0..count().unwrap_or(0)).filter(|&ordinal| architecture(ordinal).is_ok())
}

/// The architecture of the GPU that the driver gives this number.
pub fn architecture(ordinal: usize) -> Result<Architecture> {
    let unavailable = |why: String| {
        Error::Unavailable(format!(
            "cannot use `cuda:{ordinal}`: {why}, or choose the `cpu` backend"
        ))
    };
    let count = count().map_err(unavailable)?;
    if ordinal >= count {
        return Err(unavailable(format!("the driver has {count} GPUs, numbered from 0; pick one")));
    }
    let major = attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Architecture::for_capability(major, minor).ok_or_else(|| {
        unavailable(format!(
            "its compute capability is {major}.{minor}; use a GPU with 7.0 or more"
        ))
    })
}

/// Whether the system ends kernels that run for more than a few seconds on this GPU, since it drives a display.
pub fn has_watchdog(ordinal: usize) -> Result<bool> {
    architecture(ordinal)?;
    Ok(attribute(ordinal, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0)
}

fn attribute(ordinal: usize, attribute: sys::CUdevice_attribute) -> Result<u32> {
    let device = result::device::get(ordinal as i32).map_err(driver)?;
    // SAFETY: the driver gave this device.
    unsafe { result::device::get_attribute(device, attribute) }.map(|it| it as u32).map_err(driver)
}

/// How many GPUs the driver has, or what is wrong with it and what to do.
fn count() -> Result<usize, String> {
    Driver::find()?;
    let failed = |error| format!("the driver says: {}; check `nvidia-smi`", describe(error));
    CudaContext::device_count().map(|count| count as usize).map_err(failed)
}

/// An NVIDIA driver that is new enough. It displays as its CUDA version, such as 12.8.
#[derive(Clone, Copy, Debug)]
pub struct Driver {
    /// Such as 12080.
    pub(crate) version: i32,
}

impl Driver {
    /// The machine's driver, or what is wrong with it and what to do.
    pub fn find() -> Result<Self, String> {
        static FOUND: OnceLock<Result<Driver, String>> = OnceLock::new();
        FOUND.get_or_init(Self::load).clone()
    }

    /// It does not ask cudarc, which panics if the library or a function is missing.
    fn load() -> Result<Self, String> {
        if cfg!(target_os = "macos") {
            return Err("NVIDIA has no driver for macOS; use Linux or Windows".into());
        }
        let missing = || format!("there is no NVIDIA driver ({LIBRARY}); install it");
        let broken = |why: &dyn fmt::Display| {
            format!("the NVIDIA driver is broken ({why}); install it again")
        };
        let mut version = 0;
        // SAFETY: the library is NVIDIA's, whose initialisers are sound, and it stays loaded. The function writes one number.
        let status = unsafe {
            let library = LIBRARIES.iter().find_map(|&name| Library::new(name).ok());
            let library = ManuallyDrop::new(library.ok_or_else(missing)?);
            let ask = library.get::<unsafe extern "C" fn(*mut i32) -> u32>("cuDriverGetVersion");
            ask.map_err(|_| broken(&"it has no `cuDriverGetVersion`"))?(&mut version)
        };
        match (status, Self { version }) {
            (1.., _) => Err(broken(&format_args!("it gives error {status} for its version"))),
            (_, own) if version < MIN_DRIVER.version => {
                Err(format!("the driver is for CUDA {own}; install one for {MIN_DRIVER} or later"))
            }
            (_, own) => Ok(own),
        }
    }

    /// Whether kernels may have to come from its linker, whose code is slower.
    pub fn lacks_assembler(self) -> bool {
        self.version < stalls::FIXED_IN && Assembler::get(self.version).is_none()
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.version / 1000, self.version % 1000 / 10)
    }
}
