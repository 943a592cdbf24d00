//! Many threads, many dispatches, many faults and too little memory.

use std::thread;

use trilby::{Error, FaultKind, Result, prelude::*};

#[cfg(target_os = "linux")]
use crate::child::{emulator, is_child, rerun};
use crate::harness::{assert_error, backends, gpu, on};

#[kernel]
fn add(kc: &KernelContext, table: &[u32], at: usize, sums: &mut [u32]) {
    sums[kc.global_id().x] += table[at] + kc.global_id().x as u32;
}

/// Dispatches a read past the end, and checks that `sums` gives that very fault.
fn overrun(a: &Accelerator, table: &Buffer<u32>, at: usize, sums: &mut Buffer<u32>) -> Result<()> {
    let dispatched = a.dispatch_kernel(NDRange::new(sums.len()), add::with(table, at, sums));
    let Err(Error::Fault(fault)) = dispatched.and_then(|()| sums.get(0)) else {
        panic!("it faults")
    };
    assert_eq!(fault.kind(), FaultKind::OutOfBounds);
    assert!(fault.message().ends_with(&format!("the index is {at}")), "{fault}");
    sums.fill(0)
}

#[test]
fn one_threads_faults_leave_the_others_results_right() {
    const ROUNDS: u32 = 200;
    on(backends(), |shared| {
        let table = shared.buffer(&[0, 1, 2, 3, 4, 5, 6, 7])?;
        let work = |number: usize| {
            // Some share the first queue with the one that faults.
            let a = if number < 5 { shared.clone() } else { shared.queue()? };
            let (mut sums, mut copy) = (a.zeros(20)?, a.zeros(20)?);
            for round in 1..=ROUNDS {
                if number == 0 {
                    overrun(&a, &table, 8 + round as usize, &mut sums)?;
                    continue;
                }
                a.dispatch_kernel(NDRange::new(20), add::with(&table, number, &mut sums))?;
                if round % (3 * number as u32) == 0 {
                    copy.copy_from(&sums)?;
                    assert_eq!(
                        copy.to_vec()?,
                        Vec::from_iter((0..20).map(|id| round * (number as u32 + id)))
                    );
                }
            }
            Result::Ok(())
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|number| scope.spawn(move || work(number))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

/// A line of `/proc/self/status`, in bytes.
#[cfg(target_os = "linux")]
fn status(name: &str) -> u64 {
    let all = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = all.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10
}

/// The bytes that this process's buffers hold on the GPU, with those kept for the next.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn device_bytes(a: &Accelerator) -> u64 {
    use cudarc::driver::{CudaContext, result, sys::CUmemPool_attribute::*};
    let Ok(Backend::Cuda(ordinal)) = a.name().parse() else { return 0 };
    let (context, mut bytes) = (CudaContext::new(ordinal).unwrap(), 0u64);
    // SAFETY: the device is the context's, and the attribute is a `u64`.
    unsafe {
        let pool = result::device::get_default_mem_pool(context.cu_device()).unwrap();
        result::mem_pool::get_attribute(
            pool,
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
            (&raw mut bytes).cast(),
        )
        .unwrap();
    }
    bytes
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn heap_bytes() -> u64 {
    // SAFETY: it only reads the allocator's counts, under its locks.
    let counts = unsafe { libc::mallinfo2() };
    (counts.uordblks + counts.hblkhd) as u64
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_million_dispatches_and_ten_thousand_faults_leave_memory_flat() {
    if emulator().is_some() {
        return crate::harness::skip("in an emulator", "the memory would be the emulator's");
    }
    if !is_child() {
        let name = "load::a_million_dispatches_and_ten_thousand_faults_leave_memory_flat";
        return eprint!("{}", rerun(name, &[]));
    }
    on(crate::harness::compiled(), |a| {
        let table = a.buffer(&[1; 5000])?;
        let run = |rounds: usize| {
            for round in 0..rounds {
                let (queue, mut sums) = (a.queue()?, a.zeros(4)?);
                for step in 0..100 {
                    let at = (round * 100 + step) % table.len();
                    a.dispatch_kernel(NDRange::new(4), add::with(&table, at, &mut sums))?;
                }
                assert_eq!(sums.get(3)?, 400);
                overrun(if round % 2 == 0 { a } else { &queue }, &table, 5000 + round, &mut sums)?;
            }
            Result::Ok([heap_bytes(), status("VmRSS:"), device_bytes(a)])
        };
        let (before, after) = (run(200)?, run(10_000)?);
        eprintln!(
            "{}: bytes on the heap, resident and on the device {before:?}, then {after:?}",
            a.name()
        );
        assert!(after[0] < before[0] + (64 << 10) && after[1] < before[1] + (4 << 20));
        assert_eq!(after[2], before[2]);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_that_is_out_of_memory_gives_errors_and_goes_on() -> Result<()> {
    #[kernel]
    fn mirror(kc: &KernelContext, #[shared] room: &mut [u32], out: &mut [u32]) {
        room[kc.local_id().x] = 7;
        out[kc.global_id().x] = room[kc.local_id().x];
    }
    if emulator().is_some() {
        crate::harness::skip("in an emulator", "QEMU ignores a limit on memory");
        return Ok(());
    }
    if !is_child() {
        rerun("load::a_host_that_is_out_of_memory_gives_errors_and_goes_on", &[]);
        return Ok(());
    }
    let accelerators =
        [Backend::Cpu, Backend::Interpreter].map(|backend| Accelerator::new(backend).unwrap());
    let fill = |a: &Accelerator, len, out: &mut _| {
        a.dispatch_kernel(NDRange::groups(1, 2), mirror::with(len, out))
    };
    let large = accelerators[0].zeros::<u8>(900 << 20)?;
    fill(&accelerators[0], 2, &mut accelerators[0].zeros(2)?)?;
    let most = status("VmSize:") + (600 << 20);
    let limits = libc::rlimit { rlim_cur: most, rlim_max: most };
    // SAFETY: the call only reads the limits.
    let status = unsafe { libc::setrlimit(libc::RLIMIT_AS, &limits) };
    assert_eq!(status, 0);
    assert_error(large.to_vec().map(drop), &["out of memory", "943718400 bytes on the host"]);
    for a in &accelerators {
        assert_error(a.zeros::<u8>(900 << 20).map(drop), &["out of memory", "host"]);
        let mut out = a.zeros(2)?;
        assert_error(fill(a, 200 << 20, &mut out), &["out of memory", "host"]);
        out.fill(0)?;
        fill(a, 2, &mut out)?;
        assert_eq!(out.to_vec()?, [7, 7]);
    }
    Ok(())
}

#[test]
fn a_gpu_that_is_out_of_memory_gives_an_error_and_goes_on() {
    on(gpu(), |a| {
        let (table, mut sums) = (a.buffer(&[5])?, a.buffer(&[1, 1])?);
        // A host that promises only what it has refuses this itself.
        let Ok(vast) = a.zeros(100 << 30) else {
            crate::harness::skip("on the GPU", "the host refuses a buffer of 400 GiB");
            return Ok(());
        };
        let refused = a.dispatch_kernel(NDRange::new(2), add::with(&vast, 0, &mut sums));
        assert_error(refused, &["out of memory", "on the device"]);
        a.dispatch_kernel(NDRange::new(2), add::with(&table, 0, &mut sums))?;
        assert_eq!(sums.to_vec()?, [6, 7]);
        Ok(())
    });
}

#[test]
fn a_buffer_of_more_than_2_to_the_32_elements_goes_to_a_gpu_and_back() {
    const LEN: usize = (1 << 32) + 1000;
    #[kernel]
    fn mark(kc: &KernelContext, bytes: &mut [u8]) {
        let id = kc.global_id().x;
        bytes[id] += (id % 251) as u8;
    }
    on(gpu(), |a| {
        let mut bytes = a.zeros::<u8>(LEN)?;
        bytes.write()?.fill(2);
        a.dispatch_kernel(NDRange::new(LEN), mark::with(&mut bytes))?;
        let period: Vec<u8> = (2..253).cycle().take(251 * 1024).collect();
        assert!(bytes.read()?.chunks(period.len()).all(|chunk| period.starts_with(chunk)));
        let overrun = a.dispatch_kernel(NDRange::new(LEN + 1), mark::with(&mut bytes));
        assert_error(
            overrun.and_then(|()| a.synchronize()),
            &["the length is 4294968296 but the index is 4294968296"],
        );
        Ok(())
    });
}
