//! Starts the threads that a caller will wait for.
//!
//! Windows runs the destructors of thread-locals under the loader's lock, which a new thread needs before it
//! begins. A destructor that waited for a new thread would wait for ever, so there none is started.

use std::{io, thread};

/// The builder of a thread that this one may wait for. Every caller has a way to do without.
pub fn new_thread() -> io::Result<thread::Builder> {
    match can_start() {
        true => Ok(thread::Builder::new()),
        false => Err(io::Error::other("Windows starts none during a thread-local's destructor")),
    }
}

#[cfg(not(windows))]
pub(crate) fn can_start() -> bool {
    true
}

#[cfg(windows)]
pub(crate) use loader::can_start;

#[cfg(windows)]
mod loader {
    use std::{
        ffi::c_void,
        sync::atomic::{AtomicU32, Ordering::Relaxed},
    };

    use windows_sys::Win32::System::{
        SystemServices::{DLL_PROCESS_DETACH, DLL_THREAD_DETACH},
        Threading::GetCurrentThreadId,
    };

    type Callback = extern "system" fn(*mut c_void, u32, *mut c_void);

    /// The thread whose locals are being destroyed, or 0. The loader's lock lets there be only one.
    static ENDING: AtomicU32 = AtomicU32::new(0);

    // SAFETY: the loader calls the functions in the sections `.CRT$XL…`, with this signature and in the order of the
    // sections' names. The standard library runs the destructors from `.CRT$XLB`.
    #[unsafe(link_section = ".CRT$XLAB")]
    #[used]
    static BEFORE: Callback = before;
    // SAFETY: likewise.
    #[unsafe(link_section = ".CRT$XLBB")]
    #[used]
    static AFTER: Callback = after;

    extern "system" fn before(_: *mut c_void, reason: u32, _: *mut c_void) {
        if matches!(reason, DLL_THREAD_DETACH | DLL_PROCESS_DETACH) {
            ENDING.store(this_thread(), Relaxed);
        }
    }

    /// A later thread may be given the same number.
    extern "system" fn after(_: *mut c_void, reason: u32, _: *mut c_void) {
        if reason == DLL_THREAD_DETACH {
            ENDING.store(0, Relaxed);
        }
    }

    fn this_thread() -> u32 {
        // SAFETY: it only reads the thread's number, which is never 0.
        unsafe { GetCurrentThreadId() }
    }

    pub fn can_start() -> bool {
        ENDING.load(Relaxed) != this_thread()
    }
}
