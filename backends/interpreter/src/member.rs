//! A work-item under watch: runs it for one turn, and hands its events to those who want them.

use std::time::Instant;

use trilby_runtime::Fault;

use crate::{
    Dispatch, Who,
    check::{GroupChecker, Knowledge, Spin},
    item::{Event, Item, State},
    profile::Trail,
    schedule::World,
};

/// How often a work-item may go round a loop before another gets a turn.
const ROUNDS_PER_TURN: u64 = 64;

pub(crate) struct Member<'a> {
    pub item: Item<'a>,
    pub knowledge: Knowledge,
    pub spin: Spin<'a>,
    trail: Trail,
}

impl<'a> Member<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, who: Who) -> Self {
        let (knowledge, trail) = Default::default();
        let spin = Spin::new(dispatch.kernel.features());
        Self { item: Item::new(dispatch, who), knowledge, spin, trail }
    }

    /// Runs until it waits, finishes, is known to spin, or has had its turn.
    pub fn run(
        &mut self,
        world: &mut World<'_>,
        memory: &mut [u8],
        checker: &mut GroupChecker,
    ) -> Result<(), Fault> {
        if self.can_run(world.changes) && world.deadline.is_some_and(|end| Instant::now() > end) {
            let item = &self.item;
            return Err(Fault::overdue(item.dispatch.kernel, item.location(), item.global_id()));
        }
        let end = world.rounds + ROUNDS_PER_TURN;
        while self.can_run(world.changes) && world.rounds < end {
            let (item, World { memory: outer, events, .. }) = (&mut self.item, &mut *world);
            events.clear();
            let ran = match self.spin.probe() {
                Some(probe) => item.run(outer, memory, events, |item| probe.observe(item)),
                None => item.run(outer, memory, events, |_| {}),
            };
            ran.map_err(|problem| item.fault(problem, item.location()))?;
            for position in 0..world.events.len() {
                self.watch(world.events[position], world, checker);
            }
            if world.scheduler.interrupts() {
                break;
            }
        }
        Ok(())
    }

    /// Whether a turn could get it, or those that it meets, any further.
    pub fn can_run(&self, changes: u64) -> bool {
        self.item.state == State::Running
            && !self.spin.cycle(changes).is_some_and(|cycle| cycle.is_solitary())
    }

    fn watch(&mut self, event: Event, world: &mut World<'_>, group: &mut GroupChecker) {
        let item = &self.item;
        match event {
            Event::Access(access) => {
                if world.memory.is_contested(access.address) {
                    world.changes += u64::from(access.changed.is_some_and(|bits| bits != 0));
                    world.checker.access(group, &mut self.knowledge, item, access);
                }
                if let Some(probe) = self.spin.probe() {
                    probe.accessed(item, access);
                }
            }
            Event::Fence(ordering) => {
                world.checker.fence(group, &mut self.knowledge, item.who, ordering);
            }
            Event::Looped => {
                world.rounds += 1;
                self.spin.looped(item, world.changes);
            }
            Event::Jumped(_) => {}
        }
        if let Some(profiler) = &mut world.profiler {
            profiler.watch(event, item, &mut self.trail, &world.memory);
        }
    }
}
