//! Keeps threads out of LLVM and the driver's assembler when those cannot be used.
//!
//! `exit` destroys their statics while other threads still run. So it is made to wait for those that are
//! inside, and no other gets in. Kernels are not waited for: they may never end. And the child of a fork
//! has a compiler's state as the parent's threads left it, which is sound only if none was inside.

use std::{
    cell::Cell,
    marker::PhantomData,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use crate::{
    Canary, Error, Result, beside_locals,
    fork::{Inside, Section},
};

static COMPILERS: Section = Section::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OWN_ENTRIES: Cell<u32> = const { Cell::new(0) };
    /// Whether this thread exits, and has yet to reach the handlers that destroy statics.
    static IS_LET_IN: Cell<bool> = const { Cell::new(false) };
}

/// Whether the process exits.
pub(crate) fn has_begun() -> bool {
    IS_EXITING.load(SeqCst)
}

/// Runs `work`, which uses MLIR and LLVM, on a thread that has their thread-locals and is not cut short by `exit`.
pub fn in_compiler<R: Send, E: Into<Error>>(
    work: impl FnOnce() -> Result<R, E> + Send,
) -> Result<R> {
    thread_local!(static CANARY: Canary = const { Canary });
    beside_locals(&CANARY, || {
        let _inside = InCompiler::enter()?;
        work().map_err(Into::into)
    })
}

/// While this lasts, its thread may use a compiler.
pub struct InCompiler {
    _inside: Inside<'static>,
    _thread: PhantomData<*const ()>,
}

impl InCompiler {
    /// Fails with [`Error::Unavailable`] once the process exits, or if a fork has cut a compiler short.
    pub fn enter() -> Result<Self> {
        let refused = |reason| Error::Unavailable(format!("cannot compile with LLVM: {reason}"));
        let inside = COMPILERS.enter();
        let _inside = inside.ok_or_else(|| refused("the process was forked during a compile"))?;
        // A thread that is inside already is waited for.
        if IS_EXITING.load(SeqCst) && !IS_LET_IN.get() && OWN_ENTRIES.get() == 0 {
            return Err(refused("the process is exiting"));
        }
        OWN_ENTRIES.set(OWN_ENTRIES.get() + 1);
        Ok(Self { _inside, _thread: PhantomData })
    }
}

impl Drop for InCompiler {
    fn drop(&mut self) {
        OWN_ENTRIES.set(OWN_ENTRIES.get() - 1);
    }
}

/// `exit` destroys its own thread's locals, and then runs its handlers, the newest first. A compiler adds a handler
/// for each static that it makes, in the middle of its work, so one of ours would come too late. The wait has to come
/// before all handlers: in a local of the main thread, and for other threads in `exit` itself.
#[cfg(target_os = "linux")]
mod hooks {
    use std::{cell::Cell, process, thread, time::Duration};

    use super::{COMPILERS, IS_EXITING, OWN_ENTRIES, SeqCst};

    thread_local! {
        static HAS_WATCH: Cell<bool> = const { Cell::new(false) };
    }

    fn shut_out_and_wait() {
        IS_EXITING.store(true, SeqCst);
        // LLVM itself exits on some errors.
        while COMPILERS.entries() > OWN_ENTRIES.get() {
            thread::sleep(Duration::from_millis(1));
        }
    }

    // SAFETY: the loader calls each function in this section, and this one needs nothing of Rust's runtime.
    #[unsafe(link_section = ".init_array")]
    #[used]
    static AT_LOAD: extern "C" fn() = watch;

    extern "C" fn watch() {
        thread_local!(static WATCH: Watch = const { Watch });
        // SAFETY: it only reads the thread's id.
        if unsafe { libc::gettid() } as u32 == process::id() {
            WATCH.with(|_| HAS_WATCH.set(true));
        }
    }

    /// The main thread's first local, and so its last. Returning from `main` does not reach our `exit`.
    struct Watch;

    impl Drop for Watch {
        fn drop(&mut self) {
            shut_out_and_wait();
        }
    }

    /// Stands in front of the C library's `exit`, which `std::process::exit` calls.
    // SAFETY: it has that function's signature, and ends by calling it. The library is a shared one, so
    // the linker takes this definition without a clash.
    #[cfg(all(target_env = "gnu", not(target_feature = "crt-static")))]
    #[unsafe(no_mangle)]
    extern "C" fn exit(status: libc::c_int) -> ! {
        use super::IS_LET_IN;

        extern "C" fn before_handlers() {
            IS_LET_IN.set(false);
        }

        if !HAS_WATCH.get() {
            shut_out_and_wait();
            // SAFETY: the handler only sets a local that has no destructor.
            IS_LET_IN.set(unsafe { libc::atexit(before_handlers) } == 0);
        }
        // SAFETY: the next definition is the C library's, or another that stands in for it.
        unsafe {
            let next = libc::dlsym(libc::RTLD_NEXT, c"exit".as_ptr());
            match std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn(libc::c_int) -> !>>(
                next,
            ) {
                Some(exit) => exit(status),
                None => libc::_exit(status),
            }
        }
    }
}
