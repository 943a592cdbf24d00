//! The CPU backend: LLVM or Cranelift compiles a function that runs one group or one run of
//! work-items on SIMD lanes, and rayon's threads help the caller with those. A dispatch has finished when it returns.

mod code;
mod compute;
mod helpers;
mod pace;
mod worker;

use std::sync::{Arc, OnceLock};

use code::Code;
pub use code::Compiler;
pub use compute::ComputeCode;
pub use helpers::is_pool_thread;
use trilby_lowering::Target;
use trilby_runtime::{
    Backend, CodeGenerator, Error, KernelCall, NDRange, Program, Programs, Result,
};
use worker::Worker;

/// The fewest work-items that are worth a reading of the clock.
const MIN_RUN: u64 = 64;

/// A backend that runs kernels on all the host's cores.
pub struct Cpu {
    compiler: Compiler,
    programs: Programs<Code>,
    /// Cranelift's, once an exit or a fork has taken LLVM away. They give the same bits.
    fallback: OnceLock<Box<Self>>,
}

impl Cpu {
    /// A backend that has `compiler`.
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, programs: Programs::new(compiler.target()), fallback: OnceLock::new() }
    }

    fn program(&self, call: &KernelCall<'_>) -> Result<Arc<Program<Code>>> {
        if let Some(fallback) = self.fallback.get() {
            return fallback.program(call);
        }
        match self.programs.get(call, |entry| Code::compile(&self.compiler, call.kernel(), entry)) {
            Err(Error::Unavailable(_)) if self.compiler.generator != CodeGenerator::Cranelift => {
                self.fallback.get_or_init(|| Box::new(Self::new(Compiler::CRANELIFT))).program(call)
            }
            program => program,
        }
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new(Compiler::default())
    }
}

impl Backend for Cpu {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let (program, group_bytes) = (&*self.program(&call)?, call.group_bytes());
        // A lack of this memory leaves the buffers untouched. A helper that lacks its own stays out.
        let mut own = Worker::new(program, group_bytes)?;
        call.launch_on_host(&program.entry, |launch| {
            program.code.pace.share(
                (launch.units(), MIN_RUN / launch.unit_size()),
                (&mut own, || Worker::new(program, group_bytes).ok()),
                // SAFETY: the launch and the worker are of the same program and call.
                |worker, units| launch.run(units, |slots| unsafe { worker.run(slots) }),
            );
        })
    }

    fn name(&self) -> String {
        "cpu".into()
    }

    fn target(&self) -> Option<&Target> {
        Some(self.programs.target())
    }

    fn cores(&self) -> Option<usize> {
        Some(helpers::thread_count())
    }

    fn hardware(&self) -> Option<String> {
        Some(format!("{}, {:?}", std::env::consts::ARCH, self.compiler))
    }

    fn code_generator(&self) -> Option<CodeGenerator> {
        Some(self.compiler.generator)
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        call.over(range)?.map_or(Ok(()), |call| self.program(&call).map(drop))
    }
}
