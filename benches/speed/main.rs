//! Times Trilby's kernels, with their checks on, beside twins of the same algorithm: CUDA C++ on the
//! GPU and a plain rayon loop on the CPU. Inputs are random, and results must agree bit for bit.
//!
//! The arguments `cpu` and `gpu` choose a part. Without one, the GPU is skipped if there is none.

mod cpu;
mod gpu;
mod kernels;
mod timing;

use trilby::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let asked = |part: &str| std::env::args().any(|argument| argument == part);
    if asked("cpu") || !asked("gpu") {
        cpu::run(&Accelerator::new(Backend::Cpu)?)?;
    }
    if asked("gpu") || !asked("cpu") {
        match Accelerator::new(Backend::Cuda(0)) {
            Err(error) if !asked("gpu") => println!("skipped the GPU: {error}"),
            accelerator => gpu::run(&accelerator?)?,
        }
    }
    Ok(())
}

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() - 0.5).collect()
}
