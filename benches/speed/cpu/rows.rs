//! The kernels of the GPU's rows, at sizes that suit a CPU, each beside its peers.

use std::hint::black_box;

use trilby::{bytemuck::cast_slice, prelude::*};

use super::{
    Cpu, ISPC, Row,
    case::Case,
    ispc::{FUSED, UNFUSED, Units},
    loops,
    opencl::{ELEMENTWISE, GRIDS, MATMUL, REDUCTIONS, SIMULATIONS},
    runtime,
};
use crate::{
    Result,
    agreement::{Agreement::Bits, REORDERED, ROUNDING, TOTALS},
    kernels::{GROUP, elementwise, grids, matmul, reductions, simulations},
    timing::Work,
};

pub const ROWS: &[Row] = &[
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
    ("chain", runtime::chain),
    ("scaling", runtime::scaling),
    ("dispatch", runtime::dispatch),
    ("first-dispatch", runtime::first_dispatch),
];

/// An array of this length has 256 MiB, well beyond the last cache.
const N: usize = 1 << 26;
const SIDE: usize = N.isqrt();
const SCALE: f32 = 1.5;

/// The ranges to try for a twin in OpenCL without groups: PoCL's own choice, and those that divide.
fn shapes(size: impl trilby::Size) -> Vec<NDRange> {
    let whole = NDRange::new(size);
    let [width, height, _] = whole.global_size();
    let mut all = vec![[64, 1], [width.min(512), 1], [width.min(4096), 1], [16, 16], [128, 8]];
    all.dedup();
    all.retain(|&[x, y]| width % x == 0 && height % y == 0);
    all.into_iter().map(|local| whole.local(local)).chain([whole]).collect()
}

/// A case with random inputs of `len` numbers, and as many zeros for its output.
fn floats<const INPUTS: usize>(cpu: &Cpu, len: usize) -> Result<Case<'_, INPUTS>> {
    let inputs = (0..INPUTS).map(|_| cpu.random_floats(len, -1.0..1.0));
    let inputs = inputs.collect::<Result<Vec<_>>>()?.try_into().expect("there are that many");
    Ok(Case::new(cpu, inputs, cpu.zeros(len)?))
}

fn copy(cpu: &Cpu) -> Result {
    floats(cpu, N)?
        .opencl(ELEMENTWISE.twin(&["copy"]), &shapes(N), &[], Bits)?
        .ispc((&UNFUSED, "copy"), Units::Lanes(N), &[], Bits)?
        .rayon(Bits, |[from], to| loops::copy(from, to))
        .run("copy, 2²⁶ f32", Work::bytes(8 * N), |a, [from], to| {
            let call = elementwise::copy::with(from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(NDRange::new(N), call)
        })
}

fn saxpy(cpu: &Cpu) -> Result {
    Case::new(cpu, [cpu.random_floats(N, -1.0..1.0)?], cpu.random_floats(N, -1.0..1.0)?)
        .opencl(ELEMENTWISE.twin(&["saxpy"]), &shapes(N), &[SCALE.to_bits()], Bits)?
        .ispc((&UNFUSED, "saxpy"), Units::Lanes(N), &[SCALE.to_bits()], Bits)?
        .rayon(Bits, |[x], y| loops::saxpy(SCALE, x, y))
        .run("saxpy, 2²⁶ f32", Work::bytes(12 * N), |a, [x], y| {
            let call = elementwise::saxpy::with(SCALE, x.cast()?, y.cast_mut()?);
            a.dispatch_kernel(NDRange::new(N), call)
        })
}

fn triad(cpu: &Cpu) -> Result {
    floats(cpu, N)?
        .opencl(ELEMENTWISE.twin(&["triad"]), &shapes(N), &[SCALE.to_bits()], Bits)?
        .ispc((&UNFUSED, "triad"), Units::Lanes(N), &[SCALE.to_bits()], Bits)?
        .rayon(Bits, |[b, c], a| loops::triad(SCALE, b, c, a))
        .run("triad, 2²⁶ f32", Work::bytes(12 * N), |a, [b, c], out| {
            let call = elementwise::triad::with(SCALE, b.cast()?, c.cast()?, out.cast_mut()?);
            a.dispatch_kernel(NDRange::new(N), call)
        })
}

fn black_scholes(cpu: &Cpu) -> Result {
    let (n, rate, volatility) = (1 << 22, 0.02f32, 0.3f32);
    let [spot, strike, years] =
        [5.0..30.0, 1.0..100.0, 0.25..10.0].map(|r| cpu.random_floats(n, r));
    let numbers = [n as u32, rate.to_bits(), volatility.to_bits()];
    Case::new(cpu, [spot?, strike?, years?], cpu.zeros(2 * n)?)
        .opencl(ELEMENTWISE.twin(&["black_scholes"]), &shapes(n), &numbers, ROUNDING)?
        .ispc((&FUSED, "black_scholes"), Units::Lanes(n), &numbers, ROUNDING)?
        .rayon(ROUNDING, move |inputs, out| loops::black_scholes(rate, volatility, inputs, out))
        .run("Black-Scholes, 2²² options", millions(n), |a, [spot, strike, years], out| {
            let (calls, puts) = out.cast_mut()?.split_at_mut(n);
            let (spot, strike, years) = (spot.cast()?, strike.cast()?, years.cast()?);
            let call = elementwise::black_scholes::with(
                rate, volatility, spot, strike, years, calls, puts,
            );
            a.dispatch_kernel(NDRange::new(n), call)
        })
}

fn transpose(cpu: &Cpu) -> Result {
    let range = grids::transpose_range(SIDE, SIDE);
    floats(cpu, N)?
        .opencl(GRIDS.twin(&["transpose"]), &[range], &[SIDE as u32; 2], Bits)?
        .rayon(Bits, |[from], to| loops::transpose(black_box(SIDE), from, to))
        .run("transpose, 8192² f32", Work::bytes(8 * N), |a, [from], to| {
            let call = grids::transpose::with(SIDE, SIDE, from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(range, call)
        })
}

fn stencil_2d(cpu: &Cpu) -> Result {
    floats(cpu, N)?
        .opencl(GRIDS.twin(&["stencil_2d"]), &shapes([SIDE; 2]), &[SIDE as u32], Bits)?
        .ispc((&UNFUSED, "stencil_2d"), Units::Rows(SIDE), &[SIDE as u32], Bits)?
        .rayon(Bits, |[from], to| loops::stencil_2d(black_box(SIDE), from, to))
        .run("2-D stencil, 8192² f32", Work::bytes(8 * N), |a, [from], to| {
            let call = grids::stencil_2d::with(SIDE, from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(NDRange::new([SIDE; 2]), call)
        })
}

fn stencil_3d(cpu: &Cpu) -> Result {
    let side = black_box(384usize);
    floats(cpu, side.pow(3))?
        .opencl(GRIDS.twin(&["stencil_3d"]), &shapes([side; 3]), &[side as u32], Bits)?
        .ispc((&UNFUSED, "stencil_3d"), Units::Rows(side * side), &[side as u32], Bits)?
        .rayon(Bits, move |[from], to| loops::stencil_3d(side, from, to))
        .run("3-D stencil, 384³ f32", Work::bytes(8 * side.pow(3)), |a, [from], to| {
            let call = grids::stencil_3d::with(side, from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(NDRange::new([side; 3]), call)
        })
}

fn mandelbrot(cpu: &Cpu) -> Result {
    let (side, limit) = black_box((1024, 256));
    floats(cpu, side * side)?
        .opencl(GRIDS.twin(&["mandelbrot"]), &shapes([side; 2]), &[side as u32, limit], Bits)?
        .ispc((&UNFUSED, "mandelbrot"), Units::Rows(side), &[side as u32, limit], Bits)?
        .rayon::<u32, _>(Bits, move |[], out| loops::mandelbrot(side, limit, out))
        .run("Mandelbrot, 1024², 256 rounds", millions(side * side), |a, [], out| {
            a.dispatch_kernel(NDRange::new([side; 2]), grids::mandelbrot::with(side, limit, out))
        })
}

fn n_body(cpu: &Cpu) -> Result {
    let n = 1 << 14;
    let range = NDRange::new(n).local(GROUP);
    floats(cpu, 4 * n)?
        .opencl(SIMULATIONS.twin(&["n_body"]), &[range], &[n as u32], Bits)?
        .ispc((&FUSED, "n_body"), Units::Lanes(n), &[n as u32], ROUNDING)?
        // The kernel has barriers, and its twin in ISPC needs none.
        .uncounted(ISPC)
        .rayon(Bits, |[bodies], out| loops::n_body(bodies, out))
        .run("n-body, 16384² pairs", millions(n * n), |a, [bodies], out| {
            a.dispatch_kernel(range, simulations::n_body::with(bodies.cast()?, out.cast_mut()?))
        })
}

fn nas_ep(cpu: &Cpu) -> Result {
    let (items, pairs) = (1 << 16, 256);
    let range = NDRange::new(items).local(GROUP);
    Case::new(cpu, [], cpu.zeros(2 * (simulations::RINGS + 2))?)
        .opencl(SIMULATIONS.twin(&["nas_ep"]).with_warps(), &[range], &[pairs as u32], TOTALS)?
        .ispc((&UNFUSED, "nas_ep"), Units::Lanes(items), &[pairs as u32], TOTALS)?
        .rayon::<u32, _>(TOTALS, move |[], totals| loops::nas_ep(items * pairs, totals))
        .run("NAS EP, class S", millions(items * pairs), |a, [], totals| {
            a.dispatch_kernel(range, simulations::nas_ep::with(pairs, totals.cast_mut()?))
        })
}

fn matmul_naive(cpu: &Cpu) -> Result {
    let n = black_box(512);
    floats(cpu, n * n)?
        .opencl(MATMUL.twin(&["naive"]), &shapes([n; 2]), &[n as u32; 2], Bits)?
        .ispc((&FUSED, "naive"), Units::Rows(n), &[n as u32; 2], Bits)?
        .rayon(Bits, move |[a, b], c| loops::naive(n, a, b, c))
        .run("matmul, naive, 512³ f32", product(n), |accelerator, [a, b], c| {
            let call = matmul::naive::with(n, n, a.cast()?, b.cast()?, c.cast_mut()?);
            accelerator.dispatch_kernel(NDRange::new([n; 2]), call)
        })
}

fn matmul_tiled(cpu: &Cpu) -> Result {
    let n = black_box(1024);
    let range = NDRange::new([n; 2]).local([matmul::TILE; 2]);
    floats(cpu, n * n)?
        .opencl(MATMUL.twin(&["tiled"]), &[range], &[n as u32; 2], Bits)?
        .rayon(Bits, move |[a, b], c| loops::tiled(n, a, b, c))
        .run("matmul, tiled, 1024³ f32", product(n), |accelerator, [a, b], c| {
            let call = matmul::tiled::with(n, n, a.cast()?, b.cast()?, c.cast_mut()?);
            accelerator.dispatch_kernel(range, call)
        })
}

fn matmul_in_registers(cpu: &Cpu) -> Result {
    let n = black_box(1024);
    let range = matmul::block_range(n, n);
    floats(cpu, n * n)?
        .opencl(MATMUL.twin(&["in_registers"]), &[range], &[n as u32; 2], Bits)?
        .rayon(Bits, move |[a, b], c| loops::in_registers(n, a, b, c))
        .run("matmul, in registers, 1024³ f32", product(n), |accelerator, [a, b], c| {
            let call = matmul::in_registers::with(n, n, a.cast()?, b.cast()?, c.cast_mut()?);
            accelerator.dispatch_kernel(range, call)
        })
}

fn dot(cpu: &Cpu) -> Result {
    // An odd count keeps a work-item's strided loads out of one set of the larger caches.
    let range = NDRange::groups(4097, GROUP);
    let inputs = [cpu.random_floats(N, 0.0..1.0)?, cpu.random_floats(N, 0.0..1.0)?];
    Case::new(cpu, inputs, cpu.zeros(1)?)
        .opencl(
            REDUCTIONS.twin(&["dot_product"]).with_warps(),
            &[range],
            &[N as u32 / 4],
            REORDERED,
        )?
        .rayon(REORDERED, |[a, b], total: &mut [f32]| total[0] += loops::dot(a, b))
        .run("dot, 2²⁶ f32", Work::bytes(8 * N), |accelerator, [a, b], total| {
            let call = reductions::dot::with(a.cast()?, b.cast()?, total.cast_mut()?);
            accelerator.dispatch_kernel(range, call)
        })
}

fn sparse(cpu: &Cpu) -> Result {
    let (rows, mut random, mut starts) = (1 << 19, fastrand::Rng::with_seed(1), vec![0]);
    (0..rows).for_each(|row| starts.push(starts[row] + random.u32(0..=128)));
    let (entries, range) = (starts[rows] as usize, NDRange::new(32 * rows).local(GROUP));
    let (title, work) = ("sparse product, 2¹⁹ rows of about 64", 8 * entries + 12 * rows);
    let (starts, columns) =
        (cpu.accelerator.buffer(&starts)?, cpu.random_words(entries, rows as u32)?);
    let [values, x] = [entries, rows].map(|len| cpu.random_floats(len, -1.0..1.0));
    Case::new(cpu, [starts, columns, values?, x?], cpu.zeros(rows)?)
        .opencl(REDUCTIONS.twin(&["sparse"]).with_warps(), &[range], &[], ROUNDING)?
        .ispc((&FUSED, "sparse"), Units::Rows(rows), &[], ROUNDING)?
        .rayon(ROUNDING, |[starts, columns, values, x], y| {
            loops::sparse(starts, columns, cast_slice(values), cast_slice(x), y)
        })
        .run(title, Work::bytes(work), |a, [starts, columns, values, x], y| {
            let (values, x, y) = (values.cast()?, x.cast()?, y.cast_mut()?);
            a.dispatch_kernel(range, reductions::sparse::with(starts, columns, values, x, y))
        })
}

fn softmax(cpu: &Cpu) -> Result {
    const QUADS: usize = 4;
    let columns = 4 * GROUP * QUADS;
    let range = NDRange::groups(N / columns, GROUP);
    Case::new(cpu, [cpu.random_floats(N, -4.0..4.0)?], cpu.zeros(N)?)
        .opencl(REDUCTIONS.twin(&["softmax"]).with_warps(), &[range], &[], ROUNDING)?
        .rayon(ROUNDING, move |[from], to| loops::softmax(columns, from, to))
        .run("softmax, 16384 rows of 4096 f32", Work::bytes(8 * N), |a, [from], to| {
            let call = reductions::softmax::with::<QUADS>(from.cast()?, to.cast_mut()?);
            a.dispatch_kernel(range, call)
        })
}

fn histogram(cpu: &Cpu) -> Result {
    // Odd as for `dot`, but fewer, since each group ends by adding to every bin.
    let (range, bins) = (NDRange::groups(1025, GROUP), reductions::BINS);
    Case::new(cpu, [cpu.random_words(N, bins as u32)?], cpu.zeros(bins)?)
        .opencl(REDUCTIONS.twin(&["histogram"]), &[range], &[N as u32 / 4], Bits)?
        .rayon(Bits, |[values], bins| loops::histogram(values, bins))
        .run("histogram, 2²⁶ u32, 256 bins", Work::bytes(4 * N), |a, [values], bins| {
            a.dispatch_kernel(range, reductions::histogram::with(values.cast()?, bins))
        })
}

fn scan(cpu: &Cpu) -> Result {
    let (tiles, segments) = (N / 4 / GROUP / 1024, 1024);
    let twin = REDUCTIONS.twin(&["sum_segments", "scan_segments"]).with_warps();
    Case::new(cpu, [cpu.random_words(N, 16)?], cpu.zeros(N)?)
        .opencl(
            twin.with_scratch(segments),
            &[NDRange::groups(segments, GROUP)],
            &[tiles as u32],
            Bits,
        )?
        .rayon(Bits, move |[from], to| loops::scan(N / segments, from, to))
        .run("scan in two passes, 2²⁶ u32", Work::bytes(8 * N), |a, [from], to| {
            reductions::scan(a, tiles, from.cast()?, to.cast_mut()?)
        })
}

pub fn millions(count: usize) -> Work {
    Work::Rate(count as f64 / 1e6, "M/s")
}

fn product(side: usize) -> Work {
    Work::Rate(2.0 * side.pow(3) as f64 / 1e9, "GFLOP/s")
}
