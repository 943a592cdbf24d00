//! The CPU backend beside plain rayon loops.

use std::hint::black_box;

use rayon::prelude::*;
use trilby::prelude::*;

use crate::{
    Result, kernels, random,
    table::{TRILBY, Table},
    timing::{Contender, Work, measure},
};

pub fn run(accelerator: &Accelerator) -> Result {
    println!("CPU, {} threads", rayon::current_num_threads());
    let mut table = Table::default();
    triad(accelerator, &mut table)?;
    mandelbrot(accelerator, &mut table)?;
    dispatch(accelerator, &mut table)?;
    table.print();
    Ok(())
}

fn dispatch(accelerator: &Accelerator, table: &mut Table) -> Result {
    let (x, mut ours, mut theirs) =
        (accelerator.buffer(&random(64, 3))?, accelerator.zeros(64)?, [0.0; 64]);
    let figures = measure(&mut [
        Contender::on_host(TRILBY, || {
            let call = kernels::elementwise::saxpy::with(1.5, &x, &mut ours);
            Ok(accelerator.dispatch_kernel(NDRange::new(64), call)?)
        }),
        Contender::on_host("rayon", || {
            theirs.par_iter_mut().zip(x.read()?).for_each(|(y, x)| *y += 1.5 * x);
            Ok(())
        }),
    ])?;
    assert!(ours.read()? == theirs);
    table.add("dispatch of 64 work-items", Work::MICROSECONDS, figures);
    Ok(())
}

fn triad(accelerator: &Accelerator, table: &mut Table) -> Result {
    let (n, scale) = (1 << 26, black_box(1.5));
    let (b, c) = (accelerator.buffer(&random(n, 1))?, accelerator.buffer(&random(n, 2))?);
    let (mut ours, mut theirs) = (accelerator.zeros(n)?, vec![f32::NAN; n]);
    let figures = measure(&mut [
        Contender::on_host(TRILBY, || {
            let call = kernels::elementwise::triad::with(scale, &b, &c, &mut ours);
            Ok(accelerator.dispatch_kernel(NDRange::new(n), call)?)
        }),
        Contender::on_host("rayon", || {
            let all = theirs.par_iter_mut().zip(b.read()?).zip(c.read()?);
            all.for_each(|((a, b), c)| *a = b + scale * c);
            Ok(())
        }),
    ])?;
    assert!(ours.read()? == theirs);
    table.add("triad, 2^26 f32", Work::bytes(12 * n), figures);
    Ok(())
}

fn mandelbrot(accelerator: &Accelerator, table: &mut Table) -> Result {
    let (side, limit) = black_box((1024, 256));
    let (mut ours, mut theirs) = (accelerator.zeros(side * side)?, vec![u32::MAX; side * side]);
    let figures = measure(&mut [
        Contender::on_host(TRILBY, || {
            let call = kernels::grids::mandelbrot::with(side, limit, &mut ours);
            Ok(accelerator.dispatch_kernel(NDRange::new([side, side]), call)?)
        }),
        Contender::on_host("rayon", || {
            theirs.par_chunks_mut(side).enumerate().for_each(|(row, line)| {
                line.iter_mut().enumerate().for_each(|(column, rounds)| {
                    *rounds = kernels::grids::escape(column, row, side, limit)
                });
            });
            Ok(())
        }),
    ])?;
    assert!(ours.read()? == theirs);
    table.add(
        "Mandelbrot, 1024², 256 rounds",
        Work::Rate((side * side) as f64 / 1e6, "M/s"),
        figures,
    );
    Ok(())
}
