//! What the interpreter's checks cost as a dispatch grows. Each run has a process of its own, which
//! reads its CPU time and its peak memory from Linux's `/proc`.
//!
//! With the arguments `<case> <log2 of the work-items>` it makes that one run.

use std::{
    env, fs,
    process::Command,
    sync::atomic::{AtomicU32, Ordering::*},
};

use trilby::prelude::*;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each case, with the log2 of its first size.
const CASES: [(&str, u32); 4] =
    [("reduction", 18), ("counter", 18), ("two-counters", 16), ("look-back", 16)];
const GROUP: usize = 256;
const TICKS_PER_SECOND: f64 = 100.0;

/// A tree in group memory.
#[kernel]
fn reduction(kc: &KernelContext, values: &[u32], sums: &mut [u32]) {
    let slots = kc.shared::<[u32; GROUP]>();
    let lane = kc.local_id().x;
    slots[lane] = values[kc.global_id().x];
    let mut stride = GROUP / 2;
    while stride > 0 {
        kc.barrier();
        if lane < stride {
            slots[lane] += slots[lane + stride];
        }
        stride /= 2;
    }
    if lane == 0 {
        sums[kc.group_id().x] = slots[0];
    }
}

/// Each work-item comes to know of all before it, and the last reads what they all wrote.
#[kernel]
fn counter(kc: &KernelContext, count: &[AtomicU32], parts: &mut [u32]) {
    parts[kc.global_id().x] = 1;
    if count[0].fetch_add(1, AcqRel) as usize == parts.len() - 1 {
        for i in 1..parts.len() {
            parts[0] += parts[i];
        }
    }
}

/// Each work-item joins two histories that have nothing in common.
#[kernel]
fn two_counters(kc: &KernelContext, counts: &[AtomicU32], seen: &mut [u32]) {
    let i = kc.global_id().x;
    counts[i % 2].fetch_add(1, Release);
    seen[i] = counts[0].load(Acquire) + counts[1].load(Acquire);
}

/// A scan in one pass. A group publishes its sum, and looks back until it finds a whole prefix.
#[kernel]
fn look_back(kc: &KernelContext, flags: &[AtomicU32], sums: &mut [[u32; 2]], data: &mut [u32]) {
    let (ticket, before) = (kc.shared::<usize>(), kc.shared::<u32>());
    let lane = kc.local_id().x;
    if lane == 0 {
        *ticket = flags[sums.len()].fetch_add(1, Relaxed) as usize;
    }
    kc.barrier();
    let tile = *ticket;
    let within = kc.group_scan(kc.shared(), data[tile * GROUP + lane], |a, b| a + b);
    if lane == GROUP - 1 {
        sums[tile][0] = within;
        flags[tile].store(1, Release);
        *before = 0;
        let mut back = tile;
        while back > 0 {
            let state = flags[back - 1].load(Acquire) as usize;
            if state > 0 {
                *before += sums[back - 1][state - 1];
                back = if state == 2 { 0 } else { back - 1 };
            }
        }
        sums[tile][1] = *before + within;
        flags[tile].store(2, Release);
    }
    kc.barrier();
    data[tile * GROUP + lane] = *before + within;
}

fn main() -> Result {
    let arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [case, power] = &arguments[..] {
        run(case, 1 << power.parse::<u32>()?)?;
        let (seconds, mebibytes) = usage()?;
        println!("{case:<14} 2^{power} work-items {seconds:>7.2} s of CPU {mebibytes:>6} MiB");
        return Ok(());
    }
    for (case, first) in CASES {
        for power in [first, first + 2, first + 4].map(|power| power.to_string()) {
            if !Command::new(env::current_exe()?).args([case, &power]).status()?.success() {
                return Err(format!("{case} failed").into());
            }
        }
    }
    Ok(())
}

fn run(case: &str, len: usize) -> Result {
    let a = Accelerator::new(Backend::Interpreter)?;
    let (items, groups) = (NDRange::new(len), NDRange::new(len).local(GROUP));
    let mut data = a.buffer(&vec![1; len])?;
    let total = match case {
        "reduction" => {
            let mut sums = a.zeros(len / GROUP)?;
            a.dispatch_kernel(groups, reduction::with(&data, &mut sums))?;
            sums.to_vec()?.iter().sum()
        }
        "counter" => {
            a.dispatch_kernel(items, counter::with(&mut a.zeros(1)?, &mut data))?;
            data.get(0)?
        }
        "two-counters" => {
            a.dispatch_kernel(items, two_counters::with(&mut a.zeros(2)?, &mut data))?;
            data.get(len - 1)?
        }
        "look-back" => {
            let (mut flags, mut sums) = (a.zeros(len / GROUP + 1)?, a.zeros(len / GROUP)?);
            a.dispatch_kernel(groups, look_back::with(&mut flags, &mut sums, &mut data))?;
            data.get(len - 1)?
        }
        _ => return Err(format!("there is no case {case:?}").into()),
    };
    assert_eq!(total as usize, len);
    Ok(())
}

/// This process's user and system time in seconds, and its peak resident memory in MiB.
fn usage() -> Result<(f64, u64)> {
    let [stat, status] =
        ["stat", "status"].map(|file| fs::read_to_string(format!("/proc/self/{file}")));
    let (stat, status) = (stat?, status?);
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = after_name.skip(11).take(2).map(str::parse::<f64>);
    let ticks = ticks.sum::<std::result::Result<f64, _>>()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok((ticks / TICKS_PER_SECOND, peak.trim_end_matches("kB").trim().parse::<u64>()? / 1024))
}
