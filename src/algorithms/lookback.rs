//! How a tile learns what precedes it, in a kernel that makes one pass over the data.
//!
//! Groups take tiles by ticket. They share a tree whose leaves are the
//! tiles' totals, and whose nodes have a child for each lane of a warp. The last tile under a node
//! publishes it. Which nodes a tile combines depends on its number alone, so no tile waits for a
//! chain of others, and timing changes no bit.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;

use super::{LANES, Operation};
use crate::{Result, prelude::*, reinterpret};

pub(super) const GROUP: usize = 256;
const WARPS: usize = GROUP / LANES;
/// The bits of a tile's number that choose among a node's children.
const LEVEL_BITS: usize = LANES.ilog2() as usize;
/// Enough for the tiles of any buffer.
const LEVELS: usize = 6;
/// The most words of 32 bits that an element can have.
pub(super) const MAX_WORDS: usize = 32;
/// A node is stored as words, each in an atomic with this bit above it. So a word tells by itself
/// that it is there, and no fence is needed.
const PUBLISHED: u64 = 1 << 32;

/// An empty tree for so many `tiles`. Its last element counts the tickets.
pub(super) fn tree<T>(accelerator: &Accelerator, tiles: usize) -> Result<Buffer<u64>> {
    accelerator.zeros(level_start(tiles, LEVELS) * words::<T>() + 1)
}

pub(super) const fn words<T>() -> usize {
    size_of::<T>().div_ceil(4)
}

/// Where the nodes of a level begin. The leaves come first, and each level has half the room of the one below.
#[device]
fn level_start(tiles: usize, level: usize) -> usize {
    2 * tiles - ((2 * tiles) >> level)
}

/// The number of the group's tile. `ticket` is group memory.
#[device]
pub(super) fn ticket(kc: &KernelContext, ticket: &mut u64, tree: &[AtomicU64]) -> usize {
    if kc.local_id().x == 0 {
        *ticket = tree[tree.len() - 1].fetch_add(1, Relaxed);
    }
    kc.barrier();
    *ticket as usize
}

/// What the earlier tiles and the earlier work-items of tile `number` have as their `own`, combined. `of_warps` and
/// `of_levels` are group memory.
#[device]
pub(super) fn preceding<T: DeviceType + Pod, O: Operation<T>>(
    kc: &KernelContext,
    of_warps: &mut [T; WARPS],
    of_levels: &mut [T; LEVELS],
    tree: &[AtomicU64],
    number: usize,
    own: T,
    operation: O,
) -> T {
    let (item, combine) = (kc.local_id().x, |earlier, later| operation.combine(earlier, later));
    let through = kc.warp_scan(own, combine);
    let below = kc.shuffle_up(through, 1);
    if item % LANES == LANES - 1 {
        of_warps[item / LANES] = through;
    }
    kc.barrier();

    let (mut total, mut in_tile) = (operation.neutral(), operation.neutral());
    for warp in 0..WARPS {
        if warp == item / LANES {
            in_tile = if item % LANES == 0 { total } else { combine(total, below) };
        }
        total = combine(total, of_warps[warp]);
    }
    // The first warp publishes, and each of the next ones reads one level.
    if item < LANES {
        publish(kc, tree, number, total, operation);
    } else if item / LANES <= LEVELS {
        let level = item / LANES - 1;
        let elders = gather(kc, tree, level, number >> (level * LEVEL_BITS), operation);
        if item % LANES == 0 {
            of_levels[level] = elders;
        }
    }
    kc.barrier();

    of_levels.iter().fold(in_tile, |later, &elders| combine(elders, later))
}

/// Has a warp publish the nodes that end with tile `number`, which has this `total`.
#[device]
fn publish<T: DeviceType + Pod, O: Operation<T>>(
    kc: &KernelContext,
    tree: &[AtomicU64],
    number: usize,
    total: T,
    operation: O,
) {
    let (mut level, mut position, mut node) = (0, number, total);
    loop {
        if kc.lane_id() == 0 {
            let slots = slots::<T>(kc, tree, level, position);
            let bits: [u32; MAX_WORDS] = reinterpret(node);
            for word in 0..const { words::<T>() } {
                slots[word].store(PUBLISHED | bits[word] as u64, Relaxed);
            }
        }
        if position % LANES != LANES - 1 {
            return;
        }
        let elders = gather(kc, tree, level, position, operation);
        (level, position, node) = (level + 1, position / LANES, operation.combine(elders, node));
    }
}

/// Has a warp wait for the nodes that precede the one at `position` under its parent, and combine them.
#[device]
fn gather<T: DeviceType + Pod, O: Operation<T>>(
    kc: &KernelContext,
    tree: &[AtomicU64],
    level: usize,
    position: usize,
    operation: O,
) -> T {
    let elders = position % LANES;
    if elders == 0 {
        return operation.neutral();
    }
    let slots = slots::<T>(kc, tree, level, position - elders + kc.lane_id().min(elders - 1));
    let (mut node, mut waiting) = (operation.neutral(), kc.lane_id() < elders);
    while kc.any(waiting) {
        if waiting {
            let (mut bits, mut all) = ([0u32; MAX_WORDS], PUBLISHED);
            for word in 0..const { words::<T>() } {
                let slot = slots[word].load(Relaxed);
                (bits[word], all) = (slot as u32, all & slot);
            }
            (node, waiting) = (reinterpret(bits), all == 0);
        }
    }
    kc.warp_reduce(node, |earlier, later| operation.combine(earlier, later))
}

/// The atomics that hold a node.
#[device]
fn slots<'t, T>(
    kc: &KernelContext,
    tree: &'t [AtomicU64],
    level: usize,
    position: usize,
) -> &'t [AtomicU64] {
    let len = const { words::<T>() };
    &tree[(level_start(kc.group_count().x, level) + position) * len..][..len]
}
