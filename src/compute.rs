//! Host code that a backend runs as one piece of work.

use bytemuck::Pod;

use crate::{Accelerator, Buffer, Call, Error, NDRange, Result, backend};

/// What the code given to [`Accelerator::compute`] dispatches through.
#[derive(Debug)]
pub struct ComputeContext(Accelerator);

impl ComputeContext {
    pub(crate) fn run<R>(
        accelerator: &Accelerator,
        backend: &dyn backend::Backend,
        body: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let (context, mut result) = (Self(accelerator.clone()), None);
        backend.dispatch_compute(backend::ComputeCall::new(|| {
            body(&context).map(|value| result = Some(value))
        }))?;
        result.ok_or_else(|| {
            Error::Backend(format!("`{}` did not run the computation", backend.name()))
        })
    }

    /// As [`Accelerator::dispatch_kernel`].
    pub fn dispatch_kernel(&self, range: NDRange, call: Call<'_>) -> Result<()> {
        self.0.dispatch_kernel(range, call)
    }

    /// As [`Accelerator::buffer`].
    pub fn buffer<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.0.buffer(data)
    }

    /// As [`Accelerator::zeros`].
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.0.zeros(len)
    }
}
