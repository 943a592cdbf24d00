//! Shows a kernel's code without running it. Each level comes from the function that a dispatch
//! would call for it.

mod dump;
mod gpu;
mod level;
mod report;

use std::{fmt, sync::Arc};

pub(crate) use dump::Dump;
use gpu::{GpuCode, gpu_of, present_architecture};
pub use level::Level;
pub use report::{CheckedLine, Report, Resources};
use trilby_cpu::Compiler;
use trilby_lowering::{Entry, Target};
use trilby_ptx::{Architecture, toolkit::Cubin};
use trilby_runtime::{Given, Kernel, KernelCall, with_compiler_stack};

use crate::{
    Accelerator, Backend, Call, CodeGenerator, Error, Model, NDRange, Result, Size, Stage,
};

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
            architecture: None,
            gpu_generator: None,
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
        Ok(call.inspect().on(self.backend()))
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
    architecture: Option<Result<Architecture>>,
    gpu_generator: Option<CodeGenerator>,
    local: Option<[usize; 3]>,
    entry_only: bool,
}

impl Inspection {
    /// The GPU's architecture, such as `sm_90`. Without this, it is that of the GPU which
    /// `TRILBY_BACKEND` names, or else of the first GPU, or else `sm_80`.
    pub fn architecture(self, name: &str) -> Self {
        Self { architecture: Some(name.parse().map_err(Error::from)), ..self }
    }

    /// What writes the PTX. Without this, it is the dispatch's GPU's, or else chosen as
    /// [for an accelerator](crate::AcceleratorBuilder::gpu_generator).
    pub fn gpu_generator(self, generator: CodeGenerator) -> Self {
        Self { gpu_generator: Some(generator), ..self }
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
                Ok(self.entry(&*self.kernel()?, &Compiler::default().target())?.module.to_string())
            }
            Level::HostAssembly => {
                let (kernel, compiler) = (self.kernel()?, Compiler::default());
                compiler.assembly(&kernel, &self.entry(&kernel, &compiler.target())?)
            }
            Level::Mlir | Level::UnoptimisedLlvm | Level::Llvm => {
                self.for_gpu()?.listing(level, self.entry_only)
            }
            Level::Ptx => Ok(self.for_gpu()?.ptx()?.text),
            Level::Sass => {
                let code = self.for_gpu()?;
                Ok(Cubin::assemble(&code.ptx()?.text, code.architecture)?.disassemble()?)
            }
            Level::Report => Ok(self.report()?.to_string()),
        }
    }

    /// What the code for the GPU uses, and the bounds checks that are left in it.
    pub fn report(&self) -> Result<Report> {
        with_compiler_stack(|| Report::new(&self.for_gpu()?))
    }

    /// For `backend` if it is a GPU, and otherwise for the first GPU.
    fn on(self, backend: &dyn crate::backend::Backend) -> Self {
        let (architecture, gpu_generator) =
            gpu_of(backend).unwrap_or_else(|| (present_architecture(None), None));
        Self { architecture: Some(Ok(architecture)), gpu_generator, ..self }
    }

    fn kernel(&self) -> Result<Arc<Kernel>> {
        self.kernel.clone().map_or_else(|| self.model.kernel(), Ok)
    }

    fn entry(&self, kernel: &Kernel, target: &Target) -> Result<Entry> {
        kernel.entry(&kernel.variant(target, kernel.group_size(self.local)?, self.given.as_ref()))
    }

    fn for_gpu(&self) -> Result<GpuCode> {
        let architecture = match &self.architecture {
            Some(architecture) => architecture.clone()?,
            None => present_architecture(Backend::from_env()?),
        };
        let (kernel, generator) = (self.kernel()?, trilby_cuda::generator(self.gpu_generator)?);
        Ok(GpuCode {
            entry: self.entry(&kernel, &architecture.target())?,
            kernel,
            architecture,
            generator,
        })
    }
}

impl fmt::Debug for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inspection").field(&self.model.name()).finish()
    }
}
