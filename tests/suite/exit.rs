//! A process that exits while its other threads work. Each test runs alone in one, which exits when the test returns.

use std::{
    fmt::Debug,
    io::{self, Write},
    process,
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

use tracing::{Subscriber, field::Field, span};
use tracing_subscriber::{Layer, layer::Context, prelude::*};
use trilby::{Result, prelude::*};

use crate::{
    child::{is_child, rerun},
    harness::compiled,
};

#[kernel]
fn spin(kc: &KernelContext, data: &mut [u32]) {
    let i = kc.global_id().x;
    while data[i] != 1 {
        data[i] = data[i].wrapping_add(2);
    }
}

/// Tells of the span that has this value, and holds its thread up there for long enough to exit.
struct Pause(&'static str, Sender<()>);

impl<S: Subscriber> Layer<S> for Pause {
    fn on_new_span(&self, span: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
        let mut is_wanted = span.metadata().name() == self.0;
        span.record(&mut |_: &Field, value: &dyn Debug| {
            is_wanted |= format!("{value:?}") == format!("{:?}", self.0);
        });
        if is_wanted {
            _ = self.1.send(());
            thread::sleep(Duration::from_millis(500));
            eprintln!("went on");
        }
    }
}

/// Leaves a dispatch that never ends on each compiled backend, and returns once each has come to `step`.
fn abandon_at(step: &'static str) -> Result<()> {
    let (reached, arrivals) = mpsc::channel();
    let subscriber = tracing_subscriber::registry().with(Pause(step, reached));
    tracing::subscriber::set_global_default(subscriber).unwrap();
    for backend in compiled() {
        let a = Accelerator::builder().backend(backend).background(false).build()?;
        drop(a.dispatch_async(NDRange::new(1), spin::with(&mut a.zeros(1)?)));
        arrivals.recv().unwrap();
    }
    Ok(())
}

#[test]
fn an_exit_waits_for_the_compiler() -> Result<()> {
    if is_child() {
        return abandon_at("llvm");
    }
    let name = "exit::an_exit_waits_for_the_compiler";
    let said = rerun(name, &[("TRILBY_CACHE_DIR", "off".as_ref())]);
    assert_eq!(said.matches("went on").count(), compiled().len(), "{said}");
    Ok(())
}

#[test]
fn an_exit_waits_for_the_compiler_in_the_background() -> Result<()> {
    #[kernel]
    fn put(kc: &KernelContext, data: &mut [u32]) {
        data[kc.global_id().x] = 1;
    }
    if is_child() {
        let (reached, arrivals) = mpsc::channel();
        tracing::subscriber::set_global_default(
            tracing_subscriber::registry().with(Pause("llvm", reached)),
        )
        .unwrap();
        let a = Accelerator::builder().backend(Backend::Cpu).background(true).build()?;
        let (range, mut data) = (NDRange::new(1 << 16), a.zeros(1 << 16)?);
        a.dispatch_kernel(range, put::with(&mut data))?;
        arrivals.recv().unwrap();
        std::mem::forget(a);
        return Ok(());
    }
    let name = "exit::an_exit_waits_for_the_compiler_in_the_background";
    assert!(rerun(name, &[("TRILBY_CACHE_DIR", "off".as_ref())]).contains("went on"));
    Ok(())
}

#[test]
fn an_exit_does_not_wait_for_a_kernel() -> Result<()> {
    if is_child() {
        abandon_at("launch")?;
        thread::sleep(Duration::from_secs(1));
        return Ok(());
    }
    let said = rerun("exit::an_exit_does_not_wait_for_a_kernel", &[]);
    assert!(said.contains("went on") && !said.contains("panicked"), "{said}");
    Ok(())
}

/// Exits from another thread than the main one, and tells [`rerun`] that all is well so far.
fn exit() -> ! {
    thread::spawn(|| {
        _ = writeln!(io::stdout(), " 1 passed");
        process::exit(0)
    });
    loop {
        thread::park();
    }
}

#[test]
fn an_exit_from_any_thread_waits_for_the_compiler() -> Result<()> {
    if is_child() {
        abandon_at("llvm")?;
        exit();
    }
    let name = "exit::an_exit_from_any_thread_waits_for_the_compiler";
    let said = rerun(name, &[("TRILBY_CACHE_DIR", "off".as_ref())]);
    assert_eq!(said.matches("went on").count(), compiled().len(), "{said}");
    Ok(())
}

#[test]
fn the_cpu_still_compiles_in_a_handler_that_runs_after_llvms_own() {
    #[kernel]
    fn add(amount: u32, data: &mut [u32]) {
        data[0] += amount;
    }
    fn run() -> Result<u32> {
        let a = Accelerator::builder().backend(Backend::Cpu).background(false).build()?;
        let mut data = a.buffer(&[1])?;
        a.dispatch_kernel(NDRange::new(1), add::with(2, &mut data))?;
        data.get(0)
    }
    extern "C" fn handler() {
        eprintln!("the handler got {:?}", run());
    }
    if is_child() {
        // SAFETY: the handler may run at any time.
        unsafe { libc::atexit(handler) };
        assert_eq!(run().unwrap(), 3);
        if std::env::var_os("FROM_ANOTHER_THREAD").is_some() {
            exit();
        }
        return;
    }
    for variables in [&[][..], &[("FROM_ANOTHER_THREAD", "1".as_ref())]] {
        let said =
            rerun("exit::the_cpu_still_compiles_in_a_handler_that_runs_after_llvms_own", variables);
        assert!(said.contains("the handler got Ok(3)"), "{said}");
    }
}
