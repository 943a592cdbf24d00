//! Shows a kernel's code without running it. Each level comes from the function that a dispatch
//! would call for it.

mod dump;
mod level;
mod report;

use std::{fmt, sync::Arc};

pub(crate) use dump::Dump;
pub use level::Level;
pub use report::{CheckedLine, Report, Resources};
use trilby_cpu::Compiler;
use trilby_ir::Machine;
use trilby_mlir::{Architecture, Cubin, Listing, Request};
use trilby_runtime::{Given, Kernel, KernelCall, Variant, with_compiler_stack};

use crate::{Accelerator, Backend, Call, Error, Model, NDRange, Result, Size, Stage};

/// The architecture where there is no GPU.
const DEFAULT_ARCHITECTURE: &str = "sm_80";

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::Model {}
    impl Sealed for super::KernelCall<'_> {}
}

/// Something whose code can be shown: a [`Model`], or the call that a backend is given.
///
/// ```
/// use trilby::{Level, prelude::*};
///
/// #[device]
/// fn square(x: f32) -> f32 {
///     x * x
/// }
///
/// assert!(square::model()?.code(Level::HostAssembly)?.contains("mul"));
/// # trilby::Result::Ok(())
/// ```
pub trait Inspect: sealed::Sealed {
    /// For code with options, and for the report.
    fn inspect(&self) -> Inspection;

    /// The code at `level`, with the default options.
    fn code(&self, level: Level) -> Result<String> {
        self.inspect().code(level)
    }
}

impl Inspect for Model {
    fn inspect(&self) -> Inspection {
        let model = self.clone();
        Inspection {
            model,
            kernel: None,
            given: None,
            target: None,
            local: None,
            entry_only: false,
        }
    }
}

/// The code is the variant for the call's own range and arguments.
impl Inspect for KernelCall<'_> {
    fn inspect(&self) -> Inspection {
        let local = self.group_size().map(|local| local.map(|extent| extent as usize));
        Inspection {
            kernel: Some(self.kernel().clone()),
            given: Some(self.given()),
            local,
            ..self.model().inspect()
        }
    }
}

impl Accelerator {
    /// Shows the code that this dispatch would run, which is made for its sizes and arguments.
    pub fn inspect(&self, range: NDRange, call: Call<'_>) -> Result<Inspection> {
        let empty = || Error::Inspection("a dispatch over an empty range runs no code".into());
        let call = self.checked(range, &call)?.ok_or_else(empty)?;
        Ok(call.inspect().target(present_target(self.name().parse().ok())))
    }
}

/// A kernel or device function, with the options for showing its code.
#[derive(Clone)]
#[must_use]
pub struct Inspection {
    model: Model,
    /// What a dispatch made of the model.
    kernel: Option<Arc<Kernel>>,
    /// What is known of that dispatch.
    given: Option<Given>,
    /// A name that is not known is an error only once it is needed.
    target: Option<Result<Architecture>>,
    local: Option<[usize; 3]>,
    entry_only: bool,
}

impl Inspection {
    /// The GPU's architecture, such as `sm_90`. Without this, it is that of the GPU which
    /// `TRILBY_BACKEND` names, or else of the first GPU, or else `sm_80`.
    pub fn architecture(self, name: &str) -> Self {
        Self { target: Some(name.parse()), ..self }
    }

    /// The size of a group. A kernel that sees its groups is compiled for one size, so it needs
    /// this for every level after the call graph.
    pub fn local(self, size: impl Size) -> Self {
        let local = NDRange::new(0).local(size).local_size();
        // What is known of a dispatch holds only for its own groups.
        Self {
            local,
            given: self.given.filter(|_| self.local.is_none_or(|own| Some(own) == local)),
            ..self
        }
    }

    /// Cuts LLVM IR down to the entry function, without the module's globals and metadata.
    pub fn entry_only(self) -> Self {
        Self { entry_only: true, ..self }
    }

    /// The code at `level`.
    pub fn code(&self, level: Level) -> Result<String> {
        with_compiler_stack(|| self.make_code(level))
    }

    fn make_code(&self, level: Level) -> Result<String> {
        let stage = |stage| Ok(self.model.lower_to(stage)?.to_string());
        let listing = |listing| self.for_gpu(|request| trilby_mlir::list(request, listing));
        let llvm = |optimised| listing(Listing::Llvm { optimised, entry_only: self.entry_only });
        let members = self.kernel.as_ref().map_or(&[][..], |kernel| kernel.members());
        match level {
            // A fused kernel begins at the SSA stage.
            Level::OpTree | Level::Lowered | Level::CallGraph if !members.is_empty() => {
                members.iter().map(|member| member.model().code(level)).collect()
            }
            Level::OpTree => stage(Stage::OpTree),
            Level::Lowered => stage(Stage::Lowered),
            Level::Ssa => stage(Stage::Ssa),
            Level::MappedPointers => stage(Stage::MappedPointers),
            Level::CallGraph => self.model.call_graph(),
            Level::Lanes => {
                let variant = self.variant(&*self.kernel()?, Machine::Cpu)?;
                Ok(Compiler::default().entry(&variant).module.to_string())
            }
            Level::HostAssembly => {
                let kernel = self.kernel()?;
                Compiler::default().assembly(&kernel, &self.variant(&kernel, Machine::Cpu)?)
            }
            Level::Mlir => listing(Listing::Mlir),
            Level::UnoptimisedLlvm => llvm(false),
            Level::Llvm => llvm(true),
            Level::Ptx => self.for_gpu(|request| Ok(trilby_mlir::compile(request)?.text)),
            Level::Sass => self.for_gpu(|request| {
                Cubin::assemble(&trilby_mlir::compile(request)?.text, request.target)?.disassemble()
            }),
            Level::Report => Ok(self.report()?.to_string()),
        }
    }

    /// What the code for the GPU uses, and the bounds checks that are left in it.
    pub fn report(&self) -> Result<Report> {
        with_compiler_stack(|| self.for_gpu(Report::new))
    }

    fn target(self, target: Architecture) -> Self {
        Self { target: Some(Ok(target)), ..self }
    }

    fn kernel(&self) -> Result<Arc<Kernel>> {
        self.kernel.clone().map_or_else(|| self.model.kernel(), Ok)
    }

    fn variant(&self, kernel: &Kernel, target: Machine) -> Result<Variant> {
        Ok(kernel.variant(target, kernel.group_size(self.local)?, self.given.as_ref()))
    }

    fn for_gpu<R>(&self, show: impl FnOnce(&Request<'_>) -> Result<R>) -> Result<R> {
        let target = match &self.target {
            Some(target) => target.clone()?,
            None => present_target(Backend::from_env()?),
        };
        let kernel = self.kernel()?;
        show(&Request { kernel: &kernel, variant: &self.variant(&kernel, Machine::Cuda)?, target })
    }
}

impl fmt::Debug for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inspection").field(&self.model.name()).finish()
    }
}

/// The architecture of `backend` if it is a GPU, or else of the first GPU, or else the default.
fn present_target(backend: Option<Backend>) -> Architecture {
    let ordinal = if let Some(Backend::Cuda(ordinal)) = backend { ordinal } else { 0 };
    architecture_of(ordinal).unwrap_or_else(|| DEFAULT_ARCHITECTURE.parse().expect("it is known"))
}

#[cfg(feature = "cuda")]
fn architecture_of(ordinal: usize) -> Option<Architecture> {
    trilby_cuda::architecture(ordinal).ok()
}

#[cfg(not(feature = "cuda"))]
fn architecture_of(_: usize) -> Option<Architecture> {
    None
}
