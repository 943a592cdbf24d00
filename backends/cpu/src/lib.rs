//! The CPU backend: Cranelift compiles a function that runs one group or one run of work-items,
//! and rayon spreads those over the cores. A dispatch has finished when it returns.

mod arithmetic;
mod code;
mod emit;
mod pace;
mod schedule;
mod worker;

use std::sync::Arc;

use code::Code;
use trilby_backend_api::{
    Backend, CodeCache, Kernel, KernelCall, NDRange, Result, Variant, Variants,
};
use trilby_ir::Machine;

/// A backend that runs kernels on all the host's cores.
#[derive(Default)]
pub struct Cpu {
    cache: CodeCache<Variants<Code>>,
}

impl Cpu {
    fn code(&self, call: &KernelCall<'_>) -> Result<Arc<Code>> {
        let variants = self.cache.get(call, || Ok(Variants::new(call, Machine::Cpu)))?;
        variants.get(call, |variant| Code::compile(call.kernel(), variant, false))
    }
}

impl Backend for Cpu {
    fn name(&self) -> String {
        "cpu".into()
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        schedule::dispatch(&*self.code(&call)?, &call)
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        call.over(range)?.map_or(Ok(()), |call| self.code(&call).map(drop))
    }
}

/// The assembly of a variant of `kernel`.
pub fn assembly(kernel: &Kernel, variant: &Variant) -> Result<String> {
    Ok(Code::compile(kernel, variant, true)?.assembly.take().expect("it was asked for"))
}
