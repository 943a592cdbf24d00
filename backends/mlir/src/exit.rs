//! Holds the main thread's exit back while another is inside a compiler.
//!
//! `exit` destroys the statics of LLVM and of the driver's assembler while other threads still run. So it is
//! made to wait for those that are inside, and no other gets in. Kernels are not waited for: they may never end.

use std::{cell::Cell, marker::PhantomData};

use parking_lot::{Condvar, Mutex};
use trilby_backend_api::{Error, Result};

struct State {
    entries: usize,
    is_exiting: bool,
}

static STATE: Mutex<State> = Mutex::new(State { entries: 0, is_exiting: false });
static LEFT: Condvar = Condvar::new();

thread_local! {
    static OWN_ENTRIES: Cell<usize> = const { Cell::new(0) };
    /// The thread that exits may still compile, in its own handlers.
    static EXITS: Cell<bool> = const { Cell::new(false) };
}

/// While this lasts, its thread may use a compiler.
pub struct InCompiler(PhantomData<*const ()>);

impl InCompiler {
    /// Fails on other threads once the main one has begun to exit.
    pub fn enter() -> Result<Self> {
        let mut state = STATE.lock();
        if state.is_exiting && !EXITS.get() {
            return Err(Error::Backend("cannot compile: the process is exiting".into()));
        }
        state.entries += 1;
        OWN_ENTRIES.set(OWN_ENTRIES.get() + 1);
        Ok(Self(PhantomData))
    }
}

impl Drop for InCompiler {
    fn drop(&mut self) {
        OWN_ENTRIES.set(OWN_ENTRIES.get() - 1);
        STATE.lock().entries -= 1;
        LEFT.notify_all();
    }
}

/// `exit` destroys its own thread's locals, and then runs its handlers, the newest first. A compiler adds a handler
/// for each static that it makes, in the middle of its work, so one of ours would come too late, and its wait would
/// make the crash likelier. A local serves the main thread alone: any other also destroys them when it merely ends.
#[cfg(target_os = "linux")]
mod main_thread {
    use std::process;

    use super::{EXITS, LEFT, OWN_ENTRIES, STATE};

    // SAFETY: the loader calls each function in this section, and this one needs nothing of Rust's runtime.
    #[unsafe(link_section = ".init_array")]
    #[used]
    static AT_LOAD: extern "C" fn() = watch;

    extern "C" fn watch() {
        thread_local!(static WATCH: Watch = Watch { process: process::id() });
        // SAFETY: it only reads the thread's id.
        if unsafe { libc::gettid() } as u32 == process::id() {
            WATCH.with(|_| ());
        }
    }

    struct Watch {
        process: u32,
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            // A fork has the count without the threads.
            if self.process == process::id() {
                EXITS.set(true);
                let mut state = STATE.lock();
                state.is_exiting = true;
                // LLVM itself exits on some errors.
                LEFT.wait_while(&mut state, |state| state.entries > OWN_ENTRIES.get());
            }
        }
    }
}
