//! The ways to run a compute function.

use trilby_cpu::ComputeCode;
use trilby_runtime::{ComputeCall, Registry, Result};

/// How the debug backend runs a `#[compute]` function, whatever it does with the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ComputeMode {
    /// Calls the Rust function, as every other backend does.
    #[default]
    Native,
    /// Interprets its lowered model.
    Interpret,
    /// Runs code that Cranelift compiled from its model.
    Compiled,
}

pub(crate) struct Computer {
    mode: ComputeMode,
    compiled: Registry<u64, ComputeCode>,
}

impl Computer {
    pub fn new(mode: ComputeMode) -> Self {
        Self { mode, compiled: Registry::default() }
    }

    pub fn run(&self, call: ComputeCall<'_>) -> Result<()> {
        let Some((function, _)) = call.function() else { return call.run() };
        match self.mode {
            ComputeMode::Native => call.run(),
            ComputeMode::Interpret => {
                call.run_model(&|host| trilby_interpreter::compute(function, host))
            }
            ComputeMode::Compiled => {
                let code = self.compiled.get(function.id(), || ComputeCode::new(function))?;
                call.run_model(&|host| code.run(host))
            }
        }
    }
}
