//! Each kernel beside its twin in CUDA C++, and beside the vendor's library where there is one.
//!
//! If `RAGGED`, a row has the nearest sizes below its own that the kernel and the twin can take, none
//! of which is a power of two, and no vendor's library.

use trilby::prelude::*;

use crate::{
    Result,
    agreement::{Agreement::Bits, REORDERED, ROUNDING, TOTALS},
    gpu::{Case, Gpu, Part, Row, Source, pytorch},
    kernels::{GROUP, elementwise, grids, matmul, reductions, simulations},
    table::{TWIN, power},
    timing::Work,
};

/// The twins of a file twice: with `RAGGED` false, and true.
macro_rules! both {
    ($name:literal) => {
        [both!($name, "false"), both!($name, "true")]
    };
    ($name:literal, $ragged:literal) => {
        Source::kernels(
            concat!($name, "-ragged-", $ragged),
            concat!(
                concat!("constexpr bool RAGGED = ", $ragged, ";\n"),
                include_str!(concat!("twins/", $name, ".cu"))
            ),
        )
    };
}

pub const ELEMENTWISE: Source =
    Source::kernels("elementwise", include_str!("twins/elementwise.cu"));
const GRIDS: [Source; 2] = both!("grids");
const MATMUL: [Source; 2] = both!("matmul");
const REDUCTIONS: [Source; 2] = both!("reductions");
const SIMULATIONS: Source = Source::kernels("simulations", include_str!("twins/simulations.cu"));
const CUB: Source = Source::library("CUB", include_str!("vendors/cub.cu"), &[]);
pub const CUBLAS: Source =
    Source::library("cuBLAS", include_str!("vendors/cublas.cu"), &["-lcublas"]);
const CUSPARSE: Source =
    Source::library("cuSPARSE", include_str!("vendors/cusparse.cu"), &["-lcusparse"]);

pub const PART: Part = Part {
    name: "kernels",
    heading: "GPU kernels",
    sources: &[ELEMENTWISE, GRIDS[0], MATMUL[0], REDUCTIONS[0], SIMULATIONS, CUB, CUBLAS, CUSPARSE],
    rows: &rows::<false>(),
};

pub const RAGGED_PART: Part = Part {
    name: "gpu-ragged",
    heading: "GPU kernels at ragged sizes",
    sources: &[ELEMENTWISE, GRIDS[1], MATMUL[1], REDUCTIONS[1], SIMULATIONS],
    rows: &rows::<true>(),
};

const fn rows<const RAGGED: bool>() -> [Row; 18] {
    [
        ("copy", copy::<RAGGED>),
        ("saxpy", saxpy::<RAGGED>),
        ("triad", triad::<RAGGED>),
        ("black-scholes", black_scholes::<RAGGED>),
        ("transpose", transpose::<RAGGED>),
        ("stencil-2d", stencil_2d::<RAGGED>),
        ("stencil-3d", stencil_3d::<RAGGED>),
        ("mandelbrot", mandelbrot::<RAGGED>),
        ("n-body", n_body::<RAGGED>),
        ("nas-ep", nas_ep::<RAGGED>),
        ("matmul-naive", matmul_naive::<RAGGED>),
        ("matmul-tiled", matmul_tiled::<RAGGED>),
        ("matmul-registers", matmul_in_registers::<RAGGED>),
        ("dot", dot::<RAGGED>),
        ("sparse", sparse::<RAGGED>),
        ("softmax", softmax::<RAGGED>),
        ("histogram", histogram::<RAGGED>),
        ("scan", scan::<RAGGED>),
    ]
}

const N: usize = 1 << 28;
const SIDE: usize = N.isqrt();
/// The side of the matrices that are multiplied.
const ORDER: usize = 4096;
/// The quads of each work-item of the softmax.
const QUADS: usize = 4;

/// `whole`, or if `RAGGED` the next lower multiple of `unit`.
const fn size<const RAGGED: bool>(whole: usize, unit: usize) -> usize {
    if RAGGED { whole - unit } else { whole }
}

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
fn floats<const RAGGED: bool>(gpu: &Gpu, inputs: usize, len: usize) -> Result<Case<'_>> {
    let add = |case, _| Case::with(case, gpu.random_floats(len, -1.0..1.0));
    (0..inputs).try_fold(Case::new(gpu, !RAGGED), add)?.with(gpu.zeros::<f32>(len))
}

fn copy<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let n = size::<RAGGED>(N, 4);
    let title = format!("copy, {} f32", power(n));
    // SAFETY: both arrays have that many bytes.
    let memcpy = |arrays: &[u64]| unsafe { gpu.copy(arrays[0], arrays[1], 4 * n) };
    floats::<RAGGED>(gpu, 1, n)?
        .twin((&ELEMENTWISE, "copy"), &in_fours(n), &[&(n / 4)], Bits)?
        .peer("cudaMemcpy", Bits, memcpy)
        .run(&title, Work::bytes(8 * n), |a, [from], to| {
            let call = elementwise::copy::with(from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(NDRange::new(n), call)
        })
}

fn saxpy<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let n = size::<RAGGED>(N, 4);
    let title = format!("saxpy, {} f32", power(n));
    // The copy moves as many bytes as the kernel does.
    let (from, to) = (gpu.random_words(n / 2 * 3, 0)?, gpu.zeros::<u32>(n / 2 * 3)?);
    // SAFETY: both arrays have that many bytes.
    let memcpy = || unsafe { gpu.copy(from.address, to.address, 6 * n) };
    Case::new(gpu, !RAGGED)
        .with(gpu.random_floats(n, -1.0..1.0))?
        .with(gpu.random_floats(n, -1.0..1.0))?
        .twin((&ELEMENTWISE, "saxpy"), &in_fours(n), &[&(n / 4), &1.5f32], Bits)?
        .vendor((&CUBLAS, "saxpy"), &[&n, &1.5f32], ROUNDING)?
        .beside(|| Ok(gpu.peer("cudaMemcpy", memcpy)))?
        .run(&title, Work::bytes(12 * n), |a, [x], y| {
            let call = elementwise::saxpy::with(1.5, x.cast()?, y.cast_mut()?);
            a.dispatch_kernel(NDRange::new(n), call)
        })
}

fn triad<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let n = size::<RAGGED>(N, 4);
    let title = format!("triad, {} f32", power(n));
    floats::<RAGGED>(gpu, 2, n)?
        .twin((&ELEMENTWISE, "triad"), &in_fours(n), &[&(n / 4), &1.5f32], Bits)?
        .vendor((&CUBLAS, "triad"), &[&SIDE, &1.5f32], ROUNDING)?
        .run(&title, Work::bytes(12 * n), |a, [b, c], out| {
            let call = elementwise::triad::with(1.5, b.cast()?, c.cast()?, out.cast_mut()?);
            a.dispatch_kernel(NDRange::new(n), call)
        })
}

fn black_scholes<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let (n, rate, volatility) = (size::<RAGGED>(1 << 26, 4), 0.02f32, 0.3f32);
    let title = format!("Black-Scholes, {} options", power(n));
    let twin = (&ELEMENTWISE, "black_scholes");
    Case::new(gpu, !RAGGED)
        .with(gpu.random_floats(n, 5.0..30.0))?
        .with(gpu.random_floats(n, 1.0..100.0))?
        .with(gpu.random_floats(n, 0.25..10.0))?
        .with(gpu.zeros::<f32>(2 * n))?
        .twin(twin, &in_fours(n), &[&(n / 4), &rate, &volatility], ROUNDING)?
        .run(&title, Work::items(n), |a, [spot, strike, years], out| {
            let (calls, puts) = out.cast_mut()?.split_at_mut(n);
            let (spot, strike, years) = (spot.cast()?, strike.cast()?, years.cast()?);
            let call = elementwise::black_scholes::with(
                rate, volatility, spot, strike, years, calls, puts,
            );
            a.dispatch_kernel(NDRange::new(n), call)
        })
}

fn transpose<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let side = size::<RAGGED>(SIDE, 32);
    let n = side * side;
    let range = grids::transpose_range(side, side);
    let title = format!("transpose, {side}² f32");
    floats::<RAGGED>(gpu, 1, n)?
        .twin((&GRIDS[usize::from(RAGGED)], "transpose"), &[range], &[&side, &side], Bits)?
        .vendor((&CUBLAS, "transpose"), &[&side], Bits)?
        .run(&title, Work::bytes(8 * n), |a, [from], to| {
            let call = grids::transpose::with(side, side, from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(range, call)
        })
}

fn stencil_2d<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let side = size::<RAGGED>(SIDE, 1);
    let n = side * side;
    let title = format!("2-D stencil, {side}² f32");
    let case = floats::<RAGGED>(gpu, 1, n)?;
    let case = case.twin(
        (&GRIDS[usize::from(RAGGED)], "stencil_2d"),
        &shapes([side, side, 1]),
        &[&side],
        Bits,
    )?;
    case.run(&title, Work::bytes(8 * n), |a, [from], to| {
        let call = grids::stencil_2d::with(side, from.cast()?, to.cast_mut()?);
        a.dispatch_kernel(NDRange::new([side; 2]), call)
    })
}

fn stencil_3d<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let side = size::<RAGGED>(512, 1);
    let title = format!("3-D stencil, {side}³ f32");
    let case = floats::<RAGGED>(gpu, 1, side.pow(3))?;
    let case =
        case.twin((&GRIDS[usize::from(RAGGED)], "stencil_3d"), &shapes([side; 3]), &[&side], Bits)?;
    case.run(&title, Work::bytes(8 * side.pow(3)), |a, [from], to| {
        let call = grids::stencil_3d::with(side, from.cast()?, to.cast_mut()?);
        a.dispatch_kernel(NDRange::new([side; 3]), call)
    })
}

fn mandelbrot<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let (side, limit) = (size::<RAGGED>(8192, 1), 256);
    let title = format!("Mandelbrot, {side}², 256 rounds");
    floats::<RAGGED>(gpu, 0, side * side)?
        .twin(
            (&GRIDS[usize::from(RAGGED)], "mandelbrot"),
            &shapes([side, side, 1]),
            &[&side, &limit],
            Bits,
        )?
        .run(&title, Work::items(side * side), |a, [], out| {
            a.dispatch_kernel(NDRange::new([side; 2]), grids::mandelbrot::with(side, limit, out))
        })
}

fn n_body<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let n = size::<RAGGED>(1 << 16, GROUP);
    let range = NDRange::new(n).local(GROUP);
    let title = format!("n-body, {n}² pairs");
    let case =
        floats::<RAGGED>(gpu, 1, 4 * n)?.twin((&SIMULATIONS, "n_body"), &[range], &[&n], Bits)?;
    case.run(&title, Work::items(n * n), |a, [bodies], out| {
        a.dispatch_kernel(range, simulations::n_body::with(bodies.cast()?, out.cast_mut()?))
    })
}

fn nas_ep<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let (pairs, items) = (size::<RAGGED>(256, 1), size::<RAGGED>(N / 256, GROUP));
    let class = if RAGGED { format!("{items}×{pairs} pairs") } else { "class A".into() };
    let range = NDRange::new(items).local(GROUP);
    let title = format!("NAS EP, {class}");
    Case::new(gpu, !RAGGED)
        .with(gpu.zeros::<f64>(simulations::RINGS + 2))?
        .twin((&SIMULATIONS, "nas_ep"), &[range], &[&pairs], TOTALS)?
        .run(&title, Work::items(items * pairs), |a, [], totals| {
            a.dispatch_kernel(range, simulations::nas_ep::with(pairs, totals.cast_mut()?))
        })
}

fn flops(order: usize) -> Work {
    Work::flops(2 * order.pow(3))
}

fn product<'g, const RAGGED: bool>(
    gpu: &'g Gpu,
    order: usize,
    twin: &str,
    ranges: &[NDRange],
) -> Result<Case<'g>> {
    floats::<RAGGED>(gpu, 2, order * order)?
        .twin((&MATMUL[usize::from(RAGGED)], twin), ranges, &[&order, &order], Bits)?
        .vendor((&CUBLAS, "matmul"), &[&order], REORDERED)
}

fn matmul_naive<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let order = size::<RAGGED>(ORDER, 1);
    let title = format!("matmul, naive, {order}³ f32");
    let case = product::<RAGGED>(gpu, order, "naive", &shapes([order, order, 1]))?;
    case.run(&title, flops(order), |accelerator, [a, b], c| {
        let call = matmul::naive::with(order, order, a.cast()?, b.cast()?, c.cast_mut()?);
        accelerator.dispatch_kernel(NDRange::new([order; 2]), call)
    })
}

fn matmul_tiled<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let order = size::<RAGGED>(ORDER, matmul::TILE);
    let range = NDRange::new([order; 2]).local([matmul::TILE; 2]);
    let title = format!("matmul, tiled, {order}³ f32");
    let case = product::<RAGGED>(gpu, order, "tiled", &[range])?;
    case.run(&title, flops(order), |accelerator, [a, b], c| {
        let call = matmul::tiled::with(order, order, a.cast()?, b.cast()?, c.cast_mut()?);
        accelerator.dispatch_kernel(range, call)
    })
}

fn matmul_in_registers<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let order = size::<RAGGED>(ORDER, 128);
    let range = matmul::block_range(order, order);
    let title = format!("matmul, in registers, {order}³ f32");
    let case = product::<RAGGED>(gpu, order, "in_registers", &[range])?;
    case.run(&title, flops(order), |accelerator, [a, b], c| {
        let call = matmul::in_registers::with(order, order, a.cast()?, b.cast()?, c.cast_mut()?);
        accelerator.dispatch_kernel(range, call)
    })
}

fn dot<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let n = size::<RAGGED>(N, 4);
    let range = NDRange::groups(16384, GROUP);
    let title = format!("dot, {} f32", power(n));
    Case::new(gpu, !RAGGED)
        .with(gpu.random_floats(n, 0.0..1.0))?
        .with(gpu.random_floats(n, 0.0..1.0))?
        .with(gpu.zeros::<f32>(1))?
        .twin((&REDUCTIONS[usize::from(RAGGED)], "dot"), &[range], &[&(n / 4)], REORDERED)?
        .vendor((&CUBLAS, "dot"), &[&n], REORDERED)?
        .run(&title, Work::bytes(8 * n), |accelerator, [a, b], total| {
            let call = reductions::dot::with(a.cast()?, b.cast()?, total.cast_mut()?);
            accelerator.dispatch_kernel(range, call)
        })
}

fn sparse<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let (rows, mut random, mut starts) =
        (size::<RAGGED>(1 << 20, GROUP / 32), fastrand::Rng::with_seed(1), vec![0]);
    (0..rows).for_each(|row| starts.push(starts[row] + random.u32(0..=128)));
    let (entries, range) = (starts[rows] as usize, NDRange::new(32 * rows).local(GROUP));
    let (title, work) =
        (format!("sparse product, {} rows of about 64", power(rows)), 8 * entries + 12 * rows);
    Case::new(gpu, !RAGGED)
        .with(gpu.array(&starts))?
        .with(gpu.random_words(entries, rows as u32))?
        .with(gpu.random_floats(entries, -1.0..1.0))?
        .with(gpu.random_floats(rows, -1.0..1.0))?
        .with(gpu.zeros::<f32>(rows))?
        .twin((&REDUCTIONS[usize::from(RAGGED)], "sparse"), &[range], &[], Bits)?
        .vendor((&CUSPARSE, "sparse"), &[&rows, &entries], ROUNDING)?
        .run(&title, Work::bytes(work), |a, [starts, columns, values, x], y| {
            let (values, x, y) = (values.cast()?, x.cast()?, y.cast_mut()?);
            a.dispatch_kernel(range, reductions::sparse::with(starts, columns, values, x, y))
        })
}

fn softmax<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let (rows, columns) = (size::<RAGGED>(1 << 16, 1), 4 * GROUP * size::<RAGGED>(QUADS, 1));
    let n = rows * columns;
    let range = NDRange::groups(rows, GROUP);
    let title = format!("softmax, {rows} rows of {columns} f32");
    Case::new(gpu, !RAGGED)
        .with(gpu.random_floats(n, -4.0..4.0))?
        .with(gpu.zeros::<f32>(n))?
        .twin((&REDUCTIONS[usize::from(RAGGED)], "softmax"), &[range], &[], ROUNDING)?
        .beside(|| pytorch("PyTorch", "softmax", &[rows, columns]))?
        .run(&title, Work::bytes(8 * n), |a, [from], to| {
            let (from, to) = (from.cast()?, to.cast_mut()?);
            let call = if RAGGED {
                reductions::softmax::with::<{ size::<true>(QUADS, 1) }>(from, to)
            } else {
                reductions::softmax::with::<QUADS>(from, to)
            };
            a.dispatch_kernel(range, call)
        })
}

fn histogram<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let n = size::<RAGGED>(N, 4);
    let range = NDRange::groups(4096, GROUP);
    let title = format!("histogram, {} u32, 256 bins", power(n));
    Case::new(gpu, !RAGGED)
        .with(gpu.random_words(n, reductions::BINS as u32))?
        .with(gpu.zeros::<u32>(reductions::BINS))?
        .twin((&REDUCTIONS[usize::from(RAGGED)], "histogram"), &[range], &[&(n / 4)], Bits)?
        .vendor((&CUB, "histogram"), &[&n, &reductions::BINS], Bits)?
        .run(&title, Work::bytes(4 * n), |a, [values], bins| {
            a.dispatch_kernel(range, reductions::histogram::with(values.cast()?, bins))
        })
}

fn scan<const RAGGED: bool>(gpu: &Gpu) -> Result {
    let (tiles, segments) = (size::<RAGGED>(32, 1), size::<RAGGED>(8192, 1));
    let n = 4 * GROUP * tiles * segments;
    let (range, totals) = (NDRange::groups(segments, GROUP), gpu.zeros::<u32>(segments)?);
    let title = format!("scan in two passes, {} u32", power(n));
    let sum = gpu.twin(&REDUCTIONS[usize::from(RAGGED)], "sum_segments")?;
    let scan = gpu.twin(&REDUCTIONS[usize::from(RAGGED)], "scan_segments")?;
    // SAFETY: these are the kernels' arguments, and the segments fill both arrays.
    let twin = |arrays: &[u64]| unsafe {
        sum.launch(range, &[&tiles, &arrays[0], &totals])?;
        scan.launch(range, &[&tiles, &arrays[0], &totals, &arrays[1]])
    };
    Case::new(gpu, !RAGGED)
        .with(gpu.random_words(n, 16))?
        .with(gpu.zeros::<u32>(n))?
        .peer(TWIN, Bits, twin)
        .vendor((&CUB, "scan"), &[&n], Bits)?
        .run(&title, Work::bytes(8 * n), |a, [from], to| {
            reductions::scan(a, tiles, from.cast()?, to.cast_mut()?)
        })
}
