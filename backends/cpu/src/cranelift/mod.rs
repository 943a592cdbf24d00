//! Has Cranelift compile a launch entry, and holds the code.

mod arithmetic;
mod atomics;
mod emit;
mod packed;
mod vector;

use std::sync::Mutex;

use cranelift_codegen::ir::{AbiParam, types::I64};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use trilby_lowering::{
    Masks, VectorUnit,
    entry::{Entry, Scratch},
};
use trilby_runtime::{Error, Kernel, Result};

/// Cranelift has no wider vectors, whatever the processor has.
pub(crate) const UNIT: VectorUnit = VectorUnit {
    register_bytes: vector::REGISTER_BYTES,
    registers: if cfg!(target_arch = "x86_64") { 16 } else { 32 },
    masks: Masks::Absent,
    width: None,
};

/// Machine code, which refers to the tables in its entry.
pub(crate) struct Compiled {
    pub function: *const u8,
    pub scratch: Scratch,
    /// Its text, if that was asked for.
    pub assembly: Option<String>,
    pub memory: Memory,
}

/// Keeps the function valid.
pub(crate) struct Memory(Mutex<Option<JITModule>>);

extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}

/// `listed` asks for the assembly.
pub(crate) fn compile(kernel: &Kernel, entry: &Entry, listed: bool) -> Result<Compiled> {
    let _span = tracing::debug_span!("pass", name = "cranelift").entered();
    let failed = |error: cranelift_module::ModuleError| {
        let place = &kernel.ssa().entry().location;
        Error::Compile(format!("{place}: Cranelift cannot compile `{}`: {error:?}", kernel.name()))
    };
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let flags = [
        ("opt_level", "speed"),
        ("enable_verifier", verify),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ];
    let mut builder = JITBuilder::with_flags(&flags, default_libcall_names()).map_err(failed)?;
    // For processors without the instruction.
    builder.symbols([("fmaf", fmaf as *const u8), ("fma", fma as *const u8)]);
    let mut module = JITModule::new(builder);

    let mut context = module.make_context();
    context.set_disasm(listed);
    context.func.signature.params = vec![AbiParam::new(I64); 3];
    let scratch = emit::function(&entry.module, &mut context.func, module.target_config());
    let id = module.declare_anonymous_function(&context.func.signature).map_err(failed)?;
    module.define_function(id, &mut context).map_err(failed)?;
    let assembly = context.take_compiled_code().and_then(|code| code.vcode);
    module.finalize_definitions().map_err(failed)?;
    let function = module.get_finalized_function(id);
    Ok(Compiled { function, scratch, assembly, memory: Memory(Mutex::new(Some(module))) })
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Ok(Some(module)) = self.0.get_mut().map(Option::take) {
            // SAFETY: the function is valid only while this lasts.
            unsafe { module.free_memory() }
        }
    }
}
