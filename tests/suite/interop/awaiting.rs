use std::{
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use futures_lite::future::{self, block_on};
use trilby::{Result, backend::KernelCall, prelude::*};

use super::double;
use crate::harness::{assert_error, everywhere};

#[test]
fn a_dispatch_can_be_awaited_and_gives_its_own_fault() {
    everywhere(|a| {
        let (mut good, mut bad) = (a.buffer(&[1; 64])?, a.zeros(3)?);
        let range = NDRange::new(64);
        let work = async {
            a.dispatch_async(range, double::with(&mut good)).await?;
            let both = future::zip(
                a.dispatch_async(range, double::with(&mut bad)),
                a.dispatch_async(range, double::with(&mut good)),
            );
            let (failed, passed) = both.await;
            assert_error(failed, &["out of bounds"]);
            assert_error(
                a.dispatch_async(range.local(7).local(2000), double::with(&mut good)).await,
                &["cannot dispatch"],
            );
            a.dispatch_async(NDRange::new(0), double::with(&mut good)).await.and(passed)
        };
        // Executors move their tasks between threads.
        thread::scope(|scope| scope.spawn(|| block_on(work)).join().unwrap())?;
        assert_eq!(good.to_vec()?, [4; 64]);
        assert_error(bad.to_vec(), &["out of bounds"]);
        Ok(())
    });
}

#[test]
fn a_future_that_is_dropped_or_forgotten_loses_nothing() {
    everywhere(|a| {
        let (range, mut data) = (NDRange::new(64), a.buffer(&[1; 64])?);
        for _ in 0..4 {
            drop(a.dispatch_async(range, double::with(&mut data)));
            a.dispatch_kernel(range, double::with(&mut data))?;
        }
        std::mem::forget(a.dispatch_async(range, double::with(&mut data)));
        assert_eq!(data.to_vec()?, [512; 64]);
        drop(a.dispatch_async(range, double::with(&mut data)));
        drop(data);
        Ok(())
    });
}

#[kernel]
fn expect_one(data: &[u32]) {
    assert!(data[0] == 1, "not one");
}

#[test]
fn the_fault_of_a_dropped_future_is_reported_once() {
    everywhere(|a| {
        let mut data = a.zeros(1)?;
        drop(a.dispatch_async(NDRange::new(1), expect_one::with(&data)));
        assert_error(a.synchronize(), &["not one"]);
        a.synchronize()?;
        drop(a.dispatch_async(NDRange::new(2), double::with(&mut data)));
        thread::sleep(Duration::from_millis(200));
        assert_error(data.to_vec(), &["out of bounds"]);
        a.synchronize()
    });
}

#[kernel]
fn greet() {
    println!("hello");
}

#[test]
fn a_kernel_prints_on_the_thread_that_dispatches_it() -> Result<()> {
    struct Witness(mpsc::Sender<thread::ThreadId>);
    impl std::io::Write for Witness {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.send(thread::current().id()).unwrap();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let (sender, writers) = mpsc::channel();
    let a = Accelerator::builder().writer(Witness(sender)).build()?;
    drop(a.dispatch_async(NDRange::new(1), greet::with()));
    assert_eq!(writers.try_recv(), Ok(thread::current().id()));
    Ok(())
}

#[test]
fn the_thread_goes_on_while_the_kernel_runs() -> Result<()> {
    /// Holds each dispatch until it is let go.
    struct Gate(Box<dyn backend::Backend>, Mutex<mpsc::Receiver<()>>);
    impl backend::Backend for Gate {
        fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
            self.1.lock().unwrap().recv().unwrap();
            self.0.dispatch_kernel(range, call)
        }
    }
    let (open, gate) = mpsc::channel();
    let a = Accelerator::with_backend(Gate(Backend::Cpu.open()?, gate.into()));
    let mut data = a.buffer(&[21])?;
    block_on(async {
        let mut pending =
            std::pin::pin!(a.dispatch_async(NDRange::new(1), double::with(&mut data)));
        assert!(future::poll_once(&mut pending).await.is_none());
        open.send(()).unwrap();
        pending.await
    })?;
    assert_eq!(data.get(0)?, 42);
    Ok(())
}

#[test]
fn a_dispatch_lets_go_of_its_queue_before_it_is_ready() -> Result<()> {
    /// It and its queues share one count.
    struct Counted(Box<dyn backend::Backend>, Arc<()>);
    impl backend::Backend for Counted {
        fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
            self.0.dispatch_kernel(range, call)
        }

        fn queue(&self) -> Result<Option<Box<dyn backend::Backend>>> {
            Ok(Some(Box::new(Self(Backend::Interpreter.open()?, self.1.clone()))))
        }
    }
    impl Drop for Counted {
        fn drop(&mut self) {
            // Lets a future that is ready too early be seen.
            thread::sleep(Duration::from_millis(50));
        }
    }
    let count = Arc::new(());
    let a = Accelerator::with_backend(Counted(Backend::Interpreter.open()?, count.clone()));
    let mut data = a.buffer(&[21])?;
    block_on(a.dispatch_async(NDRange::new(1), double::with(&mut data)))?;
    assert_eq!(Arc::strong_count(&count), 2);
    Ok(())
}

#[test]
fn a_refusal_outlives_its_dropped_future() {
    #[kernel]
    fn needs_groups(kc: &KernelContext, data: &mut [usize]) {
        data[kc.global_id().x] = kc.local_id().x;
    }
    everywhere(|a| {
        drop(a.dispatch_async(NDRange::new(4), needs_groups::with(&mut a.zeros(4)?)));
        assert_error(a.synchronize(), &["local size"]);
        Ok(())
    });
}
