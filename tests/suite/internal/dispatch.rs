// The tests of the cases' `dispatch.rs` that need internals, or one built-in backend.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

#[test]
fn a_backend_of_your_own_sees_every_call() -> Result<()> {
    struct Halving(Box<dyn backend::Backend>, Arc<AtomicUsize>);
    impl backend::Backend for Halving {
        fn dispatch_kernel(&self, range: NDRange, call: backend::KernelCall<'_>) -> Result<()> {
            assert_eq!((call.name(), call.model().name()), ("count", "count"));
            self.0.dispatch_kernel(NDRange::new(range.global_size()[0] / 2), call)
        }

        fn dispatch_compute(&self, call: backend::ComputeCall<'_>) -> Result<()> {
            self.1.fetch_add(1, Ordering::Relaxed);
            call.run()
        }
    }
    let computations = Arc::new(AtomicUsize::new(0));
    let accelerator =
        Accelerator::with_backend(Halving(Backend::Cpu.open()?, computations.clone()));
    let visits = accelerator.compute(|cc| {
        let mut visits = cc.zeros(4)?;
        cc.dispatch_kernel(NDRange::new(4), count::with(&mut visits))?;
        visits.to_vec()
    })?;
    assert_eq!((visits, computations.load(Ordering::Relaxed)), (vec![1, 1, 0, 0], 1));
    Ok(())
}

#[test]
fn backends_have_names_and_a_missing_one_says_what_to_do() -> Result<()> {
    for name in [
        "interpreter",
        "cpu",
        "debug:native",
        "debug:interpret",
        "debug:compiled",
        "debug:ssa",
        "debug:ptrs",
    ] {
        assert_eq!(Accelerator::new(name.parse()?)?.name(), name);
    }
    assert_eq!(
        ("cuda".parse::<Backend>()?, "cuda:1".parse::<Backend>()?),
        (Backend::Cuda(0), Backend::Cuda(1))
    );
    assert_error("gpu".parse::<Backend>(), &["\"gpu\"", "debug:ssa"]);
    assert_error(Accelerator::new(Backend::Cuda(99)), &["choose", "`cpu`"]);
    Ok(())
}

#[test]
fn a_dispatch_runs_in_a_pool_of_any_size() -> Result<()> {
    #[kernel]
    fn count(kc: &KernelContext, out: &mut [u32]) {
        out[kc.global_id().x] += 1;
    }
    let cpu = Accelerator::new(Backend::Cpu)?;
    let mut out = cpu.zeros(100_000)?;
    for threads in [1, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for size in [100_000, 64] {
            pool.install(|| cpu.dispatch_kernel(NDRange::new(size), count::with(&mut out)))?;
        }
    }
    let out = out.to_vec()?;
    assert!(out[..64] == [4; 64] && out[64..].iter().all(|&times| times == 2));
    Ok(())
}
