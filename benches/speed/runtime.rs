//! What the runtime costs beside the driver alone: dispatches, temporaries, and copies.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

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
    heading: "Dispatching, compiling and copying",
    sources: &[ELEMENTWISE],
    rows: &[
        ("dispatch", |gpu| dispatch(gpu, false)),
        ("dispatch-new", |gpu| dispatch(gpu, true)),
        ("first-dispatch", first::compare),
        ("transfer", transfer),
        ("overlap", overlap),
        ("temporary", temporary),
    ],
};

/// The host's time for `work`.
pub fn clock(work: impl FnOnce() -> Result) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// A thousand launches of one warp, and one wait. With `new_numbers` the input has another length each time.
fn dispatch(gpu: &Gpu, new_numbers: bool) -> Result {
    const COUNT: u32 = 1000;
    let (accelerator, stream, twin) =
        (&gpu.accelerator, &gpu.stream, gpu.twin(&ELEMENTWISE, "saxpy")?);
    let (x, mut y) = (accelerator.buffer(&vec![1.0f32; 1 << 20])?, accelerator.zeros(32)?);
    let (twin_x, mut twin_y) = (stream.clone_htod(x.read()?)?, stream.alloc_zeros::<f32>(32)?);
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    // This brings all of `x` to the GPU.
    accelerator.dispatch_kernel(NDRange::new(32), elementwise::saxpy::with(0.0, &x, &mut y))?;
    let (mut runs, mut len) = (0, 32);
    gpu.quieten();
    gpu.compare(
        if new_numbers { "the same, with new numbers each time" } else { "one queued dispatch" },
        Work::Time(1e6 / f64::from(COUNT), "µs"),
        &mut [
            Contender::new(TRILBY, |times| {
                runs += COUNT * times;
                clock(|| {
                    for _ in 0..COUNT * times {
                        len += usize::from(new_numbers);
                        let call = elementwise::saxpy::with(1.0, x.slice(..len), &mut y);
                        accelerator.dispatch_kernel(NDRange::new(32), call)?;
                    }
                    Ok(accelerator.synchronize()?)
                })
            }),
            Contender::new("cudarc", |times| {
                clock(|| {
                    for _ in 0..COUNT * times {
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

#[kernel]
fn scramble(kc: &KernelContext, rounds: u32, data: &mut [u32]) {
    data[kc.global_id().x] = scrambled(data[kc.global_id().x], rounds);
}

#[device]
fn scrambled(word: u32, rounds: u32) -> u32 {
    (0..rounds).fold(word, |word, _| (word ^ word >> 15).wrapping_mul(0x2C1B_3C6D))
}

/// 1 GiB goes to the GPU in parts, through a kernel that takes about as long as the copies, and back.
fn overlap(gpu: &Gpu) -> Result {
    let (parts, len, rounds) = (16, 1 << 24, 1024);
    let queues = [gpu.accelerator.clone(), gpu.accelerator.queue()?];
    let mut data = gpu.accelerator.zeros(parts * len)?;
    data.write()?.par_iter_mut().enumerate().for_each(|(i, word)| *word = i as u32);
    let state = RefCell::new((data, 0));
    let through = |queues: &[Accelerator]| -> Result {
        let (data, runs) = &mut *state.borrow_mut();
        let part = |number: usize| number * len..(number + 1) * len;
        for (number, queue) in (0..parts).zip(queues.iter().cycle()) {
            let call = scramble::with(rounds, data.slice_mut(part(number)));
            queue.dispatch_kernel(NDRange::new(len), call)?;
            if number > 0 {
                data.slice_mut(part(number - 1)).write()?;
            }
        }
        *runs += 1;
        Ok(data.write().map(drop)?)
    };
    gpu.quieten();
    gpu.compare(
        "upload, compute, download: two queues",
        Work::MILLISECONDS,
        &mut [
            Contender::on_host(TRILBY, || through(&queues)),
            Contender::on_host("one queue", || through(&queues[..1])),
        ],
    )?;
    let (data, runs) = state.into_inner();
    let mut samples = data.read()?.iter().enumerate().step_by(300_007);
    assert!(samples.all(|(i, &word)| word == scrambled(i as u32, runs * rounds)));
    Ok(())
}

/// A buffer of zeros that one dispatch uses, and a wait after which a pool might let it go.
fn temporary(gpu: &Gpu) -> Result {
    let (accelerator, len) = (&gpu.accelerator, 1 << 22);
    let (mut kept, mut out) = (accelerator.zeros(len)?, accelerator.buffer(&[1])?);
    let mut other = accelerator.buffer(&[1])?;
    let look = |data: &Buffer<u32>, out: &mut Buffer<u32>| -> Result {
        accelerator.dispatch_kernel(NDRange::new(1), last::with(data, out))?;
        Ok(accelerator.synchronize()?)
    };
    gpu.compare(
        "16 MiB of new zeros, one dispatch, a wait",
        Work::MICROSECONDS,
        &mut [
            Contender::on_host(TRILBY, || look(&accelerator.zeros(len)?, &mut out)),
            Contender::on_host("filling a kept buffer", || {
                kept.fill(0)?;
                look(&kept, &mut other)
            }),
        ],
    )?;
    assert_eq!([out.get(0)?, other.get(0)?], [0, 0]);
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
