//! The first dispatch of a small kernel, from reflection to its result: on the CPU, and on the GPU
//! beside NVRTC compiling and loading its twin. Each sample is a new process, whose clock starts once
//! it has an accelerator or a context.

use std::{env, ffi::CString, path::Path, process::Command, time::Duration};

use cudarc::{
    driver::{CudaContext, PushKernelArg},
    nvrtc::{self, Ptx},
};
use trilby::prelude::*;

use crate::{
    Result,
    gpu::{Gpu, library_folders},
    runtime::clock,
    table::TRILBY,
    timing::{Figure, Work},
};

/// The option that makes this program one sample. A contender's name follows it.
pub const OPTION: &str = "--first-dispatch";
const NVRTC: &str = "NVRTC";
const ON_CPU: &str = "CPU";
const PROCESSES: usize = 3;
/// A process without a GPU starts quickly.
const CPU_PROCESSES: usize = 15;

pub fn compare(gpu: &Gpu) -> Result {
    gpu.quieten();
    let (cache, off) = (tempfile::tempdir()?, Path::new("off"));
    spawn(TRILBY, cache.path())?;
    let contenders = [(TRILBY, off), (NVRTC, off), (TRILBY, cache.path())];
    let (mut first, mut later) = (<[Vec<f64>; 3]>::default(), <[Vec<f64>; 3]>::default());
    for _ in 0..PROCESSES {
        for (which, (name, cache)) in contenders.into_iter().enumerate() {
            let times = spawn(name, cache)?;
            first[which].push(times[0]);
            later[which].extend(&times[1..]);
        }
    }
    for (when, [cold, nvrtc, warm]) in [("first in a process", first), ("later ones", later)] {
        let nvrtc = Figure::of(NVRTC, nvrtc);
        for (what, ours) in [("new kernel", cold), ("cached on disk", warm)] {
            let figures = vec![Figure::of(TRILBY, ours), nvrtc];
            gpu.report(&format!("{what}, {when}"), Work::MILLISECONDS, figures);
        }
    }
    Ok(())
}

/// Trilby's figures on the CPU, for the first kernel in a process and for later ones.
pub fn on_cpu() -> Result<[Figure; 2]> {
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for _ in 0..CPU_PROCESSES {
        let times = spawn(ON_CPU, Path::new("off"))?;
        first.push(times[0]);
        later.extend(&times[1..]);
    }
    Ok([first, later].map(|samples| Figure::of(TRILBY, samples)))
}

/// The seconds that each kernel took in a new process. `cache` is Trilby's and the driver's.
fn spawn(name: &str, cache: &Path) -> Result<Vec<f64>> {
    let libraries = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let output = Command::new(env::current_exe()?)
        .args([OPTION, name])
        .env("CUDA_CACHE_DISABLE", if cache == Path::new("off") { "1" } else { "0" })
        .env("CUDA_CACHE_PATH", cache)
        .env("TRILBY_CACHE_DIR", cache)
        .env(
            "LD_LIBRARY_PATH",
            env::join_paths(env::split_paths(&libraries).chain(library_folders()))?,
        )
        .output()?;
    if !output.status.success() {
        return Err(format!("{name}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?
        .lines()
        .map(str::parse)
        .collect::<std::result::Result<_, _>>()?)
}

/// Prints the time for each of five kernels that this process has not seen.
pub fn sample(name: &str) -> Result {
    let times = if name == NVRTC {
        with_nvrtc()?
    } else {
        let accelerator =
            Accelerator::new(if name == ON_CPU { Backend::Cpu } else { Backend::Cuda(0) })?;
        let all = [ours::<1>, ours::<2>, ours::<3>, ours::<4>, ours::<5>];
        all.into_iter().map(|first| first(&accelerator)).collect::<Result<_>>()?
    };
    times.iter().for_each(|time| println!("{}", time.as_secs_f64()));
    Ok(())
}

#[kernel]
fn saxpy_plus<const K: usize>(kc: &KernelContext, a: f32, x: &[f32], y: &mut [f32]) {
    let i = kc.global_id().x;
    y[i] += a * x[i] + K as f32;
}

fn ours<const K: usize>(accelerator: &Accelerator) -> Result<Duration> {
    let (x, mut y) = (accelerator.buffer(&[3.0; 1024])?, accelerator.zeros(1024)?);
    clock(|| {
        accelerator.dispatch_kernel(NDRange::new(1024), saxpy_plus::with::<K>(2.0, &x, &mut y))?;
        assert_eq!(y.read()?, [6.0 + K as f32; 1024]);
        Ok(())
    })
}

/// NVRTC makes machine code directly, which is its fastest way. Loading its library is not timed,
/// and neither is the launch that checks the result.
fn with_nvrtc() -> Result<Vec<Duration>> {
    let context = CudaContext::new(0)?;
    let ((major, minor), stream) = (context.compute_capability()?, context.default_stream());
    // SAFETY: it writes two numbers.
    unsafe { nvrtc::sys::nvrtcVersion(&mut 0, &mut 0) }.result()?;
    let one = |k: u8| {
        let source = CString::new(format!(
            r#"extern "C" __global__ void twin(float a, const float* __restrict__ x, float* __restrict__ y) {{
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                y[i] += a * x[i] + {k};
            }}"#
        ))?;
        let mut loaded = None;
        let time = clock(|| {
            let (program, mut size) = (nvrtc::result::create_program(&source, None)?, 0);
            // SAFETY: the program is alive until the last call, and the image has the size it asks for.
            let image = unsafe {
                nvrtc::result::compile_program(program, &[format!("-arch=sm_{major}{minor}")])?;
                nvrtc::sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                let mut image = vec![0u8; size];
                nvrtc::sys::nvrtcGetCUBIN(program, image.as_mut_ptr().cast()).result()?;
                nvrtc::result::destroy_program(program).map(|()| image)?
            };
            loaded = Some(context.load_module(Ptx::from_binary(image))?.load_function("twin")?);
            Ok(())
        })?;
        let (x, mut y) = (stream.clone_htod(&[3.0f32; 1024])?, stream.alloc_zeros::<f32>(1024)?);
        let (function, config) =
            (loaded.expect("it was loaded"), cudarc::driver::LaunchConfig::for_num_elems(1024));
        // SAFETY: these are the twin's arguments, and each thread has an element.
        unsafe {
            stream.launch_builder(&function).arg(&2.0f32).arg(&x).arg(&mut y).launch(config)
        }?;
        assert_eq!(stream.clone_dtoh(&y)?, [6.0 + f32::from(k); 1024]);
        Ok(time)
    };
    (1..=5).map(one).collect()
}
