//! Prefix scans, in one pass over the data.
//!
//! Groups take tiles by ticket. A tile learns what precedes it from a tree whose leaves are the
//! tiles' totals, and whose nodes have a child for each lane of a warp. The last tile under a node
//! publishes it. Which nodes a tile combines depends on its number alone, so no tile waits for a
//! chain of others, and timing changes no bit.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;

use super::{LANES, Operation, check_len, elements_in};
use crate::{Error, Result, prelude::*, reinterpret};

const GROUP: usize = 256;
const WARPS: usize = GROUP / LANES;
/// The most elements that a tile has for each work-item.
const MAX_RUN: usize = 36;
/// The bits of a tile's number that choose among a node's children.
const LEVEL_BITS: usize = LANES.ilog2() as usize;
/// Enough for the tiles of any buffer.
const LEVELS: usize = 6;
/// The most words of 32 bits that an element can have.
const MAX_WORDS: usize = 32;
/// A node is stored as words, each in an atomic with this bit above it. So a word tells by itself
/// that it is there, and no fence is needed.
const PUBLISHED: u64 = 1 << 32;

/// Sets each `output[i]` to `input[..=i]`, combined in order. The two have the same length.
pub fn inclusive_scan<T: DeviceType + Pod>(
    accelerator: &Accelerator,
    input: &BufferSlice<T>,
    output: &mut BufferSlice<T>,
    operation: impl Operation<T>,
) -> Result<()> {
    check_len("inclusive_scan", "output", output.len(), input.len())?;
    scan::<T, _, true>(accelerator, input, output, operation)
}

/// Sets each `output[i]` to `input[..i]`, combined in order, so the first is the identity. The two
/// have the same length.
pub fn exclusive_scan<T: DeviceType + Pod>(
    accelerator: &Accelerator,
    input: &BufferSlice<T>,
    output: &mut BufferSlice<T>,
    operation: impl Operation<T>,
) -> Result<()> {
    check_len("exclusive_scan", "output", output.len(), input.len())?;
    scan::<T, _, false>(accelerator, input, output, operation)
}

/// Picks a tile that fits in 48 KiB, and in which the runs of neighbouring work-items start in
/// different banks.
fn scan<T: DeviceType + Pod, O: Operation<T>, const INCLUSIVE: bool>(
    accelerator: &Accelerator,
    input: &BufferSlice<T>,
    output: &mut BufferSlice<T>,
    operation: O,
) -> Result<()> {
    if words::<T>() > MAX_WORDS {
        let (most, size) = (4 * MAX_WORDS, size_of::<T>());
        return Err(Error::Buffer(format!(
            "a scan takes elements of up to {most} bytes, not {size}"
        )));
    }
    let in_tiles = if const { size_of::<T>() <= 4 } {
        in_tiles::<T, O, INCLUSIVE, { MAX_RUN * GROUP }>
    } else if const { size_of::<T>() <= 8 } {
        in_tiles::<T, O, INCLUSIVE, { 18 * GROUP }>
    } else if const { size_of::<T>() <= 32 } {
        in_tiles::<T, O, INCLUSIVE, { 5 * GROUP }>
    } else {
        in_tiles::<T, O, INCLUSIVE, GROUP>
    };
    in_tiles(accelerator, input, output, operation)
}

fn in_tiles<T: DeviceType + Pod, O: Operation<T>, const INCLUSIVE: bool, const TILE: usize>(
    accelerator: &Accelerator,
    input: &BufferSlice<T>,
    output: &mut BufferSlice<T>,
    operation: O,
) -> Result<()> {
    let tiles = input.len().div_ceil(TILE);
    let mut tree = accelerator.zeros(level_start(tiles, LEVELS) * words::<T>() + 1)?;
    let call = scan_tiles::with::<T, O, INCLUSIVE, TILE>(input, output, &mut tree, operation);
    accelerator.dispatch_kernel(NDRange::groups(tiles, GROUP), call)
}

const fn words<T>() -> usize {
    size_of::<T>().div_ceil(4)
}

/// Where the nodes of a level begin. The leaves come first, and each level has half the room of the one below.
#[device]
fn level_start(tiles: usize, level: usize) -> usize {
    2 * tiles - ((2 * tiles) >> level)
}

/// The last element of `tree` counts the tickets.
#[kernel]
fn scan_tiles<T: DeviceType + Pod, O: Operation<T>, const INCLUSIVE: bool, const TILE: usize>(
    kc: &KernelContext,
    input: &[T],
    output: &mut [T],
    tree: &[AtomicU64],
    operation: O,
) {
    let (tile, ticket) = (kc.shared::<[T; TILE]>(), kc.shared::<u64>());
    let (of_warps, of_levels) = (kc.shared::<[T; WARPS]>(), kc.shared::<[T; LEVELS]>());
    let (item, run) = (kc.local_id().x, TILE / GROUP);
    let combine = |earlier, later| operation.combine(earlier, later);

    if item == 0 {
        *ticket = tree[tree.len() - 1].fetch_add(1, Relaxed);
    }
    kc.barrier();
    let number = *ticket as usize;
    let start = number * TILE;
    let len = TILE.min(input.len() - start);
    copy::<T, TILE>(item, &input[start..], tile, len);
    kc.barrier();

    let mut own = operation.neutral();
    each_of_run::<TILE>(item * run, len, |i| own = combine(own, tile[i]));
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

    let mut running = of_levels.iter().fold(in_tile, |later, &elders| combine(elders, later));
    each_of_run::<TILE>(item * run, len, |i| {
        let next = combine(running, tile[i]);
        tile[i] = if INCLUSIVE { next } else { running };
        running = next;
    });
    if !INCLUSIVE && number == 0 && item == 0 {
        tile[0] = operation.identity();
    }
    kc.barrier();
    copy::<T, TILE>(item, tile, &mut output[start..], len);
}

/// Visits the positions below `len` in the work-item's run, which begins at `first`.
#[device]
fn each_of_run<const TILE: usize>(first: usize, len: usize, mut visit: impl FnMut(usize)) {
    if len == TILE {
        #[unroll]
        for i in 0..TILE / GROUP {
            visit(first + i);
        }
    } else {
        for i in first..len.min(first + TILE / GROUP) {
            visit(i);
        }
    }
}

/// One work-item's share in copying `len` elements, at most a tile.
#[device]
fn copy<T: Copy, const TILE: usize>(item: usize, from: &[T], to: &mut [T], len: usize) {
    if len == TILE {
        let (from, to) = (&from[..TILE], &mut to[..TILE]);
        let width = const { width::<T>(TILE / GROUP) };
        let position = |step: usize| (step / width * GROUP + item) * width + step % width;
        // All loads come first, so that they are under way together.
        let mut held = [from[position(0)]; MAX_RUN];
        #[unroll]
        for step in 1..TILE / GROUP {
            held[step] = from[position(step)];
        }
        #[unroll]
        for step in 0..TILE / GROUP {
            to[position(step)] = held[step];
        }
    } else {
        for i in (item..len).step_by(GROUP) {
            to[i] = from[i];
        }
    }
}

/// How many neighbouring elements a work-item moves at once, if it has `count` in all.
const fn width<T>(count: usize) -> usize {
    let mut width = elements_in::<T>(16).next_power_of_two();
    while !count.is_multiple_of(width) {
        width /= 2;
    }
    width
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
