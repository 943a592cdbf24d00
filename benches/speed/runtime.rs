//! What the runtime costs beside the driver alone: a dispatch, and copies across the bus.

use std::time::{Duration, Instant};

use cudarc::driver::{LaunchConfig, PushKernelArg};
use rayon::prelude::*;
use trilby::prelude::*;

use crate::{
    Result, first,
    gpu::{Gpu, Part},
    kernels::elementwise,
    rows::ELEMENTWISE,
    table::TRILBY,
    timing::{self, Contender, Figure, Work},
};

pub const PART: Part = Part {
    name: "runtime",
    sources: &[ELEMENTWISE],
    rows: &[("dispatch", dispatch), ("first-dispatch", first::compare), ("transfer", transfer)],
};

/// The host's time for `work`.
pub fn clock(work: impl FnOnce() -> Result) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// Many launches of one warp, and one wait.
fn dispatch(gpu: &Gpu) -> Result {
    let (accelerator, stream, twin) =
        (&gpu.accelerator, &gpu.stream, gpu.twin(&ELEMENTWISE, "saxpy")?);
    let (x, mut y) = (accelerator.buffer(&[1.0f32; 32])?, accelerator.zeros(32)?);
    let (twin_x, mut twin_y) = (stream.clone_htod(x.read()?)?, stream.alloc_zeros::<f32>(32)?);
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    let mut runs = 0;
    gpu.quieten();
    gpu.compare(
        "one queued dispatch",
        Work::MICROSECONDS,
        &mut [
            Contender::new(TRILBY, |times| {
                runs += times;
                clock(|| {
                    for _ in 0..times {
                        let call = elementwise::saxpy::with(1.0, &x, &mut y);
                        accelerator.dispatch_kernel(NDRange::new(32), call)?;
                    }
                    Ok(accelerator.synchronize()?)
                })
            }),
            Contender::new("cudarc", |times| {
                clock(|| {
                    for _ in 0..times {
                        let mut launch = stream.launch_builder(&twin.1);
                        launch.arg(&8u32).arg(&1.0f32).arg(&twin_x).arg(&mut twin_y);
                        // SAFETY: these are the twin's arguments, and both arrays have eight fours.
                        unsafe { launch.launch(config) }?;
                    }
                    Ok(stream.synchronize()?)
                })
            }),
        ],
    )?;
    assert_eq!([y.to_vec()?, stream.clone_dtoh(&twin_y)?], [[runs as f32; 32]; 2]);
    Ok(())
}

/// Needs all of `data` on the device.
#[kernel]
fn last(data: &[u32], out: &mut [u32]) {
    out[0] = data[data.len() - 1];
}

/// Leaves all of `data` on the device only.
#[kernel]
fn touch(data: &mut [u32]) {
    data[0] ^= 0;
}

/// 1 GiB each way, for a buffer that keeps crossing and for one that crosses once.
fn transfer(gpu: &Gpu) -> Result {
    const N: usize = 1 << 28;
    let (accelerator, stream, one) = (&gpu.accelerator, &gpu.stream, NDRange::new(1));
    let word = |i: usize| (i as u32).wrapping_mul(0x9E37_79B9).rotate_left(15);
    let generate =
        |data: &mut [u32]| data.par_iter_mut().enumerate().for_each(|(i, x)| *x = word(i));
    let is_intact = |data: &[u32]| data.par_iter().enumerate().all(|(i, &x)| x == word(i));
    let upload = |buffer: &mut Buffer<u32>| {
        let mut out = accelerator.zeros(1)?;
        buffer.write()?;
        let time = clock(|| {
            accelerator.dispatch_kernel(one, last::with(buffer, &mut out))?;
            Ok(accelerator.synchronize()?)
        });
        assert_eq!(out.get(0)?, word(N - 1));
        time
    };
    let download = |buffer: &mut Buffer<u32>| {
        accelerator.dispatch_kernel(one, touch::with(buffer))?;
        accelerator.synchronize()?;
        clock(|| Ok(buffer.read().map(drop)?))
    };

    let mut pinned = Pinned::new(gpu, N)?;
    let mut device = stream.alloc_zeros::<u32>(N)?;
    let mut buffer = accelerator.zeros(N)?;
    generate(pinned.words());
    generate(buffer.write()?);
    gpu.quieten();
    let up = timing::measure(&mut [
        Contender::new(TRILBY, |times| (0..times).map(|_| upload(&mut buffer)).sum()),
        Contender::on_host("pinned cudaMemcpy", || {
            stream.memcpy_htod(pinned.words(), &mut device)?;
            Ok(stream.synchronize()?)
        }),
    ])?;
    let down = timing::measure(&mut [
        Contender::new(TRILBY, |times| (0..times).map(|_| download(&mut buffer)).sum()),
        Contender::on_host("pinned cudaMemcpy", || {
            stream.memcpy_dtoh(&device, pinned.words())?;
            Ok(stream.synchronize()?)
        }),
    ])?;
    assert!(is_intact(buffer.read()?) && is_intact(pinned.words()));

    // The download goes to memory that nothing has touched yet, so its check means something.
    let (mut first_up, mut first_down) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let (mut from, mut to) = (accelerator.zeros(N)?, accelerator.zeros::<u32>(N)?);
        generate(from.write()?);
        first_up.push(upload(&mut from)?.as_secs_f64());
        let call = elementwise::copy::with(from.cast()?, to.cast_mut()?);
        accelerator.dispatch_kernel(NDRange::new(N), call)?;
        first_down.push(download(&mut to)?.as_secs_f64());
        assert!(is_intact(to.read()?));
    }
    for (way, again, first) in [("upload", up, first_up), ("download", down, first_down)] {
        let first = vec![Figure::of(TRILBY, first), again[1]];
        gpu.report(&format!("{way}, 1 GiB"), Work::bytes(4 * N), again);
        gpu.report(&format!("{way}, 1 GiB, a buffer's first"), Work::bytes(4 * N), first);
    }
    Ok(())
}

/// Memory from `cudaMallocHost`. That of cudarc's own type is write-combined, and slow to read.
struct Pinned(*mut u32, usize);

impl Pinned {
    fn new(gpu: &Gpu, len: usize) -> Result<Self> {
        gpu.stream.context().bind_to_thread()?;
        // SAFETY: the memory is set before anything reads it.
        unsafe {
            let words = cudarc::driver::result::malloc_host(4 * len, 0)?.cast::<u32>();
            words.write_bytes(0, len);
            Ok(Self(words, len))
        }
    }

    fn words(&mut self) -> &mut [u32] {
        // SAFETY: the memory is owned, and has that many words.
        unsafe { std::slice::from_raw_parts_mut(self.0, self.1) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc_host`, and every copy has been waited for.
        _ = unsafe { cudarc::driver::result::free_host(self.0.cast()) };
    }
}
