//! The CPU backend beside plain rayon loops.

use std::hint::black_box;

use rayon::prelude::*;
use trilby::prelude::*;

use crate::{Result, kernels, random, timing::compare};

pub fn run(accelerator: &Accelerator) -> Result {
    println!("CPU, {} threads", rayon::current_num_threads());
    triad(accelerator)?;
    mandelbrot(accelerator)
}

fn triad(accelerator: &Accelerator) -> Result {
    let (n, scale) = (1 << 26, black_box(1.5));
    let (b, c) = (accelerator.buffer(&random(n, 1))?, accelerator.buffer(&random(n, 2))?);
    let (mut ours, mut theirs) = (accelerator.zeros(n)?, vec![f32::NAN; n]);
    compare(
        "triad, 2^26 f32",
        (12.0 * n as f64 / 1e9, "GB/s"),
        1,
        &mut [
            ("Trilby", &mut |_| {
                Ok(accelerator.dispatch_kernel(
                    NDRange::new(n),
                    kernels::triad::with(scale, &b, &c, &mut ours),
                )?)
            }),
            ("rayon", &mut |_| {
                theirs
                    .par_iter_mut()
                    .zip(b.read()?)
                    .zip(c.read()?)
                    .for_each(|((a, b), c)| *a = b + scale * c);
                Ok(())
            }),
        ],
    )?;
    assert!(ours.read()? == theirs);
    Ok(())
}

fn mandelbrot(accelerator: &Accelerator) -> Result {
    let (side, limit) = black_box((1024, 256));
    let (mut ours, mut theirs) = (accelerator.zeros(side * side)?, vec![u32::MAX; side * side]);
    let range = NDRange::new([side, side]);
    compare(
        "Mandelbrot, 1024², 256 rounds",
        ((side * side) as f64 / 1e6, "Mpixel/s"),
        1,
        &mut [
            ("Trilby", &mut |_| {
                Ok(accelerator
                    .dispatch_kernel(range, kernels::mandelbrot::with(side, limit, &mut ours))?)
            }),
            ("rayon", &mut |_| {
                theirs.par_chunks_mut(side).enumerate().for_each(|(row, line)| {
                    line.iter_mut().enumerate().for_each(|(column, rounds)| {
                        *rounds = kernels::escape(column, row, side, limit)
                    });
                });
                Ok(())
            }),
        ],
    )?;
    assert!(ours.read()? == theirs);
    Ok(())
}
