//! The runtime's lock. It is the standard library's, whose waiters only the operating system knows
//! of: `parking_lot` keeps them in a table, in which a fork's child would find threads that it lacks.

use std::sync::{self, MutexGuard, PoisonError};

/// A mutex that a panic does not poison.
#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    /// One that guards `value`.
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
