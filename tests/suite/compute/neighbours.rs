//! What goes wrong with one dispatch, or beside it, does no more harm for fusion.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::Mutex,
};

use tracing::{Subscriber, span};
use tracing_subscriber::{Layer, layer::Context, prelude::*};
use trilby::FaultKind;

use super::*;
use crate::harness::fault;

#[test]
fn a_buffer_that_is_dropped_during_planning_does_not_cost_later_calls_theirs() {
    /// Drops its buffer between the making of a plan's key and of the plan.
    struct Dropper(std::sync::Arc<Mutex<Option<Buffer<u32>>>>);
    impl<S: Subscriber> Layer<S> for Dropper {
        fn on_new_span(&self, span: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
            if span.metadata().name() == "plan" {
                self.0.lock().unwrap().take();
            }
        }
    }
    if !crate::child::is_child() {
        let name = "compute::neighbours::a_buffer_that_is_dropped_during_planning_does_not_cost_later_calls_theirs";
        return drop(crate::child::rerun(name, &[]));
    }
    where_fused(|a| {
        let (range, from, mut to) = (NDRange::new(4), a.buffer(&ramp(4))?, a.zeros(4)?);
        let held = std::sync::Arc::new(Mutex::new(None));
        let mut run = || {
            a.compute(|cc| {
                let mut middle = cc.zeros(4)?;
                cc.dispatch_kernel(range, affine::with(2, 1, &from, &mut middle))?;
                cc.dispatch_kernel(range, affine::with(2, 0, &middle, &mut to))?;
                *held.lock().unwrap() = Some(middle);
                Ok(())
            })
        };
        let dropper = tracing_subscriber::registry().with(Dropper(held.clone()));
        tracing::subscriber::with_default(dropper, &mut run)?;
        assert!(held.lock().unwrap().is_none());
        run()?;
        assert_eq!(held.lock().unwrap().take().unwrap().to_vec()?, [1, 3, 5, 7]);
        Ok(())
    });
}

/// Goes wrong in the way that `HOW` picks, if that is not 0 and `data` holds zeros.
#[kernel]
fn misbehave<const HOW: u32>(kc: &KernelContext, data: &mut [u32]) {
    let (i, local) = (kc.global_id().x, kc.local_id().x);
    if HOW == 0 {
        for _ in 0..kc.group_id().x + 2 {
            if local < 5 {
                data[i] += 1;
            }
            kc.barrier();
        }
        data[i] = kc.ballot(local == 1);
    } else if HOW == 1 {
        if local != 0 {
            kc.barrier();
        }
    } else if HOW == 2 {
        if local == 3 {
            return;
        }
        kc.barrier();
    } else if HOW == 3 {
        for _ in 0..local % 2 + 1 {
            kc.barrier();
        }
    } else if HOW == 4 {
        let mut rounds = 0;
        while rounds * rounds < local {
            rounds += 1;
        }
        if rounds > 2 {
            kc.barrier();
        }
    } else if HOW == 5 {
        if data[i] as usize + local < 7 {
            data[i] = kc.ballot(true);
        }
    } else if HOW == 6 {
        data[i] = 7 / data[i];
    } else if HOW == 7 {
        assert!(data[i] > 0, "{i} is zero");
    } else if HOW == 8 {
        data[i] = [1, 2][data[i] as usize + 2];
    }
    data[i] += 1;
}

#[test]
fn no_kind_of_fault_poisons_a_neighbour_that_does_not_depend_on_it() {
    use FaultKind::*;
    fn run<const HOW: u32>(a: &Accelerator) -> Result<u64> {
        let range = NDRange::groups(2, 32);
        let (mut before, mut data, mut after) = (a.zeros(64)?, a.zeros(64)?, a.zeros(64)?);
        let count = launches(a, |cc| {
            cc.dispatch_kernel(range, bump::with(1, &mut before))?;
            cc.dispatch_kernel(range, misbehave::with::<HOW>(&mut data))?;
            cc.dispatch_kernel(range, bump::with(2, &mut after))
        });
        assert_eq!((before.to_vec()?, after.to_vec()?), (vec![1; 64], vec![2; 64]), "{HOW}");
        count
    }
    let test = |a: &Accelerator| {
        assert_eq!(run::<0>(a)?, 1);
        let kind = |outcome: Result<u64>| fault(a, outcome.map(drop)).kind();
        assert_eq!(
            [run::<1>(a), run::<2>(a), run::<3>(a), run::<4>(a)].map(kind),
            [DivergentBarrier; 4]
        );
        let others = [run::<5>(a), run::<6>(a), run::<7>(a), run::<8>(a)];
        assert_eq!(others.map(kind), [DivergentWarp, Division, Panic, OutOfBounds]);
        Ok(())
    };
    // A GPU promises nothing of a divergent barrier.
    attempt(&fusing_interpreter(), "fused kernels, interpreted", test);
    harness::on([Backend::Cpu], test);
}

/// The interpreter, but for the kernels of whose names `fails` makes an error.
fn failing(fails: fn(&str) -> Result<()>) -> Accelerator {
    struct Failing(Box<dyn backend::Backend>, fn(&str) -> Result<()>);
    impl backend::Backend for Failing {
        fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
            self.1(call.name()).and_then(|()| self.0.dispatch_kernel(range, call))
        }

        fn prepare(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
            self.1(call.name())
        }

        fn target(&self) -> Option<&backend::Target> {
            Some(&crate::harness::CPU)
        }
    }
    quiet().build_with(Failing(Backend::Interpreter.open().unwrap(), fails))
}

#[test]
fn members_run_alone_if_their_fused_kernel_cannot_be_compiled() -> Result<()> {
    let a = failing(|name| match name {
        "bump" => Ok(()),
        _ => Err(Error::Backend("the assembler gave up".into())),
    });
    let mut data = a.zeros(2)?;
    let count = launches(&a, |cc| {
        (1..3).try_for_each(|amount| {
            cc.dispatch_kernel(NDRange::new(2), bump::with(amount, &mut data))
        })
    })?;
    assert_eq!((count, data.to_vec()?), (2, vec![3, 3]));
    Ok(())
}

#[test]
fn a_backend_that_panics_leaves_errors_in_what_it_did_not_compute() -> Result<()> {
    let a =
        failing(|name| if name == "bump" { Ok(()) } else { panic::resume_unwind(Box::new(())) });
    let (mut first, mut second, mut third) = (a.zeros(1)?, a.zeros(2)?, a.zeros(3)?);
    let from = a.buffer(&ramp(2))?;
    let run = AssertUnwindSafe(|| {
        a.compute(|cc| {
            cc.dispatch_kernel(NDRange::new(1), bump::with(1, &mut first))?;
            cc.dispatch_kernel(NDRange::new(2), affine::with(1, 1, &from, &mut second))?;
            cc.dispatch_kernel(NDRange::new(3), bump::with(1, &mut third))
        })
    });
    assert!(panic::catch_unwind(run).is_err());
    assert_eq!(first.get(0)?, 1);
    [second, third].iter().for_each(|lost| assert_error(lost.get(0), &["panicked"]));
    Ok(())
}
