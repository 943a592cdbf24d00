//! A backend that writes each kernel as C, builds that with the system's compiler, and runs it on threads.
//!
//! It uses only what `trilby` documents. Trilby lowers the kernel, supplies its arguments and reports its faults. So
//! what is left is to translate ops (`emit`), to build and load the text (`compiler`), and to call it (`threads`).

mod compiler;
mod emit;
mod threads;

use std::{num::NonZero, sync::Arc, thread};

pub use compiler::Compiler;
use compiler::Library;
use trilby::{
    NDRange, Result,
    backend::{Backend, KernelCall, Program, Programs, Scratch, Target},
};

/// The backend. Give it to [`Accelerator::with_backend`](trilby::Accelerator::with_backend).
pub struct CBackend {
    compiler: Compiler,
    programs: Programs<Code>,
    cores: usize,
}

/// One compiled entry.
struct Code {
    library: Library,
    /// The memory that a call needs for its variables and declared group memory.
    scratch: Scratch,
}

impl CBackend {
    /// A backend that builds its kernels with `compiler`.
    pub fn new(compiler: Compiler) -> Self {
        // Without a vector unit an entry is plain scalar code, with barriers and warp operations spelled out.
        let programs = Programs::new(Target::threads(None));
        Self { compiler, programs, cores: thread::available_parallelism().map_or(1, NonZero::get) }
    }

    fn program(&self, call: &KernelCall<'_>) -> Result<Arc<Program<Code>>> {
        self.programs.get(call, |entry| {
            let (source, scratch) = emit::entry(entry).map_err(|reason| call.refuse(reason))?;
            Ok(Code { library: self.compiler.build(&source)?, scratch })
        })
    }
}

impl Default for CBackend {
    fn default() -> Self {
        Self::new(Compiler::from_env())
    }
}

impl Backend for CBackend {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let program = self.program(&call)?;
        // SAFETY: `programs` has just given the program for this call.
        unsafe { threads::launch(&call, &program, self.cores) }
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        call.over(range)?.map_or(Ok(()), |call| self.program(&call).map(drop))
    }

    fn name(&self) -> String {
        "c".into()
    }

    fn target(&self) -> Option<&Target> {
        Some(self.programs.target())
    }

    fn cores(&self) -> Option<usize> {
        Some(self.cores)
    }
}
