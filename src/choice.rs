//! The built-in backends: their names, and opening one.

use std::{fmt, str::FromStr};

use trilby_ir::Stage;
use trilby_runtime::environment;

use crate::{CodeGenerator, ComputeMode, DebugMode, Error, Result, backend, switches};

const VARIABLE: &str = "TRILBY_BACKEND";

/// A built-in backend. It parses from, and displays as, a name that `TRILBY_BACKEND` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// `interpreter`: runs the op tree, and checks more than the others do.
    Interpreter,
    /// `cpu`: compiled code on all cores and SIMD lanes.
    Cpu,
    /// `cuda` or `cuda:1`: the NVIDIA GPU with this number.
    Cuda(usize),
    /// `debug:native`, `debug:interpret`, `debug:compiled`, `debug:ssa` or `debug:ptrs`.
    Debug(DebugMode),
}

const NAMES: [(&str, Backend); 8] = [
    ("interpreter", Backend::Interpreter),
    ("cpu", Backend::Cpu),
    ("cuda", Backend::Cuda(0)),
    ("debug:native", Backend::Debug(DebugMode::Native)),
    ("debug:interpret", Backend::Debug(DebugMode::Interpret)),
    ("debug:compiled", Backend::Debug(DebugMode::Compiled)),
    ("debug:ssa", Backend::Debug(DebugMode::LowerToSsa)),
    ("debug:ptrs", Backend::Debug(DebugMode::LowerToSsaAndMapPtrs)),
];

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parts = Vec::from_iter(environment::word(name).split(':').map(environment::word));
        let name = parts.join(":");
        let numbered = || name.strip_prefix("cuda:")?.parse().ok().map(Self::Cuda);
        let named =
            NAMES.into_iter().find_map(|(known, backend)| (known == name).then_some(backend));
        named.or_else(numbered).ok_or_else(|| {
            let known = NAMES.map(|(name, _)| name).join(", ");
            Error::Unavailable(format!(
                "there is no backend {name:?}; choose from {known}, or cuda:N"
            ))
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
            _ => f.pad(NAMES.iter().find(|(_, known)| known == self).expect("each has a name").0),
        }
    }
}

impl Backend {
    /// Each GPU that can be used, then the CPU and the interpreter. It opens none of them.
    pub fn available() -> Vec<Self> {
        let gpus = trilby_cuda::ordinals().map(Self::Cuda);
        gpus.chain([Self::Cpu, Self::Interpreter]).collect()
    }

    /// Starts the backend, for one of your own to hand calls on to.
    pub fn open(self) -> Result<Box<dyn backend::Backend>> {
        self.open_in(None, None).map(trilby_runtime::Shell::around)
    }

    /// Starts the backend for an accelerator. An option that is left out is the environment's.
    pub(crate) fn open_in(
        self,
        compute_mode: Option<ComputeMode>,
        gpu_generator: Option<CodeGenerator>,
    ) -> Result<Box<dyn backend::Backend>> {
        Ok(match self {
            Self::Interpreter => Box::new(trilby_interpreter::Interpreter::new(Stage::OpTree)),
            Self::Cpu => Box::new(trilby_cpu::Cpu::default()),
            Self::Debug(mode) => Box::new(trilby_debug::Debug::new(
                mode,
                compute_mode.map_or_else(switches::compute_mode, Ok)?,
            )),
            Self::Cuda(ordinal) => Box::new(trilby_cuda::Cuda::new(ordinal, gpu_generator)?),
        })
    }

    /// The backend that the environment names, if it names one.
    pub(crate) fn from_env() -> Result<Option<Self>> {
        let parsed = environment::setting(VARIABLE).map(|name| name.parse()).transpose();
        parsed.map_err(|error| Error::Unavailable(format!("{VARIABLE}: {error}")))
    }
}
