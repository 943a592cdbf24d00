//! Has Cranelift compile a launch entry for the host, and holds the code.

mod arithmetic;
mod atomics;
mod emit;
mod loads;
mod packed;
mod vector;

use std::sync::Mutex;

use cranelift_codegen::ir::{AbiParam, types::I64};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use trilby_ir::{Bits, OpData, Staged, stage::MappedPointers};
use trilby_lowering::{CodegenError, Masks, VectorUnit, entry::Scratch};

/// The vector unit to lower for. Cranelift has no wider vectors, whatever the processor has.
pub const UNIT: VectorUnit = VectorUnit {
    register_bytes: vector::REGISTER_BYTES,
    registers: if cfg!(target_arch = "x86_64") { 16 } else { 32 },
    masks: Masks::Absent,
    width: None,
};

/// What a compute function's code calls for an op that only the host can carry out, with its own third parameter and
/// the op's operands. It tells whether to go on.
pub type CallBack = unsafe extern "C" fn(*mut u8, *const OpData, *const Bits) -> bool;

/// Machine code, which points at the tables and ops of the module that it was made from.
pub struct JitCode {
    /// A C function, valid while this and the module last. It takes one 16-byte slot for each parameter of the entry,
    /// the scratch memory, and the group memory that the dispatch adds.
    pub function: *const u8,
    /// The scratch memory that a call needs.
    pub scratch: Scratch,
    /// Its text, if that was asked for.
    pub assembly: Option<String>,
    memory: Mutex<Option<JITModule>>,
}

// SAFETY: its pointer is to code that it owns, and that any thread may call or free.
unsafe impl Send for JitCode {}
// SAFETY: nothing changes the code once it is made.
unsafe impl Sync for JitCode {}

extern "C" fn fmaf(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

extern "C" fn fma(a: f64, b: f64, c: f64) -> f64 {
    a.mul_add(b, c)
}

/// Compiles a kernel's entry for [`UNIT`], or a compute function's, which needs `call_back`. `listed` asks for the
/// assembly.
pub fn compile(
    entry: &Staged<MappedPointers>,
    call_back: Option<CallBack>,
    listed: bool,
) -> Result<JitCode, CodegenError> {
    let _span = tracing::debug_span!("pass", name = "cranelift").entered();
    let failed = |error: cranelift_module::ModuleError| {
        let (place, name) = (&entry.entry().location, &entry.entry().name);
        CodegenError::Compile(format!("{place}: Cranelift cannot compile `{name}`: {error:?}"))
    };
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    // It optimises in a step of its own, so that the loads can be moved before it allocates registers.
    let [optimising, plain] = ["speed", "none"].map(|level| {
        let flags = [
            ("opt_level", level),
            ("enable_verifier", verify),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
        ];
        JITBuilder::with_flags(&flags, default_libcall_names()).map_err(failed)
    });
    let (optimising, mut builder) = (JITModule::new(optimising?), plain?);
    // For processors without a fused multiply-add.
    builder.symbols([("fmaf", fmaf as *const u8), ("fma", fma as *const u8)]);
    let mut module = JITModule::new(builder);

    let mut context = module.make_context();
    context.set_disasm(listed);
    context.func.signature.params = vec![AbiParam::new(I64); 3];
    let scratch = emit::function(entry, call_back, &mut context.func, module.target_config());
    context
        .optimize(optimising.isa(), &mut Default::default())
        .map_err(|error| failed(error.into()))?;
    loads::sink(&mut context.func);
    let id = module.declare_anonymous_function(&context.func.signature).map_err(failed)?;
    module.define_function(id, &mut context).map_err(failed)?;
    let assembly = context.take_compiled_code().and_then(|code| code.vcode);
    module.finalize_definitions().map_err(failed)?;
    let function = module.get_finalized_function(id);
    Ok(JitCode { function, scratch, assembly, memory: Mutex::new(Some(module)) })
}

impl Drop for JitCode {
    fn drop(&mut self) {
        if let Ok(Some(module)) = self.memory.get_mut().map(Option::take) {
            // SAFETY: the function is valid only while this lasts.
            unsafe { module.free_memory() }
        }
    }
}
