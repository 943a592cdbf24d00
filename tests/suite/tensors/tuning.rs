//! The tuner, on a backend whose clock the test sets.

use std::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use trilby::{
    Error, Result,
    backend::*,
    prelude::{Accelerator, NDRange},
};

use crate::harness::assert_error;

thread_local!(static CLOCK: Cell<u64> = const { Cell::new(0) });

struct Clocked(String);

impl Backend for Clocked {
    fn dispatch_kernel(&self, _: NDRange, _: KernelCall<'_>) -> Result<()> {
        Ok(())
    }

    fn time(&self, call: ComputeCall<'_>) -> Result<Duration> {
        let start = CLOCK.get();
        self.dispatch_compute(call).map(|()| Duration::from_millis(CLOCK.get() - start))
    }

    fn hardware(&self) -> Option<String> {
        Some(self.0.clone())
    }

    fn cores(&self) -> Option<usize> {
        Some(7)
    }
}

/// A GPU on which the tuner finds the variant at the position `favourite` quickest.
pub fn biased(gpu: trilby::Backend, favourite: usize, variants: usize) -> Accelerator {
    struct Biased {
        gpu: Box<dyn Backend>,
        favourite: usize,
        variants: usize,
        /// The tuner times each once, and then all in three turns.
        timed: AtomicUsize,
    }
    impl Backend for Biased {
        fn inner(&self) -> Option<&dyn Backend> {
            Some(&*self.gpu)
        }

        fn name(&self) -> String {
            self.gpu.name()
        }

        fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
            self.gpu.dispatch_kernel(range, call)
        }

        fn time(&self, call: ComputeCall<'_>) -> Result<Duration> {
            self.gpu.time(call)?;
            let turn = self.timed.fetch_add(1, Relaxed) % (4 * self.variants);
            Ok(Duration::from_secs(if turn == self.favourite { 1 } else { 2 }))
        }

        fn hardware(&self) -> Option<String> {
            Some(format!("biased to {}", self.favourite))
        }
    }
    Accelerator::builder().tuning(true).build_with(Biased {
        gpu: gpu.open().unwrap(),
        favourite,
        variants,
        timed: 0.into(),
    })
}

fn refusal() -> Error {
    #[trilby::kernel]
    fn idle() {}
    let interpreter = Accelerator::new(trilby::Backend::Interpreter).unwrap();
    interpreter.dispatch_kernel(NDRange::groups(1, 1 << 20), idle::with()).unwrap_err()
}

/// The choice among variants that take as long as they are far from `ideal`, and whether any was timed.
fn choose(accelerator: &Accelerator, size: usize, ideal: u64) -> (u64, bool) {
    let mut runs = 0;
    let best = accelerator.tune("test", &[size], &[0, 10, 20, 30], |&variant: &u64| {
        runs += 1;
        CLOCK.set(CLOCK.get() + 1 + variant.abs_diff(ideal));
        if variant == 0 { Err(refusal()) } else { Ok(()) }
    });
    (*best.unwrap(), runs > 4)
}

#[test]
fn the_quickest_variant_is_kept_for_the_device_and_the_class_of_shape() {
    // No earlier run has left anything in the disk cache for such a device.
    let device = format!("{:?}", std::time::SystemTime::now());
    let open = |name: &str| Accelerator::with_backend(Clocked(format!("{device} {name}")));
    let first = open("one");
    assert_eq!(first.cores(), 7);
    assert_eq!(choose(&first, 1000, 19), (20, true));
    assert_eq!(choose(&first, 1024, 30), (20, false));
    assert_eq!(choose(&first, 1025, 0), (10, true));
    assert_eq!(choose(&open("two"), 1000, 30), (30, true));
    let has_disk = trilby_runtime::DiskCache::from_env().is_some();
    assert_eq!(choose(&open("one"), 1000, 30), if has_disk { (20, false) } else { (30, true) });

    let fails = |error: Error| first.tune("failing", &[], &[1, 2], |_| Err(error.clone()));
    assert_error(fails(refusal()), &["cannot dispatch `idle`"]);
    assert_error(fails(Error::Backend("it broke".into())), &["it broke"]);
    assert_error(first.tune("empty", &[], &[0; 0], |_| Ok(())), &["no candidates"]);
}

#[test]
fn a_kept_choice_is_for_the_code_that_was_timed() {
    #[trilby::kernel]
    fn set<const TO: u32>(out: &mut [u32]) {
        out[0] = TO;
    }
    fn choose<const TO: u32>(device: &str, ideal: u64) -> u64 {
        let a = Accelerator::with_backend(Clocked(device.into()));
        let run = |&variant: &u64| {
            CLOCK.set(CLOCK.get() + 1 + variant.abs_diff(ideal));
            a.dispatch_kernel(NDRange::new(1), set::with::<TO>(&mut a.zeros(1)?))
        };
        *a.tune("set", &[], &[10, 20], run).unwrap()
    }
    let device = &format!("{:?}", std::time::SystemTime::now());
    let kept = if trilby_runtime::DiskCache::from_env().is_some() { 10 } else { 20 };
    assert_eq!(
        [choose::<1>(device, 10), choose::<1>(device, 20), choose::<2>(device, 20)],
        [10, kept, 20]
    );
}

#[test]
fn a_backend_for_debugging_times_nothing() {
    let interpreter = Accelerator::new(trilby::Backend::Interpreter).unwrap();
    assert_eq!((choose(&interpreter, 5, 20), interpreter.cores()), ((0, false), 1));
}
