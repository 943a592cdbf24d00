//! Lowers each call for a backend's target, and keeps what the backend makes of the entry.

use std::sync::Arc;

use trilby_lowering::{Entry, Target};

use crate::{CodeCache, Error, Kernel, KernelCall, Result, Variants};

/// A backend's compiled kernels, whose code is a `T`.
///
/// A kernel is compiled for what is known of a dispatch, such as which checks cannot fail. So it may have several
/// programs, up to a few for each local size.
pub struct Programs<T> {
    target: Target,
    cache: CodeCache<Variants<Program<T>>>,
}

/// One variant of a kernel, and its code.
pub struct Program<T> {
    /// What the backend made of the entry. It is dropped first, so it may point into that.
    pub code: T,
    /// What was compiled.
    pub entry: Entry,
    pub(crate) kernel: Arc<Kernel>,
}

impl<T> Program<T> {
    /// Whether it can leave anything in its fault record.
    #[inline]
    pub(crate) fn may_fault(&self) -> bool {
        !self.entry.sites.is_empty()
    }
}

impl<T> Programs<T> {
    /// An empty set of programs for `target`.
    pub fn new(target: Target) -> Self {
        Self { target, cache: CodeCache::default() }
    }

    /// What its kernels are lowered for.
    #[inline]
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The program for `call`. If none suits it yet, its kernel is lowered and given to `compile`, while other threads
    /// that want the same kernel wait. A kernel that needs more than the target has is refused. No failure is kept.
    #[inline]
    pub fn get(
        &self,
        call: &KernelCall<'_>,
        compile: impl FnOnce(&Entry) -> Result<T>,
    ) -> Result<Arc<Program<T>>> {
        let (kernel, limits) = (call.kernel(), &self.target.limits);
        let variants = self.cache.get(call, || Ok(Variants::new(call, &self.target)))?;
        let group_bytes = kernel.features().group_memory.unwrap_or(0) + call.group_bytes();
        Error::unless_within(kernel, "group memory", group_bytes, limits.group_bytes)?;
        variants.get(call, |variant| {
            let entry = kernel.entry(variant)?;
            Error::unless_within(
                kernel,
                "arguments",
                entry.parameter_bytes(),
                limits.parameter_bytes,
            )?;
            Ok(Program { code: compile(&entry)?, entry, kernel: kernel.clone() })
        })
    }
}
