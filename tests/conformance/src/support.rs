//! What the cases use, whichever harness runs them.

use std::{
    collections::BTreeSet,
    fmt::{Debug, Display},
    io::{self, Write},
    sync::Mutex,
    thread,
};

use trilby::{Accelerator, Buffer, Error, Fault, Result, bytemuck::Pod};
pub use {fastrand, rayon, tempfile};

#[doc(inline)]
pub use crate::__like_rustc as like_rustc;

/// Says once, on the real standard error, that this thread's test skips a `part` of itself, such as "on the GPU".
pub fn skip(part: &str, reason: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let thread = thread::current();
    let line = format!("skipped {} {part}: {reason}\n", thread.name().unwrap_or("a test"));
    if SAID.lock().unwrap().insert(line.clone()) {
        // Written directly, since the test runner hides what `eprintln!` prints.
        _ = io::stderr().write_all(line.as_bytes());
    }
}

/// Whether the accelerator launches grids, as a GPU does.
pub fn is_grid(accelerator: &Accelerator) -> bool {
    accelerator.target().is_some_and(|target| target.as_grid().is_some())
}

/// Whether the accelerator fuses kernels, for which it needs a target. If not, the test says that it skips them.
pub fn fuses(accelerator: &Accelerator) -> bool {
    let has_target = accelerator.target().is_some();
    if !has_target {
        skip("with fused kernels", "the backend has no target");
    }
    has_target
}

/// The contents of a buffer of `len` zeros after `dispatch`.
pub fn output<T: Pod>(
    accelerator: &Accelerator,
    len: usize,
    dispatch: impl FnOnce(&mut Buffer<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut buffer = accelerator.zeros(len)?;
    dispatch(&mut buffer)?;
    buffer.to_vec()
}

/// The fault of a dispatch, from wherever the backend reports it.
#[track_caller]
pub fn fault(accelerator: &Accelerator, dispatched: Result<()>) -> Fault {
    match dispatched.and_then(|()| accelerator.synchronize()) {
        Err(Error::Fault(fault)) => fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}

/// Asserts that `result` is an error whose text has all these `parts`.
#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, parts: &[&str]) {
    let text = result.expect_err("expected an error").to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

/// Declares a test that runs `body` as one work-item on every backend, and as plain Rust, and
/// compares what they leave in `out`. `input` is once in a buffer, and once a constant that is folded.
#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the harness is the caller's")]
macro_rules! __like_rustc {
    ($(fn $name:ident($input:ident: [$in:ty] = $values:expr, $out:ident: [$ty:ty; $len:expr]) $body:block)*) => {$(
        #[test]
        fn $name() {
            #[device]
            #[allow(unused_variables)]
            fn case($input: &[$in], $out: &mut [$ty]) $body
            #[kernel]
            fn loaded(input: &[$in], out: &mut [$ty]) { case(input, out) }
            #[kernel]
            fn folded(out: &mut [$ty]) { case(&$values, out) }

            let (values, mut expected): (&[$in], _) = (&$values, [<$ty>::default(); $len]);
            case(values, &mut expected);
            assert_ne!(expected, [<$ty>::default(); $len], "the case writes something");
            crate::harness::everywhere(|a| {
                let input = a.buffer(values)?;
                let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), loaded::with(&input, out));
                assert_eq!(crate::harness::output(a, $len, |out| run(out))?, expected);
                Ok(())
            });
            crate::harness::on(crate::harness::compiled(), |a| {
                let run = |out: &mut _| a.dispatch_kernel(NDRange::new(1), folded::with(out));
                assert_eq!(crate::harness::output(a, $len, |out| run(out))?, expected);
                Ok(())
            });
        }
    )*};
}
