//! A backend that interprets what the CPU backend would compile, and so checks every lane's access.

use std::sync::atomic::{AtomicBool, Ordering};

use trilby_ir::{Machine, Module};
use trilby_lowering::{
    VectorUnit,
    entry::{self, Entry, FaultRecord, Log, MIN_LOG_WORDS, RECORD_WORDS},
};
use trilby_runtime::{
    Backend, CodeCache, Fault, HostArgument, KernelCall, NDRange, Result, Variants,
};

/// The backend.
pub struct LaneInterpreter {
    unit: VectorUnit,
    cache: CodeCache<Variants<Entry>>,
    has_spread: AtomicBool,
}

impl LaneInterpreter {
    /// One that spreads work-items over the lanes of `unit`.
    pub fn new(unit: VectorUnit) -> Self {
        Self { unit, cache: CodeCache::default(), has_spread: AtomicBool::new(false) }
    }

    /// Whether the work-items of any kernel have shared lanes.
    pub(crate) fn has_spread(&self) -> bool {
        self.has_spread.load(Ordering::Relaxed)
    }
}

impl Backend for LaneInterpreter {
    fn name(&self) -> String {
        "interpreter of lanes".into()
    }

    fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
        let variants = self.cache.get(&call, || Ok(Variants::new(&call, Machine::Cpu)))?;
        let entry = variants.get(&call, |variant| {
            let entry = entry::for_host(variant, &self.unit);
            self.has_spread.fetch_or(entry.width > 1, Ordering::Relaxed);
            entry.module.verify().unwrap();
            assert!(entry.module.to_string().parse::<Module>().unwrap() == *entry.module);
            Ok(entry)
        })?;
        let prints = call.kernel().features().prints;
        let mut log = vec![0; if prints { call.output().log_words() } else { MIN_LOG_WORDS }];
        let ran = call.on_host(|arguments| run(&call, &entry, arguments, &mut log));
        ran.and(call.output().print_log(Log(&log), &entry.sites))
    }
}

fn run(
    call: &KernelCall<'_>,
    entry: &Entry,
    own: &[HostArgument<'_>],
    log: &mut [u64],
) -> Result<(), Fault> {
    let lend = |words: &mut [u64]| {
        let len = words.len() as u64;
        HostArgument::Buffer { data: bytemuck::cast_slice_mut(words), len, writable: true }
    };
    let (size, mut record) = (call.global_size(), [0; RECORD_WORDS]);
    let step = call.group_size().unwrap_or([size[0].next_multiple_of(entry.width), 1, 1]);
    let along = |axis: usize| (0..size[axis]).step_by(step[axis] as usize);
    for first in along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    {
        let numbers = size.into_iter().chain(first).chain([step[0]]);
        let mut arguments = [own, &[lend(&mut record), lend(log)]].concat();
        arguments.extend(numbers.map(|number| HostArgument::Scalar(number.into())));
        // SAFETY: the call lends its own buffers, and the other two are borrowed here.
        unsafe { trilby_interpreter::run_once(call, &entry.module, &arguments) }?;
        if let Some(record) = FaultRecord::read(record, &entry.sites, Log(log)) {
            return Err(Fault::recorded(call.kernel(), record));
        }
    }
    Ok(())
}
