//! The debug backend: runs a kernel or a compute function as plain Rust, or from one of its stages, which it can print.

mod compute;
mod native;

use std::sync::Arc;

pub use compute::ComputeMode;
use compute::Computer;
use trilby_cpu::{Compiler, Cpu};
use trilby_interpreter::Interpreter;
use trilby_ir::{Stage, Stream};
use trilby_runtime::{
    Backend, CodeGenerator, ComputeCall, Kernel, KernelCall, Mutex, NDRange, Output, Result,
};

/// How the debug backend runs a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DebugMode {
    /// Calls the Rust function for one work-item after another, so that a debugger can follow it.
    /// It uses the host's maths library and overflow checks, and refuses barriers, group memory
    /// and warp operations. A kernel that was made of a model has no Rust function, and is interpreted.
    Native,
    /// Interprets the lowered form.
    Interpret,
    /// Runs code that Cranelift compiled from the model, as the CPU backend does in a default build.
    Compiled,
    /// Prints the op tree, the lowered form and the SSA form, and interprets the last.
    LowerToSsa,
    /// Prints all four stages, and interprets the mapped pointers.
    LowerToSsaAndMapPtrs,
}

/// A backend that runs kernels in one [`DebugMode`].
pub struct Debug {
    mode: DebugMode,
    runner: Box<dyn Backend>,
    /// What `Native` mode has for the kernels without a Rust function.
    stand_in: Option<Interpreter>,
    computer: Computer,
    /// The last stage to print.
    printed: Option<Stage>,
    seen: Mutex<Vec<Arc<Kernel>>>,
}

impl Debug {
    /// A backend that prints to the accelerator's writer.
    pub fn new(mode: DebugMode, compute_mode: ComputeMode) -> Self {
        let interpreter = |stage| Box::new(Interpreter::new(stage));
        let (runner, printed): (Box<dyn Backend>, _) = match mode {
            DebugMode::Native => (Box::new(native::Native::default()), None),
            DebugMode::Interpret => (interpreter(Stage::Lowered), None),
            DebugMode::Compiled => (Box::new(Cpu::new(Compiler::CRANELIFT)), None),
            DebugMode::LowerToSsa => (interpreter(Stage::Ssa), Some(Stage::Ssa)),
            DebugMode::LowerToSsaAndMapPtrs => {
                (interpreter(Stage::MappedPointers), Some(Stage::MappedPointers))
            }
        };
        Self {
            mode,
            runner,
            stand_in: (mode == DebugMode::Native).then(|| Interpreter::new(Stage::Lowered)),
            computer: Computer::new(compute_mode),
            printed,
            seen: Mutex::default(),
        }
    }

    fn runner_for(&self, call: &KernelCall<'_>) -> &dyn Backend {
        match &self.stand_in {
            Some(interpreter) if call.kernel().options().is_dynamic && !call.is_fused() => {
                interpreter
            }
            _ => &*self.runner,
        }
    }

    fn print_once(&self, kernel: &Arc<Kernel>, output: &Output) -> Result<()> {
        let Some(last) = self.printed else { return Ok(()) };
        let mut seen = self.seen.lock();
        if seen.iter().any(|seen| Arc::ptr_eq(seen, kernel)) {
            return Ok(());
        }
        let mut text = String::new();
        for &stage in Stage::ALL.iter().filter(|&&stage| stage <= last) {
            let heading = match stage {
                Stage::OpTree => "op tree",
                Stage::Lowered => "lowered",
                Stage::Ssa => "SSA",
                Stage::MappedPointers => "mapped pointers",
            };
            text += &format!("// ===== {}: {heading} =====\n{}\n", kernel.name(), kernel.at(stage));
        }
        output.write([(Stream::Out, &*text)])?;
        seen.push(kernel.clone());
        Ok(())
    }
}

impl Backend for Debug {
    fn cores(&self) -> Option<usize> {
        Some(1)
    }

    fn name(&self) -> String {
        let mode = match self.mode {
            DebugMode::Native => "native",
            DebugMode::Interpret => "interpret",
            DebugMode::Compiled => "compiled",
            DebugMode::LowerToSsa => "ssa",
            DebugMode::LowerToSsaAndMapPtrs => "ptrs",
        };
        format!("debug:{mode}")
    }

    fn code_generator(&self) -> Option<CodeGenerator> {
        self.runner.code_generator()
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        self.print_once(call.kernel(), call.output())?;
        self.runner_for(&call).dispatch_kernel(range, call)
    }

    fn dispatch_compute(&self, call: ComputeCall<'_>) -> Result<()> {
        call.function().map_or(Ok(()), |(function, output)| self.print_once(function, output))?;
        self.computer.run(call)
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        self.runner_for(&call).prepare(range, call)
    }
}
