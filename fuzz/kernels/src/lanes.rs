//! A backend that interprets what the CPU backend would compile, and so checks every lane's access.

use std::sync::atomic::{AtomicBool, Ordering};

use trilby_cpu::Compiler;
use trilby_ir::Module;
use trilby_lowering::{Entry, Param, VectorUnit, entry::RECORD_WORDS};
use trilby_runtime::{Backend, HostArgument, KernelCall, NDRange, Programs, Request, Result};

/// The backend.
pub struct LaneInterpreter {
    programs: Programs<()>,
    has_spread: AtomicBool,
}

impl LaneInterpreter {
    /// One that spreads work-items over the lanes of `unit`.
    pub fn new(unit: VectorUnit) -> Self {
        let mut compiler = Compiler::CRANELIFT;
        compiler.unit = unit;
        let programs = Programs::new(compiler.target(), |Request { entry, .. }| {
            entry.module.verify().unwrap();
            assert!(entry.module.to_string().parse::<Module>().unwrap() == *entry.module);
            Ok(())
        });
        Self { programs, has_spread: AtomicBool::new(false) }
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

    fn cores(&self) -> Option<usize> {
        Some(1)
    }

    fn dispatch_kernel(&self, _: NDRange, call: KernelCall<'_>) -> Result<()> {
        let program = self.programs.get(&call)?;
        self.has_spread.fetch_or(program.entry.gang_size > 1, Ordering::Relaxed);
        call.on_host(|arguments| run(&call, &program.entry, arguments))
    }
}

fn run(call: &KernelCall<'_>, entry: &Entry, own: &[HostArgument<'_>]) -> Result<()> {
    let lend = |words: &mut [u64]| {
        let len = words.len() as u64;
        HostArgument::Buffer { data: bytemuck::cast_slice_mut(words), len, writable: true }
    };
    let (size, mut record, mut log) =
        (call.global_size(), [0; RECORD_WORDS], vec![0; call.log_words(entry)]);
    let step = call.group_size().unwrap_or([size[0].next_multiple_of(entry.gang_size), 1, 1]);
    let along = |axis: usize| (0..size[axis]).step_by(step[axis] as usize);
    for first in along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    {
        let number = |number: u64| Some(HostArgument::Scalar(number.into()));
        // The interpreter takes a pointer and its length as one argument.
        let arguments = entry.params.iter().filter_map(|&param| match param {
            Param::Length(_) | Param::FaultRecordLength | Param::LogLength => None,
            Param::FaultRecord => Some(lend(&mut record)),
            Param::Log => Some(lend(&mut log)),
            Param::GlobalSize(axis) => number(size[axis]),
            Param::First(axis) => number(first[axis]),
            Param::Count => number(step[0]),
            _ => param.argument().map(|position| own[position]),
        });
        // SAFETY: the call lends its own buffers, and the other two are borrowed here.
        unsafe { trilby_interpreter::run_once(call, &entry.module, &Vec::from_iter(arguments)) }?;
        if record[0] != 0 {
            break;
        }
    }
    call.report(entry, record, &log)
}
