//! Keeps what a backend made of each kernel, so that it is made once.

use std::sync::{Arc, atomic::Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{KernelCall, Result};

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

/// What the calls that share their code have in common: the kernel, and the local size if it sees that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeKey(u64, Option<[u64; 3]>);

impl CodeKey {
    /// The key of `call`.
    #[inline]
    pub fn of(call: &KernelCall<'_>) -> Self {
        Self(call.kernel().id, call.group_size())
    }
}

/// Code by kernel and local size. Failures are not kept.
pub struct CodeCache<T>(Mutex<FxHashMap<CodeKey, Slot<T>>>);

impl<T> Default for CodeCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> CodeCache<T> {
    /// The code for `call`, from `compile` if this is the first time. Other threads that want the
    /// same code wait for it.
    pub fn get(
        &self,
        call: &KernelCall<'_>,
        compile: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let slot = self.0.lock().entry(CodeKey::of(call)).or_default().clone();
        let mut slot = slot.lock();
        if let Some(code) = &*slot {
            return Ok(code.clone());
        }
        let code = Arc::new(compile()?);
        call.counters.compiles.fetch_add(1, Ordering::Relaxed);
        Ok(slot.insert(code).clone())
    }
}
