//! Gives a batch to the backend: as one sequence if it can replay that, and else launch by launch.

use std::panic::{self, AssertUnwindSafe};

use crate::{
    Argument, Error, HostArgument, KernelCall, MemberUse, Native, Poison, Sequence, WorkItem,
};
use smallvec::SmallVec;
use trilby_ir::Stream;

use crate::graph::{
    Runner,
    batch::{Batch, Operand},
    fusion::Role,
    plan::{Launch, Plan},
};

/// Runs all of `batch`. A launch that fails leaves its error in its outputs and in `failures`.
pub(crate) fn all(mut batch: Batch, runner: &dyn Runner, failures: &mut Vec<Poison>) {
    batch.find_temporaries();
    let mut done = 0;
    let run = AssertUnwindSafe(|| in_order(&mut batch, runner, failures, &mut done));
    let Err(payload) = panic::catch_unwind(run) else { return };
    // What never ran must not pass for a result.
    for number in done..batch.dispatches.len() {
        let error = Error::Backend("the backend panicked during a dispatch".into());
        failures.push(Bound::new(&batch, &Launch::alone(number)).call(runner).fail(error));
    }
    panic::resume_unwind(payload);
}

/// Counts in `done` the dispatches that it has seen to.
fn in_order(batch: &mut Batch, runner: &dyn Runner, failures: &mut Vec<Poison>, done: &mut usize) {
    let (plan, is_new) = runner.planner().plan(batch, runner);
    if is_new {
        failures.extend(runner.show_graph(&|| plan.to_dot(batch)).err().map(Poison::new));
        runner.planner().ahead.compile([(&*batch, &*plan)], runner);
    }
    if replay(batch, &plan, runner) {
        return;
    }
    for (launch, last_uses) in plan.launches.iter().zip(&plan.last_uses) {
        one(batch, launch, runner, failures);
        *done = launch.members.end;
        last_uses.iter().for_each(|&slot| batch.let_go(slot));
    }
}

fn replay(batch: &Batch, plan: &Plan, runner: &dyn Runner) -> bool {
    let Some(replayer) = runner.backend().replayer() else { return false };
    // A sequence needs all its temporaries at once.
    if !runner.planner().replays || plan.launches.len() < 2 || batch.holds_much(|_| true) {
        return false;
    }
    let bound: Vec<_> = plan.launches.iter().map(|launch| Bound::new(batch, launch)).collect();
    let calls: Vec<_> = bound.iter().map(|bound| bound.call(runner)).collect();
    calls.iter().all(|call| runner.show_call(call).is_ok())
        && replayer.replay(&Sequence { calls: &calls, after: &plan.after })
}

fn one(batch: &Batch, launch: &Launch, runner: &dyn Runner, failures: &mut Vec<Poison>) {
    let bound = Bound::new(batch, launch);
    let call = bound.call(runner);
    let dispatch = |()| runner.backend().dispatch_kernel(call.range(), call.copy());
    // The members may well run where one kernel of them all has not begun to.
    let has_not_begun = |error: &Error| match error {
        Error::Fault(_) => false,
        Error::Refused { .. } | Error::Compile(_) | Error::OutOfMemory { .. } => true,
        _ => runner.backend().prepare(call.range(), call.copy()).is_err(),
    };
    match runner.show_call(&call).and_then(dispatch) {
        Ok(()) => {}
        Err(error) if launch.fused.is_some() && has_not_begun(&error) => {
            for number in launch.members.clone() {
                one(batch, &Launch::alone(number), runner, failures);
            }
        }
        Err(error) => {
            let poison = call.fail(error);
            if failures.last() != Some(&poison) {
                failures.push(poison);
            }
        }
    }
}

/// A launch with the arguments that it has in one batch.
pub(crate) struct Bound<'r> {
    batch: &'r Batch,
    launch: &'r Launch,
    arguments: SmallVec<[Argument<'r>; 4]>,
    uses: Vec<MemberUse<'r>>,
}

impl<'r> Bound<'r> {
    #[inline]
    pub fn new(batch: &'r Batch, launch: &'r Launch) -> Self {
        let argument = |operand: &Operand, role| match operand {
            Operand::Scalar(bits) => Argument::Scalar(*bits),
            Operand::Bytes(bytes) => Argument::Bytes(bytes.clone()),
            Operand::Buffer(part) if role == Role::Length => Argument::Scalar(part.len.into()),
            Operand::Buffer(part) => {
                let exclusive = part.exclusive || role == Role::Exclusive;
                Argument::Buffer { region: batch.region(part), len: part.len, exclusive }
            }
        };
        let members = &batch.dispatches[launch.members.clone()];
        let Some(fused) = &launch.fused else {
            let arguments =
                members[0].operands.iter().map(|it| argument(it, Role::AsGiven)).collect();
            return Self { batch, launch, arguments, uses: Vec::new() };
        };
        let sources = fused.sources.iter();
        let arguments = sources
            .map(|it| argument(&batch.dispatches[it.number].operands[it.position], it.role))
            .collect();
        let uses = (0..).zip(members).flat_map(|(member, dispatch)| {
            dispatch.parts().map(move |(_, part)| (member, batch.region(part), part.access))
        });
        Self { batch, launch, arguments, uses: uses.collect() }
    }

    #[inline]
    pub fn call<'c>(&'c self, runner: &'c dyn Runner) -> KernelCall<'c> {
        let (first, fused) =
            (&self.batch.dispatches[self.launch.members.start], &self.launch.fused);
        let (kernel, range) =
            fused.as_ref().map_or((&first.kernel, first.range), |it| (&it.kernel, it.range));
        // No member of a fused kernel uses the group memory that its dispatch adds.
        let group_bytes = if fused.is_some() { 0 } else { first.group_bytes };
        let native = first.native.as_ref().map_or(&NoNative as _, |native| &*native.0);
        let (counters, output) = (runner.counters(), runner.output());
        // SAFETY: each dispatch was a sound call when it was recorded, and its pending accesses have kept all
        // other users from its buffers since. A fused kernel does what its members do.
        let call = unsafe {
            KernelCall::new(kernel, range, group_bytes, &self.arguments, native, counters, output)
        };
        let call = call.ok().flatten().expect("the call was checked when it was recorded");
        if fused.is_some() { call.fused(&self.uses) } else { call }
    }
}

struct NoNative;

impl Native for NoNative {
    unsafe fn run(&self, _: WorkItem, _: &[HostArgument<'_>], _: &mut dyn FnMut(Stream, String)) {
        unreachable!("a backend that fuses calls no Rust function")
    }
}
