//! Trilby inside the user's rayon jobs, with more threads than cores.

use std::{
    pin::pin,
    sync::{
        Arc, Barrier, Mutex,
        atomic::AtomicU32,
        mpsc::{self, RecvTimeoutError},
    },
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use rayon::{ThreadPoolBuilder, prelude::*};
use trilby::{Result, prelude::*};

use crate::{
    child::{is_child, rerun},
    harness::{self, compiled},
};

const THREADS: usize = 12;
const LEN: usize = 1 << 14;

#[device]
fn scrambled(index: usize) -> u32 {
    (0..50).fold(index as u32, |x, _| x.wrapping_mul(x).wrapping_add(7))
}

#[kernel]
fn scramble(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] = scrambled(kc.global_id().x);
}

fn check(data: &Buffer<u32>) -> Result<()> {
    data.get(LEN - 1).map(|last| assert_eq!(last, scrambled(LEN - 1)))
}

/// An executor that has no thread-local, and does nothing else while it waits.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) = (Waker::from(Arc::new(Unpark(thread::current()))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Runs `test` in a process of its own, whose global pool has [`THREADS`]. A deadlock ends it.
fn alone(name: &str, test: impl Fn(&Accelerator) -> Result<()>) {
    if !is_child() {
        rerun(&format!("pools::{name}"), &[]);
        return;
    }
    ThreadPoolBuilder::new().num_threads(THREADS).build_global().unwrap();
    let (_running, done) = mpsc::channel::<()>();
    thread::spawn(move || {
        if done.recv_timeout(Duration::from_secs(120)) == Err(RecvTimeoutError::Timeout) {
            eprintln!("deadlock");
            std::process::abort();
        }
    });
    harness::on(compiled().into_iter().chain([Backend::Debug(DebugMode::Compiled)]), test);
}

#[test]
fn a_dispatch_runs_none_of_the_pools_other_jobs() {
    alone("a_dispatch_runs_none_of_the_pools_other_jobs", |a| {
        let lock = Mutex::new(());
        (0..200).into_par_iter().try_for_each(|job| {
            let (queue, mut data) = (a.queue()?, a.zeros(LEN)?);
            let _held = (job % 2 == 0).then(|| lock.lock());
            queue.compute(|cc| cc.dispatch_kernel(NDRange::new(LEN), scramble::with(&mut data)))?;
            queue.synchronize().and_then(|()| check(&data))
        })
    });
}

#[test]
fn a_dispatch_ends_while_every_thread_of_the_pool_waits_for_it() {
    alone("a_dispatch_ends_while_every_thread_of_the_pool_waits_for_it", |a| {
        let (range, all) = (NDRange::new(LEN), Barrier::new(THREADS));
        let awaited = rayon::broadcast(|_| {
            let mut data = a.zeros(LEN)?;
            all.wait();
            block_on(a.dispatch_async(range, scramble::with(&mut data))).and_then(|()| check(&data))
        });
        awaited.into_iter().collect::<Result<()>>()?;
        rayon::in_place_scope(|scope| {
            a.compute(|cc| {
                (0..8 * THREADS).try_for_each(|_| {
                    let mut data = cc.zeros(LEN)?;
                    cc.dispatch_kernel(range, scramble::with(&mut data))?;
                    scope.spawn(move |_| check(&data).unwrap());
                    Ok(())
                })
            })
        })
    });
}

#[test]
fn jobs_may_tune_work_that_uses_the_pool() {
    alone("jobs_may_tune_work_that_uses_the_pool", |a| {
        let run = |_: &u8| {
            (0..4).into_par_iter().try_for_each(|_| {
                a.dispatch_kernel(NDRange::new(LEN), scramble::with(&mut a.zeros(LEN)?))
            })
        };
        let choose = |_| a.tune("nested", &[], &[1, 2], run).copied();
        let choices: Vec<_> = (0..64).into_par_iter().map(choose).collect::<Result<_>>()?;
        assert!(choices.iter().all(|choice| *choice == choices[0]));
        Ok(())
    });
}

#[test]
fn as_many_groups_as_the_current_pool_has_threads_run_side_by_side() -> Result<()> {
    #[kernel]
    fn meet(kc: &KernelContext, arrived: &[AtomicU32]) {
        use std::sync::atomic::Ordering::Relaxed;
        arrived[0].fetch_add(1, Relaxed);
        while arrived[0].load(Relaxed) < kc.group_count().x as u32 {}
    }
    for threads in [5, 1, 3] {
        let a = Accelerator::builder()
            .backend(Backend::Cpu)
            .time_limit(Duration::from_secs(60))
            .build()?;
        assert_eq!(a.cores(), rayon::current_num_threads());
        ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut arrived = a.zeros(1)?;
            a.dispatch_kernel(NDRange::groups(a.cores(), 1), meet::with(&mut arrived))?;
            arrived.get(0).map(|count| assert_eq!(count as usize, threads))
        })?;
    }
    Ok(())
}
