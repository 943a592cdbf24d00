//! Printing from device code that the host runs: a plain call, or a work-item in native mode.

use std::{
    cell::RefCell,
    mem::{self, ManuallyDrop},
    panic::{self, AssertUnwindSafe},
};

use trilby_ir::Stream;

type Texts = Vec<(Stream, String)>;

thread_local! {
    /// While this thread runs a work-item: what that has printed. It has no destructor, so that it
    /// serves those of other thread-locals.
    static CAPTURED: RefCell<ManuallyDrop<Option<Texts>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// What the printing macros become in a function that devices can run too.
pub fn host_print(stream: Stream, text: String) {
    CAPTURED.with_borrow_mut(|captured| match &mut **captured {
        Some(captured) => captured.push((stream, text)),
        None if stream == Stream::Out => print!("{text}"),
        None => eprint!("{text}"),
    });
}

/// Runs `body`, and gives `print` what it printed through [`host_print`], also if it panics.
pub fn capture(print: &mut dyn FnMut(Stream, String), body: &mut dyn FnMut()) {
    let replace = |new| CAPTURED.with_borrow_mut(|captured| mem::replace(&mut **captured, new));
    let outer = replace(Some(Vec::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    replace(outer).into_iter().flatten().for_each(|(stream, text)| print(stream, text));
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
}

/// Trilby's versions of the standard macros.
pub mod printing {
    pub use trilby_macros::host_dbg as dbg;

    pub use crate::{
        __eprint as eprint, __eprintln as eprintln, __print as print, __println as println,
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __print {
    ($($format:tt)*) => { $crate::__private::host_print($crate::__private::Stream::Out, ::std::format!($($format)*)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __eprint {
    ($($format:tt)*) => { $crate::__private::host_print($crate::__private::Stream::Err, ::std::format!($($format)*)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __println {
    () => { $crate::__print!("\n") };
    ($($format:tt)*) => { $crate::__print!("{}\n", ::std::format_args!($($format)*)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __eprintln {
    () => { $crate::__eprint!("\n") };
    ($($format:tt)*) => { $crate::__eprint!("{}\n", ::std::format_args!($($format)*)) };
}
