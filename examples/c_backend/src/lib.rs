//! A backend that writes each kernel as C, builds that with the system's compiler, and runs it on threads.
//!
//! It uses only what `trilby` documents. Trilby lowers the kernel, supplies its arguments and reports its faults. So
//! what is left is to translate ops (`emit`), to build and load the text (`compiler`), and to call it (`threads`).

mod compiler;
mod emit;
mod threads;

use std::{num::NonZero, thread};

pub use compiler::Compiler;
use compiler::Library;
use trilby::{
    NDRange, Result,
    backend::{Backend, KernelCall, Programs, Scratch, Target},
};

/// The backend. Give it to [`Accelerator::with_backend`](trilby::Accelerator::with_backend).
pub struct CBackend {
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
        let programs = Programs::new(Target::threads(None), move |request| {
            let (source, scratch) =
                emit::entry(request.entry).map_err(|reason| request.refuse(reason))?;
            Ok(Code { library: compiler.build(&source)?, scratch })
        });
        Self { programs, cores: thread::available_parallelism().map_or(1, NonZero::get) }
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
        let chosen = self.programs.get(&call)?;
        // SAFETY: `programs` has just given the program for this call.
        unsafe { threads::launch(&call, &chosen, self.cores) }
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        call.over(range)?.map_or(Ok(()), |call| self.programs.get(&call).map(drop))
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
