//! Printing from device code that the host runs: a plain call, or a work-item in native mode.

use std::{
    cell::RefCell,
    fmt,
    panic::{self, AssertUnwindSafe},
};

use trilby_ir::Stream;

thread_local! {
    /// While this thread runs a work-item: what that has printed.
    static CAPTURED: RefCell<Option<Vec<(Stream, String)>>> = const { RefCell::new(None) };
}

/// What the printing macros become in a function that devices can run too.
pub fn host_print(stream: Stream, text: fmt::Arguments<'_>) {
    let text = text.to_string();
    CAPTURED.with_borrow_mut(|captured| match captured {
        Some(captured) => captured.push((stream, text)),
        None if stream == Stream::Out => print!("{text}"),
        None => eprint!("{text}"),
    });
}

/// Runs `body`, and gives `print` what it printed through [`host_print`], also if it panics.
pub fn capture(print: &mut dyn FnMut(Stream, String), body: impl FnOnce()) {
    let outer = CAPTURED.replace(Some(Vec::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    CAPTURED.replace(outer).into_iter().flatten().for_each(|(stream, text)| print(stream, text));
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
}
