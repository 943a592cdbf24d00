//! Keeps what a backend made of each kernel, so that it is made once.

use crate::{KernelCall, Registry, Result};

/// What the calls that share their code have in common: the kernel, and the local size if it sees that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeKey(u64, Option<[u64; 3]>);

impl CodeKey {
    /// The key of `call`.
    #[inline]
    pub fn of(call: &KernelCall<'_>) -> Self {
        Self(call.kernel().id(), call.group_size())
    }
}

/// Code by kernel and local size. Failures are not kept.
pub struct CodeCache<T>(Registry<CodeKey, T>);

impl<T> Default for CodeCache<T> {
    fn default() -> Self {
        Self(Registry::default())
    }
}

impl<T> CodeCache<T> {
    /// The code for `call`, from `compile` if this is the first time. Other threads that want the
    /// same code wait for it.
    #[inline]
    pub fn get(&self, call: &KernelCall<'_>, compile: impl FnOnce() -> Result<T>) -> Result<&T> {
        let compiling = &call.counters.compiling;
        self.0.get(CodeKey::of(call), || compiling.wait(compile).inspect(|_| compiling.count_one()))
    }
}
