//! The interpreter: the definition of what the IR means, at any stage. It is written to be read.
//!
//! Groups run one after another. Within a group each work-item runs until it must wait.

mod group;
mod item;
mod memory;

use std::{cell::RefCell, collections::VecDeque};

use group::{Group, Progress};
use memory::Memory;
use trilby_backend_api::{Backend, CodeCache, Fault, Kernel, KernelCall, NDRange, Result};
use trilby_ir::{Bits, Message, Module, Stage};

/// How many groups may be under way at once, when the earlier ones seem to be waiting.
const MAX_RESIDENT_GROUPS: usize = 64;

/// A backend that interprets kernels at one stage.
pub struct Interpreter {
    stage: Stage,
    seen: CodeCache<()>,
}

impl Interpreter {
    /// An interpreter of each kernel's form at `stage`.
    pub fn new(stage: Stage) -> Self {
        Self { stage, seen: CodeCache::default() }
    }
}

impl Backend for Interpreter {
    fn name(&self) -> String {
        "interpreter".into()
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        self.seen.get(&call, || Ok(()))?;
        let module = call.kernel().at(self.stage);
        let transcript = RefCell::new(call.output().transcript());
        let ran = call.on_host(|arguments| {
            let (mut memory, arguments) = Memory::new(module, arguments);
            let (global_size, group_size) =
                (call.global_size(), call.group_size().unwrap_or([1; 3]));
            Dispatch {
                kernel: call.kernel(),
                module,
                arguments,
                global_size,
                group_size,
                group_bytes: call.group_bytes(),
                print: &|id, message, words| transcript.borrow_mut().add(id, message, words),
            }
            .run(&mut memory)
        });
        ran.and(transcript.into_inner().print())
    }
}

/// Takes a finished message, with the global id of its work-item and its words.
type Print<'a> = dyn Fn([u64; 3], &Message, &[u64]) + 'a;

/// What all the work-items of a dispatch have in common.
struct Dispatch<'a> {
    kernel: &'a Kernel,
    module: &'a Module,
    /// The values of the entry's parameters.
    arguments: Vec<Bits>,
    global_size: [u64; 3],
    group_size: [u64; 3],
    /// The size of the group memory that the dispatch adds.
    group_bytes: u64,
    print: &'a Print<'a>,
}

impl Dispatch<'_> {
    fn run(&self, memory: &mut Memory) -> Result<(), Fault> {
        let mut unstarted = points(self.group_count()).map(|id| Group::new(self, id));
        let mut resident = VecDeque::new();
        loop {
            if resident.len() < MAX_RESIDENT_GROUPS {
                resident.extend(unstarted.next());
            }
            let Some(mut group) = resident.pop_front() else { return Ok(()) };
            if group.run(memory)? == Progress::Unfinished {
                resident.push_back(group);
            }
        }
    }

    fn group_count(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.global_size[axis] / self.group_size[axis])
    }
}

/// Every point of a box, x first.
fn points([width, height, depth]: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}
