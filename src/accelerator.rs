//! The accelerator: one backend, the buffers that belong to it, and the kernels that it has seen.

use std::{any::TypeId, fmt, io::Write, sync::Arc, time::Duration};

use bytemuck::Pod;
use trilby_backend_api::{Counters, Kernel, Output, Registry};
use trilby_lang::__private::KernelSource;

use crate::{
    Backend, Buffer, Call, CodeGenerator, ComputeContext, NDRange, Result, Stats, backend, call,
    inspect::Dump,
};

/// Runs kernels on one backend. Clones share everything.
#[derive(Clone)]
pub struct Accelerator {
    backend: Arc<dyn backend::Backend>,
    shared: Arc<Shared>,
}

/// What all queues have in common.
struct Shared {
    counters: Arc<Counters>,
    output: Output,
    checks: bool,
    dump: Option<Result<Dump>>,
    kernels: Registry<TypeId, Arc<Kernel>>,
}

impl Accelerator {
    /// An accelerator on a built-in backend.
    pub fn new(backend: Backend) -> Result<Self> {
        Self::builder().backend(backend).build()
    }

    /// An accelerator on the backend that `TRILBY_BACKEND` names, or else on the fastest there is.
    pub fn from_env() -> Result<Self> {
        Self::builder().build()
    }

    /// For an accelerator with more options.
    pub fn builder() -> AcceleratorBuilder {
        AcceleratorBuilder {
            backend: None,
            writer: None,
            log_limit: Output::DEFAULT_LIMIT,
            checks: true,
        }
    }

    /// An accelerator on a backend of your own.
    pub fn with_backend(backend: impl backend::Backend + 'static) -> Self {
        Self::builder().build_with(backend)
    }

    /// The backend's name, such as `cpu` or `cuda:0`.
    pub fn name(&self) -> String {
        self.backend.name()
    }

    /// What compiles its kernels, unless they are not compiled. On the CPU that is LLVM with the feature
    /// `mlir`, and Cranelift without.
    pub fn code_generator(&self) -> Option<CodeGenerator> {
        self.backend.code_generator()
    }

    /// A buffer that holds a copy of `data`.
    pub fn buffer<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(data.len())?;
        buffer.copy_from(data)?;
        Ok(buffer)
    }

    /// A buffer of `len` elements whose bytes are all zero.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeroed(len, self.shared.counters.clone())
    }

    /// Runs a kernel once for each work-item of `range`. The first dispatch compiles it.
    ///
    /// A GPU only queues the work. Its fault then comes from the next read of a buffer that it
    /// could write, or from [`Self::synchronize`].
    pub fn dispatch_kernel(&self, range: NDRange, call: Call<'_>) -> Result<()> {
        let Some(call) = self.checked(range, &call)? else { return Ok(()) };
        if let Some(dump) = &self.shared.dump {
            dump.as_ref().map_err(Clone::clone)?.show(&call, || self.name())?;
        }
        self.backend.dispatch_kernel(range, call)
    }

    /// Compiles what [`Self::dispatch_kernel`] would for these arguments, and runs nothing. The
    /// buffers' lengths matter, and their contents do not.
    pub fn prepare(&self, range: NDRange, call: Call<'_>) -> Result<()> {
        self.checked(range, &call)?.map_or(Ok(()), |call| self.backend.prepare(range, call))
    }

    /// The same accelerator with a queue of its own: it shares buffers, code and counts.
    ///
    /// On a GPU the queues' copies and kernels overlap. Work that uses the same elements of a buffer
    /// still runs in the order of its dispatch, so results are those of one queue.
    pub fn queue(&self) -> Result<Self> {
        let backend = self.backend.queue()?.map_or_else(|| self.backend.clone(), Arc::from);
        Ok(Self { backend, shared: self.shared.clone() })
    }

    /// Runs host code that dispatches kernels, as one piece of work for the backend.
    pub fn compute<R>(&self, body: impl FnOnce(&ComputeContext) -> Result<R>) -> Result<R> {
        ComputeContext::run(self, &*self.backend, body)
    }

    /// Waits for all work on this queue, and gives its first fault that nothing has reported yet.
    pub fn synchronize(&self) -> Result<()> {
        self.backend.synchronize()
    }

    /// Runs `work`, waits as [`Self::synchronize`] does, and gives the time that it took: on a GPU's
    /// own clock, or else on the host's. Work that was queued before does not count. Compiling and
    /// copying do, so time a second dispatch to leave them out.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        self.backend.time(backend::ComputeCall::new(work))
    }

    /// Counts of the work so far.
    pub fn stats(&self) -> Stats {
        self.shared.counters.snapshot()
    }

    /// `call` as a backend takes it, unless `range` is empty.
    #[inline]
    pub(crate) fn checked<'c>(
        &'c self,
        range: NDRange,
        call: &'c Call<'_>,
    ) -> Result<Option<backend::KernelCall<'c>>> {
        call.checked(self.kernel(call.source())?, range, &self.shared.counters, &self.shared.output)
    }

    fn kernel(&self, source: KernelSource) -> Result<&Arc<Kernel>> {
        let reflect = || Kernel::with_checks(call::op_tree(source)?, self.shared.checks);
        self.shared.kernels.get(source.id(), reflect)
    }
}

impl fmt::Debug for Accelerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Accelerator").field(&self.name()).finish()
    }
}

/// The options of an [`Accelerator`].
#[must_use]
pub struct AcceleratorBuilder {
    backend: Option<Backend>,
    writer: Option<Box<dyn Write + Send>>,
    log_limit: usize,
    checks: bool,
}

impl AcceleratorBuilder {
    /// The backend. Without this, it is chosen as by [`Accelerator::from_env`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Where kernels and the debug backend print. Without this, that is the standard output, or the
    /// standard error for `eprint!` and `dbg!`.
    pub fn writer(self, writer: impl Write + Send + 'static) -> Self {
        Self { writer: Some(Box::new(writer)), ..self }
    }

    /// How many bytes of messages each dispatch may print; without this, 16 MiB. A message takes 32
    /// bytes, and 8 for each number in it. Past the limit, one line says how many were dropped.
    pub fn log_limit(self, bytes: usize) -> Self {
        Self { log_limit: bytes, ..self }
    }

    /// Compiles kernels without checks of bounds and divisions, to measure what those cost.
    ///
    /// # Safety
    /// No such check may fail in any dispatch.
    #[doc(hidden)]
    pub unsafe fn without_checks(self) -> Self {
        Self { checks: false, ..self }
    }

    /// Starts the backend.
    pub fn build(self) -> Result<Accelerator> {
        let backend =
            match self.backend.map_or_else(Backend::from_env, |chosen| Ok(Some(chosen)))? {
                Some(chosen) => chosen.open(),
                None => Backend::Cuda(0).open().or_else(|_| Backend::Cpu.open()),
            };
        Ok(self.over(backend?))
    }

    /// The accelerator on a backend of your own, whatever was given to [`Self::backend`].
    pub fn build_with(self, backend: impl backend::Backend + 'static) -> Accelerator {
        self.over(Box::new(backend))
    }

    fn over(self, backend: Box<dyn backend::Backend>) -> Accelerator {
        let output = Output::new(self.writer, self.log_limit);
        let (counters, kernels) = Default::default();
        let dump = Dump::from_env().transpose();
        let shared = Arc::new(Shared { counters, output, checks: self.checks, dump, kernels });
        Accelerator { backend: backend.into(), shared }
    }
}

impl fmt::Debug for AcceleratorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcceleratorBuilder").field("backend", &self.backend).finish_non_exhaustive()
    }
}
