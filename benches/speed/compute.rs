//! What compute functions gain from fusion and replay, on the GPU and for the chain on the CPU too.

use std::cell::{Cell, RefCell};

use cudarc::driver::{CudaSlice, LaunchConfig, PushKernelArg};
use rayon::prelude::*;
use trilby::prelude::*;

use crate::{
    Result,
    gpu::{self, Argument, Gpu, Part, Source},
    kernels::{poisson, sequences},
    table::TRILBY,
    timing::{self, Contender, Figure, Work},
};

const SEQUENCES: Source = Source::kernels("sequences", include_str!("twins/sequences.cu"));
const POISSON: Source =
    Source::library("poisson", include_str!("vendors/poisson.cu"), &["-lcublas"]);

pub const PART: Part = Part {
    name: "compute",
    heading: "Compute functions",
    sources: &[SEQUENCES, POISSON],
    rows: &[
        ("chain", chain),
        ("replay", replay),
        ("poisson-256", |gpu| conjugate_gradients(gpu, 256)),
        ("poisson-4096", |gpu| conjugate_gradients(gpu, 4096)),
    ],
};

fn random_numbers<T: Send + Default + Clone>(
    len: usize,
    next: fn(&mut fastrand::Rng) -> T,
) -> Vec<T> {
    let mut numbers = vec![T::default(); len];
    numbers.par_chunks_mut(1 << 16).enumerate().for_each(|(seed, part)| {
        let mut random = fastrand::Rng::with_seed(seed as u64).fork();
        part.fill_with(|| next(&mut random));
    });
    numbers
}

/// One run of a contender, on the accelerator that it is for.
pub type Run<'a> = (&'static str, &'a Accelerator, Box<dyn FnMut() -> trilby::Result<()> + 'a>);

/// Gives `measure` the chain fused, unfused, and unfused through buffers that need no clearing.
pub fn compare_chains(
    backend: Backend,
    len: usize,
    measure: impl FnOnce([Run<'_>; 3]) -> Result<Vec<Figure>>,
) -> Result<Vec<Figure>> {
    let [fused, plain] = [true, false].map(|is_on| {
        Accelerator::builder().backend(backend).background(false).fusion(is_on).build()
    });
    let (fused, plain, input) =
        (fused?, plain?, random_numbers(len, |random| 2.0 * random.f32() - 1.0));
    let (from, plain_from) = (fused.buffer(&input)?, plain.buffer(&input)?);
    let (mut ours, mut unfused, mut kept) =
        (fused.zeros(len)?, plain.zeros(len)?, plain.zeros(len)?);
    let mut between = [plain.zeros(len)?, plain.zeros(len)?, plain.zeros(len)?];
    fused.dispatch_compute(sequences::chain::with(&from, &mut ours))?;
    assert_eq!((fused.stats().launches, fused.stats().allocations), (1, 2));
    let figures = measure([
        (
            TRILBY,
            &fused,
            Box::new(|| fused.dispatch_compute(sequences::chain::with(&from, &mut ours))),
        ),
        (
            "unfused",
            &plain,
            Box::new(|| plain.dispatch_compute(sequences::chain::with(&plain_from, &mut unfused))),
        ),
        (
            "unfused, kept buffers",
            &plain,
            Box::new(|| {
                plain.dispatch_compute(sequences::chain_through::with(
                    &plain_from,
                    &mut between,
                    &mut kept,
                ))
            }),
        ),
    ])?;
    for output in [ours, unfused, kept] {
        assert!(output.read()?.par_iter().zip(&input).all(|(&y, &x)| y == sequences::chained(x)));
    }
    Ok(figures)
}

fn chain(gpu: &Gpu) -> Result {
    const N: usize = 1 << 28;
    let figures = compare_chains(Backend::Cuda(0), N, |runs| {
        timing::measure(&mut runs.map(|(name, accelerator, run)| gpu::ours(name, accelerator, run)))
    })?;
    gpu.report("chain of four kernels, 2²⁸", Work::bytes(8 * N), figures);
    Ok(())
}

/// A thousand dependent dispatches and one wait, on the host's clock.
fn replay(gpu: &Gpu) -> Result {
    const N: usize = 1024;
    const ROUNDS: usize = 500;
    let (stream, twin) = (&gpu.stream, gpu.twin(&SEQUENCES, "relax")?);
    let plain = Accelerator::builder().backend(Backend::Cuda(0)).replay(false).build()?;
    let config = LaunchConfig {
        grid_dim: (N as u32 / 256, 1, 1),
        block_dim: (256, 1, 1),
        shared_mem_bytes: 0,
    };
    let start = random_numbers(N, fastrand::Rng::f32);
    gpu.quieten();
    for (title, growth) in
        [("a dependent dispatch, of 1000", 0.0), ("the same, each with a new scalar", 1e-3)]
    {
        let pair =
            |a: &Accelerator| trilby::Result::Ok(RefCell::new([a.buffer(&start)?, a.zeros(N)?]));
        let (ours, unreplayed) = (pair(&gpu.accelerator)?, pair(&plain)?);
        let run = |accelerator: &Accelerator, buffers: &RefCell<[Buffer<f32>; 2]>| {
            let [a, b] = &mut *buffers.borrow_mut();
            accelerator.dispatch_compute(sequences::relaxation::with(ROUNDS, growth, a, b))?;
            Ok(accelerator.synchronize()?)
        };
        let (mut a, mut b) = (stream.clone_htod(&start)?, stream.alloc_zeros::<f32>(N)?);
        let launch = |source: f32, from: &CudaSlice<f32>, to: &mut CudaSlice<f32>| {
            let (mut launch, len) = (stream.launch_builder(&twin.1), N as i32);
            launch.arg(&len).arg(&source).arg(from).arg(to);
            // SAFETY: these are the twin's arguments, and both arrays have that many elements.
            unsafe { launch.launch(config) }.map(drop)
        };
        gpu.compare(
            title,
            Work::Time(1e6 / (2 * ROUNDS) as f64, "µs"),
            &mut [
                Contender::on_host(TRILBY, || run(&gpu.accelerator, &ours)),
                Contender::on_host("cudarc", || {
                    for round in 0..ROUNDS {
                        launch(growth * round as f32, &a, &mut b)?;
                        launch(-growth * round as f32, &b, &mut a)?;
                    }
                    Ok(stream.synchronize()?)
                }),
                Contender::on_host("without replay", || run(&plain, &unreplayed)),
            ],
        )?;
        let expected = stream.clone_dtoh(&a)?;
        assert!(ours.borrow()[0].read()? == expected && unreplayed.borrow()[0].read()? == expected);
    }
    Ok(())
}

/// A whole solve, on the host's clock, for a right-hand side whose solution is random.
fn conjugate_gradients(gpu: &Gpu, side: usize) -> Result {
    const TOLERANCE: f64 = 1e-6;
    let (len, solution) = (side * side, random_numbers(side * side, |random| random.f64() - 0.5));
    let b: Vec<f64> =
        (0..len).into_par_iter().map(|i| poisson::laplace_at(side, &solution, i)).collect();
    let is_solution = |x: &[f64]| {
        let errors =
            (0..len).into_par_iter().map(|i| (poisson::laplace_at(side, x, i) - b[i]).powi(2));
        errors.sum::<f64>() <= (1.001 * TOLERANCE).powi(2) * b.iter().map(|b| b * b).sum::<f64>()
    };
    let solver = |accelerator: Accelerator| {
        let (b, mut x) = (accelerator.buffer(&b)?, accelerator.zeros(len)?);
        trilby::Result::Ok(move |reads: bool| {
            let iterations =
                accelerator.dispatch_compute(poisson::solve::with(side, TOLERANCE, &b, &mut x))?;
            trilby::Result::Ok((iterations, x.slice(..if reads { len } else { 0 }).to_vec()?))
        })
    };
    let plain =
        Accelerator::builder().backend(Backend::Cuda(0)).fusion(false).replay(false).build()?;
    let (mut ours, mut plain) = (solver(gpu.accelerator.clone())?, solver(plain)?);
    let result @ (iterations, _) = &ours(true)?;
    assert!(is_solution(&result.1) && plain(true)? == *result);
    assert!(
        solver(Accelerator::new(Backend::Cpu)?)?(true)? == *result,
        "the CPU has the same bits"
    );

    let (function, count) = (gpu.function(&POISSON, "solve")?, Cell::new(0u64));
    let (their_b, their_x, work) =
        (gpu.array(&b)?, gpu.zeros::<f64>(len)?, gpu.zeros::<f64>(3 * len + 8)?);
    let theirs = |on_device: u32| {
        let (tolerance, count) = (TOLERANCE.to_bits(), count.as_ptr().expose_provenance());
        let arguments: [&dyn Argument; _] =
            [&on_device, &side, &tolerance, &their_b, &their_x, &work, &count];
        // SAFETY: these are the arguments that the source lists, with as much memory as it asks for.
        unsafe { function.call(&arguments) }
    };
    for on_device in [0, 1] {
        theirs(on_device)?;
        assert!(is_solution(&gpu.to_vec(&their_x)?));
    }
    println!("{iterations} iterations on the GPU and on the CPU, and {} on cuBLAS", count.get());
    gpu.quieten();
    gpu.compare(
        &format!("conjugate gradients, {side}²"),
        Work::MILLISECONDS,
        &mut [
            Contender::on_host(TRILBY, || Ok(ours(false).map(drop)?)),
            Contender::on_host("cuBLAS, host scalars", || theirs(0)),
            Contender::on_host("cuBLAS, device scalars", || theirs(1)),
            Contender::on_host("no fusion or replay", || Ok(plain(false).map(drop)?)),
        ],
    )
}
