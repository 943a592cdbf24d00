//! Teams: the work-items that share one line or segment. A team is one work-item, a warp or a group.
//!
//! Its size is an argument, so one kernel serves all lengths, and a variant has the size compiled in.

use bytemuck::Pod;

use super::{LANES, Operation, elements_in};
use crate::prelude::*;

const GROUP: usize = 256;
const WARPS: usize = GROUP / LANES;
/// The longest lines that one work-item takes, and that a warp takes.
const MAX_ALONE: usize = 16;
const MAX_FOR_WARP: usize = 1024;

/// Group memory for a team's methods, which is free again when they return.
type Scratch<T> = [T; WARPS];

/// How many teams a dispatch has, and how large they are.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Teams {
    count: usize,
    size: usize,
}

impl Teams {
    /// Teams for `count` lines of about `len` elements.
    pub fn new(count: usize, len: usize) -> Self {
        let size = match len {
            ..=MAX_ALONE => 1,
            _ if len <= MAX_FOR_WARP => LANES,
            _ => GROUP,
        };
        Self { count, size }
    }

    /// A work-item for each of `count` lines.
    pub fn alone(count: usize) -> Self {
        Self { count, size: 1 }
    }

    pub fn range(self) -> NDRange {
        NDRange::groups(self.count.div_ceil(GROUP / self.size), GROUP)
    }
}

#[device]
impl Teams {
    /// This work-item's team.
    pub fn own(self, kc: &KernelContext) -> Team {
        let (number, member) = (kc.global_id().x / self.size, kc.local_id().x % self.size);
        Team { number, member, size: self.size, is_spare: number >= self.count }
    }
}

/// A team as one of its members sees it. All members must call a method that takes the context.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Team {
    pub number: usize,
    pub member: usize,
    pub size: usize,
    /// Whether it only fills the last group.
    pub is_spare: bool,
}

/// How many neighbouring elements a member takes at once.
pub(super) const fn run_len<T>() -> usize {
    elements_in::<T>(16)
}

/// Visits the positions below `end` in the run of `T`s from `start`.
#[device]
pub(super) fn each_of_run<T>(start: usize, end: usize, mut visit: impl FnMut(usize)) {
    if start + const { run_len::<T>() } <= end {
        #[unroll]
        for i in 0..const { run_len::<T>() } {
            visit(start + i);
        }
    } else {
        for i in start..end {
            visit(i);
        }
    }
}

#[device]
impl Team {
    /// Visits this member's positions below `len`, in order. The runs of `T`s go to the members in turn.
    pub fn each<T, F: FnMut(usize)>(self, len: usize, mut visit: F) {
        let run = const { run_len::<T>() };
        self.each_run(len, run, |start| each_of_run::<T>(start, len, &mut visit));
    }

    /// Visits the start of each of this member's runs.
    pub fn each_run(self, len: usize, run: usize, mut visit: impl FnMut(usize)) {
        for number in (self.member..len.div_ceil(run)).step_by(self.size) {
            visit(number * run);
        }
    }

    /// All members' values, combined in order.
    pub fn total<T: DeviceType + Copy>(
        self,
        kc: &KernelContext,
        scratch: &mut Scratch<T>,
        own: T,
        combine: impl Fn(T, T) -> T,
    ) -> T {
        if self.size == 1 {
            return own;
        }
        let of_warp = kc.warp_reduce(own, &combine);
        if self.size == LANES { of_warp } else { across_warps(kc, scratch, of_warp, &combine).1 }
    }

    /// The earlier members' values combined, and those of all.
    pub fn scan<T: DeviceType + Pod, O: Operation<T>>(
        self,
        kc: &KernelContext,
        scratch: &mut Scratch<T>,
        own: T,
        operation: O,
    ) -> (T, T) {
        if self.size == 1 {
            return (operation.neutral(), own);
        }
        let combine = |earlier, later| operation.combine(earlier, later);
        let through = kc.warp_scan(own, combine);
        let (below, of_warp) = (kc.shuffle_up(through, 1), kc.shuffle(through, LANES - 1));
        let below = if kc.lane_id() == 0 { operation.neutral() } else { below };
        if self.size == LANES {
            return (below, of_warp);
        }
        let (before, total) = across_warps(kc, scratch, of_warp, &combine);
        (if self.member < LANES { below } else { combine(before, below) }, total)
    }

    /// The `len` elements, combined in order, or the identity. They are made from runs of `T`s.
    pub fn reduce<T, R: DeviceType + Pod, O: Operation<R>, F: Fn(usize) -> R>(
        self,
        kc: &KernelContext,
        scratch: &mut Scratch<R>,
        len: usize,
        element: F,
        operation: O,
    ) -> R {
        let combine = |earlier, later| operation.combine(earlier, later);
        let mut total = operation.neutral();
        if self.size == 1 {
            self.each::<T, _>(len, |i| total = combine(total, element(i)));
        } else {
            // Each warp has a stretch of whole rows. In a row each lane has two runs.
            let run = const { run_len::<T>() };
            let rows = len.div_ceil(2 * run * self.size);
            for row in 0..rows {
                let start = ((self.member / LANES * rows + row) * LANES + kc.lane_id()) * 2 * run;
                let mut own = operation.neutral();
                if start + 2 * run <= len {
                    #[unroll]
                    for i in 0..2 * run {
                        own = combine(own, element(start + i));
                    }
                } else {
                    for i in start..len {
                        own = combine(own, element(i));
                    }
                }
                total = combine(total, kc.warp_reduce(own, combine));
            }
            if self.size > LANES {
                total = across_warps(kc, scratch, total, &combine).1;
            }
        }
        if len == 0 { operation.identity() } else { total }
    }
}

/// The earlier warps' values combined, if there are any, and those of all.
#[device]
fn across_warps<T: DeviceType + Copy>(
    kc: &KernelContext,
    of_warps: &mut Scratch<T>,
    of_warp: T,
    combine: &impl Fn(T, T) -> T,
) -> (T, T) {
    let own = kc.local_id().x / LANES;
    if kc.lane_id() == 0 {
        of_warps[own] = of_warp;
    }
    kc.barrier();
    let (mut before, mut total) = (of_warps[0], of_warps[0]);
    for warp in 1..WARPS {
        if warp == own {
            before = total;
        }
        total = combine(total, of_warps[warp]);
    }
    kc.barrier();
    (before, total)
}

/// Long lines cut up, so that a few fill the device. The last part of each also has what is left over.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Parts {
    lines: usize,
    pub count: usize,
    /// The length of a part, in a unit that shows how its start is aligned.
    short_parts: usize,
}

/// The length of a part for one work-item.
pub(super) const SHORT_PART: usize = 256;
/// The length of a part for a group.
pub(super) const PART: usize = 1 << 13;

impl Parts {
    /// Each of so many `lines` of `whole` elements, in parts of `len`, which is a multiple of [`SHORT_PART`].
    pub fn new(lines: usize, whole: usize, len: usize) -> Self {
        Self { lines, count: (whole / len).max(1), short_parts: len / SHORT_PART }
    }

    pub fn whole(lines: usize) -> Self {
        Self { lines, count: 1, short_parts: 0 }
    }
}

/// What one team works on.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Part {
    pub line: usize,
    pub start: usize,
    pub len: usize,
    /// Its number, if those of one line after another are counted.
    pub number: usize,
}

#[device]
impl Parts {
    /// Neighbouring teams have neighbouring lines. A line has `whole` elements.
    pub fn of(self, team: Team, whole: usize) -> Part {
        let (line, part) = (team.number % self.lines, team.number / self.lines);
        let each = self.short_parts * SHORT_PART;
        let start = part * self.short_parts * SHORT_PART;
        let len = if part + 1 == self.count { whole - start } else { each };
        Part { line, start, len, number: line * self.count + part }
    }
}
