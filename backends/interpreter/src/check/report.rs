//! The words for what the checker finds.

use trilby_ir::{Check, Location, OpKind};
use trilby_runtime::{Fault, FaultKind};

use super::{Cycle, Finding, Party, shadow::Kind, snippet::Explanation};
use crate::{
    Dispatch, Who,
    item::Item,
    memory::{Address, Problem},
};

pub(crate) fn finding(dispatch: &Dispatch<'_>, finding: &Finding) -> Fault {
    let Finding { address, access, rival } = finding;
    let place = dispatch.names.place(*address);
    let name = |party: &Party| match party.is_copy {
        true => "an asynchronous copy".into(),
        false => work_item(dispatch.global_id(party.who)),
    };
    let deed = |party: &Party| format!("{} {} `{place}`", name(party), verb(party.kind));
    let mut text = Explanation::new(&access.location, deed(access));
    let (kind, message) = match rival {
        Some(rival) => {
            text.label(&rival.location, deed(rival));
            text.callers(&name(rival), &rival.location);
            advise_on_race(&mut text, access, rival);
            let writes = |party: &&Party| matches!(party.kind, Kind::Write | Kind::AtomicWrite);
            let race =
                if [access, rival].iter().all(writes) { "write-write" } else { "read-write" };
            let (other, there) = (name(rival), &rival.location);
            (FaultKind::Race, format!("{race} race on `{place}` with {other} at {there}"))
        }
        None => {
            text.note("no write to it happens before this read");
            text.help("group memory starts out unspecified: write it, then call `kc.barrier()`");
            let message = "uninitialised read of group memory that nothing has written";
            (FaultKind::Uninitialised, message.into())
        }
    };
    let (location, id) = (access.location.clone(), dispatch.global_id(access.who));
    text.explain(Fault::new(dispatch.kernel, kind, message, location, id))
}

fn advise_on_race(text: &mut Explanation, a: &Party, b: &Party) {
    if a.is_copy || b.is_copy {
        text.note("a copy is in flight until a `wait` for its stage; a barrier does not end it");
        text.help("use a tile between `wait` and `release`, and copy to it between `acquire` and `commit`");
        return;
    }
    if [a, b].iter().any(|party| matches!(party.kind, Kind::AtomicRead | Kind::AtomicWrite)) {
        text.note("one access is atomic and the other is not");
    }
    if a.who.group() == b.who.group() {
        text.note("they are in one group, and no barrier lies between the two accesses");
        text.help("call `kc.barrier()` between them, or give each its own element, or use atomics");
    } else {
        text.note("nothing orders the two accesses; a barrier orders only those of one group");
        text.help("use another buffer or dispatch, or atomics, or a `Release` and `Acquire` pair");
    }
}

/// The group of `who` has ended, and its copy to `address` has not.
pub(crate) fn copy_in_flight(
    dispatch: &Dispatch<'_>,
    (address, who, location): (Address, Who, Location),
) -> Fault {
    let (place, id) = (dispatch.names.place(address), dispatch.global_id(who));
    let mut text = Explanation::new(&location, format!("{} starts the copy", work_item(id)));
    text.note("its group's memory goes to another group, in which the copy could land");
    text.help("`wait` for every stage that is filled, or fill no more than are used");
    let message = format!("race: the group ends while a copy to `{place}` is still in flight");
    text.explain(Fault::new(dispatch.kernel, FaultKind::Race, message, location, id))
}

/// `waiter` is at a barrier or a warp op, and `stray` has stopped elsewhere.
pub(crate) fn divergence<'a>(check: Check, waiter: &Item<'a>, stray: &Item<'a>) -> Fault {
    let [first, second] = [waiter, stray].map(|item| work_item(item.global_id()));
    let location = waiter.location();
    let mut text = Explanation::new(&location, format!("{first} waits here"));
    if stray.waiting_at().is_some() {
        text.label(&stray.location(), format!("{second} waits here"));
        text.callers(&second, &stray.location());
    } else {
        text.note(format!("{second} has returned"));
    }
    let everyone = match waiter.frame.current.kind {
        OpKind::Barrier => "work-item of the group",
        OpKind::Warp(_) => "lane of the warp",
        _ => "work-item of the team",
    };
    text.help(format!("move it out of any branch or loop that not every {everyone} takes"));
    text.explain(stray.fault(check.into(), location))
}

/// `spinner` is in `cycle`, `waiter` is of its group, and `unstarted` groups have yet to start.
pub(crate) fn deadlock(
    dispatch: &Dispatch<'_>,
    spinner: &Item<'_>,
    cycle: &Cycle,
    waiter: Option<&Item<'_>>,
    unstarted: u64,
) -> Fault {
    let place = cycle.read.and_then(|read| {
        dispatch.names.start(read.address).map(|_| dispatch.names.place(read.address))
    });
    let (deed, message) = match place {
        Some(place) => (
            format!("reads `{place}` again and again"),
            format!("deadlock: nothing that runs will change `{place}`"),
        ),
        None => ("goes round for ever".into(), "deadlock: a loop never ends".into()),
    };
    let name = work_item(spinner.global_id());
    let mut text = Explanation::new(&cycle.location, format!("{name} {deed}"));
    text.note("every work-item that has started has returned, spins, or waits for one that spins");
    if let Some(waiter) = waiter {
        let rest = match waiter.frame.current.kind {
            OpKind::Barrier => "group",
            OpKind::Warp(_) => "warp",
            _ => "team",
        };
        let name = work_item(waiter.global_id());
        text.label(&waiter.location(), format!("{name} waits here for the rest of its {rest}"));
        text.callers(&name, &waiter.location());
    }
    if unstarted > 0
        && cycle.read.is_some_and(|read| read.atomic.is_some() && !read.address.is_group())
    {
        text.note("other groups have not started, and need not start before these finish");
        text.help("wait only for a group that is known to have started: take a ticket");
    }
    let problem = Problem(FaultKind::Deadlock, message.into());
    text.explain(spinner.fault(problem, cycle.location.clone()))
}

fn work_item([x, y, z]: [u64; 3]) -> String {
    format!("work-item ({x}, {y}, {z})")
}

fn verb(kind: Kind) -> &'static str {
    match kind {
        Kind::Read => "reads",
        Kind::Write => "writes",
        Kind::AtomicRead => "atomically reads",
        Kind::AtomicWrite => "atomically writes",
    }
}
