//! Has LLVM compile a launch entry for this very processor, and holds the code.

use melior::{StringRef, ir::Module};
use mlir_sys::*;
use trilby_ir::{Function, Machine};
use trilby_lowering::{CodegenError, Entry, Masks, VectorUnit, entry::Scratch};
use trilby_ptx::lines::Frames;
use trilby_ptx::toolkit;

use crate::{Result, host, lines, session::Session, wide_masks};

const TO_LLVM: &str = "convert-arith-to-llvm,convert-cf-to-llvm,reconcile-unrealized-casts";
const ADD_LINES: &str = "ensure-debug-info-scope-on-llvm-func{emission-kind=LineTablesOnly}";
const OPTIMISATION: i32 = 2;

/// Machine code for the host.
pub struct JitCode {
    /// A C function, valid while this lasts. It takes one 16-byte slot for each parameter of the
    /// entry, the scratch memory, and the group memory that the dispatch adds.
    pub function: *const u8,
    /// The scratch memory that a call needs.
    pub scratch: Scratch,
    engine: MlirExecutionEngine,
}

// SAFETY: once it has compiled the code, the engine only owns it, and any thread may free that.
unsafe impl Send for JitCode {}
// SAFETY: nothing uses the engine through a shared reference.
unsafe impl Sync for JitCode {}

impl JitCode {
    /// What LLVM can use of this processor.
    pub fn unit() -> VectorUnit {
        let unit = |register_bytes, registers, masks| VectorUnit {
            register_bytes,
            registers,
            masks,
            width: None,
        };
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw") {
            return unit(64, 32, Masks::Free);
        } else if is_x86_feature_detected!("avx2") {
            return unit(32, 16, Masks::Costly);
        }
        unit(16, if cfg!(target_arch = "x86_64") { 16 } else { 32 }, Masks::Absent)
    }

    /// Compiles an entry that was lowered for `unit`.
    pub fn compile(entry: &Entry, unit: &VectorUnit) -> Result<Self> {
        Self::new(entry, unit, None)
    }

    /// The code of [`Self::compile`], as `objdump` prints it, with the lines of the functions that it was made from.
    pub fn assembly(entry: &Entry, unit: &VectorUnit, sources: &[&Function]) -> Result<String> {
        let failed =
            |error| CodegenError::Inspection(format!("cannot keep the object file: {error}"));
        let frames = Frames::new(entry.module.entry(), sources);
        let (code, folder) =
            (Self::new(entry, unit, Some(&frames))?, tempfile::tempdir().map_err(failed)?);
        let path = folder.path().join("kernel.o");
        // SAFETY: the engine is alive, and the name outlives the call.
        unsafe {
            mlirExecutionEngineDumpToObjectFile(
                code.engine,
                StringRef::new(&path.to_string_lossy()).to_raw(),
            );
        }
        let arguments = ["-d", "--line-numbers", "--no-show-raw-insn", "kernel.o"];
        let [text, _] = toolkit::run("objdump", "GNU binutils", &arguments, &folder)?;
        Ok(text + &lines::legend(&frames, "#"))
    }

    /// With `frames`, the engine keeps its object file, which has line tables.
    fn new(entry: &Entry, unit: &VectorUnit, frames: Option<&Frames<'_>>) -> Result<Self> {
        let function = entry.module.entry();
        let session = Session::new(&function.location, Machine::Cpu);
        let function = if unit.masks == Masks::Free {
            function.clone()
        } else {
            wide_masks::widened(function)
        };
        let (mut module, scratch) = host::emit(&session.context, &entry.params, function, frames);
        session.run("mlir_to_llvm", TO_LLVM, &mut module)?;
        frames.map_or(Ok(()), |_| session.run("line_tables", ADD_LINES, &mut module))?;
        let _span = tracing::debug_span!("pass", name = "llvm").entered();
        let engine = engine(&module, frames.is_some()).ok_or_else(|| session.failure())?;
        // SAFETY: the engine was just made.
        let function =
            unsafe { mlirExecutionEngineLookup(engine, StringRef::new(host::SYMBOL).to_raw()) };
        let code = Self { function: function.cast_const().cast(), scratch, engine };
        if function.is_null() { Err(session.failure()) } else { Ok(code) }
    }
}

/// melior's own wrapper does not tell when this fails.
fn engine(module: &Module<'_>, keeps_object: bool) -> Option<MlirExecutionEngine> {
    // SAFETY: the module is alive, and the list of libraries is empty.
    let engine = unsafe {
        mlirExecutionEngineCreate(
            module.to_raw(),
            OPTIMISATION,
            0,
            std::ptr::null(),
            keeps_object,
            false,
        )
    };
    (!engine.ptr.is_null()).then_some(engine)
}

impl Drop for JitCode {
    fn drop(&mut self) {
        // SAFETY: this owns the engine, and the function is valid only while this lasts.
        unsafe { mlirExecutionEngineDestroy(self.engine) }
    }
}
