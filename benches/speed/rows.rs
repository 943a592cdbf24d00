//! Each kernel beside its twin in CUDA C++, and beside the vendor's library where there is one.

use trilby::prelude::*;

use crate::{
    Result,
    agreement::{Agreement::Bits, REORDERED, ROUNDING, TOTALS},
    gpu::{Case, Gpu, Part, Source, pytorch},
    kernels::{GROUP, elementwise, grids, matmul, reductions, simulations},
    table::TWIN,
    timing::Work,
};

pub const ELEMENTWISE: Source =
    Source::kernels("elementwise", include_str!("twins/elementwise.cu"));
const GRIDS: Source = Source::kernels("grids", include_str!("twins/grids.cu"));
const MATMUL: Source = Source::kernels("matmul", include_str!("twins/matmul.cu"));
const REDUCTIONS: Source = Source::kernels("reductions", include_str!("twins/reductions.cu"));
const SIMULATIONS: Source = Source::kernels("simulations", include_str!("twins/simulations.cu"));
const CUB: Source = Source::library("CUB", include_str!("vendors/cub.cu"), &[]);
pub const CUBLAS: Source =
    Source::library("cuBLAS", include_str!("vendors/cublas.cu"), &["-lcublas"]);
const CUSPARSE: Source =
    Source::library("cuSPARSE", include_str!("vendors/cusparse.cu"), &["-lcusparse"]);

pub const PART: Part = Part {
    name: "kernels",
    heading: "GPU kernels",
    sources: &[ELEMENTWISE, GRIDS, MATMUL, REDUCTIONS, SIMULATIONS, CUB, CUBLAS, CUSPARSE],
    rows: &[
        ("copy", copy),
        ("saxpy", saxpy),
        ("triad", triad),
        ("black-scholes", black_scholes),
        ("transpose", transpose),
        ("stencil-2d", stencil_2d),
        ("stencil-3d", stencil_3d),
        ("mandelbrot", mandelbrot),
        ("n-body", n_body),
        ("nas-ep", nas_ep),
        ("matmul-naive", matmul_naive),
        ("matmul-tiled", matmul_tiled),
        ("matmul-registers", matmul_in_registers),
        ("dot", dot),
        ("sparse", sparse),
        ("softmax", softmax),
        ("histogram", histogram),
        ("scan", scan),
    ],
};

const N: usize = 1 << 28;
const SIDE: usize = N.isqrt();
/// The side of the matrices that are multiplied.
const ORDER: usize = 4096;

/// The ranges to try for a twin that takes four of `n` elements in each thread.
fn in_fours(n: usize) -> [NDRange; 3] {
    [128, 256, 512].map(|local| NDRange::new(n / 4).local(local))
}

/// The ranges to try for a twin with one thread for each point.
fn shapes(size: [usize; 3]) -> Vec<NDRange> {
    let all = [[256, 1, 1], [128, 2, 1], [64, 4, 1], [32, 8, 1], [16, 16, 1], [32, 4, 1]];
    let all = all.into_iter().chain([[64, 2, 2], [32, 4, 2]]);
    all.filter(|local| local[2] <= size[2]).map(|local| NDRange::new(size).local(local)).collect()
}

/// A case with `inputs` random arrays of `len` numbers, and as many zeros for its output.
fn floats(gpu: &Gpu, inputs: usize, len: usize) -> Result<Case<'_>> {
    let add = |case, _| Case::with(case, gpu.random_floats(len, -1.0..1.0));
    (0..inputs).try_fold(Case::new(gpu), add)?.with(gpu.zeros::<f32>(len))
}

fn copy(gpu: &Gpu) -> Result {
    // SAFETY: both arrays have that many bytes.
    let memcpy = |arrays: &[u64]| unsafe { gpu.copy(arrays[0], arrays[1], 4 * N) };
    floats(gpu, 1, N)?
        .twin((&ELEMENTWISE, "copy"), &in_fours(N), &[&(N / 4)], Bits)?
        .peer("cudaMemcpy", Bits, memcpy)
        .run("copy, 2²⁸ f32", Work::bytes(8 * N), |a, [from], to| {
            let call = elementwise::copy::with(from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(NDRange::new(N), call)
        })
}

fn saxpy(gpu: &Gpu) -> Result {
    // The copy moves as many bytes as the kernel does.
    let (from, to) = (gpu.random_words(N / 2 * 3, 0)?, gpu.zeros::<u32>(N / 2 * 3)?);
    // SAFETY: both arrays have that many bytes.
    let memcpy = || unsafe { gpu.copy(from.address, to.address, 6 * N) };
    Case::new(gpu)
        .with(gpu.random_floats(N, -1.0..1.0))?
        .with(gpu.random_floats(N, -1.0..1.0))?
        .twin((&ELEMENTWISE, "saxpy"), &in_fours(N), &[&(N / 4), &1.5f32], Bits)?
        .vendor((&CUBLAS, "saxpy"), &[&N, &1.5f32], ROUNDING)?
        .beside(gpu.peer("cudaMemcpy", memcpy))
        .run("saxpy, 2²⁸ f32", Work::bytes(12 * N), |a, [x], y| {
            let call = elementwise::saxpy::with(1.5, x.cast()?, y.cast_mut()?);
            a.dispatch_kernel(NDRange::new(N), call)
        })
}

fn triad(gpu: &Gpu) -> Result {
    floats(gpu, 2, N)?
        .twin((&ELEMENTWISE, "triad"), &in_fours(N), &[&(N / 4), &1.5f32], Bits)?
        .vendor((&CUBLAS, "triad"), &[&SIDE, &1.5f32], ROUNDING)?
        .run("triad, 2²⁸ f32", Work::bytes(12 * N), |a, [b, c], out| {
            let call = elementwise::triad::with(1.5, b.cast()?, c.cast()?, out.cast_mut()?);
            a.dispatch_kernel(NDRange::new(N), call)
        })
}

fn black_scholes(gpu: &Gpu) -> Result {
    let (n, rate, volatility) = (1 << 26, 0.02f32, 0.3f32);
    let twin = (&ELEMENTWISE, "black_scholes");
    Case::new(gpu)
        .with(gpu.random_floats(n, 5.0..30.0))?
        .with(gpu.random_floats(n, 1.0..100.0))?
        .with(gpu.random_floats(n, 0.25..10.0))?
        .with(gpu.zeros::<f32>(2 * n))?
        .twin(twin, &in_fours(n), &[&(n / 4), &rate, &volatility], ROUNDING)?
        .run("Black-Scholes, 2²⁶ options", Work::items(n), |a, [spot, strike, years], out| {
            let (calls, puts) = out.cast_mut()?.split_at_mut(n);
            let (spot, strike, years) = (spot.cast()?, strike.cast()?, years.cast()?);
            let call = elementwise::black_scholes::with(
                rate, volatility, spot, strike, years, calls, puts,
            );
            a.dispatch_kernel(NDRange::new(n), call)
        })
}

fn transpose(gpu: &Gpu) -> Result {
    let range = grids::transpose_range(SIDE, SIDE);
    floats(gpu, 1, N)?
        .twin((&GRIDS, "transpose"), &[range], &[&SIDE, &SIDE], Bits)?
        .vendor((&CUBLAS, "transpose"), &[&SIDE], Bits)?
        .run("transpose, 16384² f32", Work::bytes(8 * N), |a, [from], to| {
            let call = grids::transpose::with(SIDE, SIDE, from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(range, call)
        })
}

fn stencil_2d(gpu: &Gpu) -> Result {
    let case = floats(gpu, 1, N)?;
    let case = case.twin((&GRIDS, "stencil_2d"), &shapes([SIDE, SIDE, 1]), &[&SIDE], Bits)?;
    case.run("2-D stencil, 16384² f32", Work::bytes(8 * N), |a, [from], to| {
        let call = grids::stencil_2d::with(SIDE, from.cast()?, to.cast_mut()?);
        a.dispatch_kernel(NDRange::new([SIDE; 2]), call)
    })
}

fn stencil_3d(gpu: &Gpu) -> Result {
    let side = 512usize;
    let case = floats(gpu, 1, side.pow(3))?;
    let case = case.twin((&GRIDS, "stencil_3d"), &shapes([side; 3]), &[&side], Bits)?;
    case.run("3-D stencil, 512³ f32", Work::bytes(8 * side.pow(3)), |a, [from], to| {
        let call = grids::stencil_3d::with(side, from.cast()?, to.cast_mut()?);
        a.dispatch_kernel(NDRange::new([side; 3]), call)
    })
}

fn mandelbrot(gpu: &Gpu) -> Result {
    let (side, limit) = (8192, 256);
    floats(gpu, 0, side * side)?
        .twin((&GRIDS, "mandelbrot"), &shapes([side, side, 1]), &[&side, &limit], Bits)?
        .run("Mandelbrot, 8192², 256 rounds", Work::items(side * side), |a, [], out| {
            a.dispatch_kernel(NDRange::new([side; 2]), grids::mandelbrot::with(side, limit, out))
        })
}

fn n_body(gpu: &Gpu) -> Result {
    let n = 1 << 16;
    let range = NDRange::new(n).local(GROUP);
    let case = floats(gpu, 1, 4 * n)?.twin((&SIMULATIONS, "n_body"), &[range], &[&n], Bits)?;
    case.run("n-body, 65536² pairs", Work::items(n * n), |a, [bodies], out| {
        a.dispatch_kernel(range, simulations::n_body::with(bodies.cast()?, out.cast_mut()?))
    })
}

fn nas_ep(gpu: &Gpu) -> Result {
    let pairs = 256;
    let range = NDRange::new(N / pairs).local(GROUP);
    Case::new(gpu)
        .with(gpu.zeros::<f64>(simulations::RINGS + 2))?
        .twin((&SIMULATIONS, "nas_ep"), &[range], &[&pairs], TOTALS)?
        .run("NAS EP, class A", Work::items(N), |a, [], totals| {
            a.dispatch_kernel(range, simulations::nas_ep::with(pairs, totals.cast_mut()?))
        })
}

const PRODUCT: Work = Work::flops(2 * ORDER.pow(3));

fn product<'g>(gpu: &'g Gpu, twin: &str, ranges: &[NDRange]) -> Result<Case<'g>> {
    floats(gpu, 2, ORDER * ORDER)?.twin((&MATMUL, twin), ranges, &[&ORDER, &ORDER], Bits)?.vendor(
        (&CUBLAS, "matmul"),
        &[&ORDER],
        REORDERED,
    )
}

fn matmul_naive(gpu: &Gpu) -> Result {
    let case = product(gpu, "naive", &shapes([ORDER, ORDER, 1]))?;
    case.run("matmul, naive, 4096³ f32", PRODUCT, |accelerator, [a, b], c| {
        let call = matmul::naive::with(ORDER, ORDER, a.cast()?, b.cast()?, c.cast_mut()?);
        accelerator.dispatch_kernel(NDRange::new([ORDER; 2]), call)
    })
}

fn matmul_tiled(gpu: &Gpu) -> Result {
    let range = NDRange::new([ORDER; 2]).local([matmul::TILE; 2]);
    let case = product(gpu, "tiled", &[range])?;
    case.run("matmul, tiled, 4096³ f32", PRODUCT, |accelerator, [a, b], c| {
        let call = matmul::tiled::with(ORDER, ORDER, a.cast()?, b.cast()?, c.cast_mut()?);
        accelerator.dispatch_kernel(range, call)
    })
}

fn matmul_in_registers(gpu: &Gpu) -> Result {
    let range = matmul::block_range(ORDER, ORDER);
    let case = product(gpu, "in_registers", &[range])?;
    case.run("matmul, in registers, 4096³ f32", PRODUCT, |accelerator, [a, b], c| {
        let call = matmul::in_registers::with(ORDER, ORDER, a.cast()?, b.cast()?, c.cast_mut()?);
        accelerator.dispatch_kernel(range, call)
    })
}

fn dot(gpu: &Gpu) -> Result {
    let range = NDRange::groups(16384, GROUP);
    Case::new(gpu)
        .with(gpu.random_floats(N, 0.0..1.0))?
        .with(gpu.random_floats(N, 0.0..1.0))?
        .with(gpu.zeros::<f32>(1))?
        .twin((&REDUCTIONS, "dot"), &[range], &[&(N / 4)], REORDERED)?
        .vendor((&CUBLAS, "dot"), &[&N], REORDERED)?
        .run("dot, 2²⁸ f32", Work::bytes(8 * N), |accelerator, [a, b], total| {
            let call = reductions::dot::with(a.cast()?, b.cast()?, total.cast_mut()?);
            accelerator.dispatch_kernel(range, call)
        })
}

fn sparse(gpu: &Gpu) -> Result {
    let (rows, mut random, mut starts) = (1 << 20, fastrand::Rng::with_seed(1), vec![0]);
    (0..rows).for_each(|row| starts.push(starts[row] + random.u32(0..=128)));
    let (entries, range) = (starts[rows] as usize, NDRange::new(32 * rows).local(GROUP));
    let (title, work) = ("sparse product, 2²⁰ rows of about 64", 8 * entries + 12 * rows);
    Case::new(gpu)
        .with(gpu.array(&starts))?
        .with(gpu.random_words(entries, rows as u32))?
        .with(gpu.random_floats(entries, -1.0..1.0))?
        .with(gpu.random_floats(rows, -1.0..1.0))?
        .with(gpu.zeros::<f32>(rows))?
        .twin((&REDUCTIONS, "sparse"), &[range], &[], Bits)?
        .vendor((&CUSPARSE, "sparse"), &[&rows, &entries], ROUNDING)?
        .run(title, Work::bytes(work), |a, [starts, columns, values, x], y| {
            let (values, x, y) = (values.cast()?, x.cast()?, y.cast_mut()?);
            a.dispatch_kernel(range, reductions::sparse::with(starts, columns, values, x, y))
        })
}

fn softmax(gpu: &Gpu) -> Result {
    const QUADS: usize = 4;
    let columns = 4 * GROUP * QUADS;
    let range = NDRange::groups(N / columns, GROUP);
    Case::new(gpu)
        .with(gpu.random_floats(N, -4.0..4.0))?
        .with(gpu.zeros::<f32>(N))?
        .twin((&REDUCTIONS, "softmax"), &[range], &[], ROUNDING)?
        .beside(pytorch("PyTorch", "softmax", &[N / columns, columns])?)
        .run("softmax, 65536 rows of 4096 f32", Work::bytes(8 * N), |a, [from], to| {
            let call = reductions::softmax::with::<QUADS>(from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(range, call)
        })
}

fn histogram(gpu: &Gpu) -> Result {
    let range = NDRange::groups(4096, GROUP);
    Case::new(gpu)
        .with(gpu.random_words(N, reductions::BINS as u32))?
        .with(gpu.zeros::<u32>(reductions::BINS))?
        .twin((&REDUCTIONS, "histogram"), &[range], &[&(N / 4)], Bits)?
        .vendor((&CUB, "histogram"), &[&N, &reductions::BINS], Bits)?
        .run("histogram, 2²⁸ u32, 256 bins", Work::bytes(4 * N), |a, [values], bins| {
            a.dispatch_kernel(range, reductions::histogram::with(values.cast()?, bins))
        })
}

fn scan(gpu: &Gpu) -> Result {
    let (tiles, segments) = (N / 4 / GROUP / 8192, 8192);
    let (range, totals) = (NDRange::groups(segments, GROUP), gpu.zeros::<u32>(segments)?);
    let sum = gpu.twin(&REDUCTIONS, "sum_segments")?;
    let scan = gpu.twin(&REDUCTIONS, "scan_segments")?;
    // SAFETY: these are the kernels' arguments, and the segments fill both arrays.
    let twin = |arrays: &[u64]| unsafe {
        sum.launch(range, &[&tiles, &arrays[0], &totals])?;
        scan.launch(range, &[&tiles, &arrays[0], &totals, &arrays[1]])
    };
    Case::new(gpu)
        .with(gpu.random_words(N, 16))?
        .with(gpu.zeros::<u32>(N))?
        .peer(TWIN, Bits, twin)
        .vendor((&CUB, "scan"), &[&N], Bits)?
        .run("scan in two passes, 2²⁸ u32", Work::bytes(8 * N), |a, [from], to| {
            reductions::scan(a, tiles, from.cast()?, to.cast_mut()?)
        })
}
