//! Recorded dispatches run in time for whoever needs them, and lose no error.

use std::{io::Read, sync::RwLock, thread};

use rayon::prelude::*;

use super::*;
use crate::harness::{NATIVE, fault};

#[test]
fn nothing_runs_until_it_is_needed() {
    harness::on(harness::backends(), |a| {
        let (from, mut to) = (a.buffer(&ramp(4))?, a.zeros(8)?);
        a.compute(|cc| {
            cc.dispatch_kernel(NDRange::new(4), affine::with(2, 1, &from, to.slice_mut(..4)))?;
            to.set(5, 9)?;
            assert_eq!((from.get(3)?, to.get(4)?, a.stats().launches), (3, 0, 0));
            assert_eq!((to.get(3)?, a.stats().launches), (7, 1));
            cc.dispatch_kernel(NDRange::new(8), bump::with(1, &mut to))?;
            a.synchronize().map(|()| assert_eq!(a.stats().launches, 2))?;
            a.time(|| cc.dispatch_kernel(NDRange::new(8), bump::with(1, &mut to)))?;
            assert_eq!(a.stats().launches, 3);
            Ok(())
        })
    });
}

#[test]
fn whatever_changes_an_input_comes_after_its_readers() {
    type Change = fn(&Accelerator, &mut Buffer<u32>) -> Result<()>;
    let changes: [Change; 7] = [
        |_, data| data.fill(9),
        |_, data| data.set(0, 9),
        |_, data| data.write().map(|all| all[0] = 9),
        |_, data| data.copy_from(&[9]),
        |a, data| data.copy_from(&a.buffer(&[9])?),
        |a, data| a.queue()?.dispatch_kernel(NDRange::new(1), bump::with(8, data)),
        |a, data| a.compute(|cc| cc.dispatch_kernel(NDRange::new(1), bump::with(8, data))),
    ];
    harness::on(harness::backends(), |a| {
        for change in changes {
            let (mut from, mut to) = (a.buffer(&[1])?, a.zeros(1)?);
            a.compute(|cc| {
                cc.dispatch_kernel(NDRange::new(1), affine::with(2, 0, &from, &mut to))?;
                change(a, &mut from)
            })?;
            assert_eq!((from.get(0)?, to.get(0)?), (9, 2));
        }
        Ok(())
    });
}

#[test]
fn other_threads_find_the_results() {
    harness::on(harness::compiled(), |a| {
        let (from, shared) = (a.buffer(&ramp(1 << 16))?, RwLock::new(a.zeros(1 << 16)?));
        let range = NDRange::new(from.len());
        // Each job has its own record, and all of them read one buffer.
        (0..8).into_par_iter().try_for_each(|job| {
            a.compute(|cc| {
                let mut own = cc.zeros(from.len())?;
                cc.dispatch_kernel(range, affine::with(job, 1, &from, &mut own))?;
                (0..64)
                    .into_par_iter()
                    .try_for_each(|i| own.get(i as usize).map(|it| assert_eq!(it, i * job + 1)))
            })
        })?;
        thread::scope(|scope| {
            let add = || {
                a.compute(|cc| {
                    (0..50).try_for_each(|_| {
                        cc.dispatch_kernel(
                            NDRange::new(9),
                            bump::with(1, &mut shared.write().unwrap()),
                        )
                    })
                })
            };
            [(); 4]
                .map(|()| scope.spawn(add))
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!(shared.read().unwrap().get(8)?, 200);
        Ok(())
    });
}

#[test]
fn the_graph_is_bounded_in_dispatches_and_in_memory() {
    harness::on([Backend::Interpreter, Backend::Cpu], |a| {
        let (mut x, mut y) = (a.zeros(2)?, a.zeros(2)?);
        a.compute(|cc| {
            cc.dispatch_compute(diffuse::with(500, &mut x, &mut y))?;
            assert!((1000 - 128..1000).contains(&a.stats().launches));
            Ok(())
        })?;
        let mut out = a.zeros(1)?;
        a.compute(|cc| {
            for _ in 0..3 {
                let mut large = cc.zeros(50 << 20)?;
                large.set(0, 4)?;
                cc.dispatch_kernel(NDRange::new(1), affine::with(1, 0, &large, &mut out))?;
            }
            assert!(a.stats().launches > 1000);
            Ok(())
        })
    });
}

#[test]
fn the_graph_prints_as_dot() -> Result<()> {
    let a = Accelerator::new(Backend::Cpu)?;
    let [mut x, mut y, mut z] = [(); 3].map(|()| a.zeros(4).unwrap());
    let dot = a.compute(|cc| {
        cc.dispatch_kernel(NDRange::new(4), bump::with(1, &mut x))?;
        cc.dispatch_kernel(NDRange::new(4), affine::with(1, 0, &x, &mut y))?;
        cc.dispatch_kernel(NDRange::new(3), bump::with(1, &mut z))?;
        cc.dispatch_kernel(NDRange::new(2), gather::with(&z, &y, &mut x))?;
        cc.dispatch_kernel(NDRange::new([1, 1]), affine::with(1, 0, &x, &mut y))?;
        Ok(cc.to_dot())
    })?;
    expect_test::expect![[r#"
        digraph {
            0 [ label = "bump + affine [4]" ]
            1 [ label = "bump [3]" ]
            2 [ label = "gather [2]" ]
            3 [ label = "affine [1]" ]
            1 -> 2 [ label = "indices" ]
            0 -> 2 [ label = "to" ]
            2 -> 3 [ label = "to" ]
        }
    "#]]
    .assert_eq(&dot);
    Ok(())
}

#[test]
fn a_fault_comes_once_and_poisons_only_what_follows_from_it() {
    harness::on(harness::backends(), |a| {
        let (indices, table) = (a.buffer(&[0, 7])?, a.buffer(&[5])?);
        let [mut bad, mut worse, mut fine] = [(); 3].map(|()| a.zeros(2).unwrap());
        let range = NDRange::new(2);
        let outcome = a.compute(|cc| {
            cc.dispatch_kernel(range, gather::with(&indices, &table, &mut bad))?;
            cc.dispatch_kernel(range, bump::with(3, &mut fine))?;
            cc.dispatch_kernel(range, affine::with(1, 0, &bad, &mut worse))
        });
        let found = fault(a, outcome);
        assert_eq!((found.kernel(), found.line()), ("gather", GATHER_LINE));
        assert_eq!(
            [fault(a, bad.get(0).map(drop)), fault(a, worse.get(0).map(drop))],
            [found.clone(), found]
        );
        assert_eq!(fine.to_vec()?, [3, 3]);
        Ok(())
    });
}

#[test]
fn a_refusal_comes_from_the_dispatch_and_loses_nothing() {
    #[kernel]
    fn meet(kc: &KernelContext, data: &mut [u32]) {
        kc.barrier();
        data[0] = 0;
    }
    harness::on([NATIVE], |a| {
        let mut data = a.buffer(&[1])?;
        a.compute(|cc| {
            assert_error(
                cc.dispatch_kernel(NDRange::new(1), meet::with(&mut data)),
                &["needs a local size"],
            );
            assert_error(
                cc.dispatch_kernel(NDRange::groups(1, 1), meet::with(&mut data)),
                &["`Native` mode"],
            );
            cc.dispatch_kernel(NDRange::new(1), bump::with(1, &mut data))
        })?;
        assert_eq!(data.get(0)?, 2);
        Ok(())
    });
}

#[test]
fn a_launch_that_fails_later_leaves_no_stale_result() -> Result<()> {
    struct Failing(Box<dyn backend::Backend>);
    impl backend::Backend for Failing {
        fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
            if call.name() == "bump" {
                Err(Error::Backend("no bumps".into()))
            } else {
                self.0.dispatch_kernel(range, call)
            }
        }
    }
    let a = Accelerator::with_backend(Failing(Backend::Interpreter.open()?));
    let (mut x, mut y) = (a.zeros(1)?, a.zeros(1)?);
    let outcome = a.compute(|cc| {
        cc.dispatch_kernel(NDRange::new(1), bump::with(1, &mut x))?;
        cc.dispatch_kernel(NDRange::new(1), affine::with(1, 1, &x, &mut y))
    });
    [outcome, x.get(0).map(drop), y.get(0).map(drop)]
        .into_iter()
        .for_each(|it| assert_error(it, &["no bumps"]));
    Ok(())
}

#[test]
fn printing_keeps_its_order() -> Result<()> {
    #[kernel]
    fn show(kc: &KernelContext, data: &[u32]) {
        print!("{} ", data[kc.global_id().x]);
    }
    for backend in harness::compiled().into_iter().chain([Backend::Interpreter]) {
        let (mut file, mut text) = (tempfile::NamedTempFile::new().unwrap(), String::new());
        let a = Accelerator::builder().backend(backend).writer(file.reopen().unwrap()).build()?;
        let (range, mut data) = (NDRange::new(2), a.buffer(&[1, 2])?);
        a.compute(|cc| {
            for _ in 0..2 {
                cc.dispatch_kernel(range, bump::with(10, &mut data))?;
                cc.dispatch_kernel(range, show::with(&data))?;
                cc.dispatch_kernel(range, show::with(&data))?;
                file.read_to_string(&mut text).unwrap();
                text += "host ";
            }
            Ok(())
        })?;
        assert_eq!(text, "11 12 11 12 host 21 22 21 22 host ");
    }
    Ok(())
}
