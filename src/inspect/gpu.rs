//! A kernel's code for an NVIDIA GPU, which needs no GPU.

use std::sync::Arc;

use trilby_lowering::Entry;
use trilby_ptx::{Architecture, Ptx, Request};
use trilby_runtime::Kernel;

use crate::{Backend, CodeGenerator, Level, Result, backend};

/// The architecture where there is no GPU.
const DEFAULT_ARCHITECTURE: &str = "sm_80";

/// A kernel that has been lowered for one architecture.
pub(super) struct GpuCode {
    pub kernel: Arc<Kernel>,
    pub entry: Entry,
    pub architecture: Architecture,
    pub generator: CodeGenerator,
}

impl GpuCode {
    pub fn ptx(&self) -> Result<Ptx> {
        self.with_request(|request| trilby_cuda::ptx(self.generator, request, None))
    }

    /// The text at one of the levels that MLIR's route has between the entry and PTX.
    #[cfg(feature = "mlir")]
    pub fn listing(&self, level: Level, entry_only: bool) -> Result<String> {
        use trilby_mlir::Listing;
        let listing = match level {
            Level::Mlir => Listing::Mlir,
            _ => Listing::Llvm { optimised: level == Level::Llvm, entry_only },
        };
        self.with_request(|request| {
            trilby_runtime::in_compiler(|| trilby_mlir::list(request, listing))
        })
    }

    #[cfg(not(feature = "mlir"))]
    pub fn listing(&self, _: Level, _: bool) -> Result<String> {
        let advice = "only the route through MLIR has that level; turn on Trilby's feature `mlir`";
        Err(crate::Error::Unavailable(advice.into()))
    }

    fn with_request<R>(&self, work: impl FnOnce(&Request<'_>) -> R) -> R {
        let (entry, sources) = (&self.entry, &self.kernel.functions());
        work(&Request { entry, sources, architecture: self.architecture })
    }
}

/// The architecture that `backend` compiles for and its generator, if it is a GPU.
pub(super) fn gpu_of(
    backend: &dyn backend::Backend,
) -> Option<(Architecture, Option<CodeGenerator>)> {
    let cuda = backend.as_any()?.downcast_ref::<trilby_cuda::Cuda>()?;
    Some((cuda.architecture(), backend.code_generator()))
}

/// The architecture of `backend` if it is a GPU, or else that of the first GPU, or else the default.
pub(super) fn present_architecture(backend: Option<Backend>) -> Architecture {
    let ordinal = if let Some(Backend::Cuda(ordinal)) = backend { ordinal } else { 0 };
    trilby_cuda::architecture(ordinal)
        .unwrap_or_else(|_| DEFAULT_ARCHITECTURE.parse().expect("it is known"))
}
