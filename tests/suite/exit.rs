//! A process that exits while its other threads work. Each test runs alone in one, which exits when the test returns.

use std::{
    fmt::Debug,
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
        let a = Accelerator::new(backend)?;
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
