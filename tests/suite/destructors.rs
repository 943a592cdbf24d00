//! Dispatches from destructors, when the thread's other locals may be gone or it is unwinding.

use std::{
    cell::Cell,
    io,
    panic::{self, AssertUnwindSafe},
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use trilby::{ComputeMode, Error, Result, prelude::*};

use crate::{
    harness::{NATIVE, assert_error, backends},
    pools::block_on,
};

const LEN: usize = 2000;

#[kernel]
fn add(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] += 1;
}

#[kernel]
fn show(data: &[u32]) {
    println!("{}", data[0]);
}

#[compute]
fn twice(cc: &ComputeContext, data: &mut Buffer<u32>) -> Result<()> {
    cc.dispatch_kernel(NDRange::new(data.len()), add::with(data))?;
    cc.dispatch_kernel(NDRange::new(data.len()), add::with(data))
}

/// Uses a new accelerator in each way, so that everything is compiled.
fn work(backend: Backend, mode: ComputeMode) -> Result<()> {
    let a =
        Accelerator::builder().backend(backend).compute_mode(mode).writer(io::sink()).build()?;
    let (range, mut data) = (NDRange::new(LEN), a.zeros(LEN)?);
    a.dispatch_kernel(range, add::with(&mut data))?;
    a.dispatch_compute(twice::with(&mut data))?;
    block_on(a.dispatch_async(range, add::with(&mut data)))?;
    a.dispatch_kernel(NDRange::new(1), show::with(&data))?;
    a.compute(|cc| {
        let before = a.stats().launches;
        cc.dispatch_kernel(range, add::with(&mut data))?;
        a.synchronize().map(|()| assert_eq!(a.stats().launches, before + 1))
    })?;
    assert_eq!(data.to_vec()?, [5; LEN]);
    let overrun = a.dispatch_kernel(NDRange::new(LEN + 1), add::with(&mut data));
    assert!(matches!(overrun.and_then(|()| a.synchronize()), Err(Error::Fault(_))));
    if backend == Backend::Cpu {
        assert!(add::model()?.code(trilby::Level::Ptx)?.contains(".entry"));
    }
    Ok(())
}

struct Last(Backend, ComputeMode, mpsc::Sender<String>);

impl Drop for Last {
    fn drop(&mut self) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(self.0, self.1)));
        self.2.send(format!("{outcome:?}")).unwrap();
    }
}

/// Gives `thread` a value whose destructor must succeed.
fn in_every_mode(thread: fn(Last)) {
    let plain = backends().into_iter().map(|backend| (backend, ComputeMode::Native));
    for (backend, mode) in
        plain.chain([ComputeMode::Interpret, ComputeMode::Compiled].map(|it| (NATIVE, it)))
    {
        let (sender, outcome) = mpsc::channel();
        _ = thread::spawn(move || thread(Last(backend, mode, sender))).join();
        assert_eq!(outcome.recv().unwrap(), "Ok(Ok(()))", "{backend}, {mode:?}");
    }
}

#[test]
fn a_thread_local_that_outlives_trilbys_own_can_compile_and_dispatch() {
    thread_local!(static LAST: Cell<Option<Last>> = const { Cell::new(None) });
    in_every_mode(|last| {
        let Last(backend, mode, _) = last;
        LAST.set(Some(last));
        work(backend, mode).unwrap();
    });
}

/// Windows starts no thread while the destructor runs, and these would each wait for one.
#[test]
fn a_thread_locals_destructor_waits_for_no_thread_that_cannot_start() {
    struct Sends(mpsc::Sender<(Vec<usize>, Result<()>)>);
    impl Drop for Sends {
        fn drop(&mut self) {
            let done = Mutex::new(Vec::new());
            trilby_runtime::graph::side_by_side(&[1, 2, 3], &Default::default(), |&job| {
                done.lock().unwrap().push(job)
            });
            let limited = || {
                let builder = Accelerator::builder().backend(Backend::Cpu);
                let a = builder.time_limit(Duration::from_secs(60)).build()?;
                a.dispatch_kernel(NDRange::new(1), until_odd::with(&mut a.buffer(&[64])?))
            };
            self.0.send((done.into_inner().unwrap(), limited())).unwrap();
        }
    }
    #[kernel]
    fn until_odd(data: &mut [u32]) {
        while data[0] & 1 == 0 {
            data[0] /= 2;
        }
    }
    thread_local!(static LAST: Cell<Option<Sends>> = const { Cell::new(None) });
    let (sender, outcome) = mpsc::channel();
    thread::spawn(|| LAST.set(Some(Sends(sender))));
    let (mut done, limited) = outcome.recv_timeout(Duration::from_secs(120)).unwrap();
    done.sort_unstable();
    assert_eq!(done, [1, 2, 3]);
    match cfg!(windows) {
        true => assert_error(limited, &["time limit's thread", "destructor"]),
        false => limited.unwrap(),
    }
}

#[test]
fn a_thread_that_unwinds_can_compile_and_dispatch() {
    in_every_mode(|_last| panic::resume_unwind(Box::new(())));
}
