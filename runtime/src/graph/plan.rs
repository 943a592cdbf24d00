//! How a batch is run, which is worked out once for all batches of its shape.

use std::{ops::Range, sync::Arc};

use crate::{Mutex, with_compiler_stack};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{
    Runner,
    ahead::Ahead,
    batch::{Batch, Operand},
    dependencies::{self, Dependencies},
    fusion::{self, Fused, Fuser},
};

/// How many plans are remembered.
const MAX_PLANS: usize = 256;

/// Makes and remembers the plans of one accelerator.
pub struct Planner {
    fuser: Option<Fuser>,
    pub(crate) replays: bool,
    pub(crate) ahead: Ahead,
    plans: Mutex<FxHashMap<Box<[u64]>, Arc<Plan>>>,
}

pub(crate) struct Plan {
    pub launches: Vec<Launch>,
    pub dependencies: Dependencies,
    /// For each launch, the launches that it waits for.
    pub after: Vec<SmallVec<[usize; 2]>>,
    /// For each launch, the slots of the buffers that no later one uses.
    pub last_uses: Vec<Vec<usize>>,
}

/// One dispatch, or neighbours that are fused.
pub(crate) struct Launch {
    pub members: Range<usize>,
    pub fused: Option<Fused>,
    /// Why the next dispatch is not fused into this launch.
    pub reason: Option<String>,
}

impl Planner {
    /// A planner that `fuses` and `replays` where the backend can.
    pub fn new(fuses: bool, replays: bool) -> Self {
        let (ahead, plans) = Default::default();
        Self { fuser: fuses.then(Fuser::default), replays, ahead, plans }
    }

    /// The plan for `batch`, and whether it is new.
    pub(crate) fn plan(&self, batch: &Batch, runner: &dyn Runner) -> (Arc<Plan>, bool) {
        let shape = self.shape(batch, runner);
        if let Some(plan) = self.plans.lock().get(&shape[..]) {
            return (plan.clone(), false);
        }
        let plan = Arc::new(with_compiler_stack(|| self.make(batch, runner)));
        plan.trace(batch);
        let mut plans = self.plans.lock();
        if plans.len() == MAX_PLANS {
            plans.clear();
        }
        plans.insert(shape.into(), plan.clone());
        (plan, true)
    }

    /// All that a plan depends on.
    fn shape(&self, batch: &Batch, runner: &dyn Runner) -> Vec<u64> {
        let fuser = self.fuser.as_ref().zip(runner.backend().target());
        let mut shape = Vec::with_capacity(16 * batch.dispatches.len());
        shape.push(batch.dispatches.len() as u64);
        for dispatch in &batch.dispatches {
            let sizes =
                [dispatch.range.global_size(), dispatch.range.local_size().unwrap_or_default()];
            shape.push(dispatch.kernel.id());
            shape.extend(sizes.as_flattened().iter().map(|&extent| extent as u64));
            let subject = fuser.map(|(fuser, target)| fuser.subject(dispatch, target));
            for (position, operand) in dispatch.operands.iter().enumerate() {
                match operand {
                    Operand::Buffer(part) => shape
                        .extend([part.slot, part.bytes.start, part.bytes.end].map(|n| n as u64)),
                    Operand::Scalar(bits) if subject.is_some_and(|it| it.depends_on(position)) => {
                        shape.push(*bits as u64)
                    }
                    Operand::Scalar(_) | Operand::Bytes(_) => {}
                }
            }
        }
        shape.extend((0..batch.slot_count()).map(|slot| u64::from(batch.is_temporary(slot))));
        shape
    }

    pub(crate) fn make(&self, batch: &Batch, runner: &dyn Runner) -> Plan {
        let count = batch.dispatches.len();
        let _span = tracing::debug_span!("plan", dispatches = count).entered();
        let launches = match (&self.fuser, runner.backend().target()) {
            (Some(fuser), Some(target)) => fuser.launches(batch, target),
            (fuser, _) => {
                let reason =
                    fuser.as_ref().map_or("fusion is off", |_| "the backend does not fuse");
                (0..count)
                    .map(|number| Launch { reason: Some(reason.into()), ..Launch::alone(number) })
                    .collect()
            }
        };
        let mut last_users = vec![0; batch.slot_count()];
        for (number, launch) in launches.iter().enumerate() {
            let parts = batch.dispatches[launch.members.clone()].iter().flat_map(|it| it.parts());
            parts.for_each(|(_, part)| last_users[part.slot] = number);
        }
        let mut last_uses = vec![Vec::new(); launches.len()];
        (0..).zip(last_users).for_each(|(slot, number)| last_uses[number].push(slot));
        let dependencies = dependencies::find(batch, &launches);
        Plan { after: dependencies::predecessors(&dependencies), launches, dependencies, last_uses }
    }
}

impl Plan {
    fn trace(&self, batch: &Batch) {
        for Launch { members, reason, .. } in &self.launches {
            for (number, pair) in members.clone().zip(batch.dispatches[members.start..].windows(2))
            {
                let objection = reason.as_deref().filter(|_| number + 1 == members.end);
                fusion::trace(pair[0].kernel.name(), pair[1].kernel.name(), objection);
            }
        }
    }
}

impl Launch {
    pub fn alone(number: usize) -> Self {
        Self { members: number..number + 1, fused: None, reason: None }
    }
}
