//! The interpreter: the definition of what the IR means, at any stage. It is written to be read.
//!
//! `item` gives each op its meaning and `group` lets work-items meet; `schedule` decides who runs.
//! What a work-item does to shared memory comes out as events, which `check` and `profile` watch.

mod bus;
mod check;
mod compute;
mod frame;
mod group;
mod item;
mod member;
mod memory;
mod names;
mod profile;
mod program;
mod schedule;
mod vector;

use std::cell::RefCell;

pub use compute::{compute, dry_run};
use item::{Item, State};
use memory::Memory;
use names::Names;
use profile::Profiler;
pub use profile::{ProfileOperation, ProfileRow};
use program::Program;
pub use schedule::Order;
use trilby_ir::{Bits, Message, Module, Stage, Staged, stage::MappedPointers};
use trilby_runtime::{
    Backend, CodeCache, Error, Fault, HostArgument, Kernel, KernelCall, NDRange, Result,
};

/// A backend that interprets kernels at one stage, and checks them as they run.
pub struct Interpreter {
    stage: Stage,
    order: Order,
    /// What runs in place of a kernel's own module, if anything does.
    substitutes: CodeCache<Option<Staged<MappedPointers>>>,
}

impl Interpreter {
    /// An interpreter of each kernel's form at `stage`.
    pub fn new(stage: Stage) -> Self {
        Self { stage, order: Order::Forward, substitutes: CodeCache::default() }
    }

    /// The same with another order of work, for testing that verdicts do not depend on it.
    #[must_use]
    pub fn in_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    fn substitute(&self, call: &KernelCall<'_>) -> Result<&Option<Staged<MappedPointers>>> {
        self.substitutes.get(call, || {
            let is_mapped = self.stage == Stage::MappedPointers;
            Ok(is_mapped.then(|| program::mapped_with_all_bounds(call.kernel())).flatten())
        })
    }
}

impl Backend for Interpreter {
    fn cores(&self) -> Option<usize> {
        Some(1)
    }

    fn name(&self) -> String {
        "interpreter".into()
    }

    fn dispatch_kernel(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        let Some(call) = call.over(range)? else { return Ok(()) };
        let substitute = self.substitute(&call)?;
        let module = substitute.as_deref().unwrap_or_else(|| call.kernel().at(self.stage));
        interpret(&call, module, self.order, None)
    }

    fn prepare(&self, range: NDRange, call: KernelCall<'_>) -> Result<()> {
        call.over(range)?.map_or(Ok(()), |call| self.substitute(&call).map(drop))
    }
}

/// Runs `call` with `module` in place of its kernel's own code, to check the pass that made it.
pub fn run_as(call: &KernelCall<'_>, module: &Module) -> Result<()> {
    interpret(call, module, Order::Forward, None)
}

/// Runs `call`, and counts what its warps would do on a GPU.
pub fn profile(call: &KernelCall<'_>) -> Result<Vec<ProfileRow>> {
    let mut profiler = Profiler::new(call);
    interpret(call, call.kernel().ssa(), Order::Forward, Some(&mut profiler))?;
    Ok(profiler.rows())
}

/// Runs `module` once, unwatched, as code that stands for many work-items of `call`. It must ask
/// nothing about the range, and takes `arguments` in place of the call's own.
///
/// # Safety
/// The buffers among `arguments` must be valid, and nothing else may use the writable ones.
pub unsafe fn run_once(
    call: &KernelCall<'_>,
    module: &Module,
    arguments: &[HostArgument<'_>],
) -> Result<(), Fault> {
    let (mut memory, values) =
        Memory::new(module, arguments.iter().map(|&argument| (argument, true)));
    let program = Program::new(module, &mut memory);
    let dispatch = Dispatch {
        kernel: call.kernel(),
        names: Names::default(),
        group_bytes: program.declared_group_bytes + call.group_bytes(),
        program,
        arguments: values,
        global_size: [1; 3],
        group_size: [1; 3],
        print: &|_, _, _| {},
    };
    let (mut item, mut group) =
        (Item::new(&dispatch, Who::new(0, 0)), vec![0; dispatch.group_bytes as usize]);
    let mut events = Vec::new();
    while item.state == State::Running {
        events.clear();
        let ran = item.run(&mut memory, &mut group, &mut events, |_| {});
        ran.map_err(|problem| item.fault(problem, item.location()))?;
    }
    Ok(())
}

fn interpret(
    call: &KernelCall<'_>,
    module: &Module,
    order: Order,
    profiler: Option<&mut Profiler>,
) -> Result<()> {
    let transcript = RefCell::new(call.output().transcript());
    let ran = call.on_host(|lent| {
        let written = call.accesses().map(|(_, access)| access.writes);
        let (mut memory, arguments) = Memory::new(module, lent.iter().copied().zip(written));
        let program = Program::new(module, &mut memory);
        let dispatch = Dispatch {
            kernel: call.kernel(),
            names: Names::new(call.kernel(), &program, lent),
            group_bytes: program.declared_group_bytes + call.group_bytes(),
            program,
            arguments,
            global_size: call.global_size(),
            group_size: call.group_size().unwrap_or([1; 3]),
            print: &|id, message, words| transcript.borrow_mut().add(id, message, words),
        };
        dispatch.try_memory()?;
        schedule::run(&dispatch, memory, order, profiler).map_err(Error::from)
    });
    ran.and(transcript.into_inner().print())
}

/// Takes a finished message, with the global id of its work-item and its words.
type Print<'a> = dyn Fn([u64; 3], &Message, &[u64]) + 'a;

/// What all the work-items of a dispatch have in common.
struct Dispatch<'a> {
    kernel: &'a Kernel,
    program: Program<'a>,
    names: Names,
    /// The values of the entry's parameters.
    arguments: Vec<Bits>,
    global_size: [u64; 3],
    group_size: [u64; 3],
    /// The size of each group's memory, with what the dispatch adds.
    group_bytes: u64,
    print: &'a Print<'a>,
}

impl Dispatch<'_> {
    /// Fails if the host cannot give one group its memory.
    fn try_memory(&self) -> Result<()> {
        let items: u64 = self.group_size.iter().product();
        let bytes = u128::from(self.program.private_bytes) * u128::from(items)
            + u128::from(self.group_bytes);
        let reserved = usize::try_from(bytes)
            .is_ok_and(|bytes| Vec::<u8>::new().try_reserve_exact(bytes).is_ok());
        if reserved { Ok(()) } else { Err(Error::out_of_memory(bytes, "host")) }
    }

    fn group_count(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.global_size[axis] / self.group_size[axis])
    }

    fn group_id(&self, who: Who) -> [u64; 3] {
        point(who.group(), self.group_count())
    }

    fn local_id(&self, who: Who) -> [u64; 3] {
        point(who.position(), self.group_size)
    }

    fn global_id(&self, who: Who) -> [u64; 3] {
        let (group, local) = (self.group_id(who), self.local_id(who));
        [0, 1, 2].map(|axis| group[axis] * self.group_size[axis] + local[axis])
    }
}

/// A work-item, by the number of its group and its position in that; or a group as a whole; or the
/// copies of a group that one mbarrier tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Who(u64);

impl Who {
    /// Room for 1024 positions, after the number that stands for the whole group, and then for copies.
    const POSITION_BITS: u32 = 12;
    const COPIES: u64 = 1 << (Self::POSITION_BITS - 1);

    fn new(group: u64, position: u64) -> Self {
        Self(group << Self::POSITION_BITS | (position + 1))
    }

    fn group(self) -> u64 {
        self.0 >> Self::POSITION_BITS
    }

    fn position(self) -> u64 {
        self.0 - self.whole_group().0 - 1
    }

    /// Its group's copies for the mbarrier with this number. Past 2048 mbarriers, some share.
    fn copies(self, mbarrier: usize) -> Self {
        Self(self.whole_group().0 | Self::COPIES | (mbarrier as u64 % Self::COPIES))
    }

    fn is_copy(self) -> bool {
        self.0 & Self::COPIES != 0
    }

    fn whole_group(self) -> Self {
        Self(self.group() << Self::POSITION_BITS)
    }
}

/// The point of a box that has this number, counting x first.
fn point(number: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    if number < width {
        return [number, 0, 0];
    }
    [number % width, number / width % height, number / width / height]
}
