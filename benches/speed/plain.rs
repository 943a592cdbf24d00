//! Kernels on `bf16` as one would first write them, beside PyTorch. Errors are as in `tensors.rs`.

use trilby::{bf16, prelude::*};

use crate::{
    Result,
    gpu::{Gpu, Part, ours, pytorch},
    table::TRILBY,
    tensors::{error, halves},
    timing::Work,
};

pub const PART: Part = Part {
    name: "plain",
    heading: "Plain kernels beside PyTorch",
    sources: &[],
    rows: &[("gelu", activate), ("matvec", multiply)],
};

#[device]
fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh())
}

#[kernel]
fn gelu_all(kc: &KernelContext, x: &[bf16], out: &mut [bf16]) {
    out[kc.global_id().x] = bf16::from_f32(gelu(x[kc.global_id().x].to_f32()));
}

/// A warp for each row, one element at a time.
#[kernel]
fn matvec(kc: &KernelContext, w: &[bf16], x: &[bf16], out: &mut [f32]) {
    let (row, n) = (kc.global_id().x / 32, x.len());
    let sum: f32 =
        (kc.lane_id()..n).step_by(32).map(|i| w[row * n + i].to_f32() * x[i].to_f32()).sum();
    let sum = kc.warp_reduce(sum, |a, b| a + b);
    if kc.lane_id() == 0 {
        out[row] = sum;
    }
}

fn activate(gpu: &Gpu) -> Result {
    let (n, a) = (1 << 28, &gpu.accelerator);
    let python = pytorch("PyTorch", "gelu", &[n])?;
    let ((x_here, x), mut out) = (halves(gpu, n, 4.0)?, a.zeros(n)?);
    let run =
        |out: &mut Buffer<bf16>| a.dispatch_kernel(NDRange::new(n), gelu_all::with(&x.buffer, out));
    run(&mut out)?;
    let error = error(out.read()?, |at| gelu(x_here[at].to_f32()).into())?;
    let mut contenders = [ours(TRILBY, a, || run(&mut out)), python];
    gpu.compare_inexact("GELU, 2²⁸ bf16", Work::bytes(4 * n), error, &mut contenders)
}

fn multiply(gpu: &Gpu) -> Result {
    let (n, a) = (8192, &gpu.accelerator);
    let python = pytorch("PyTorch", "matvec", &[n])?;
    let ((w_here, w), (x_here, x)) = (halves(gpu, n * n, 0.05)?, halves(gpu, n, 1.0)?);
    let (range, mut out) = (NDRange::new(32 * n).local(128), a.zeros(n)?);
    let run =
        |out: &mut Buffer<f32>| a.dispatch_kernel(range, matvec::with(&w.buffer, &x.buffer, out));
    run(&mut out)?;
    let exact =
        |row: usize| (0..n).map(|i| w_here[row * n + i].to_f64() * x_here[i].to_f64()).sum();
    let error = error(out.read()?, exact)?;
    let mut contenders = [ours(TRILBY, a, || run(&mut out)), python];
    let title = "matrix × vector, 8192² bf16";
    gpu.compare_inexact(title, Work::bytes(2 * n * n), error, &mut contenders)
}
