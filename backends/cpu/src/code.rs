//! A kernel's machine code, from either generator.

use trilby_cranelift::CallBack;
use trilby_ir::{Bits, Machine, Staged, stage::MappedPointers};
use trilby_lowering::{Entry, Target, VectorUnit, entry::Scratch};
use trilby_runtime::{Canary, CodeGenerator, DiskCache, Kernel, Request, Result, beside_locals};

use crate::pace::Pace;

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
    pub const CRANELIFT: Self =
        Self { generator: CodeGenerator::Cranelift, unit: trilby_cranelift::UNIT };

    /// What its entries are lowered for.
    pub const fn target(&self) -> Target {
        target(Some(self.unit))
    }

    /// The machine code for an `entry` of `kernel`, as text.
    pub fn assembly(&self, kernel: &Kernel, entry: &Entry) -> Result<String> {
        #[cfg(feature = "mlir")]
        if self.takes_llvm(entry) {
            let sources = kernel.functions();
            return trilby_runtime::in_compiler(|| {
                trilby_mlir::JitCode::assembly(entry, &self.unit, &sources)
            });
        }
        _ = kernel;
        Ok(cranelift(&entry.module, None, true)?.assembly.take().expect("it was asked for"))
    }

    fn machine_code(
        &self,
        entry: &Entry,
        disk: Option<&DiskCache>,
    ) -> Result<(*const u8, Scratch, Box<dyn Send + Sync>)> {
        #[cfg(feature = "mlir")]
        if self.takes_llvm(entry) {
            let code = trilby_runtime::in_compiler(|| {
                trilby_mlir::JitCode::compile(entry, &self.unit, &|key, make| match disk {
                    Some(disk) => disk.get_bytes(key, make),
                    None => make(),
                })
            })?;
            return Ok((code.function, code.scratch, Box::new(LlvmCode(Some(code)))));
        }
        _ = disk;
        let code = cranelift(&entry.module, None, false)?;
        Ok((code.function, code.scratch, Box::new(code)))
    }

    /// A long entry has no vectors, so Cranelift can take it.
    #[cfg(feature = "mlir")]
    fn takes_llvm(&self, entry: &Entry) -> bool {
        self.generator == CodeGenerator::Llvm && !entry.is_long
    }
}

pub(crate) const fn target(unit: Option<VectorUnit>) -> Target {
    let mut target = Target::threads(unit);
    target.machine = Some(Machine::Cpu);
    target
}

/// LLVM's code, which leaks if an exit or a fork has taken LLVM away.
#[cfg(feature = "mlir")]
struct LlvmCode(Option<trilby_mlir::JitCode>);

#[cfg(feature = "mlir")]
impl Drop for LlvmCode {
    fn drop(&mut self) {
        match trilby_runtime::InCompiler::enter() {
            Ok(_inside) => drop(self.0.take()),
            Err(_) => std::mem::forget(self.0.take()),
        }
    }
}

/// As [`trilby_cranelift::compile`], also in a thread-local's destructor.
pub(crate) fn cranelift(
    entry: &Staged<MappedPointers>,
    call_back: Option<CallBack>,
    listed: bool,
) -> Result<trilby_cranelift::JitCode> {
    thread_local!(static CANARY: Canary = const { Canary });
    beside_locals(&CANARY, || Ok(trilby_cranelift::compile(entry, call_back, listed)?))
}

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
    pub pace: Pace,
    /// Keeps the function valid.
    _memory: Box<dyn Send + Sync>,
}

impl Code {
    pub fn compile(
        compiler: &Compiler,
        request: &Request<'_>,
        disk: Option<&DiskCache>,
    ) -> Result<Self> {
        let (function, scratch, _memory) = compiler.machine_code(request.entry, disk)?;
        if scratch.size > MAX_SCRATCH_BYTES {
            let size = scratch.size;
            let reason = format!(
                "a group needs {size} bytes of memory, and the CPU gives {MAX_SCRATCH_BYTES}"
            );
            return Err(request.refuse(reason));
        }
        // SAFETY: both generators give it three pointer-sized parameters, in the host's convention.
        let function = unsafe { std::mem::transmute::<*const u8, Function>(function) };
        Ok(Self { function, scratch, pace: Pace::default(), _memory })
    }
}
