//! A map that only grows, so that it can lend its values for as long as it lives. Finding one mostly takes
//! no lock and counts no references, which matters on the path of every dispatch.

use std::{
    hash::{BuildHasher, Hash},
    sync::{
        Arc, OnceLock,
        atomic::{
            AtomicPtr,
            Ordering::{Acquire, Release},
        },
    },
};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{Mutex, with_compiler_stack};

const RECENT: usize = 64;

/// Values that are each made once. Failures are not kept.
pub struct Registry<K, V> {
    slots: Mutex<FxHashMap<K, Arc<Slot<K, V>>>>,
    /// The slot that was last found for each hash, or null.
    recent: [AtomicPtr<Slot<K, V>>; RECENT],
}

struct Slot<K, V> {
    key: K,
    value: OnceLock<V>,
    making: Mutex<()>,
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self { slots: Mutex::default(), recent: std::array::from_fn(|_| AtomicPtr::default()) }
    }
}

impl<K: Clone + Eq + Hash, V> Registry<K, V> {
    /// The value for `key`, from `make` if there is none yet. Other threads that want it wait.
    #[inline]
    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<&V, E> {
        let slot = self.slot(key);
        if let Some(value) = slot.value.get() {
            return Ok(value);
        }
        let _making = slot.making.lock();
        match slot.value.get() {
            Some(value) => Ok(value),
            None => with_compiler_stack(make).map(|value| slot.value.get_or_init(|| value)),
        }
    }

    /// As [`Self::get`], but it neither waits nor makes others wait. So several threads may call
    /// `make`, and all get the first value.
    pub fn race<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<&V, E> {
        let known = &self.slot(key).value;
        known
            .get()
            .map_or_else(|| with_compiler_stack(make).map(|value| known.get_or_init(|| value)), Ok)
    }

    /// The value for `key`, if it has been made.
    pub(crate) fn find(&self, key: K) -> Option<&V> {
        self.slot(key).value.get()
    }

    /// Whether it would have at most so many keys with `key`.
    pub fn has_room_for(&self, key: &K, most: usize) -> bool {
        let slots = self.slots.lock();
        slots.len() < most || slots.contains_key(key)
    }

    #[inline]
    fn slot(&self, key: K) -> &Slot<K, V> {
        let recent = &self.recent[FxBuildHasher.hash_one(&key) as usize % RECENT];
        // SAFETY: a slot does not move with the map, and is neither removed nor replaced.
        if let Some(slot) = unsafe { recent.load(Acquire).as_ref() }.filter(|slot| slot.key == key)
        {
            return slot;
        }
        let empty = |key: &K| {
            Arc::new(Slot { key: key.clone(), value: OnceLock::new(), making: Mutex::new(()) })
        };
        let slot = Arc::as_ptr(self.slots.lock().entry(key).or_insert_with_key(empty));
        recent.store(slot.cast_mut(), Release);
        // SAFETY: as above.
        unsafe { &*slot }
    }
}
