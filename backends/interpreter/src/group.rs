//! A work-group: takes its work-items to their next barrier or warp op, and lets them through.

use rustc_hash::FxHashMap;
use trilby_ir::{Bits, Check, OpData, OpKind, PipeOp, WARP_SIZE, WARPGROUP_SIZE, WarpOp};
use trilby_runtime::{Fault, FaultKind};

use crate::{
    Dispatch, Who,
    check::{Cycle, GroupChecker, report},
    item::State,
    member::Member,
    schedule::{PATIENCE, World},
};

const LANES: usize = WARP_SIZE as usize;
const TEAM: usize = WARPGROUP_SIZE as usize;

pub(crate) struct Group<'a> {
    dispatch: &'a Dispatch<'a>,
    members: Vec<Member<'a>>,
    memory: Vec<u8>,
    checker: GroupChecker,
    /// What each warp op last gave to the lanes of each warp.
    exchanged: FxHashMap<(usize, *const OpData), [u32; LANES]>,
}

impl<'a> Group<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, number: u64) -> Self {
        let positions = 0..dispatch.group_size.iter().product();
        let members = positions.map(|position| Member::new(dispatch, Who::new(number, position)));
        let (checker, exchanged) = Default::default();
        let memory = vec![0; dispatch.group_bytes as usize];
        Self { dispatch, members: members.collect(), memory, checker, exchanged }
    }

    /// Gives each work-item a turn, and lets through those that have all arrived.
    pub fn run(&mut self, world: &mut World<'_>) -> Result<(), Fault> {
        let outcome = self.take_turns(world);
        if self.checker.finding.is_some() {
            return Err(self.diagnose(outcome, world));
        }
        let knowledge = self.members.iter().map(|member| &member.knowledge);
        if outcome.is_ok()
            && self.is_finished()
            && let Some(copy) = world.checker.copy_in_flight(&self.checker, knowledge)
        {
            return Err(report::copy_in_flight(self.dispatch, copy));
        }
        outcome
    }

    pub fn is_finished(&self) -> bool {
        self.members.iter().all(|member| member.item.state == State::Finished)
    }

    fn take_turns(&mut self, world: &mut World<'_>) -> Result<(), Fault> {
        for position in world.scheduler.sequence(self.members.len() as u64) {
            let member = &mut self.members[position as usize];
            match member.run(world, &mut self.memory, &mut self.checker) {
                Err(_) if self.checker.finding.is_some() => member.item.state = State::Failed,
                outcome => outcome?,
            }
        }
        if self.dispatch.kernel.features().warps {
            (0..self.members.len() / LANES).try_for_each(|warp| self.exchange(warp, world))?;
            for warpgroup in self.members.chunks_mut(TEAM) {
                if let Some(waiter) = waiter(warpgroup, |kind| *kind == PipeOp::Meet.into()) {
                    converged(warpgroup, waiter, Check::DivergentWarp)?;
                    warpgroup.iter_mut().for_each(|member| member.item.resume(None));
                }
            }
        }
        if let Some(waiter) = waiter(&self.members, |kind| *kind == OpKind::Barrier) {
            converged(&self.members, waiter, Check::DivergentBarrier)?;
            if self.checker.finding.is_none() {
                let knowledge = self.members.iter_mut().map(|member| &mut member.knowledge);
                world.checker.barrier(&mut self.checker, knowledge);
                self.members.iter_mut().for_each(|member| member.item.resume(None));
            }
        }
        Ok(())
    }

    /// Carries out the warp op that the lanes wait at, if they do. It orders no memory.
    fn exchange(&mut self, number: usize, world: &mut World<'_>) -> Result<(), Fault> {
        let warp = &mut self.members[number * LANES..][..LANES];
        let Some(waiter) = waiter(warp, |kind| matches!(kind, OpKind::Warp(_))) else {
            return Ok(());
        };
        converged(warp, waiter, Check::DivergentWarp)?;
        let op = waiter.item.frame.current;
        let values: [u32; LANES] = std::array::from_fn(|lane| warp[lane].item.operand(0) as u32);
        let results = if op.kind == OpKind::Warp(WarpOp::Ballot) {
            [values.iter().rev().fold(0, |votes, vote| votes << 1 | vote); LANES]
        } else {
            std::array::from_fn(|lane| values[warp[lane].item.operand(1) as usize % LANES])
        };
        // To a lane that spins, a new result is like a change in memory.
        world.changes += u64::from(self.exchanged.insert((number, op), results) != Some(results));
        for (lane, result) in warp.iter_mut().zip(results) {
            lane.item.resume(Some(Bits::from(result)));
        }
        Ok(())
    }

    /// The cause of what the checker has found. One mistake can show as an unwritten read, a race or
    /// a divergence, depending on who runs first, so the group runs on to its next barrier.
    fn diagnose(&mut self, mut outcome: Result<(), Fault>, world: &mut World<'_>) -> Fault {
        let end = world.rounds + PATIENCE;
        while outcome.is_ok()
            && self.members.iter().any(|member| member.can_run(world.changes))
            && world.rounds < end
            && !self.is_stuck(world.changes)
        {
            outcome = self.take_turns(world);
        }
        let finding = self.checker.finding.as_ref().expect("a finding stays");
        match outcome {
            Err(fault)
                if matches!(
                    fault.kind(),
                    FaultKind::DivergentBarrier | FaultKind::DivergentWarp
                ) && !finding.may_steer(self.dispatch.kernel) =>
            {
                fault
            }
            _ => report::finding(self.dispatch, finding),
        }
    }

    /// Whether no work-item can finish or change memory, unless another group changes memory first.
    pub fn is_stuck(&self, changes: u64) -> bool {
        let never = |members: &[Member<'_>], arrives: fn(&Cycle) -> bool| {
            members.iter().any(|member| member.spin.cycle(changes).is_some_and(|c| !arrives(c)))
        };
        let is_stuck = |member: &Member<'_>, warp, warpgroup| match member.item.state {
            State::Finished | State::Failed => true,
            _ if member.spin.cycle(changes).is_some() => true,
            State::Running => false,
            State::Waiting if member.item.frame.current.kind == OpKind::Barrier => {
                never(&self.members, |cycle| cycle.has_barrier)
            }
            State::Waiting if member.item.frame.current.kind == PipeOp::Meet.into() => {
                never(warpgroup, |cycle| cycle.has_barrier)
            }
            State::Waiting => never(warp, |cycle| cycle.has_warp_op),
        };
        self.members.chunks(TEAM).all(|warpgroup| {
            warpgroup
                .chunks(LANES)
                .all(|warp| warp.iter().all(|member| is_stuck(member, warp, warpgroup)))
        })
    }

    /// The report on a group that is stuck, while `unstarted` others have yet to start.
    pub fn deadlock(&self, changes: u64, unstarted: u64) -> Fault {
        let spinners = self.members.iter().filter_map(|m| Some((&m.item, m.spin.cycle(changes)?)));
        let (spinner, cycle) = spinners
            .min_by_key(|(_, cycle)| cycle.read.is_none_or(|read| read.atomic.is_none()))
            .expect("a group is stuck only if one of its work-items spins");
        let waiter = self.members.iter().find(|member| {
            member.item.state == State::Waiting && member.spin.cycle(changes).is_none()
        });
        report::deadlock(self.dispatch, spinner, cycle, waiter.map(|m| &m.item), unstarted)
    }
}

/// The first of `members` that waits at an op of this kind, if they have all stopped.
fn waiter<'m, 'a>(
    members: &'m [Member<'a>],
    is_wanted: fn(&OpKind) -> bool,
) -> Option<&'m Member<'a>> {
    let has_stopped =
        |member: &Member<'_>| matches!(member.item.state, State::Waiting | State::Finished);
    members.iter().all(has_stopped).then_some(())?;
    members.iter().find(|member| member.item.waiting_at().is_some_and(|op| is_wanted(&op.kind)))
}

/// A fault unless all `members` wait where `waiter` does.
fn converged<'a>(members: &[Member<'a>], waiter: &Member<'a>, check: Check) -> Result<(), Fault> {
    match members.iter().find(|member| !member.item.is_at_same_place(&waiter.item)) {
        Some(stray) => Err(report::divergence(check, &waiter.item, &stray.item)),
        None => Ok(()),
    }
}
