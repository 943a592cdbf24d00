//! A kernel's code for an NVIDIA GPU, which needs the feature `mlir` and no GPU.

use std::sync::Arc;

use trilby_lowering::Entry;
use trilby_ptx::{Architecture, Ptx};
use trilby_runtime::Kernel;

use crate::{Backend, Level, Result, backend};

/// The architecture where there is no GPU.
const DEFAULT_ARCHITECTURE: &str = "sm_80";

/// A kernel that has been lowered for one architecture.
pub(super) struct GpuCode {
    pub kernel: Arc<Kernel>,
    pub entry: Entry,
    pub architecture: Architecture,
}

#[cfg(feature = "mlir")]
impl GpuCode {
    pub fn ptx(&self) -> Result<Ptx> {
        self.generate(|request| trilby_mlir::ptx(request, None))
    }

    /// The text at one of the levels between the entry and PTX.
    pub fn listing(&self, level: Level, entry_only: bool) -> Result<String> {
        use trilby_mlir::Listing;
        let listing = match level {
            Level::Mlir => Listing::Mlir,
            _ => Listing::Llvm { optimised: level == Level::Llvm, entry_only },
        };
        self.generate(|request| trilby_mlir::list(request, listing))
    }

    fn generate<R: Send>(
        &self,
        work: impl FnOnce(
            &trilby_mlir::Request<'_>,
        ) -> std::result::Result<R, trilby_lowering::CodegenError>
        + Send,
    ) -> Result<R> {
        let (entry, sources) = (&self.entry, &self.kernel.functions());
        trilby_runtime::in_compiler(|| {
            work(&trilby_mlir::Request { entry, sources, architecture: self.architecture })
        })
    }
}

#[cfg(not(feature = "mlir"))]
impl GpuCode {
    const MISSING: &str = "this build makes no code for the GPU; turn on Trilby's feature `mlir`";

    pub fn ptx(&self) -> Result<Ptx> {
        Err(crate::Error::Unavailable(Self::MISSING.into()))
    }

    pub fn listing(&self, _: Level, _: bool) -> Result<String> {
        Err(crate::Error::Unavailable(Self::MISSING.into()))
    }
}

/// The architecture that `backend` compiles for if it is a GPU, or else that of the first GPU, or else the default.
pub(super) fn architecture_for(backend: &dyn backend::Backend) -> Architecture {
    #[cfg(feature = "cuda")]
    if let Some(cuda) = backend.as_any().and_then(|it| it.downcast_ref::<trilby_cuda::Cuda>()) {
        return cuda.architecture();
    }
    _ = backend;
    present_architecture(None)
}

/// The same for a backend that is only named.
pub(super) fn present_architecture(backend: Option<Backend>) -> Architecture {
    let ordinal = if let Some(Backend::Cuda(ordinal)) = backend { ordinal } else { 0 };
    #[cfg(feature = "cuda")]
    if let Ok(architecture) = trilby_cuda::architecture(ordinal) {
        return architecture;
    }
    _ = ordinal;
    DEFAULT_ARCHITECTURE.parse().expect("it is known")
}
