//! A kernel's machine code, from compiling it to freeing it.

use std::sync::Mutex;

use cranelift_codegen::ir::{AbiParam, types::I64};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use trilby_backend_api::{Error, Kernel, Result, Variant};
use trilby_ir::Bits;
use trilby_lowering::launch::{self, Entry, Site};

use crate::{emit, pace::Pace};

/// The most group and private memory that a group may use: each thread keeps that much.
const MAX_SCRATCH_BYTES: u64 = 1 << 30;

/// Takes one slot for each parameter of the entry, the memory for its variables, and the group
/// memory that the dispatch adds.
type Compiled = unsafe extern "C" fn(*const Bits, *mut u8, *mut u8);

pub(crate) struct Code {
    pub function: Compiled,
    /// The size and alignment of the memory for variables and group memory.
    pub scratch: emit::Scratch,
    /// Its text, if that was asked for.
    pub assembly: Option<String>,
    pub pace: Pace,
    /// The code refers to the tables in here.
    entry: Entry,
    module: Mutex<Option<JITModule>>,
}

extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}

impl Code {
    /// `listed` asks for the assembly.
    pub fn compile(kernel: &Kernel, variant: &Variant, listed: bool) -> Result<Self> {
        let entry = launch::for_host(variant);
        let _span = tracing::debug_span!("pass", name = "cranelift").entered();
        let failed = |error: cranelift_module::ModuleError| {
            let place = &kernel.ssa().entry().location;
            Error::Compile(format!(
                "{place}: Cranelift cannot compile `{}`: {error:?}",
                kernel.name()
            ))
        };
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        let flags = [("opt_level", "speed"), ("enable_verifier", verify)];
        let mut builder =
            JITBuilder::with_flags(&flags, default_libcall_names()).map_err(failed)?;
        // For processors without the instruction.
        builder.symbols([("fmaf", fmaf as *const u8), ("fma", fma as *const u8)]);
        let mut module = JITModule::new(builder);

        let mut context = module.make_context();
        context.set_disasm(listed);
        context.func.signature.params = vec![AbiParam::new(I64); 3];
        let scratch = emit::function(&entry.module, &mut context.func, module.target_config());
        if scratch.size > MAX_SCRATCH_BYTES {
            let size = scratch.size;
            return Err(Error::refused(
                kernel,
                format!(
                    "a group needs {size} bytes of memory, and the CPU gives {MAX_SCRATCH_BYTES}"
                ),
            ));
        }
        let id = module.declare_anonymous_function(&context.func.signature).map_err(failed)?;
        module.define_function(id, &mut context).map_err(failed)?;
        let assembly = context.take_compiled_code().and_then(|code| code.vcode);
        module.finalize_definitions().map_err(failed)?;
        // SAFETY: the function was declared with three pointer-sized parameters, in the host's convention.
        let function = unsafe {
            std::mem::transmute::<*const u8, Compiled>(module.get_finalized_function(id))
        };
        let (pace, module) = (Pace::default(), Mutex::new(Some(module)));
        Ok(Self { function, scratch, assembly, pace, entry, module })
    }

    pub fn sites(&self) -> &[Site] {
        &self.entry.sites
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Ok(Some(module)) = self.module.get_mut().map(Option::take) {
            // SAFETY: a dispatch borrows the `Code` for as long as it runs the function.
            unsafe { module.free_memory() }
        }
    }
}
