//! The CUDA backend beside `twins.cu`, which `nvcc` compiles when the benchmark runs.

use std::{fs, process::Command, sync::Arc};

use cudarc::{
    driver::{
        CudaContext, CudaModule, CudaSlice, CudaStream, LaunchArgs, LaunchConfig, PushKernelArg,
    },
    nvrtc::Ptx,
};
use trilby::prelude::*;

use crate::{
    Result,
    kernels::{self, TILE},
    random,
    timing::compare,
};

struct Twins {
    stream: Arc<CudaStream>,
    module: Arc<CudaModule>,
}

pub fn run(accelerator: &Accelerator) -> Result {
    let context = CudaContext::new(0)?;
    // SAFETY: the twins use their memory on one stream only.
    unsafe { context.disable_event_tracking() };
    println!("GPU, {}", context.name()?);
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("twins.cu"), include_str!("twins.cu"))?;
    let nvcc = Command::new("nvcc")
        .args(["-O3", "-arch=native", "-cubin", "twins.cu"])
        .current_dir(&folder)
        .status();
    if !nvcc.map_err(|error| format!("the twins need nvcc: {error}"))?.success() {
        return Err("nvcc cannot compile the twins".into());
    }
    let module = context.load_module(Ptx::from_file(folder.path().join("twins.cubin")))?;
    let twins = Twins { stream: context.new_stream()?, module };
    triad(accelerator, &twins)?;
    matmul(accelerator, &twins)
}

impl Twins {
    fn repeat(
        &self,
        times: u32,
        launch: &mut LaunchArgs<'_>,
        grid_dim: (u32, u32, u32),
        block_dim: (u32, u32, u32),
    ) -> Result {
        for _ in 0..times {
            // SAFETY: the callers give each twin its own parameters, and a grid that fits its arrays.
            unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        }
        Ok(self.stream.synchronize()?)
    }
}

fn repeat(
    accelerator: &Accelerator,
    times: u32,
    mut dispatch: impl FnMut() -> trilby::Result<()>,
) -> Result {
    (0..times).try_for_each(|_| dispatch())?;
    Ok(accelerator.synchronize()?)
}

fn triad(accelerator: &Accelerator, twins: &Twins) -> Result {
    let (n, scale, stream) = (1 << 28, 1.5f32, &twins.stream);
    let (b, c, mut ours) = (
        accelerator.buffer(&random(n, 1))?,
        accelerator.buffer(&random(n, 2))?,
        accelerator.zeros(n)?,
    );
    let (twin_b, twin_c) = (stream.clone_htod(b.read()?)?, stream.clone_htod(c.read()?)?);
    let (mut scalar, mut vector) = (stream.alloc_zeros::<f32>(n)?, stream.alloc_zeros::<f32>(n)?);
    let (one, four) =
        (twins.module.load_function("triad")?, twins.module.load_function("triad_float4")?);
    let twin = |times, function, threads: u32, a: &mut CudaSlice<f32>| {
        let mut launch = stream.launch_builder(function);
        launch.arg(&threads).arg(&scale).arg(&twin_b).arg(&twin_c);
        twins.repeat(times, launch.arg(a), (threads / 256, 1, 1), (256, 1, 1))
    };
    compare(
        "triad, 2^28 f32",
        (12.0 * n as f64 / 1e9, "GB/s"),
        20,
        &mut [
            ("Trilby", &mut |times| {
                repeat(accelerator, times, || {
                    accelerator.dispatch_kernel(
                        NDRange::new(n),
                        kernels::triad::with(scale, &b, &c, &mut ours),
                    )
                })
            }),
            ("CUDA C++", &mut |times| twin(times, &one, n as u32, &mut scalar)),
            ("CUDA C++ with float4", &mut |times| twin(times, &four, n as u32 / 4, &mut vector)),
        ],
    )?;
    assert!(
        ours.read()? == stream.clone_dtoh(&scalar)?
            && ours.read()? == stream.clone_dtoh(&vector)?
    );
    Ok(())
}

fn matmul(accelerator: &Accelerator, twins: &Twins) -> Result {
    let (n, stream) = (4096, &twins.stream);
    let (a, b, mut ours) = (
        accelerator.buffer(&random(n * n, 3))?,
        accelerator.buffer(&random(n * n, 4))?,
        accelerator.zeros(n * n)?,
    );
    let (twin_a, twin_b, mut theirs) = (
        stream.clone_htod(a.read()?)?,
        stream.clone_htod(b.read()?)?,
        stream.alloc_zeros::<f32>(n * n)?,
    );
    let (function, range) =
        (twins.module.load_function("matmul")?, NDRange::new([n, n]).local([TILE, TILE]));
    let (side, tile) = (n as u32, TILE as u32);
    compare(
        "tiled matmul, 4096³ f32",
        (2.0 * (n * n * n) as f64 / 1e9, "GFLOP/s"),
        3,
        &mut [
            ("Trilby", &mut |times| {
                repeat(accelerator, times, || {
                    accelerator.dispatch_kernel(range, kernels::matmul::with(n, &a, &b, &mut ours))
                })
            }),
            ("CUDA C++", &mut |times| {
                let mut launch = stream.launch_builder(&function);
                launch.arg(&side).arg(&twin_a).arg(&twin_b).arg(&mut theirs);
                twins.repeat(times, &mut launch, (side / tile, side / tile, 1), (tile, tile, 1))
            }),
        ],
    )?;
    assert!(ours.read()? == stream.clone_dtoh(&theirs)?);
    Ok(())
}
