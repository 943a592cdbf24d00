//! Keeps what a backend made of each kernel, so that it is made once.

use std::sync::{Arc, atomic::Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{KernelCall, Result};

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;
type Key = (u64, Option<[u64; 3]>);

/// Code by kernel and local size. Failures are not kept.
pub struct CodeCache<T>(Mutex<FxHashMap<Key, Slot<T>>>);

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
        let slot = self.0.lock().entry((call.kernel().id, call.group_size())).or_default().clone();
        let mut slot = slot.lock();
        if let Some(code) = &*slot {
            return Ok(code.clone());
        }
        let _span = tracing::info_span!("compile", kernel = call.name()).entered();
        let code = Arc::new(compile()?);
        call.counters.compiles.fetch_add(1, Ordering::Relaxed);
        Ok(slot.insert(code).clone())
    }
}
