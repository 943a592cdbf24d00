//! What the backend adds to a kernel's own speed: its use of the cores, dispatching, fusing
//! and compiling.

use std::cell::RefCell;

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use trilby::prelude::*;

use super::{
    Cpu, ISPC, RAYON,
    ispc::{self, Function, Units},
    rows::millions,
};
use crate::{
    Result,
    agreement::ROUNDING,
    compute, first,
    kernels::{GROUP, elementwise, simulations},
    table::TRILBY,
    timing::{Contender, Work, fastest, measure, measure_on_cpu, repeat},
};

/// n-body's speed on all threads over its speed on one. It has more bodies than in its own row, so
/// that each of 16 threads gets eight groups.
pub fn scaling(cpu: &Cpu) -> Result {
    let (n, threads, accelerator) = (1 << 15, rayon::current_num_threads(), &cpu.accelerator);
    let [all, one] = [threads, 1].map(|count| ThreadPoolBuilder::new().num_threads(count).build());
    let (all, one) = (all?, one?);
    let bodies = cpu.random_floats(4 * n, -1.0..1.0)?;
    let (ours, theirs) = (RefCell::new(cpu.zeros(4 * n)?), RefCell::new(cpu.zeros(4 * n)?));
    let trilby = |pool: &ThreadPool| {
        let (out, range) = (&mut *ours.borrow_mut(), NDRange::new(n).local(GROUP));
        Ok(pool.install(|| {
            let call = simulations::n_body::with(bodies.cast()?, out.cast_mut()?);
            accelerator.dispatch_kernel(range, call)
        })?)
    };
    let ispc = |pool: &ThreadPool, function: &Function| {
        let mut out = theirs.borrow_mut();
        let (bodies, out) = (bodies.read()?, out.write()?);
        // SAFETY: these are the twin's arguments, and both arrays have four numbers for each body.
        pool.install(|| unsafe { function.run(Units::Lanes(n), &[n as u32], &[bodies], out) });
        Ok(())
    };

    trilby(&all)?;
    let functions = ispc::functions((&ispc::FUSED, "n_body"))?;
    let best = fastest(functions, |function| repeat(1, || ispc(&all, function)))?;
    let mut contenders = vec![
        Contender::on_host(TRILBY, || trilby(&all)),
        Contender::on_host("Trilby, one thread", || trilby(&one)),
    ];
    if let Some(function) = &best {
        contenders.push(Contender::on_host(ISPC, || ispc(&all, function)));
        contenders.push(Contender::on_host("ISPC, one thread", || ispc(&one, function)));
    }
    let figures = measure_on_cpu(&mut contenders)?;
    if let Some(function) = &best {
        ROUNDING.check(ours.borrow().read()?, theirs.borrow().read()?)?;
        println!("  {ISPC}: {}", function.target);
    }
    // Each pair is the same code on all threads and on one.
    for (&[all, one], code) in figures.as_chunks().0.iter().zip(["", " in ISPC"]) {
        let title = format!("n-body{code}, 32768² pairs, on {threads} threads");
        cpu.report(&title, millions(n * n), vec![all, one]);
    }
    Ok(())
}

pub fn dispatch(cpu: &Cpu) -> Result {
    let (accelerator, x) = (&cpu.accelerator, cpu.random_floats(64, -1.0..1.0)?);
    let (x, mut ours, mut theirs) = (x.cast::<f32>()?, accelerator.zeros(64)?, [0.0; 64]);
    // Both run equally often, so their sums must agree.
    let figures = measure(&mut [
        Contender::on_host(TRILBY, || {
            let call = elementwise::saxpy::with(1.5, x, &mut ours);
            Ok(accelerator.dispatch_kernel(NDRange::new(64), call)?)
        }),
        Contender::on_host(RAYON, || {
            theirs.par_iter_mut().zip(x.read()?).for_each(|(y, x)| *y += 1.5 * x);
            Ok(())
        }),
    ])?;
    assert!(ours.read()? == theirs);
    cpu.report("dispatch of 64 work-items", Work::MICROSECONDS, figures);
    Ok(())
}

pub fn chain(cpu: &Cpu) -> Result {
    const N: usize = 1 << 26;
    let figures = compute::compare_chains(Backend::Cpu, N, |runs| {
        let mut contenders =
            runs.map(|(name, _, mut run)| Contender::on_host(name, move || Ok(run()?)));
        contenders.iter_mut().try_for_each(|contender| contender.time(1).map(drop))?;
        measure_on_cpu(&mut contenders)
    })?;
    cpu.report("chain of four kernels, 2²⁶", Work::bytes(8 * N), figures);
    Ok(())
}

pub fn first_dispatch(cpu: &Cpu) -> Result {
    for (when, figure) in ["first in a process", "later ones"].into_iter().zip(first::on_cpu()?) {
        let title = format!("new kernel, {when}");
        cpu.report(&title, Work::MILLISECONDS, vec![figure]);
    }
    Ok(())
}
