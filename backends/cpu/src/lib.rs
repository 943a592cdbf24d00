//! The CPU backend: Cranelift compiles a function that runs one group or one run of work-items,
//! and rayon spreads those over the cores. A dispatch has finished when it returns.

mod arithmetic;
mod code;
mod emit;
mod schedule;
mod versions;

use trilby_backend_api::{Backend, CodeCache, KernelCall, NDRange, Result};
use versions::Versions;
pub use versions::assembly;

/// A backend that runs kernels on all the host's cores.
#[derive(Default)]
pub struct Cpu {
    cache: CodeCache<Versions>,
}

impl Backend for Cpu {
    fn name(&self) -> String {
        "cpu".into()
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let versions = self.cache.get(&call, || Versions::compile(&call))?;
        let code = versions.choose(&call)?;
        schedule::dispatch(code, &call)
    }
}
