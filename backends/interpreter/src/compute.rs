//! Interprets the lowered model of a compute function, in earnest or as a dry run.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use trilby_ir::{Bits, Block, Check, OpKind, Stage, Type};
use trilby_runtime::{Host, Kernel, ModelMemory};

use crate::{
    Dispatch, Who,
    item::{Item, State},
    memory::{Address, Memory, Problem, Reach},
    names::Names,
    program::Program,
};

/// How often a dry run follows one edge. It is enough to fill two batches of dispatches.
const MAX_VISITS: u32 = 256;
/// How many blocks one path of a dry run runs, since a loop may have no way out.
const MAX_BLOCKS: u32 = 1 << 16;

type SharedHost<'h> = RefCell<&'h mut dyn Host>;

/// Runs the model of the compute function whose stages `function` holds.
pub fn compute(function: &Kernel, host: &mut dyn Host) {
    begin(function, host, true, |mut item, memory, host| {
        while item.state != State::Finished {
            if let Err(Problem(_, message)) = advance(&mut item, memory, host) {
                return host.borrow_mut().fail(message.into(), &item.location());
            }
        }
        let result = item.operand(0) as u64;
        host.borrow_mut().finish(result, &mut reach(&mut item, memory));
    });
}

/// Runs the model so that `host` meets all of it, with plausible values. `path_ends` is told of each
/// path's end, and the host is given no result.
///
/// The first path goes where the conditions lead, but leaves long loops early. Another starts at each
/// edge that none has taken.
pub fn dry_run(function: &Kernel, host: &mut dyn Host, mut path_ends: impl FnMut()) {
    begin(function, host, false, |first, memory, host| {
        // An edge is there once a path is to start at it.
        let mut visits = FxHashMap::<(Block, usize), u32>::default();
        let mut paths = vec![(None, first)];
        while let Some((start, mut item)) = paths.pop() {
            if start.is_some_and(|edge| visits[&edge] > 0) {
                continue;
            }
            visits.extend(start.map(|edge| (edge, 1)));
            for _ in 0..MAX_BLOCKS {
                let block = item.frame.block();
                if item.state == State::Finished || advance(&mut item, memory, host).is_err() {
                    break;
                }
                // A branch changes no value, so it can be taken again the other way.
                let branch = item.frame.current;
                if branch.kind != OpKind::Branch {
                    continue;
                }
                let natural = usize::from(item.operand(0) == 0);
                let is_open =
                    |&side: &usize| visits.get(&(block, side)).is_none_or(|&n| n < MAX_VISITS);
                let Some(side) = [natural, 1 - natural].into_iter().find(is_open) else { break };
                *visits.entry((block, side)).or_default() += 1;
                visits.entry((block, 1 - side)).or_insert_with(|| {
                    let mut other = item.clone();
                    other.frame.jump(&branch.targets[1 - side]);
                    paths.push((Some((block, 1 - side)), other));
                    0
                });
                item.frame.jump(&branch.targets[side]);
            }
            path_ends();
        }
    });
}

/// Gives `run` the model at its start. A message runs the user's code, which made-up values must not reach.
fn begin(
    function: &Kernel,
    host: &mut dyn Host,
    has_messages: bool,
    run: impl FnOnce(Item<'_>, &mut Memory, &SharedHost<'_>),
) {
    // SAFETY: the host vouches for its addresses, and this stage checks each index into them.
    let mut memory = unsafe { Memory::with_host() };
    let module = function.at(Stage::Lowered);
    let mut program = Program::new(module, &mut memory);
    for steps in program.routines.values_mut().flat_map(|routine| routine.blocks.values_mut()) {
        steps.retain(|step| has_messages || !matches!(step.op.kind, OpKind::Message(_)));
    }
    let mut given = host
        .arguments(&mut Reach { outer: &mut memory, group: &mut [], private: &mut [] })
        .into_iter();
    let mut next = || given.next().expect("the host gives each parameter");
    let value = |&param| match module.entry().ty(param) {
        Type::Slice(_) => Address(next() as u64).slice(next() as u64),
        _ => next(),
    };
    let host = RefCell::new(host);
    let dispatch = Dispatch {
        kernel: function,
        program,
        names: Names::default(),
        arguments: module.entry().params().iter().map(value).collect(),
        global_size: [1; 3],
        group_size: [1; 3],
        group_bytes: 0,
        print: &|_, message, words| host.borrow_mut().print(message.stream, message.text(words)),
    };
    run(Item::new(&dispatch, Who::new(0, 0)), &mut memory, &host);
}

/// Runs at most to the end of the block.
fn advance(item: &mut Item<'_>, memory: &mut Memory, host: &SharedHost<'_>) -> Result<(), Problem> {
    item.run(memory, &mut [], &mut Vec::new(), |_| {})?;
    let Some(op) = item.waiting_at() else { return Ok(()) };
    let mut operands = Vec::new();
    for &value in &op.operands {
        match (item.frame.function.ty(value), item.frame.get(value)) {
            (Type::Slice(_), bits) => operands.extend([Bits::from(bits as u64), bits >> 64]),
            (_, bits) => operands.push(bits),
        }
    }
    let OpKind::Host(call) = &op.kind else { unreachable!("a compute function has no group") };
    let done = host.borrow_mut().call(call, &operands, &mut reach(item, memory));
    item.resume(None);
    done.ok_or_else(|| Check::Panic(format!("the host cannot carry out `{call:?}`").into()).into())
}

fn reach<'m>(item: &'m mut Item<'_>, outer: &'m mut Memory) -> Reach<'m> {
    Reach { outer, group: &mut [], private: &mut item.private }
}

impl ModelMemory for Reach<'_> {
    unsafe fn load(&self, address: u64, size: u64) -> Option<Bits> {
        Reach::load(self, Address(address), size).ok()
    }

    unsafe fn store(&mut self, address: u64, size: u64, bits: Bits) -> Option<()> {
        Reach::store(self, Address(address), size, bits).ok()
    }

    fn address_of(&self, pointer: *mut u8) -> u64 {
        Address::on_host(pointer).0
    }
}
