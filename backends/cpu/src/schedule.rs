//! Runs a call, one group or one run of work-items at a time. A fault stops those not yet started.

use std::{
    ops::Range,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use smallvec::SmallVec;
use trilby_ir::Bits;
use trilby_lowering::entry::{EXPIRED_WORD, FaultRecord, Log, MIN_LOG_WORDS, RECORD_WORDS};
use trilby_runtime::{Error, Fault, HostArgument, KernelCall, Result};

use crate::{
    code::Code,
    worker::{Room, Worker},
};

/// The most work-items in one call, so that a fault elsewhere is noticed soon.
const MAX_RUN: u64 = 1 << 16;
/// The fewest that are worth a reading of the clock.
const MIN_RUN: u64 = 64;

/// Runs the call, and prints what it printed.
pub(crate) fn dispatch(code: &Code, call: &KernelCall<'_>) -> Result<()> {
    let prints = call.kernel().features().prints;
    let words =
        if prints { call.output().log_words() } else { MIN_LOG_WORDS * usize::from(code.logs) };
    let mut log = bytemuck::try_zeroed_vec(words)
        .map_err(|()| Error::out_of_memory(words as u128 * size_of::<u64>() as u128, "host"))?;
    // A lack of this memory leaves the buffers untouched. A helper that lacks its own stays out.
    let mut worker = Worker::new(code, call.group_bytes())?;
    let ran = call.on_host(|arguments| run(code, call, arguments, &mut log, &mut worker));
    ran.and(if prints { call.output().print_log(Log(&log), &code.entry.sites) } else { Ok(()) })
}

fn run(
    code: &Code,
    call: &KernelCall<'_>,
    arguments: &[HostArgument<'_>],
    log: &mut [u64],
    own: &mut Worker,
) -> Result<()> {
    let record = [const { AtomicU64::new(0) }; RECORD_WORDS];
    let (size, group) = (call.global_size(), call.group_size());

    let mut aligned = Vec::new();
    let mut slots = SmallVec::<[Bits; 32]>::new();
    for argument in arguments {
        match *argument {
            HostArgument::Scalar(bits) => slots.push(bits),
            HostArgument::Buffer { data, len, .. } => {
                slots.extend([slot(data.cast::<u8>()), len.into()])
            }
            HostArgument::Bytes(bytes) => {
                let copy = aligned.push_mut(Room::holding(bytes, code.argument_align)?);
                slots.push(slot(copy.start()));
            }
        }
    }
    slots.extend([slot(record.as_ptr()), RECORD_WORDS as Bits]);
    slots.extend([slot(log.as_mut_ptr()), log.len() as Bits]);
    slots.extend(size.map(Bits::from));

    // A unit is a group, or the work-items that share the lanes if the kernel cannot see groups.
    let unit = group.unwrap_or([code.entry.width, 1, 1]);
    let [width, height, depth] = [0, 1, 2].map(|axis| size[axis].div_ceil(unit[axis]));
    // What ends the dispatch outside its code.
    let (kernel, failure) = (call.kernel(), OnceLock::new());
    let task = |worker: &mut Worker, Range { start: mut next, end }| {
        while next < end && record[0].load(Ordering::Relaxed) == 0 {
            let (x, y, z) = (next % width, next / width % height, next / width / height);
            let first = [x * unit[0], y * unit[1], z * unit[2]];
            if record[EXPIRED_WORD].load(Ordering::Relaxed) != 0 {
                let location = kernel.ssa().entry().location.clone();
                return drop(failure.set(Fault::overdue(kernel, location, first).into()));
            }
            let count = if group.is_some() {
                1
            } else {
                (MAX_RUN / unit[0]).min(width - x).min(end - next)
            };
            worker.run(code, [first[0], first[1], first[2], count * unit[0]]);
            next += count;
        }
    };
    let group_bytes = call.group_bytes();
    let least = MIN_RUN / unit.iter().product::<u64>();
    own.load(&slots);
    let another = || {
        let mut worker = Worker::new(code, group_bytes).ok()?;
        worker.load(&slots);
        Some(worker)
    };
    let mut work = || code.pace.share((width * height * depth, least), (own, another), task);
    match kernel.options().time_limit {
        Some(limit) => watched(limit, &record[EXPIRED_WORD], work)?,
        None => work(),
    }
    let failure = failure.into_inner();

    let record = FaultRecord::read(record.map(AtomicU64::into_inner), &code.entry.sites, Log(log));
    record.map(|record| Fault::recorded(kernel, record).into()).or(failure).map_or(Ok(()), Err)
}

/// Runs `work`, and sets `expired` if it is not done within `limit`.
fn watched(limit: Duration, expired: &AtomicU64, work: impl FnOnce()) -> Result<()> {
    thread::scope(|scope| {
        let (_running, done) = mpsc::channel::<()>();
        let watch = move || {
            if done.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                expired.store(1, Ordering::Relaxed);
            }
        };
        let started = thread::Builder::new().spawn_scoped(scope, watch);
        started.map(|_| work()).map_err(|error| {
            Error::Backend(format!("cannot start the time limit's thread: {error}"))
        })
    })
}

fn slot<T>(pointer: *const T) -> Bits {
    pointer.expose_provenance() as Bits
}
