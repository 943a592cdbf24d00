//! A kernel that the driver has loaded, and the grids that it takes.

use std::{ffi::CString, ptr, sync::Arc};

use cudarc::driver::{
    CudaContext, result,
    sys::{self, CUdevice_attribute::*, CUfunction_attribute::*},
};
use trilby_lowering::{
    TensorMap,
    entry::{self, Guard, Site},
};
use trilby_mlir::{Architecture, DiskCache, Request};
use trilby_runtime::{Error, Kernel, KernelCall, Result, Variant};

use crate::{driver, loader};

/// The most bytes of parameters that every driver takes, less those that a launch adds.
const MAX_ARGUMENT_BYTES: u64 = 4096 - 80;
/// The most local memory that a thread can have.
const MAX_PRIVATE_BYTES: u64 = 512 << 10;

pub(crate) struct Code {
    pub kernel: Arc<Kernel>,
    pub sites: Vec<Site>,
    context: Arc<CudaContext>,
    module: sys::CUmodule,
    pub function: sys::CUfunction,
    /// The dynamic shared memory that it needs for itself, and how much a dispatch may add.
    pub dynamic_memory: u32,
    spare_memory: u64,
    /// The largest group that its use of registers allows.
    max_group_size: u64,
    /// How many work-items along x a thread runs.
    width: u64,
    pub maps: Vec<TensorMap>,
    pub guard: Guard,
    /// What a launch has the driver set aside for the private memory of all threads.
    pub private_bytes: u64,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context.
unsafe impl Send for Code {}
// SAFETY: as above, and they are not changed after loading.
unsafe impl Sync for Code {}

impl Code {
    pub fn compile(
        context: &Arc<CudaContext>,
        call: &KernelCall<'_>,
        variant: &Variant,
        target: Architecture,
        disk: Option<&DiskCache>,
    ) -> Result<Self> {
        let kernel = call.kernel().clone();
        context.bind_to_thread().map_err(driver)?;
        let named = kernel.clone();
        let within = |what: &str, needed: u64, limit: u64| {
            let reason = || format!("it needs {needed} bytes of {what}, and this GPU has {limit}");
            if needed <= limit { Ok(()) } else { Err(Error::refused(&named, reason())) }
        };
        within("arguments", kernel.argument_bytes(), MAX_ARGUMENT_BYTES)?;
        let group_limit = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let group_limit = group_limit.map_err(driver)? as u64;
        within("group memory", kernel.features().group_memory.unwrap_or(0), group_limit)?;

        let ptx = trilby_mlir::compile_cached(&Request { kernel: &kernel, variant, target }, disk)?;
        if !ptx.maps.is_empty() {
            let maps = (ptx.maps.len() * TensorMap::WORDS * size_of::<u64>()) as u64;
            within(
                "arguments",
                kernel.argument_bytes() + maps + TensorMap::ALIGN,
                MAX_ARGUMENT_BYTES,
            )?;
        }

        tracing::trace!(ptx = ptx.text, "load");
        let [text, symbol] =
            [ptx.text, ptx.symbol].map(|text| CString::new(text).expect("PTX has no NUL"));
        let module = loader::load(context, &kernel, &text, disk)?;
        let (function, dynamic_memory) = (ptr::null_mut(), ptx.dynamic_memory as u32);
        let mut code = Self {
            kernel,
            sites: ptx.sites,
            context: context.clone(),
            module,
            function,
            dynamic_memory,
            spare_memory: 0,
            max_group_size: 0,
            width: ptx.width,
            maps: ptx.maps,
            guard: ptx.guard,
            private_bytes: 0,
        };
        let count =
            |attribute| context.attribute(attribute).map(|count| count as u64).map_err(driver);
        let resident = count(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
            * count(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        let private_limit =
            MAX_PRIVATE_BYTES.min(context.total_mem().map_err(driver)? as u64 / resident);
        // SAFETY: the module is loaded, and the function is its own.
        unsafe {
            use result::function::{get_function_attribute, set_function_attribute};
            code.function = result::module::get_function(module, symbol).map_err(driver)?;
            let declared =
                get_function_attribute(code.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
                    .map_err(driver)?;
            within("group memory", declared as u64 + ptx.dynamic_memory, group_limit)?;
            let private = get_function_attribute(code.function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
                .map_err(driver)? as u64;
            within("private memory for each work-item", private, private_limit)?;
            code.private_bytes = private * resident;
            let dynamic_limit = group_limit - declared as u64;
            code.spare_memory = dynamic_limit - ptx.dynamic_memory;
            set_function_attribute(
                code.function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                dynamic_limit as i32,
            )
            .map_err(driver)?;
            let threads =
                get_function_attribute(code.function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
            code.max_group_size = threads.map_err(driver)? as u64;
        }
        Ok(code)
    }

    /// Refuses a call that adds more group memory than the GPU has left.
    #[inline]
    pub fn admit(&self, call: &KernelCall<'_>) -> Result<()> {
        let (added, spare) = (call.group_bytes(), self.spare_memory);
        let reason = || {
            format!("it is given {added} bytes of group memory, and this GPU has {spare} to spare")
        };
        if added <= spare { Ok(()) } else { Err(Error::refused(&self.kernel, reason())) }
    }

    /// The number of groups that cover the call's range, and their size.
    #[inline]
    pub fn grid(&self, call: &KernelCall<'_>) -> ([u64; 3], [u64; 3]) {
        let [width, height, depth] = call.global_size();
        let size = [width / self.width + width % self.width, height, depth];
        let rows = self.kernel.features().rows;
        let spanned = |[x, y, z]: [u64; 3]| if rows { [x, y, z] } else { [x, 1, 1] };
        let hint =
            call.range().local_size().map(|local| spanned(local.map(|extent| extent as u64)));
        let group = call
            .group_size()
            .unwrap_or_else(|| entry::choose_group(spanned(size), hint, self.max_group_size));
        ([0, 1, 2].map(|axis| size[axis].div_ceil(group[axis])), group)
    }

    /// Whether it can leave anything in its fault record.
    #[inline]
    pub fn may_fault(&self) -> bool {
        !self.sites.is_empty()
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: a dispatch holds its code until it has finished. If this fails, it leaks.
            _ = unsafe { result::module::unload(self.module) };
        }
    }
}
