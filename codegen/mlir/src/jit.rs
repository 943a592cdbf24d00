//! Has LLVM compile a launch entry for this very processor, and holds the code.

use melior::{
    StringRef,
    ir::{
        Module,
        operation::{OperationLike, OperationPrintingFlags},
    },
};
use mlir_sys::*;
use tempfile::TempDir;
use trilby_ir::{Function, Machine};
use trilby_lowering::{CodegenError, Entry, Masks, VectorUnit, entry::Scratch};
use trilby_ptx::lines::Frames;
use trilby_ptx::toolkit;

use crate::{
    Result, host, lines,
    session::{self, Session},
    wide_masks,
};

const TO_LLVM: &str = "convert-arith-to-llvm,convert-cf-to-llvm,reconcile-unrealized-casts";
const ADD_LINES: &str = "ensure-debug-info-scope-on-llvm-func{emission-kind=LineTablesOnly}";
const OPTIMISATION: i32 = 2;
const OBJECT: &str = "kernel.o";
/// The source of what follows emission, which can change while the version stays the same.
const LATER_STEPS: [&str; 2] = [include_str!("jit.rs"), include_str!("session.rs")];

/// Gives the object file that it has kept for a key, or else what the function makes.
pub type ObjectMemo<'a> =
    &'a dyn Fn(&[&str], &mut dyn FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>>;

/// Machine code for the host.
pub struct JitCode {
    /// A C function, valid while this lasts. It takes one 16-byte slot for each parameter of the
    /// entry, the scratch memory, and the group memory that the dispatch adds.
    pub function: *const u8,
    /// The scratch memory that a call needs.
    pub scratch: Scratch,
    /// What holds the code: pages of its own, or where it cannot be loaded so, the engine that made it.
    _memory: Box<dyn Send + Sync>,
}

/// LLVM's compiler with the code that it has made.
struct Engine(MlirExecutionEngine);

// SAFETY: its pointer is to code that it owns, and that any thread may call or free.
unsafe impl Send for JitCode {}
// SAFETY: nothing changes the code once it is made.
unsafe impl Sync for JitCode {}
// SAFETY: once it has compiled the code, the engine only owns it, and any thread may free that.
unsafe impl Send for Engine {}
// SAFETY: only the thread that has made it uses it.
unsafe impl Sync for Engine {}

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

    /// Compiles an entry that was lowered for `unit`. LLVM runs only if `memo` lacks its result.
    pub fn compile(entry: &Entry, unit: &VectorUnit, memo: ObjectMemo<'_>) -> Result<Self> {
        let session = Session::new(&entry.module.entry().location, Machine::Cpu);
        let (mut module, scratch) = emit(&session, entry, unit, None);
        let mut made = None;
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        {
            let flags = OperationPrintingFlags::new().print_generic_operation_form();
            let text =
                module.as_operation().to_string_with_flags(flags).expect("MLIR prints UTF-8");
            let (version, processor) = (session::version(), crate::image::processor());
            let key = [&[&*text, &version, &processor], &LATER_STEPS[..]].concat();
            let object = memo(&key, &mut || {
                let (engine, _) = made.insert(Engine::new(&session, &mut module, false)?);
                std::fs::read(engine.dump()?.path().join(OBJECT)).map_err(cannot_keep)
            });
            match object.map(|object| crate::image::load(&object, host::SYMBOL)) {
                Ok(Some((pages, function))) => {
                    return Ok(Self { function, scratch, _memory: Box::new(pages) });
                }
                Err(error) if made.is_none() => return Err(error),
                _ => tracing::debug!("the object file cannot be loaded, so its engine is kept"),
            }
        }
        let (engine, function) =
            made.map_or_else(|| Engine::new(&session, &mut module, false), Ok)?;
        Ok(Self { function, scratch, _memory: Box::new(engine) })
    }

    /// The code of [`Self::compile`], as `objdump` prints it, with the lines of the functions that it was made from.
    pub fn assembly(entry: &Entry, unit: &VectorUnit, sources: &[&Function]) -> Result<String> {
        let frames = Frames::new(entry.module.entry(), sources);
        let session = Session::new(&entry.module.entry().location, Machine::Cpu);
        let (mut module, _) = emit(&session, entry, unit, Some(&frames));
        let folder = Engine::new(&session, &mut module, true)?.0.dump()?;
        let arguments = ["-d", "--line-numbers", "--no-show-raw-insn", OBJECT];
        let [text, _] = toolkit::run("objdump", "GNU binutils", &arguments, &folder)?;
        Ok(text + &lines::legend(&frames, "#"))
    }
}

fn emit<'c>(
    session: &'c Session<'_>,
    entry: &Entry,
    unit: &VectorUnit,
    frames: Option<&Frames<'_>>,
) -> (Module<'c>, Scratch) {
    let function = entry.module.entry();
    let function =
        if unit.masks == Masks::Free { function.clone() } else { wide_masks::widened(function) };
    host::emit(&session.context, &entry.params, function, frames)
}

impl Engine {
    /// Compiles `module`, and gives its function too. melior's own wrapper does not tell when this fails.
    fn new(
        session: &Session<'_>,
        module: &mut Module<'_>,
        has_lines: bool,
    ) -> Result<(Self, *const u8)> {
        session.run("mlir_to_llvm", TO_LLVM, module)?;
        if has_lines {
            session.run("line_tables", ADD_LINES, module)?;
        }
        let _span = tracing::debug_span!("pass", name = "llvm").entered();
        // SAFETY: the module is alive, and the list of libraries is empty.
        let engine = unsafe {
            mlirExecutionEngineCreate(
                module.to_raw(),
                OPTIMISATION,
                0,
                std::ptr::null(),
                true,
                false,
            )
        };
        let engine =
            (!engine.ptr.is_null()).then(|| Self(engine)).ok_or_else(|| session.failure())?;
        // SAFETY: the engine was just made.
        let function =
            unsafe { mlirExecutionEngineLookup(engine.0, StringRef::new(host::SYMBOL).to_raw()) };
        if function.is_null() {
            Err(session.failure())
        } else {
            Ok((engine, function.cast_const().cast()))
        }
    }

    /// A folder with its object file.
    fn dump(&self) -> Result<TempDir> {
        let folder = tempfile::tempdir().map_err(cannot_keep)?;
        let path = folder.path().join(OBJECT);
        // SAFETY: the engine is alive, and the name outlives the call.
        unsafe {
            mlirExecutionEngineDumpToObjectFile(
                self.0,
                StringRef::new(&path.to_string_lossy()).to_raw(),
            )
        };
        Ok(folder)
    }
}

fn cannot_keep(error: std::io::Error) -> CodegenError {
    CodegenError::Inspection(format!("cannot keep the object file: {error}"))
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: this owns the engine, and its function is valid only while this lasts.
        unsafe { mlirExecutionEngineDestroy(self.0) }
    }
}
