//! What the child of a `fork` may use of its parent's state.
//!
//! The child has only the thread that forked. Any other may have been holding a lock or changing a
//! buffer, so a fork beside other threads begins a new [`Epoch`], and what is older gives an error.

use std::{
    cell::Cell,
    marker::PhantomData,
    ptr,
    sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::*},
};

use crate::{Error, Result};

static CURRENT: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static HAS_SURVIVED: Cell<bool> = const { Cell::new(false) };
}

/// The time between two forks that lose threads. The default is the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(u32);

impl Default for Epoch {
    fn default() -> Self {
        #[cfg(unix)]
        handlers::register();
        Self(CURRENT.load(Relaxed))
    }
}

impl Epoch {
    /// Whether no fork has lost threads yet.
    pub fn is_first(self) -> bool {
        self.0 == 0
    }

    /// Whether it belongs to an ancestor of this process.
    #[inline]
    pub fn is_past(self) -> bool {
        self.0 != CURRENT.load(Relaxed)
    }

    /// Refuses the use of something that was made in a past one.
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is_past() { Err(inherited()) } else { Ok(()) }
    }
}

#[cold]
fn inherited() -> Error {
    let reason = "this accelerator and its buffers were made before a `fork` of a process with \
                  several threads, so the child cannot use them; make new ones";
    Error::Unavailable(reason.into())
}

/// Whether this thread began the current epoch, and so has lost any pool that it was in.
pub fn has_survived() -> bool {
    HAS_SURVIVED.get()
}

/// Code that uses state of the whole process. It is lost to a child if a thread was inside at the fork.
#[derive(Default)]
pub struct Section(
    /// An epoch in the high half, and in the low half how many entries of that epoch are open.
    AtomicU64,
);

/// An open entry of a [`Section`].
pub struct Inside<'s>(&'s Section);

impl Section {
    /// One that no thread is inside.
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Gives nothing if the section is lost.
    pub fn enter(&self) -> Option<Inside<'_>> {
        let now = u64::from(Epoch::default().0);
        let enter = |state: u64| {
            let open = u64::from(state as u32);
            (state >> 32 == now || open == 0).then_some(now << 32 | (open + 1))
        };
        self.0.try_update(SeqCst, SeqCst, enter).ok().map(|_| Inside(self))
    }

    /// How many entries this process's threads have open.
    pub fn entries(&self) -> u32 {
        let state = self.0.load(SeqCst);
        if Epoch((state >> 32) as u32).is_past() { 0 } else { state as u32 }
    }
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

/// A static that is made anew in each epoch. The values are never dropped.
pub struct PerEpoch<T>(AtomicPtr<(Epoch, T)>, PhantomData<T>);

impl<T: Send + Sync> PerEpoch<T> {
    /// One that has no value yet.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// The current epoch's value. Threads that race may each call `make`, and all get the same.
    pub fn get(&'static self, make: impl Fn() -> T) -> &'static T {
        loop {
            let known = self.0.load(Acquire);
            // SAFETY: a pointer that has been stored is a leaked box.
            if let Some((epoch, value)) = unsafe { known.as_ref() }
                && !epoch.is_past()
            {
                return value;
            }
            let new = Box::into_raw(Box::new((Epoch::default(), make())));
            if self.0.compare_exchange(known, new, Release, Relaxed).is_err() {
                // SAFETY: no other thread has seen this box.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}

#[cfg(unix)]
mod handlers {
    use std::{cell::Cell, sync::atomic::AtomicBool};

    use super::{Acquire, CURRENT, HAS_SURVIVED, Relaxed, Release};

    thread_local! {
        static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    }

    /// A program may start rayon's threads and fork before it first uses Trilby.
    // SAFETY: the loader calls each function in this section, and this one needs nothing of Rust's runtime.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
    #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
    #[used]
    static AT_LOAD: extern "C" fn() = register;

    /// A `Once` could itself be cut short by a fork, and registering twice does no harm.
    pub extern "C" fn register() {
        static IS_DONE: AtomicBool = AtomicBool::new(false);
        if !IS_DONE.load(Acquire) {
            // SAFETY: the handlers neither allocate nor lock.
            let status = unsafe { libc::pthread_atfork(Some(before), None, Some(in_child)) };
            IS_DONE.store(status == 0, Release);
        }
    }

    extern "C" fn before() {
        IS_ALONE.set(thread_count() == Some(1));
    }

    extern "C" fn in_child() {
        if !IS_ALONE.get() {
            CURRENT.fetch_add(1, Relaxed);
            HAS_SURVIVED.set(true);
        }
    }

    #[cfg(target_os = "macos")]
    fn thread_count() -> Option<u32> {
        let len = size_of::<libc::proc_taskinfo>() as libc::c_int;
        // SAFETY: the structure is all numbers, and the call writes at most its `len` bytes.
        unsafe {
            let mut task: libc::proc_taskinfo = std::mem::zeroed();
            let to = (&raw mut task).cast();
            let written = libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTASKINFO, 0, to, len);
            (written == len).then_some(task.pti_threadnum as u32)
        }
    }

    /// The twentieth field of the process's status. The second is a name in brackets, of any bytes.
    #[cfg(not(target_os = "macos"))]
    fn thread_count() -> Option<u32> {
        use std::{fs::File, io::Read};

        let mut status = [0; 512];
        let len = File::open("/proc/self/stat").ok()?.read(&mut status).ok()?;
        let after_name = status[..len].rsplit(|&byte| byte == b')').next()?;
        str::from_utf8(after_name).ok()?.split_whitespace().nth(17)?.parse().ok()
    }
}
