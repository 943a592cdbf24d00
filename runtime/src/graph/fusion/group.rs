//! The rules for running neighbouring dispatches as one.

use std::{cell::RefCell, ops::Range};

use crate::{Compiling, NDRange, PORTABLE_GROUP_BYTES};
use trilby_ir::Type;
use trilby_lowering::{Features, Reach};

use super::{Answer, Premise, Question, Subject};
use crate::graph::batch::{Batch, Dispatch, Part};

/// Past these a kernel takes long to compile, and a launch more or less no longer matters.
const MAX_MEMBERS: usize = 16;
const MAX_OPS: usize = 4096;
/// What every GPU has room for.
const MAX_ARGUMENT_BYTES: u64 = 2048;
/// The most of a temporary that one work-item keeps in a variable.
const MAX_PRIVATE_BYTES: u64 = 256;

/// Neighbouring dispatches of a batch.
pub(super) struct Group<'a> {
    pub batch: &'a Batch,
    /// One for each dispatch of the batch.
    pub subjects: &'a [&'a Subject],
    pub members: Range<usize>,
    /// What has been asked about the batch.
    pub premises: &'a RefCell<Vec<Premise>>,
    pub compiling: &'a Compiling,
}

/// One buffer of one dispatch.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub number: usize,
    pub position: usize,
    pub part: &'a Part,
    ty: &'a Type,
}

impl Use<'_> {
    /// Whether one parameter can stand for both.
    pub fn is_same_view(&self, other: &Self) -> bool {
        (self.part.slot, &self.part.bytes, self.ty)
            == (other.part.slot, &other.part.bytes, other.ty)
    }
}

impl<'a> Group<'a> {
    pub fn dispatches(&self) -> &'a [Dispatch] {
        &self.batch.dispatches[self.members.clone()]
    }

    pub fn uses(&self) -> impl Iterator<Item = Use<'a>> + use<'a> {
        uses(self.batch, self.members.clone())
    }

    /// The number of a member that sees its groups, or else of the first.
    pub fn leader(&self) -> usize {
        self.members.start + self.dispatches().iter().position(sees_groups).unwrap_or(0)
    }

    fn range(&self) -> NDRange {
        self.batch.dispatches[self.leader()].range
    }

    fn ask(&self, number: usize, question: Question) -> Answer {
        let mut premises = self.premises.borrow_mut();
        if let Some((.., answer)) = premises.iter().rfind(|it| (it.0, it.1) == (number, question)) {
            return *answer;
        }
        let answer =
            self.subjects[number].answer(question, &self.batch.dispatches[number], self.compiling);
        premises.push((number, question, answer));
        answer
    }

    fn is(&self, number: usize, question: Question) -> bool {
        self.ask(number, question) == Answer::Is(true)
    }

    /// Why the last member could give other results in one kernel with the others, which can be fused.
    pub fn objection_to_last(&self) -> Option<String> {
        let (all, number) = (self.dispatches(), self.members.end - 1);
        let (last, range) = (&self.batch.dispatches[number], self.range());
        for other in [number - 1, number] {
            if let Some(objection) = self.subjects[other].objection {
                return Some(format!("`{}` {objection}", self.name(other)));
            }
        }
        if last.range.global_size() != all[0].range.global_size() {
            return Some("their global sizes differ".into());
        }
        if sees_groups(last) && last.range != range {
            return Some("their local sizes differ".into());
        }
        let features =
            all.iter().map(|it| *it.kernel.features()).fold(Features::default(), Features::and);
        let ops: usize = self.subjects[self.members.clone()].iter().map(|it| it.op_count).sum();
        if all.len() > MAX_MEMBERS
            || ops > MAX_OPS
            || features.group_memory > Some(PORTABLE_GROUP_BYTES)
            || all.iter().map(|it| it.kernel.argument_bytes()).sum::<u64>() > MAX_ARGUMENT_BYTES
        {
            return Some("one kernel would be too large".into());
        }
        uses(self.batch, number..number + 1)
            .find_map(|own| self.objection_to(own))
            .or_else(|| self.objection_to_loops(number))
    }

    /// Alone, a dispatch never starts behind a fault. Fused, its first work-items run before the last ones of
    /// an earlier member have met their checks. A poll would not help, since one thread may have to run them all.
    fn objection_to_loops(&self, last: usize) -> Option<String> {
        if !self.is(last, Question::MayRunLong) {
            return None;
        }
        let faulty = (self.members.start..last).find(|&it| self.is(it, Question::MayFault))?;
        let (faulty, last) = (self.name(faulty), self.name(last));
        Some(format!("`{faulty}` may fault, and `{last}` has a loop that may then not end"))
    }

    fn objection_to(&self, own: Use<'a>) -> Option<String> {
        let is_rival =
            |other: &Use<'_>| other.number != own.number && own.part.conflicts_with(other.part);
        let rivals: Vec<_> = self.uses().filter(is_rival).collect();
        let describe = |it: Use<'_>| {
            format!(
                "`{}` of `{}`",
                self.batch.dispatches[it.number].name_of(it.position),
                self.name(it.number)
            )
        };
        if let Some(&other) = rivals.iter().find(|other| !own.is_same_view(other)) {
            return Some(format!(
                "{} and {} are different views of the same bytes",
                describe(other),
                describe(own)
            ));
        }
        let &other = rivals.last()?;
        self.own_run(&own).is_none().then(|| {
            format!(
                "different work-items may reach one element through {} and {}",
                describe(other),
                describe(own)
            )
        })
    }

    /// As [`Reach::own_run`], over all the members that have this region.
    fn own_run(&self, region: &Use<'_>) -> Option<u64> {
        let reach = |it: Use<'_>| match self.ask(it.number, Question::Reach(it.position)) {
            Answer::Reach(reach) => reach,
            Answer::Is(_) => unreachable!("that is the answer to another question"),
        };
        let reaches = self.uses().filter(|other| region.is_same_view(other)).map(reach);
        reaches.fold(Reach::NOTHING, Reach::union).own_run()
    }

    /// If `region` need not exist outside the work-items: how many of its elements each has.
    pub fn private_run(&self, region: &Use<'_>) -> Option<u64> {
        let is_inside = |other: Use<'_>| {
            self.members.contains(&other.number)
                && region.is_same_view(&other)
                && !other.part.access.atomically
        };
        let all = uses(self.batch, 0..self.batch.dispatches.len());
        let is_private = self.batch.is_temporary(region.part.slot)
            && all.filter(|other| region.part.overlaps(other.part)).all(is_inside);
        let element = region.ty.element().map_or(0, Type::size);
        is_private
            .then(|| self.own_run(region))?
            .filter(|run| run.saturating_mul(element) <= MAX_PRIVATE_BYTES)
    }

    /// A fault stops all the members. So one that can fault must be one whose fault would poison
    /// every result of theirs anyway.
    pub fn objection_to_faults(&self) -> Option<String> {
        self.members.clone().find_map(|faulty| {
            let mut poisoned: Vec<Use<'_>> = Vec::new();
            for number in faulty..self.members.end {
                let own = || uses(self.batch, number..number + 1);
                let inherits = |it: Use<'_>| {
                    it.part.access.reads && poisoned.iter().any(|bad| bad.part.overlaps(it.part))
                };
                if number == faulty || own().any(inherits) {
                    poisoned.extend(own().filter(|it| it.part.access.writes));
                }
            }
            let intact = self.uses().find(|it| {
                it.part.access.writes
                    && !poisoned.iter().any(|bad| bad.is_same_view(it))
                    && self.private_run(it).is_none()
            })?;
            self.is(faulty, Question::MayFault).then(|| {
                let buffer = self.batch.dispatches[intact.number].name_of(intact.position);
                let (faulty, other) = (self.name(faulty), self.name(intact.number));
                format!("`{faulty}` may fault, which must not poison `{buffer}` of `{other}`")
            })
        })
    }

    fn name(&self, number: usize) -> &'a str {
        self.batch.dispatches[number].kernel.name()
    }
}

fn uses(batch: &Batch, numbers: Range<usize>) -> impl Iterator<Item = Use<'_>> {
    numbers.flat_map(move |number| {
        let (dispatch, entry) =
            (&batch.dispatches[number], batch.dispatches[number].kernel.ssa().entry());
        dispatch.parts().map(move |(position, part)| Use {
            number,
            position,
            part,
            ty: entry.ty(entry.params()[position]),
        })
    })
}

pub(super) fn sees_groups(dispatch: &Dispatch) -> bool {
    dispatch.kernel.features().sees_groups().is_some()
}
