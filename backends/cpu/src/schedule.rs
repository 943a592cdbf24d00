//! Runs a call, one group or one run of work-items at a time. A fault stops those not yet started.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
};

use smallvec::SmallVec;
use trilby_backend_api::{Error, Fault, HostArgument, KernelCall, Result};
use trilby_ir::Bits;
use trilby_lowering::launch::{Log, MIN_LOG_WORDS, RECORD_WORDS, Record};

use crate::{code::Code, worker::Worker};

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
    let ran = call.on_host(|arguments| run(code, call, arguments, &mut log));
    ran.and(if prints { call.output().print_log(Log(&log), &code.entry.sites) } else { Ok(()) })
}

fn run(
    code: &Code,
    call: &KernelCall<'_>,
    arguments: &[HostArgument<'_>],
    log: &mut [u64],
) -> Result<(), Fault> {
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
                let mut copy = vec![0 as Bits; bytes.len().div_ceil(size_of::<Bits>())];
                bytemuck::cast_slice_mut(&mut copy)[..bytes.len()].copy_from_slice(bytes);
                slots.push(slot(copy.as_ptr()));
                aligned.push(copy);
            }
        }
    }
    slots.extend([slot(record.as_ptr()), RECORD_WORDS as Bits]);
    slots.extend([slot(log.as_mut_ptr()), log.len() as Bits]);
    slots.extend(size.map(Bits::from));

    // A unit is a group, or the work-items that share the lanes if the kernel cannot see groups.
    let unit = group.unwrap_or([code.entry.width, 1, 1]);
    let [width, height, depth] = [0, 1, 2].map(|axis| size[axis].div_ceil(unit[axis]));
    let task = |worker: &mut Worker, Range { start: mut next, end }| {
        while next < end && record[0].load(Ordering::Relaxed) == 0 {
            let (x, y, z) = (next % width, next / width % height, next / width / height);
            let count = if group.is_some() {
                1
            } else {
                (MAX_RUN / unit[0]).min(width - x).min(end - next)
            };
            worker.run(code, [x * unit[0], y * unit[1], z * unit[2], count * unit[0]]);
            next += count;
        }
    };
    let group_bytes = call.group_bytes();
    let least = MIN_RUN / unit.iter().product::<u64>();
    code.pace.share(
        (width * height * depth, least),
        || Worker::new(code, &slots, group_bytes),
        task,
    );

    let record = Record::read(record.map(AtomicU64::into_inner), &code.entry.sites, Log(log));
    record.map_or(Ok(()), |record| Err(Fault::recorded(call.kernel(), record)))
}

fn slot<T>(pointer: *const T) -> Bits {
    pointer.expose_provenance() as Bits
}
