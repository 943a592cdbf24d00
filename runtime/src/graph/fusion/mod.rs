//! Cuts a batch into runs of dispatches that can be one kernel, and makes those kernels.

mod convergence;
mod group;
mod subject;

use std::{cell::RefCell, convert::Infallible, sync::Arc};

use crate::{Compiling, Kernel, Registry};
use group::Group;
use subject::{Answer, Question, Subject};
use trilby_lowering::Member;
use trilby_lowering::Target;

use crate::graph::{
    batch::{Batch, Dispatch, Operand},
    plan::Launch,
};

/// The most fused kernels that one accelerator makes. Their code is never freed.
const MAX_KERNELS: usize = 1024;

#[derive(Default)]
pub(crate) struct Fuser {
    subjects: Registry<(u64, Option<[u64; 3]>), Subject>,
    kernels: Registry<Recipe, Arc<Kernel>>,
}

/// What was asked about the dispatch with a number, and the answer that some launches rest on.
pub(crate) type Premise = (usize, Question, Answer);

/// All that a fused kernel depends on, as [`trilby_lowering::fuse`] takes it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Recipe {
    members: Vec<(u64, Vec<usize>)>,
    temporaries: Vec<(usize, u64)>,
}

/// A fused kernel, and how its members' dispatches make its call.
pub(crate) struct Fused {
    pub kernel: Arc<Kernel>,
    /// The number of the dispatch whose range it has.
    pub leader: usize,
    pub sources: Vec<Source>,
}

/// The argument at `position` of the dispatch that has this `number`.
pub(crate) struct Source {
    pub number: usize,
    pub position: usize,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    AsGiven,
    /// A buffer that a later member may write.
    Exclusive,
    /// A temporary, of which only the length is left.
    Length,
}

impl Fuser {
    #[inline]
    pub fn subject(&self, dispatch: &Dispatch, target: &Target) -> &Subject {
        let local = dispatch.range.local_size().filter(|_| group::sees_groups(dispatch));
        let local = local.map(|local| local.map(|extent| extent as u64));
        let make = || Ok::<_, Infallible>(Subject::new(&dispatch.kernel, target, local));
        let Ok(subject) = self.subjects.get((dispatch.kernel.id(), local), make);
        subject
    }

    /// Whether the dispatches of `batch` give these answers too.
    pub fn confirms(
        &self,
        premises: &[Premise],
        batch: &Batch,
        target: &Target,
        compiling: &Compiling,
    ) -> bool {
        premises.iter().all(|(number, question, answer)| {
            let dispatch = &batch.dispatches[*number];
            self.subject(dispatch, target).answer(*question, dispatch, compiling) == *answer
        })
    }

    /// The launches for `batch`, and all that they take from its numbers, apart from which are equal or greater.
    pub fn launches(
        &self,
        batch: &Batch,
        target: &Target,
        compiling: &Compiling,
    ) -> (Vec<Launch>, Vec<Premise>) {
        let subjects: Vec<_> = batch.dispatches.iter().map(|it| self.subject(it, target)).collect();
        let (mut launches, mut start, premises) = (Vec::new(), 0, RefCell::default());
        while start < subjects.len() {
            let group = |end| Group {
                batch,
                subjects: &subjects,
                members: start..end,
                premises: &premises,
                compiling,
            };
            // The longest run that gives the right results, and of that the most that may share a fault.
            let (mut end, mut reason) = (start + 1, None);
            while end < subjects.len() && reason.is_none() {
                reason = group(end + 1).objection_to_last();
                end += usize::from(reason.is_none());
            }
            while end > start + 1
                && let Some(objection) = group(end).objection_to_faults()
            {
                (end, reason) = (end - 1, Some(objection));
            }
            let fused = (end > start + 1).then(|| self.fuse(&group(end))).flatten();
            if fused.is_none() && end > start + 1 {
                (end, reason) = (start + 1, Some("there are too many fused kernels".into()));
            }
            launches.push(Launch { members: start..end, fused, reason });
            start = end;
        }
        (launches, premises.into_inner())
    }

    fn fuse(&self, group: &Group<'_>) -> Option<Fused> {
        let (mut sources, mut regions) = (Vec::new(), Vec::new());
        let mut recipe = Recipe { members: Vec::new(), temporaries: Vec::new() };
        let mut uses = group.uses();
        for (number, dispatch) in group.members.clone().zip(group.dispatches()) {
            let param = |(position, operand): (usize, &Operand)| {
                let (mut source, next) =
                    (Source { number, position, role: Role::AsGiven }, sources.len());
                if let Operand::Buffer(part) = operand {
                    let own = uses.next().expect("each buffer is a use");
                    if let Some(&(_, earlier)) =
                        regions.iter().find(|(region, _)| own.is_same_view(region))
                    {
                        let Source { role, .. } = &mut sources[earlier];
                        if part.exclusive && *role == Role::AsGiven {
                            *role = Role::Exclusive;
                        }
                        return earlier;
                    }
                    regions.push((own, next));
                    if let Some(run) = group.private_run(&own) {
                        recipe.temporaries.push((next, run));
                        source.role = Role::Length;
                    }
                }
                sources.push(source);
                next
            };
            let params = dispatch.operands.iter().enumerate().map(param).collect();
            recipe.members.push((dispatch.kernel.id(), params));
        }
        let make = || Ok::<_, Infallible>(group.compiling.wait(|| recipe.make(group)));
        let Ok(kernel) = self
            .kernels
            .has_room_for(&recipe, MAX_KERNELS)
            .then(|| self.kernels.get(recipe.clone(), make))?;
        Some(Fused { kernel: kernel.clone(), leader: group.leader(), sources })
    }
}

impl Recipe {
    fn make(&self, group: &Group<'_>) -> Arc<Kernel> {
        let kernels: Vec<_> = group.dispatches().iter().map(|it| it.kernel.clone()).collect();
        let mut names: Vec<_> = kernels.iter().map(|kernel| kernel.name()).collect();
        names.dedup();
        let subjects = group.subjects[group.members.clone()].iter().zip(&self.members);
        let members: Vec<_> = subjects
            .map(|(subject, (_, params))| Member { kernel: subject.specialiser(), params })
            .collect();
        let name = format!("fused_{}", names.join("_")).as_str().into();
        Kernel::fused(kernels, trilby_lowering::fuse(name, &members, &self.temporaries))
    }
}

/// Says whether two neighbours were fused, and why.
pub(crate) fn trace(first: &str, second: &str, objection: Option<&str>) {
    let reason = objection.unwrap_or("each work-item keeps to its own elements of what they share");
    tracing::debug!(name: "fusion", target: "trilby::fusion", first, second, fused = objection.is_none(), reason);
}
