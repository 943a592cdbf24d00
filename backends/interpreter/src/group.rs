//! A work-group: takes its work-items to their next barrier or warp op, and lets them through.

use trilby_backend_api::Fault;
use trilby_ir::{Bits, Check, OpKind, WARP_SIZE, WarpOp};

use crate::{
    Dispatch,
    item::{Item, State},
    memory::{GroupMemory, Memory},
    points,
};

#[derive(PartialEq, Eq)]
pub(crate) enum Progress {
    Finished,
    /// A work-item has looped for long, and may be waiting for another group.
    Unfinished,
}

pub(crate) struct Group<'a> {
    items: Vec<Item<'a>>,
    shared: GroupMemory,
}

impl<'a> Group<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, id: [u64; 3]) -> Self {
        let items =
            points(dispatch.group_size).map(|local| Item::new(dispatch, id, local)).collect();
        Self { items, shared: GroupMemory::new(dispatch.group_bytes) }
    }

    pub fn run(&mut self, memory: &mut Memory) -> Result<Progress, Fault> {
        loop {
            let mut polled = false;
            for item in &mut self.items {
                polled |= item.run(memory, &mut self.shared)?;
            }
            let mut exchanged = false;
            for warp in self.items.chunks_mut(WARP_SIZE as usize) {
                exchanged |= exchange(warp)?;
            }
            if polled {
                return Ok(Progress::Unfinished);
            }
            if !exchanged {
                let Some(waiter) = self.items.iter().find(|item| item.state == State::Waiting)
                else {
                    return Ok(Progress::Finished);
                };
                converged(&self.items, waiter, Check::DivergentBarrier)?;
                self.items.iter_mut().for_each(|item| item.resume(None));
            }
        }
    }
}

/// Carries out the warp op that the lanes wait at, if they do.
fn exchange(warp: &mut [Item<'_>]) -> Result<bool, Fault> {
    let waiter = warp.iter().find_map(|lane| match lane.waiting_at()?.kind {
        OpKind::Warp(op) => Some((lane, op)),
        _ => None,
    });
    let all_stopped = warp.iter().all(|lane| lane.state != State::Running);
    let Some((waiter, op)) = waiter.filter(|_| all_stopped) else { return Ok(false) };
    converged(warp, waiter, Check::DivergentWarp)?;
    let values: Vec<Bits> = warp.iter().map(|lane| lane.offered(0)).collect();
    for lane in warp {
        lane.resume(Some(match op {
            WarpOp::Shuffle => values[lane.offered(1) as usize % values.len()],
            WarpOp::Ballot => values.iter().rev().fold(0, |votes, vote| votes << 1 | vote),
        }));
    }
    Ok(true)
}

/// A fault unless all `items` wait where `waiter` does.
fn converged(items: &[Item<'_>], waiter: &Item<'_>, check: Check) -> Result<(), Fault> {
    match items.iter().find(|item| !item.is_at_same_place(waiter)) {
        Some(stray) => Err(stray.fault(check.into(), waiter.location())),
        None => Ok(()),
    }
}
