//! The child of a `fork` works or gets an error. Each test runs in a process of its own.

use std::{
    fmt::Debug,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use tracing::{Subscriber, field::Field, span};
use tracing_subscriber::{Layer, layer::Context, prelude::*};
use trilby::{Result, prelude::*};

use crate::{
    child::{emulator, is_child, rerun},
    harness::{assert_error, skip},
    pools::block_on,
};

const LEN: usize = 1 << 16;
const INHERITED: [&str; 1] = ["before a `fork`"];

#[kernel]
fn add(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] += 1;
}

fn work(a: &Accelerator) -> Result<()> {
    let (range, mut data) = (NDRange::new(LEN), a.zeros(LEN)?);
    a.dispatch_kernel(range, add::with(&mut data))?;
    a.compute(|cc| (0..2).try_for_each(|_| cc.dispatch_kernel(range, add::with(&mut data))))?;
    block_on(a.dispatch_async(range, add::with(&mut data)))?;
    data.read().map(|all| assert!(all.iter().all(|&it| it == 4)))
}

fn work_anew() -> Result<()> {
    work(&Accelerator::new(Backend::Cpu)?)
}

/// Runs `test` in a fork, where it must succeed within a minute.
fn forked(test: impl FnOnce() -> Result<()>) {
    let mut status = -1;
    // SAFETY: the child runs only the test, and ends without the parent's handlers.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(60);
                libc::_exit(
                    panic::catch_unwind(AssertUnwindSafe(|| test().unwrap())).is_err().into(),
                )
            }
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    assert_eq!(status, 0);
}

fn alone(name: &str, test: impl FnOnce() -> Result<()>) {
    if emulator().is_some() {
        return skip("in an emulator", "QEMU 7 neither counts threads nor starts one after a fork");
    }
    match is_child() {
        true => test().unwrap(),
        false => drop(rerun(&format!("fork::{name}"), &[("TRILBY_CACHE_DIR", "off".as_ref())])),
    }
}

#[test]
fn new_accelerators_work_and_inherited_ones_give_errors() {
    alone("new_accelerators_work_and_inherited_ones_give_errors", || {
        let a = Accelerator::new(Backend::Cpu)?;
        work(&a)?;
        let (range, mut data, mut other) = (NDRange::new(LEN), a.zeros(LEN)?, a.zeros(LEN)?);
        let mut pending = Some(a.dispatch_async(range, add::with(&mut other)));
        forked(|| {
            assert_error(block_on(pending.take().unwrap()), &INHERITED);
            assert_error(a.dispatch_kernel(range, add::with(&mut data)), &INHERITED);
            assert_error(block_on(a.dispatch_async(range, add::with(&mut data))), &INHERITED);
            for outcome in [work(&a), a.compute(|_| Ok(())), a.synchronize(), data.fill(1)] {
                assert_error(outcome, &INHERITED);
            }
            assert_error(data.get(0), &INHERITED);
            work_anew()?;
            forked(work_anew);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
            assert_eq!(pool.install(|| Accelerator::new(Backend::Cpu).map(|a| a.cores()))?, 3);
            pool.install(work_anew)
        });
        rayon::scope(|_| forked(work_anew));
        block_on(pending.take().unwrap()).and_then(|()| work(&a))
    });
}

#[test]
fn a_process_with_one_thread_hands_everything_down() {
    alone("a_process_with_one_thread_hands_everything_down", || {
        // The test's runner has threads, and its child has one.
        forked(|| {
            let a = Accelerator::new(Backend::Cpu)?;
            let data = a.buffer(&[7])?;
            forked(|| work(&a).and_then(|()| data.get(0)).map(|it| assert_eq!(it, 7)));
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_fork_in_the_middle_of_a_compile_leaves_a_child_that_works() {
    /// Holds its thread in the code generator, from the first wait to the second.
    struct Hold(Arc<Barrier>);
    impl<S: Subscriber> Layer<S> for Hold {
        fn on_new_span(&self, span: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
            span.record(&mut |_: &Field, value: &dyn Debug| {
                if ["\"llvm\"", "\"cranelift\""].contains(&&*format!("{value:?}")) {
                    (0..2).for_each(|_| _ = self.0.wait());
                }
            });
        }
    }
    alone("a_fork_in_the_middle_of_a_compile_leaves_a_child_that_works", || {
        let a = Accelerator::builder().backend(Backend::Cpu).background(false).build()?;
        let both = Arc::new(Barrier::new(2));
        let dispatch = || a.dispatch_kernel(NDRange::new(LEN), add::with(&mut a.zeros(LEN)?));
        let subscriber = tracing_subscriber::registry().with(Hold(both.clone()));
        thread::scope(|scope| {
            let compiling = scope.spawn(|| tracing::subscriber::with_default(subscriber, dispatch));
            both.wait();
            let child = panic::catch_unwind(AssertUnwindSafe(|| {
                forked(|| work_anew().map(|()| assert_error(dispatch(), &INHERITED)))
            }));
            both.wait();
            assert!(child.is_ok());
            compiling.join().unwrap()
        })
    });
}

#[test]
fn forks_beside_busy_threads_leave_children_that_work() {
    alone("forks_beside_busy_threads_leave_children_that_work", || {
        let (a, is_done) = (Accelerator::new(Backend::Cpu)?, AtomicBool::new(false));
        work(&a)?;
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while !is_done.load(Relaxed) {
                        work(&a).unwrap()
                    }
                });
            }
            let children = panic::catch_unwind(|| (0..8).for_each(|_| forked(work_anew)));
            is_done.store(true, Relaxed);
            assert!(children.is_ok());
        });
        Ok(())
    });
}
