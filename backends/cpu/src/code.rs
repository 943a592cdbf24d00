//! A kernel's machine code, from either generator.

use trilby_ir::{Bits, OpKind, Type};
use trilby_lowering::{
    VectorUnit,
    entry::{self, Cause, Entry, Scratch},
};
use trilby_runtime::{Canary, CodeGenerator, Error, Kernel, Result, Variant, beside_locals};

use crate::{
    cranelift::{self, Compiled},
    pace::Pace,
};

/// The most group and private memory that a group may use: each thread keeps that much.
const MAX_SCRATCH_BYTES: u64 = 1 << 30;

/// Takes one slot for each parameter of the entry, the memory for its variables, and the group
/// memory that the dispatch adds.
pub(crate) type Function = unsafe extern "C" fn(*const Bits, *mut u8, *mut u8);

/// How kernels are compiled.
#[derive(Clone, Copy, Debug)]
pub struct Compiler {
    pub(crate) generator: CodeGenerator,
    /// What the lanes are spread for. Code for any unit is right on any processor.
    pub unit: VectorUnit,
}

impl Compiler {
    /// The one that compiles quickly, and that every build has.
    pub const CRANELIFT: Self = Self { generator: CodeGenerator::Cranelift, unit: cranelift::UNIT };

    /// The function that is compiled for `variant`, after all of Trilby's own passes.
    pub fn entry(&self, variant: &Variant) -> Entry {
        entry::for_host(variant, &self.unit)
    }

    /// The machine code for `variant`, as text.
    pub fn assembly(&self, kernel: &Kernel, variant: &Variant) -> Result<String> {
        let entry = self.entry(variant);
        #[cfg(feature = "mlir")]
        if self.generator == CodeGenerator::Llvm && !entry.is_long {
            return trilby_mlir::JitCode::assembly(kernel, &entry, &self.unit);
        }
        Ok(cranelift(kernel, &entry, true)?.assembly.expect("it was asked for"))
    }

    fn machine_code(
        &self,
        kernel: &Kernel,
        entry: &Entry,
    ) -> Result<(*const u8, Scratch, Box<dyn Send + Sync>)> {
        #[cfg(feature = "mlir")]
        if self.generator == CodeGenerator::Llvm && !entry.is_long {
            let code = trilby_mlir::JitCode::compile(kernel, entry, &self.unit)?;
            return Ok((code.function, code.scratch, Box::new(code)));
        }
        let code = cranelift(kernel, entry, false)?;
        Ok((code.function, code.scratch, Box::new(code.memory)))
    }
}

/// As [`cranelift::compile`], also in a thread-local's destructor.
pub(crate) fn cranelift(kernel: &Kernel, entry: &Entry, listed: bool) -> Result<Compiled> {
    thread_local!(static CANARY: Canary = const { Canary });
    beside_locals(&CANARY, || cranelift::compile(kernel, entry, listed))
}

// SAFETY: its pointer is to code that it owns, and that any thread may call or free.
unsafe impl Send for Compiled {}

/// The one in this build whose code is quickest.
impl Default for Compiler {
    fn default() -> Self {
        #[cfg(feature = "mlir")]
        return Self { generator: CodeGenerator::Llvm, unit: trilby_mlir::JitCode::unit() };
        #[cfg(not(feature = "mlir"))]
        Self::CRANELIFT
    }
}

pub(crate) struct Code {
    pub function: Function,
    pub scratch: Scratch,
    /// What its arrays and structs among the arguments must be aligned to.
    pub argument_align: u64,
    /// The same for the group memory that a dispatch adds.
    pub added_align: u64,
    pub pace: Pace,
    /// Whether it can write to the log.
    pub logs: bool,
    pub entry: Entry,
    /// Keeps the function valid.
    _memory: Box<dyn Send + Sync>,
}

impl Code {
    pub fn compile(compiler: &Compiler, kernel: &Kernel, variant: &Variant) -> Result<Self> {
        let entry = compiler.entry(variant);
        let (function, scratch, _memory) = match compiler.machine_code(kernel, &entry) {
            // An exit or a fork has taken LLVM away, and Cranelift gives the same bits.
            Err(Error::Unavailable(_)) if compiler.generator != CodeGenerator::Cranelift => {
                return Self::compile(&Compiler::CRANELIFT, kernel, variant);
            }
            compiled => compiled?,
        };
        if scratch.size > MAX_SCRATCH_BYTES {
            let size = scratch.size;
            let reason = format!(
                "a group needs {size} bytes of memory, and the CPU gives {MAX_SCRATCH_BYTES}"
            );
            return Err(Error::refused(kernel, reason));
        }
        // SAFETY: both generators give it three pointer-sized parameters, in the host's convention.
        let function = unsafe { std::mem::transmute::<*const u8, Function>(function) };
        let logs = entry.sites.iter().any(|site| matches!(site.cause, Cause::Message(_)));
        let source = kernel.ssa().entry();
        let arguments = source.params().iter().filter_map(|&param| source.ty(param).pointee());
        let ops = source.all_ops().into_iter().map(|op| &source[op]);
        let added = ops.filter(|op| op.kind == OpKind::SharedSlice);
        let added = added.filter_map(|op| source.ty(op.results[0]).element());
        let (argument_align, added_align) = (greatest_align(arguments), greatest_align(added));
        let pace = Pace::default();
        Ok(Self { function, scratch, argument_align, added_align, pace, logs, entry, _memory })
    }
}

fn greatest_align<'t>(types: impl Iterator<Item = &'t Type>) -> u64 {
    types.map(Type::align).fold(align_of::<Bits>() as u64, u64::max)
}
