//! The algorithms on tensor cores, in `bf16`, beside cuBLAS and PyTorch. Errors are measured against `f64`,
//! at random places, as a part of the largest exact result there.

use rayon::prelude::*;
use trilby::{algorithms::*, bf16, erf, prelude::*};

use crate::{
    Result,
    gpu::{Argument, Array, Gpu, Part, ours, pytorch},
    rows::CUBLAS,
    table::TRILBY,
    timing::Work,
};

pub const PART: Part = Part {
    name: "tensors",
    heading: "Tensor cores",
    sources: &[CUBLAS],
    rows: &[
        ("bf16 squares", squares),
        ("bf16 shapes", shapes),
        ("bf16 layers", layers),
        ("bf16 attention", attend),
    ],
};

const SAMPLES: usize = 1024;
/// The result's own rounding is up to half of this.
const TOLERANCE: f64 = 1.0 / 128.0;

/// `[m, k, n]`, and which operands are stored by columns.
type Shape = ([usize; 3], [bool; 2]);

const SHAPES: [Shape; 10] = [
    ([1024, 1024, 1024], [false, false]),
    ([2048, 2048, 2048], [true, false]),
    ([8192, 4096, 11008], [false, true]),
    ([8192, 768, 3072], [false, true]),
    ([16384, 256, 4096], [false, false]),
    ([3000, 5000, 7000], [true, true]),
    ([4097, 4095, 4093], [false, false]),
    ([1001, 1003, 999], [false, true]),
    ([16, 8192, 8192], [false, true]),
    ([65536, 1024, 64], [false, false]),
];

/// Random numbers up to `most` in size, here and on the GPU.
pub fn halves(gpu: &Gpu, len: usize, most: f32) -> Result<(Vec<bf16>, Array<bf16>)> {
    let floats = gpu.to_vec(&gpu.random_floats(len, -most..most)?)?;
    let halves: Vec<_> = floats.into_par_iter().map(bf16::from_f32).collect();
    gpu.array(&halves).map(|array| (halves, array))
}

pub fn error<T: Copy + Into<f64>>(got: &[T], exact: impl Fn(usize) -> f64 + Sync) -> Result<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let places =
        Vec::from_iter((1..SAMPLES).map(|_| random.usize(..got.len())).chain([got.len() - 1]));
    let exact: Vec<_> = places.par_iter().map(|&at| exact(at)).collect();
    let largest = exact.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    let errors = places.iter().zip(exact).map(|(&at, x)| (got[at].into() - x).abs() / largest);
    let error = errors.max_by(f64::total_cmp).expect("there are samples");
    if error <= TOLERANCE { Ok(error) } else { Err(format!("the error is {error:e}").into()) }
}

fn sum(a: &[bf16], b: &[bf16], ([m, k, n], by_columns): Shape, at: usize) -> f64 {
    let (row, column) = (at / n, at % n);
    let left = |p: usize| a[if by_columns[0] { p * m + row } else { row * k + p }].to_f64();
    let right = |p: usize| b[if by_columns[1] { column * k + p } else { p * n + column }].to_f64();
    (0..k).map(|p| left(p) * right(p)).sum()
}

fn stored(array: &Array<bf16>, by_columns: bool) -> Stored<'_, bf16> {
    if by_columns { Stored::ByColumns(&array.buffer) } else { Stored::ByRows(&array.buffer) }
}

fn multiply(gpu: &Gpu, shape @ (sizes @ [m, k, n], by_columns): Shape) -> Result {
    let ((a_here, a), (b_here, b)) = (halves(gpu, m * k, 1.0)?, halves(gpu, k * n, 1.0)?);
    let (mut c, theirs) = (gpu.accelerator.zeros(m * n)?, gpu.zeros::<bf16>(m * n)?);
    let run = |c: &mut Buffer<bf16>| {
        half_matmul(
            &gpu.accelerator,
            stored(&a, by_columns[0]),
            stored(&b, by_columns[1]),
            c,
            sizes,
        )
    };
    let (function, flags) = (gpu.function(&CUBLAS, "half_matmul")?, by_columns.map(u32::from));
    let arguments: [&dyn Argument; _] = [&m, &k, &n, &flags[0], &flags[1], &a, &b, &theirs];
    // SAFETY: these are its arguments, and the arrays have those sizes.
    let peer = || unsafe { function.call(&arguments) };
    run(&mut c)?;
    peer()?;
    let results = [c.to_vec()?, gpu.to_vec(&theirs)?];
    let exact = |at| sum(&a_here, &b_here, shape, at);
    let errors = [error(&results[0], exact)?, error(&results[1], exact)?];
    let largest = results[1].par_iter().map(|x| x.to_f64().abs()).reduce(|| 0.0, f64::max);
    let is_near = |(a, b): (&bf16, &bf16)| (a.to_f64() - b.to_f64()).abs() <= TOLERANCE * largest;
    if !results[0].par_iter().zip(&results[1]).all(is_near) {
        return Err(format!("the product of {shape:?} differs from cuBLAS's").into());
    }

    let order = String::from_iter(by_columns.map(|by_columns| if by_columns { 'T' } else { 'N' }));
    let title = format!("matmul {m}×{k}×{n} {order}");
    println!("{title}: error {:.1e}, cuBLAS's {:.1e}", errors[0], errors[1]);
    let mut contenders =
        [ours(TRILBY, &gpu.accelerator, || run(&mut c)), gpu.peer(CUBLAS.name, peer)];
    gpu.compare_inexact(&title, Work::flops(2 * m * k * n), errors[0], &mut contenders)
}

fn squares(gpu: &Gpu) -> Result {
    [4096, 8192].into_iter().try_for_each(|side| multiply(gpu, ([side; 3], [false; 2])))
}

fn shapes(gpu: &Gpu) -> Result {
    SHAPES.into_iter().try_for_each(|shape| multiply(gpu, shape))
}

#[derive(Clone, Copy, DeviceType)]
struct BiasAndGelu;

#[device]
impl Epilogue<bf16> for BiasAndGelu {
    fn finish(self, sum: f32, [_, column]: [usize; 2], bias: &[bf16]) -> f32 {
        let x = sum + bias[column].to_f32();
        let size = x.abs().min(6.0);
        (-size).mul_add(normal_tail(size), 0.5 * (x + x.abs()))
    }
}

/// The chance that a normal variable exceeds `x`, from 0 to 6. A fit of its logarithm keeps it within
/// 5 × 10⁻⁵ of its size, a fortieth of a `bf16`'s rounding.
#[device]
fn normal_tail(x: f32) -> f32 {
    let high =
        x.mul_add(2.299_925e-5, -6.114_902e-4).mul_add(x, 7.200_189e-3).mul_add(x, -0.051_208_21);
    let power = high.mul_add(x, -0.461_222_2).mul_add(x, -1.150_214).mul_add(x, -1.000_059);
    power_of_two(power)
}

#[device(cuda = approximate_power_of_two)]
fn power_of_two(x: f32) -> f32 {
    x.exp2()
}

#[device(only)]
fn approximate_power_of_two(x: f32) -> f32 {
    // SAFETY: the instruction touches only its registers.
    unsafe { trilby::ptx("ex2.approx.ftz.f32 $0, $1;", (x,)) }
}

fn layers(gpu: &Gpu) -> Result {
    [[4096; 3], [8192, 768, 3072]].into_iter().try_for_each(|sizes| layer(gpu, sizes))
}

fn layer(gpu: &Gpu, sizes @ [m, k, n]: [usize; 3]) -> Result {
    let shape = (sizes, [false, true]);
    let python = pytorch("PyTorch", "layer", &sizes)?;
    let ((x_here, x), (w_here, w)) =
        (halves(gpu, m * k, 1.0)?, halves(gpu, k * n, (k as f32).powf(-0.5))?);
    let ((bias_here, bias), mut c) = (halves(gpu, n, 1.0)?, gpu.accelerator.zeros(m * n)?);
    let run = |c: &mut Buffer<bf16>| {
        half_matmul_with(
            &gpu.accelerator,
            stored(&x, false),
            stored(&w, true),
            c,
            sizes,
            BiasAndGelu,
            &bias.buffer,
        )
    };
    run(&mut c)?;
    let exact = |at| {
        let x = sum(&x_here, &w_here, shape, at) + bias_here[at % n].to_f64();
        0.5 * x * (1.0 + erf(x / 2f64.sqrt()))
    };
    let title = format!("matmul {m}×{k}×{n} NT, bias and GELU");
    let error = error(c.read()?, exact)?;
    let mut contenders = [ours(TRILBY, &gpu.accelerator, || run(&mut c)), python];
    gpu.compare_inexact(&title, Work::flops(2 * m * k * n), error, &mut contenders)
}

fn attend(gpu: &Gpu) -> Result {
    let (batch, length) = (4, 4096);
    for (size, mask) in [(128, Mask::None), (128, Mask::Causal), (64, Mask::None)] {
        let (heads, causal) = (
            Heads { count: batch * 16, queries: length, keys: length, size },
            mask == Mask::Causal,
        );
        let sizes = [batch, heads.count / batch, length, size, causal.into()];
        let peers =
            [pytorch("PyTorch flash", "flash", &sizes)?, pytorch("cuDNN", "cudnn", &sizes)?];
        let len = heads.count * length * size;
        let [(q_here, q), (k_here, k), (v_here, v)] =
            [halves(gpu, len, 2.0)?, halves(gpu, len, 2.0)?, halves(gpu, len, 2.0)?];
        let mut out = gpu.accelerator.zeros(len)?;
        let run = |out: &mut Buffer<bf16>| {
            attention(&gpu.accelerator, [&q, &k, &v].map(|array| &*array.buffer), out, heads, mask)
        };
        run(&mut out)?;
        let exact = |at: usize| {
            let (row, first) = (at / size, at / size / length * length);
            let (mut sum, mut total) = (0.0, 0.0);
            for key in first..if causal { row + 1 } else { first + length } {
                let terms = (0..size)
                    .map(|p| q_here[row * size + p].to_f64() * k_here[key * size + p].to_f64());
                let weight = (terms.sum::<f64>() / (size as f64).sqrt()).exp();
                (sum, total) =
                    (sum + weight * v_here[key * size + at % size].to_f64(), total + weight);
            }
            sum / total
        };
        let title = format!("attention 4×16×4096×{size}{}", if causal { ", causal" } else { "" });
        let error = error(out.read()?, exact)?;
        let [flash, cudnn] = peers;
        let mut contenders = [ours(TRILBY, &gpu.accelerator, || run(&mut out)), flash, cudnn];
        gpu.compare_inexact(
            &title,
            Work::flops(4 * len * length / (1 + usize::from(causal))),
            error,
            &mut contenders,
        )?;
    }
    Ok(())
}
