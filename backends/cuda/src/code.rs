//! A kernel that the driver has loaded, and how to launch it.

use std::{
    ffi::{CStr, CString, c_void},
    sync::Arc,
};

use cudarc::driver::{
    CudaStream, result,
    sys::{self, CUdevice_attribute::*, CUfunction_attribute::*},
};
use smallvec::SmallVec;
use trilby_backend_api::{Argument, Error, Kernel, KernelCall, NDRange, Result, Variant};
use trilby_ir::Bits;
use trilby_lowering::launch::{self, RECORD_WORDS, Site};
use trilby_mlir::{Request, Target};

use crate::{driver, grid, queue::Queue};

/// The most bytes of parameters that every driver takes, less those that a launch adds.
const MAX_ARGUMENT_BYTES: u64 = 4096 - 80;

pub(crate) struct Code {
    pub kernel: Arc<Kernel>,
    pub sites: Vec<Site>,
    stream: Arc<CudaStream>,
    module: sys::CUmodule,
    function: sys::CUfunction,
    /// The dynamic shared memory that it needs for itself, and how much a dispatch may add.
    dynamic_memory: u32,
    spare_memory: u64,
    /// The largest group that its use of registers allows.
    max_group_size: u64,
    /// How many work-items along x a thread runs.
    width: u64,
}

// SAFETY: the driver's handles may be used from any thread that has bound their context.
unsafe impl Send for Code {}
// SAFETY: as above, and they are not changed after loading.
unsafe impl Sync for Code {}

impl Code {
    pub fn compile(
        queue: &Queue,
        call: &KernelCall<'_>,
        variant: &Variant,
        target: Target,
    ) -> Result<Self> {
        let kernel = call.kernel().clone();
        let (stream, source) = (queue.bind()?.clone(), kernel.ssa().entry());
        let within = |what: &str, needed: u64, limit: u64| {
            let reason = || format!("it needs {needed} bytes of {what}, and this GPU has {limit}");
            if needed <= limit { Ok(()) } else { Err(Error::refused(&kernel, reason())) }
        };
        let types = source.params().iter().map(|&param| source.ty(param));
        let types = types.map(|ty| ty.pointee().unwrap_or(ty));
        let bytes = types.fold(0, |end: u64, ty| end.next_multiple_of(ty.align()) + ty.size());
        within("arguments", bytes, MAX_ARGUMENT_BYTES)?;
        let group_limit =
            stream.context().attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        let group_limit = group_limit.map_err(driver)? as u64;
        within("group memory", kernel.features().group_memory.unwrap_or(0), group_limit)?;

        let ptx = trilby_mlir::compile(&Request { kernel: &kernel, variant, target })?;
        within("group memory", ptx.dynamic_memory, group_limit)?;
        tracing::trace!(ptx = ptx.text, "load");
        let [text, symbol] =
            [ptx.text, ptx.symbol].map(|text| CString::new(text).expect("PTX has no NUL"));
        let module = load(&text)?;
        let (function, dynamic_memory) = (std::ptr::null_mut(), ptx.dynamic_memory as u32);
        let mut code = Self {
            kernel,
            sites: ptx.sites,
            stream,
            module,
            function,
            dynamic_memory,
            spare_memory: 0,
            max_group_size: 0,
            width: ptx.width,
        };
        // SAFETY: the module is loaded, and the function is its own.
        unsafe {
            use result::function::{get_function_attribute, set_function_attribute};
            code.function = result::module::get_function(module, symbol).map_err(driver)?;
            let declared =
                get_function_attribute(code.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
                    .map_err(driver)?;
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
    pub fn admit(&self, call: &KernelCall<'_>) -> Result<()> {
        let (added, spare) = (call.group_bytes(), self.spare_memory);
        let reason = || {
            format!("it is given {added} bytes of group memory, and this GPU has {spare} to spare")
        };
        if added <= spare { Ok(()) } else { Err(Error::refused(&self.kernel, reason())) }
    }

    /// Queues the launches that cover `range`. `buffers` are the device addresses of the call's
    /// buffers, `record` that of a fault record which holds zeros, and `log` the address and
    /// length of the log.
    pub fn launch(
        &self,
        call: &KernelCall<'_>,
        range: NDRange,
        buffers: &[u64],
        record: u64,
        log: [u64; 2],
    ) -> Result<()> {
        // A parameter is a slot's low bytes, or else a struct's or array's own bytes.
        let mut slots = SmallVec::<[Result<Bits, &[u8]>; 24]>::new();
        let mut buffers = buffers.iter();
        for argument in call.arguments() {
            match argument {
                Argument::Scalar(bits) => slots.push(Ok(*bits)),
                Argument::Bytes(bytes) => slots.push(Err(bytes)),
                Argument::Buffer { len, .. } => {
                    let address = buffers.next().expect("each buffer has an address");
                    slots.extend([*address, *len].map(|word| Ok(word.into())));
                }
            }
        }
        let size = call.global_size();
        slots.extend(
            [record, RECORD_WORDS as u64]
                .into_iter()
                .chain(log)
                .chain(size)
                .map(|word| Ok(word.into())),
        );

        let size = [size[0] / self.width + size[0] % self.width, size[1], size[2]];
        let rows = self.kernel.features().rows;
        let spanned = |[x, y, z]: [u64; 3]| if rows { [x, y, z] } else { [x, 1, 1] };
        let hint = range.local_size().map(|local| spanned(local.map(|extent| extent as u64)));
        let group = call
            .group_size()
            .unwrap_or_else(|| launch::choose_group(spanned(size), hint, self.max_group_size));
        let as_dimensions = |[x, y, z]: [u64; 3]| (x as u32, y as u32, z as u32);
        for (first, count) in grid::launches([0, 1, 2].map(|axis| size[axis].div_ceil(group[axis])))
        {
            let pointers = slots.iter().map(|slot| match slot {
                Ok(bits) => std::ptr::from_ref(bits).cast::<c_void>(),
                Err(bytes) => bytes.as_ptr().cast(),
            });
            let first = first.iter().map(|id| std::ptr::from_ref(id).cast());
            let mut pointers: SmallVec<[_; 32]> =
                pointers.chain(first).map(<*const _>::cast_mut).collect();
            let (count, shape) = (as_dimensions(count), as_dimensions(launch::gpu_shape(group)));
            // SAFETY: the pointers follow the entry's parameters, and the driver copies what they
            // point at before it returns. The buffers are freed in stream order, after the launch.
            unsafe {
                result::launch_kernel(
                    self.function,
                    count,
                    shape,
                    self.dynamic_memory + call.group_bytes() as u32,
                    self.stream.cu_stream(),
                    &mut pointers,
                )
            }
            .map_err(driver)?;
        }
        Ok(())
    }
}

/// Has the driver assemble `ptx` and keep its line tables, for profilers and sanitizers.
fn load(ptx: &CStr) -> Result<sys::CUmodule> {
    let _span = tracing::debug_span!("pass", name = "driver").entered();
    let mut module = std::ptr::null_mut();
    let mut option = sys::CUjit_option::CU_JIT_GENERATE_LINE_INFO;
    let mut value = std::ptr::without_provenance_mut(1);
    // SAFETY: the image is PTX that ends with a NUL. There is one option, whose value is a number.
    unsafe {
        sys::cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 1, &mut option, &mut value)
    }
    .result()
    .map_err(driver)?;
    Ok(module)
}

impl Drop for Code {
    fn drop(&mut self) {
        if self.stream.synchronize().is_ok() {
            // SAFETY: every launch of the module has finished. If this fails, the module leaks.
            _ = unsafe { result::module::unload(self.module) };
        }
    }
}
