//! Finds races and reads of unwritten group memory by happens-before, as Rust's memory model defines
//! it, with a barrier ordering all that its group did before against all that it does after.
//!
//! Each group keeps its own time, which moves on at each barrier and each release. An access is
//! stamped with who made it and when, and a work-item knows a time for each group and work-item
//! that it has acquired from: whatever they did earlier happened before. An asynchronous copy is
//! stamped as someone else's, of whom only a wait for its mbarrier tells.

mod clock;
pub(crate) mod report;
mod shadow;
mod snippet;
mod spin;

use clock::{Clock, Joiner};
use rustc_hash::{FxHashMap, FxHashSet};
use shadow::{Hazard, Kind, Shadow, Site, Stamp, Viewpoint};
pub(crate) use spin::{Cycle, Spin};
use trilby_ir::{Location, Op, OpData, OpKind, Ordering, Value};
use trilby_runtime::Kernel;

use crate::{
    Who,
    item::{Access, Item},
    memory::Address,
};

/// What is known about the accesses of a whole dispatch.
pub(crate) struct Checker {
    /// Whether the kernel both releases and acquires. If not, only barriers order anything.
    synchronises: bool,
    buffers: Watched,
    joiner: Joiner,
    sites: Sites,
}

/// What is known about the accesses of one group.
#[derive(Default)]
pub(crate) struct GroupChecker {
    /// Its first race, or else its first read of unwritten memory.
    pub finding: Option<Finding>,
    memory: Watched,
    now: u64,
    last_barrier: u64,
    /// The latest copy for each mbarrier that has had one.
    copies: Vec<Started>,
}

/// An asynchronous copy.
struct Started {
    mbarrier: Address,
    to: Address,
    /// It names the work-item that started the copy.
    stamp: Stamp,
}

/// What one work-item knows to have happened, apart from what its own group did.
#[derive(Default)]
pub(crate) struct Knowledge {
    acquired: Clock,
    /// What its relaxed reads have seen, which its next acquire fence will add.
    awaiting_fence: Clock,
    /// What its last release fence covers, which its relaxed writes pass on.
    fenced: Clock,
}

#[derive(Default)]
struct Watched {
    shadow: Shadow,
    /// What a work-item learns by acquiring the present value of each atomic.
    released: FxHashMap<Address, Clock>,
}

/// An access that is a mistake.
pub(crate) struct Finding {
    address: Address,
    access: Party,
    /// The earlier access that it races with. Without one, it read unwritten memory.
    rival: Option<Party>,
}

struct Party {
    who: Who,
    /// If so, `who` started it, unless it is a rival.
    is_copy: bool,
    kind: Kind,
    location: Location,
}

impl Checker {
    pub fn new(kernel: &Kernel) -> Self {
        // Before constants are folded, each atomic is there with all its orderings.
        let function = kernel.ssa().entry();
        let ordering = |op: Op| match function[op].kind {
            OpKind::Atomic(kind, ordering) => Some(kind.strongest(ordering)),
            OpKind::Fence(ordering) => Some(ordering),
            _ => None,
        };
        let uses = |wanted| function.all_ops().into_iter().filter_map(ordering).any(wanted);
        let synchronises = kernel.features().atomics
            && [acquires as fn(Ordering) -> bool, releases].into_iter().all(uses);
        let (buffers, joiner, sites) = Default::default();
        Self { synchronises, buffers, joiner, sites }
    }

    /// Checks and records an access that `item` has just made.
    pub fn access(
        &mut self,
        group: &mut GroupChecker,
        knowledge: &mut Knowledge,
        item: &Item<'_>,
        access: Access,
    ) {
        let Access { address, reads, changed, atomic, .. } = access;
        let ordering = atomic.filter(|_| self.synchronises);
        let site = self.sites.of(item, Kind::of(access));
        let who = access.mbarrier.map_or(item.who, |mbarrier| {
            let stamp = Stamp { who: item.who, time: group.now, site };
            group.start(Started { mbarrier, to: address, stamp })
        });
        let memory = if address.is_group() { &mut group.memory } else { &mut self.buffers };
        if let Some(ordering) = ordering.filter(|_| reads)
            && let Some(released) = memory.released.get(&address)
        {
            let Knowledge { acquired, awaiting_fence, .. } = knowledge;
            let learner = if acquires(ordering) { acquired } else { awaiting_fence };
            *learner = self.joiner.join(learner, released);
        }

        let viewpoint = Viewpoint {
            stamp: Stamp { who, time: group.now, site },
            own: item.who,
            last_barrier: group.last_barrier,
            acquired: &knowledge.acquired,
            synchronises: self.synchronises,
        };
        if let Some((address, hazard)) = memory.shadow.record(access, &viewpoint) {
            let rival = if let Hazard::Race(rival) = hazard { Some(rival) } else { None };
            if group.finding.as_ref().is_none_or(|old| old.rival.is_none() && rival.is_some()) {
                let party = |stamp| self.sites.party(stamp);
                let (access, rival) =
                    (Party { who: item.who, ..party(viewpoint.stamp) }, rival.map(party));
                group.finding = Some(Finding { address, access, rival });
            }
        }

        if changed.is_none() || !self.synchronises {
            return;
        }
        let passed_on = match ordering {
            Some(ordering) if releases(ordering) => {
                let released = self.release(group, knowledge, item.who);
                let copies =
                    group.copies(item.who, address).map(|copies| Clock::single(copies, group.now));
                self.joiner.join(&released, &copies.unwrap_or_default())
            }
            Some(_) => knowledge.fenced.clone(),
            None => Clock::default(),
        };
        let memory = if address.is_group() { &mut group.memory } else { &mut self.buffers };
        // An update continues a release sequence, and a store ends it.
        let continued = memory.released.remove(&address).filter(|_| reads).unwrap_or_default();
        let released = self.joiner.join(&continued, &passed_on);
        if !released.is_empty() {
            memory.released.insert(address, released);
        }
    }

    pub fn fence(
        &mut self,
        group: &mut GroupChecker,
        knowledge: &mut Knowledge,
        who: Who,
        ordering: Ordering,
    ) {
        if acquires(ordering) {
            let seen = std::mem::take(&mut knowledge.awaiting_fence);
            knowledge.acquired = self.joiner.join(&knowledge.acquired, &seen);
        }
        if releases(ordering) && self.synchronises {
            knowledge.fenced = self.release(group, knowledge, who);
        }
    }

    /// Orders the group's past before its future, and pools what its `members` have acquired.
    pub fn barrier<'k>(
        &mut self,
        group: &mut GroupChecker,
        members: impl Iterator<Item = &'k mut Knowledge>,
    ) {
        group.now += 1;
        group.last_barrier = group.now;
        if self.synchronises {
            let clocks: Vec<&mut Clock> = members.map(|member| &mut member.acquired).collect();
            let all = clocks.iter().fold(Clock::default(), |all, one| self.joiner.join(&all, one));
            clocks.into_iter().for_each(|clock| clock.clone_from(&all));
        }
    }

    /// A copy that none of the `members` of a finished group has waited for: where it goes, who started
    /// it, and the place of that.
    pub fn copy_in_flight<'k>(
        &self,
        group: &GroupChecker,
        members: impl Iterator<Item = &'k Knowledge> + Clone,
    ) -> Option<(Address, Who, Location)> {
        let (_, copy) = group.copies.iter().enumerate().find(|&(number, copy)| {
            let Stamp { who, time, .. } = copy.stamp;
            members.clone().all(|member| member.acquired.get(who.copies(number)) <= time)
        })?;
        let Party { who, location, .. } = self.sites.party(copy.stamp);
        Some((copy.to, who, location))
    }

    /// All that has happened before this moment of `who`.
    fn release(&mut self, group: &mut GroupChecker, knowledge: &Knowledge, who: Who) -> Clock {
        group.now += 1;
        let own = [(who, group.now), (who.whole_group(), group.last_barrier)];
        let [own, whole_group] = own.map(|(who, time)| Clock::single(who, time));
        let own = self.joiner.join(&own, &whole_group);
        self.joiner.join(&knowledge.acquired, &own)
    }
}

impl GroupChecker {
    /// Notes a copy, and gives who stands for it.
    fn start(&mut self, copy: Started) -> Who {
        let (who, mbarrier) = (copy.stamp.who, copy.mbarrier);
        match self.copies.iter_mut().find(|known| known.mbarrier == mbarrier) {
            Some(earlier) => *earlier = copy,
            None => self.copies.push(copy),
        }
        self.copies(who, mbarrier).expect("it was just noted")
    }

    /// Who stands for the copies that `mbarrier` tells of, if there have been any. `who` is of the group.
    fn copies(&self, who: Who, mbarrier: Address) -> Option<Who> {
        self.copies
            .iter()
            .position(|copy| copy.mbarrier == mbarrier)
            .map(|number| who.copies(number))
    }
}

fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
}

fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
}

impl Finding {
    /// Whether a branch depends on the value that was wrongly read, which could explain a divergence.
    pub fn may_steer(&self, kernel: &Kernel) -> bool {
        let function = kernel.ssa().entry();
        let mut arguments = FxHashMap::<Value, Vec<Value>>::default();
        let mut pending: Vec<Value> = Vec::new();
        for op in function.layout.iter().filter_map(|&block| function.terminator(block)) {
            pending.extend(&function[op].operands);
            for target in &function[op].targets {
                for (&param, &argument) in
                    function[target.block].params.iter().zip(&target.arguments)
                {
                    arguments.entry(param).or_default().push(argument);
                }
            }
        }
        let mut seen = FxHashSet::default();
        let is_party = |op: &OpData| {
            matches!(op.kind, OpKind::Load | OpKind::Atomic(..))
                && self.rival.iter().chain([&self.access]).any(|p| p.location == op.location)
        };
        while let Some(value) = pending.pop() {
            match function.definition(value) {
                _ if !seen.insert(value) => {}
                Some(op) if is_party(op) => return true,
                Some(op) => pending.extend(&op.operands),
                None => pending.extend(arguments.get(&value).into_iter().flatten()),
            }
        }
        false
    }
}

/// Gives a number to each kind of access at each op, as reached through each chain of calls.
#[derive(Default)]
struct Sites {
    numbers: FxHashMap<(Option<Site>, *const OpData, Kind), Site>,
    /// For a call, this has the location of the first access that was made through it.
    details: Vec<(Kind, Location)>,
}

impl Sites {
    fn of(&mut self, item: &Item<'_>, kind: Kind) -> Site {
        let site = item.frames().fold(None, |caller, frame| {
            Some(*self.numbers.entry((caller, frame.current, kind)).or_insert_with(|| {
                self.details.push((kind, item.location()));
                Site(self.details.len() as u32 - 1)
            }))
        });
        site.expect("a work-item has a frame")
    }

    fn party(&self, Stamp { who, site, .. }: Stamp) -> Party {
        let (kind, location) = self.details[site.0 as usize].clone();
        Party { who, is_copy: who.is_copy(), kind, location }
    }
}
