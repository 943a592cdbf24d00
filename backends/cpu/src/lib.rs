//! The CPU backend: LLVM or Cranelift compiles a function that runs one group or one run of
//! work-items on SIMD lanes, and rayon's threads help the caller with those. A dispatch has finished when it returns.

mod code;
mod compute;
mod cranelift;
mod helpers;
mod pace;
mod schedule;
mod worker;

use std::sync::Arc;

use code::Code;
pub use code::Compiler;
pub use compute::ComputeCode;
pub use helpers::is_pool_thread;
use trilby_ir::Machine;
use trilby_runtime::{
    Backend, CodeCache, CodeGenerator, Hardware, KernelCall, NDRange, Result, Variants,
};

/// A backend that runs kernels on all the host's cores.
#[derive(Default)]
pub struct Cpu {
    compiler: Compiler,
    cache: CodeCache<Variants<Code>>,
}

impl Cpu {
    /// A backend that has `compiler`.
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, cache: CodeCache::default() }
    }

    fn code(&self, call: &KernelCall<'_>) -> Result<Arc<Code>> {
        let variants = self.cache.get(call, || Ok(Variants::new(call, Machine::Cpu)))?;
        variants.get(call, |variant| Code::compile(&self.compiler, call.kernel(), variant))
    }
}

impl Backend for Cpu {
    fn name(&self) -> String {
        "cpu".into()
    }

    fn code_generator(&self) -> Option<CodeGenerator> {
        Some(self.compiler.generator)
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        schedule::dispatch(&*self.code(&call)?, &call)
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        call.over(range)?.map_or(Ok(()), |call| self.code(&call).map(drop))
    }

    fn hardware(&self) -> Option<Hardware> {
        let name = format!("{}, {:?}", std::env::consts::ARCH, self.compiler);
        Some(Hardware { name, cores: helpers::thread_count() })
    }

    fn threads(&self) -> Option<usize> {
        Some(helpers::thread_count())
    }

    fn fuses_for(&self) -> Option<Machine> {
        Some(Machine::Cpu)
    }
}
