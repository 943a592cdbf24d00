//! Decides who runs next, and when nobody can.
//!
//! Groups run one after another, which is all that the contract promises. More are started only if
//! those under way are stuck or take long, so that a group that waits for another never hangs.

use std::{collections::VecDeque, time::Instant};

use trilby_runtime::Fault;

use crate::{
    Dispatch, check::Checker, group::Group, item::Event, memory::Memory, profile::Profiler,
};

/// The most groups that are under way at once.
const MAX_RESIDENT: usize = 64;
/// How many rounds of loops go by before it seems that work-items may be waiting for others.
pub(crate) const PATIENCE: u64 = 1 << 20;

/// The order in which groups start, and in which the work-items of each take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// By id, x first.
    Forward,
    /// The opposite.
    Reverse,
    /// At random from this seed, several groups at a time, in turns of random length.
    Shuffled(u64),
}

/// All that changes as a dispatch runs, outside its groups.
pub(crate) struct World<'p> {
    pub memory: Memory,
    pub checker: Checker,
    pub profiler: Option<&'p mut Profiler>,
    pub scheduler: Scheduler,
    /// Those of the op that ran last.
    pub events: Vec<Event>,
    /// How often work-items have gone round loops.
    pub rounds: u64,
    /// How often something has changed that a work-item might be waiting for.
    pub changes: u64,
    /// When the time limit passes.
    pub deadline: Option<Instant>,
}

pub(crate) fn run(
    dispatch: &Dispatch<'_>,
    memory: Memory,
    order: Order,
    profiler: Option<&mut Profiler>,
) -> Result<(), Fault> {
    let (seed, mut wanted) = if let Order::Shuffled(seed) = order { (seed, 4) } else { (0, 1) };
    let mut world = World {
        memory,
        checker: Checker::new(dispatch.kernel),
        profiler,
        scheduler: Scheduler { order, random: fastrand::Rng::with_seed(seed) },
        events: Vec::new(),
        rounds: 0,
        changes: 0,
        deadline: dispatch
            .kernel
            .options()
            .time_limit
            .and_then(|limit| Instant::now().checked_add(limit)),
    };
    let mut unstarted: u64 = dispatch.group_count().iter().product();
    let mut numbers = world.scheduler.sequence(unstarted);
    let mut resident = VecDeque::new();
    let mut last_progress = 0;
    // A wait for a group that has not started is a deadlock, even if starting it ends the wait.
    // That is tried all the same, since it may show a fault that explains more.
    let mut deadlock = None;
    loop {
        while resident.len() < wanted
            && let Some(number) = numbers.next()
        {
            resident.push_back(Group::new(dispatch, number));
            unstarted -= 1;
        }
        let Some(mut group) = resident.pop_front() else { break };
        group.run(&mut world)?;
        if group.is_finished() {
            last_progress = world.rounds;
            continue;
        }
        resident.push_back(group);
        let is_stuck = resident.iter().rev().all(|group| group.is_stuck(world.changes));
        if is_stuck {
            let report = || resident[0].deadlock(world.changes, unstarted);
            if unstarted == 0 {
                return Err(report());
            }
            let first = deadlock.get_or_insert_with(report);
            if wanted == MAX_RESIDENT {
                return Err(first.clone());
            }
        }
        if is_stuck || world.rounds - last_progress > PATIENCE * wanted as u64 {
            (wanted, last_progress) = ((2 * wanted).min(MAX_RESIDENT), world.rounds);
        }
    }
    deadlock.map_or(Ok(()), Err)
}

/// Makes the choices that an [`Order`] stands for.
pub(crate) struct Scheduler {
    order: Order,
    random: fastrand::Rng,
}

impl Scheduler {
    /// The numbers below `count`, in the order of their turns.
    pub fn sequence(&mut self, count: u64) -> impl Iterator<Item = u64> + use<> {
        let (order, mut shuffled) = (self.order, Vec::new());
        if let Order::Shuffled(_) = order {
            shuffled.extend(0..count);
            self.random.shuffle(&mut shuffled);
        }
        (0..count).map(move |turn| match order {
            Order::Forward => turn,
            Order::Reverse => count - 1 - turn,
            Order::Shuffled(_) => shuffled[turn as usize],
        })
    }

    /// Whether to end a work-item's turn early.
    pub fn interrupts(&mut self) -> bool {
        matches!(self.order, Order::Shuffled(_)) && self.random.u8(..4) == 0
    }
}
