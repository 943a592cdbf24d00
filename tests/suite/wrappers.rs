//! A backend that names its inner one loses nothing of that, and still decides what becomes of each launch.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use trilby::{
    Error, Result,
    algorithms::{Stored, half_matmul},
    backend::{KernelCall, Replayer, Sequence, Target, wrappable},
    bf16,
    prelude::*,
};

use crate::harness::{self, NATIVE, assert_error};

type Inner = Box<dyn backend::Backend>;
type Log = Arc<Mutex<Vec<String>>>;

struct Wrapper<F>(Inner, F);

impl<F> backend::Backend for Wrapper<F>
where
    F: Fn(&Inner, NDRange, KernelCall<'_>) -> Result<()> + Send + Sync,
{
    fn inner(&self) -> Option<&dyn backend::Backend> {
        Some(&*self.0)
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        self.1(&self.0, range, call)
    }
}

fn wrap(
    inner: Inner,
    dispatch: impl Fn(&Inner, NDRange, KernelCall<'_>) -> Result<()> + Send + Sync + 'static,
) -> Wrapper<impl Fn(&Inner, NDRange, KernelCall<'_>) -> Result<()> + Send + Sync> {
    Wrapper(inner, dispatch)
}

fn forward(inner: &Inner, range: NDRange, call: KernelCall<'_>) -> Result<()> {
    inner.dispatch_kernel(range, call)
}

/// The CPU with numbered queues and replay, which notes what it is asked for.
struct Queued(Inner, usize, Log);

impl Queued {
    fn open(number: usize, log: &Log) -> Self {
        Self(Backend::Cpu.open().unwrap(), number, log.clone())
    }

    fn wrapped(log: &Log) -> Inner {
        wrappable(Self::open(0, log))
    }

    fn note(&self, what: &str) {
        self.2.lock().unwrap().push(format!("{what} on {}", self.1));
    }
}

impl backend::Backend for Queued {
    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        self.note(call.name());
        self.0.dispatch_kernel(range, call)
    }

    fn target(&self) -> Option<&Target> {
        self.0.target()
    }

    fn queue(&self) -> Result<Option<Inner>> {
        Ok(Some(Box::new(Self::open(self.1 + 1, &self.2))))
    }

    fn synchronize(&self) -> Result<()> {
        self.note("wait");
        Ok(())
    }

    fn replayer(&self) -> Option<&dyn Replayer> {
        Some(self)
    }
}

impl Replayer for Queued {
    fn replay(&self, sequence: &Sequence<'_>) -> bool {
        self.note("replay");
        sequence.calls.iter().all(|call| self.0.dispatch_kernel(call.range(), call.clone()).is_ok())
    }
}

#[kernel]
fn bump(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] += 1;
}

#[kernel]
fn mirror(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    let i = kc.global_id().x;
    to[i] = 2 * from[3 - i];
}

#[kernel]
fn mirror_back(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    let i = kc.global_id().x;
    to[i] += from[3 - i];
}

/// Three rounds of three launches, of which the first is two kernels. Gives both buffers.
fn rounds(a: &Accelerator) -> [Result<Vec<u32>>; 2] {
    let (mut x, mut y) = (a.buffer(&[1, 2, 3, 4]).unwrap(), a.zeros(4).unwrap());
    for _ in 0..3 {
        _ = a.compute(|cc| {
            let range = NDRange::new(4);
            cc.dispatch_kernel(range, bump::with(&mut x))?;
            cc.dispatch_kernel(range, bump::with(&mut x))?;
            cc.dispatch_kernel(range, mirror::with(&x, &mut y))?;
            cc.dispatch_kernel(range, mirror_back::with(&y, &mut x))
        });
    }
    [x.to_vec(), y.to_vec()]
}

const RESULT: [[u32; 4]; 2] = [[105, 132, 159, 186], [124, 106, 88, 70]];

#[test]
fn a_wrapper_keeps_what_its_backend_has_and_sees_each_launch() -> Result<()> {
    for backend in harness::compiled() {
        let seen = Arc::new(AtomicUsize::new(0));
        let counter = seen.clone();
        let counting = wrap(backend.open()?, move |inner, range, call| {
            counter.fetch_add(1, Relaxed);
            forward(inner, range, call)
        });
        let wrapped = Accelerator::with_backend(wrap(Box::new(counting), forward));
        let direct = Accelerator::new(backend)?;
        for a in [&wrapped, &direct] {
            assert_eq!(rounds(a).map(Result::unwrap), RESULT);
            assert_eq!(rounds(&a.queue()?).map(Result::unwrap), RESULT);
        }
        // What the compilers have done by now depends on their speed.
        let [own, other] = [&wrapped, &direct].map(|a| {
            let mut stats = a.stats();
            (stats.compiles, stats.compile_wait) = Default::default();
            stats
        });
        assert_eq!(own, other, "on {backend}");
        assert_eq!((seen.load(Relaxed), direct.stats().launches), (18, 18));
        assert_eq!(direct.stats().replays > 0, backend != Backend::Cpu);
        assert_eq!((wrapped.cores(), wrapped.target()), (direct.cores(), direct.target()));
        assert_eq!(wrapped.code_generator(), direct.code_generator());
        assert_eq!(wrapped.name(), direct.name());
        #[cfg(feature = "cuda")]
        assert_eq!(wrapped.cuda_stream().is_ok(), backend != Backend::Cpu);

        // Only a backend that is tuned has the second candidate run, unless the choice was kept.
        let (mut timed, name) = (false, format!("{:?}", std::time::SystemTime::now()));
        wrapped.tune(&name, &[], &[false, true], |&is_second| {
            timed |= is_second;
            Ok(())
        })?;
        assert!(timed);
    }
    Ok(())
}

#[test]
fn each_queue_of_a_wrapper_has_a_queue_of_its_backend() -> Result<()> {
    let log = Log::default();
    let first = Accelerator::with_backend(wrap(Queued::wrapped(&log), forward));
    let (second, mut data) = (first.queue()?, first.zeros(4)?);
    for a in [&second, &first, &second.queue()?] {
        a.dispatch_kernel(NDRange::new(4), bump::with(&mut data))?;
        a.synchronize()?;
    }
    assert_eq!(rounds(&second).map(Result::unwrap), RESULT);
    let expected = "bump on 1, wait on 1, bump on 0, wait on 0, bump on 1, wait on 1";
    assert_eq!(log.lock().unwrap().join(", "), expected.to_owned() + &", replay on 1".repeat(3));
    Ok(())
}

#[test]
fn replay_never_passes_a_wrapper_by() -> Result<()> {
    type Way = fn(&Inner, NDRange, KernelCall<'_>) -> Result<()>;
    let ways: [Way; 7] = [
        |inner, _, call| forward(inner, NDRange::new(3), call),
        |inner, range, call| {
            forward(inner, range, call.clone()).and_then(|()| forward(inner, range, call))
        },
        |inner, range, call| {
            if call.name() == "mirror" { Ok(()) } else { forward(inner, range, call) }
        },
        |inner, range, call| forward(inner, range, call).and_then(|()| inner.synchronize()),
        |inner, range, call| match call.name() {
            "mirror" => Backend::Interpreter.open()?.dispatch_kernel(range, call),
            _ => forward(inner, range, call),
        },
        |inner, range, call| match call.is_fused() {
            true => Err(call.refuse("one by one")),
            false => forward(inner, range, call),
        },
        |inner, range, call| match call.name() {
            "mirror_back" => Err(Error::Backend("not that one".into())),
            _ => forward(inner, range, call),
        },
    ];
    let outcome = |inner, way: Way, replays| {
        let a = Accelerator::builder().replay(replays).build_with(wrap(inner, way));
        rounds(&a).map(|buffer| buffer.map_err(|error| error.to_string()))
    };
    for (number, way) in ways.into_iter().enumerate() {
        let expected = outcome(Backend::Cpu.open()?, way, false);
        let gpu = harness::gpu().map(|gpu| gpu.open().unwrap());
        for inner in [Queued::wrapped(&Log::default())].into_iter().chain(gpu) {
            assert_eq!(outcome(inner, way, true), expected, "way {number}");
        }
    }
    Ok(())
}

#[test]
fn boxes_and_shells_between_the_layers_lose_nothing() -> Result<()> {
    let log = Log::default();
    let middle = wrappable(wrap(Queued::wrapped(&log), forward));
    let outer: Inner = Box::new(wrap(middle, forward));
    assert_eq!(rounds(&Accelerator::with_backend(outer).queue()?).map(Result::unwrap), RESULT);
    assert_eq!(*log.lock().unwrap(), ["replay on 1"; 3]);
    Ok(())
}

#[kernel]
fn by_row(kc: &KernelContext, to: &mut [u32]) {
    let (id, width) = (kc.global_id(), kc.global_size().x);
    to[id.y * width + id.x] = 10 + id.x as u32;
}

#[kernel]
fn by_fours(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    let i = kc.global_id().y * 4 + kc.global_id().x;
    to[i] = from[i];
}

#[test]
fn a_fused_kernel_runs_over_no_other_range() -> Result<()> {
    for backend in harness::compiled() {
        let narrow =
            |inner: &Inner, _, call: KernelCall<'_>| forward(inner, NDRange::new([3, 2]), call);
        let a = Accelerator::with_backend(wrap(backend.open()?, narrow));
        let mut out = a.zeros(8)?;
        a.compute(|cc| {
            let (range, mut rows) = (NDRange::new([4, 2]), cc.zeros(8)?);
            cc.dispatch_kernel(range, by_row::with(&mut rows))?;
            cc.dispatch_kernel(range, by_fours::with(&rows, &mut out))
        })?;
        assert_eq!(out.to_vec()?, [10, 11, 12, 0, 11, 12, 0, 0]);
    }
    Ok(())
}

#[test]
fn members_run_one_by_one_only_if_the_fused_kernel_has_not() -> Result<()> {
    for backend in harness::compiled() {
        let late = wrap(backend.open()?, |inner, range, call| {
            forward(inner, range, call.clone())?;
            if call.is_fused() { Err(call.refuse("too late")) } else { Ok(()) }
        });
        let [x, _] = rounds(&Accelerator::with_backend(late));
        assert_error(x, &["too late"]);

        let reworded = wrap(backend.open()?, |inner, range, call| {
            forward(inner, range, call).map_err(|error| Error::Backend(format!("node 3: {error}")))
        });
        let a = Accelerator::with_backend(reworded);
        let (mut spoiled, mut clean) = (a.zeros(2)?, a.zeros(2)?);
        _ = a.dispatch_kernel(NDRange::new(3), bump::with(&mut spoiled));
        _ = a.synchronize();
        _ = a.compute(|cc| {
            cc.dispatch_kernel(NDRange::new(2), bump::with(&mut spoiled))?;
            cc.dispatch_kernel(NDRange::new(2), bump::with(&mut clean))
        });
        assert_error(spoiled.to_vec(), &["index out of bounds"]);
        assert_eq!(clean.to_vec()?, [1, 1]);
    }
    Ok(())
}

#[test]
fn a_backend_that_panics_poisons_its_outputs_and_aborts_nothing() -> Result<()> {
    let panicking =
        wrap(Backend::Cpu.open()?, |_, _, call| call.on_host::<Error>(|_| panic!("half way")));
    let a = Accelerator::with_backend(panicking);
    let (range, mut direct, mut recorded) = (NDRange::new(4), a.zeros(4)?, a.zeros(4)?);
    assert!(
        catch_unwind(AssertUnwindSafe(|| a.dispatch_kernel(range, bump::with(&mut direct))))
            .is_err()
    );
    let unwinding = AssertUnwindSafe(|| {
        a.compute(|cc| {
            cc.dispatch_kernel(range, bump::with(&mut recorded)).map(|()| panic!("in the body"))
        })
    });
    let payload = catch_unwind(unwinding).map(|_: Result<()>| ()).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"in the body"));
    for buffer in [direct, recorded] {
        assert_error(buffer.to_vec(), &["the backend panicked"]);
    }
    Ok(())
}

#[test]
fn a_wrapper_can_wait_for_its_own_accelerator() -> Result<()> {
    for inner in [Backend::Cpu.open()?, Queued::wrapped(&Log::default())] {
        let own = Arc::new(Mutex::new(None::<Accelerator>));
        let seen = own.clone();
        let a = Accelerator::with_backend(wrap(inner, move |inner, range, call| {
            forward(inner, range, call)?;
            seen.lock().unwrap().as_ref().unwrap().synchronize()
        }));
        *own.lock().unwrap() = Some(a.clone());
        assert_eq!(rounds(&a).map(Result::unwrap), RESULT);
        own.lock().unwrap().take();
    }
    Ok(())
}

#[test]
fn a_wrapper_can_send_recorded_kernels_to_a_backend_that_calls_their_functions() -> Result<()> {
    let native = NATIVE.open()?;
    let to_native = wrap(Backend::Cpu.open()?, move |_, range, call| forward(&native, range, call));
    let a = Accelerator::with_backend(to_native);
    assert_eq!(rounds(&a).map(Result::unwrap), RESULT);
    assert_eq!(a.stats().launches, 12);
    let refusing = wrap(Backend::Cpu.open()?, |_, _, call| Err(call.refuse("it is late")));
    let [x, _] = rounds(&Accelerator::with_backend(refusing));
    assert_error(x, &["cannot dispatch `mirror_back`: it is late"]);
    Ok(())
}

#[test]
fn a_product_has_many_groups_on_a_device_that_nothing_describes() -> Result<()> {
    struct Silent(Arc<AtomicUsize>);
    impl backend::Backend for Silent {
        fn dispatch_kernel(&self, range: NDRange, _: KernelCall<'_>) -> Result<()> {
            self.0.store(range.global_size()[0] / range.local_size().unwrap()[0], Relaxed);
            Ok(())
        }
    }
    let groups = Arc::default();
    let a = Accelerator::with_backend(Silent(Arc::clone(&groups)));
    let (x, mut out) = (a.zeros::<bf16>(1 << 20)?, a.zeros(1 << 20)?);
    half_matmul(&a, Stored::ByRows(&x), Stored::ByRows(&x), &mut out, [1024; 3])?;
    assert_eq!(groups.load(Relaxed), 16 * 16);
    Ok(())
}
