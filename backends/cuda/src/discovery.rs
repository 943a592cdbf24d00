//! Which GPUs there are. Nothing here opens a context.

use cudarc::driver::{CudaContext, DriverError, result, sys};
use trilby_ptx::Architecture;
use trilby_runtime::{Error, Result};

use crate::{describe, driver};

/// CUDA 12.0, the first that takes PTX 8.0 and has all the functions that are used.
const MIN_DRIVER: i32 = 12_000;

/// The driver's numbers for the GPUs that can be used.
pub fn ordinals() -> impl Iterator<Item = usize> {
    (0..count().unwrap_or(0)).filter(|&ordinal| architecture(ordinal).is_ok())
}

/// The architecture of the GPU that the driver gives this number.
pub fn architecture(ordinal: usize) -> Result<Architecture> {
    use sys::CUdevice_attribute::*;
    let unavailable = |why: String| {
        Error::Unavailable(format!(
            "cannot use `cuda:{ordinal}`: {why}, or choose the `cpu` backend"
        ))
    };
    let count = count().map_err(unavailable)?;
    if ordinal >= count {
        return Err(unavailable(format!("the driver has {count} GPUs, numbered from 0; pick one")));
    }
    let device = result::device::get(ordinal as i32).map_err(driver)?;
    // SAFETY: the driver gave this device.
    let ask =
        |attribute| unsafe { result::device::get_attribute(device, attribute) }.map_err(driver);
    let major = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Architecture::for_capability(major as u32, minor as u32).ok_or_else(|| {
        unavailable(format!(
            "its compute capability is {major}.{minor}; use a GPU with 7.0 or more"
        ))
    })
}

/// How many GPUs the driver has, or what is wrong with it and what to do.
fn count() -> Result<usize, String> {
    // SAFETY: this only tries to load the driver's library, whose initialisers are sound.
    if !unsafe { sys::is_culib_present() } {
        return Err("there is no NVIDIA driver (libcuda); install it".into());
    }
    let failed = |error| format!("the driver says: {}; check `nvidia-smi`", describe(error));
    let spelled = |version: i32| format!("{}.{}", version / 1000, version % 1000 / 10);
    let version = driver_version().map_err(failed)?;
    if version < MIN_DRIVER {
        let [own, least] = [version, MIN_DRIVER].map(spelled);
        return Err(format!("the driver is for CUDA {own}; install one for {least} or later"));
    }
    CudaContext::device_count().map(|count| count as usize).map_err(failed)
}

/// The CUDA version of a driver that is present, such as 12080 for 12.8.
pub(crate) fn driver_version() -> Result<i32, DriverError> {
    let mut version = 0;
    // SAFETY: it writes one number.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map(|()| version)
}
