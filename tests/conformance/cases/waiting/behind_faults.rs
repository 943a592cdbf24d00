//! A fault ends every loop that waits for it, and work that is queued behind it does not loop on what it left.

use std::sync::atomic::{AtomicU32, Ordering::*};

use trilby::{Error, FaultKind, Result, prelude::*};

use crate::harness::{assert_error, compiled, everywhere, fault, in_narrow_lanes, is_grid, on};

/// Work-items take tickets, and each waits for the one before it. The first faults after some work.
#[kernel]
fn chain<const WAY: u32>(kc: &KernelContext, state: &[AtomicU32], table: &[u32], most: u64) {
    if kc.local_id().x != 0 {
        return;
    }
    let ticket = state[0].fetch_add(1, Relaxed);
    let is_due = || state[1].load(Acquire) == ticket;
    match WAY {
        0 => {
            for _ in 0u64.. {
                if is_due() {
                    break;
                }
            }
        }
        1 => {
            let mut rounds = 0;
            while rounds < most && !is_due() {
                rounds += 1;
            }
        }
        2 => _ = (0..most).rev().step_by(3).find(|_| is_due()),
        3 => {
            'all: for _ in 0..table[1] {
                for _ in 0..table[1] {
                    for _ in 0..table[1] {
                        for _ in 0..table[1] {
                            for _ in 0..table[1] {
                                if is_due() {
                                    break 'all;
                                }
                            }
                        }
                    }
                }
            }
        }
        _ => {
            let mut has_come = is_due();
            for _ in 0..most {
                if has_come {
                    break;
                }
                if state[1].fetch_or(0, Relaxed) == ticket {
                    has_come = true;
                    state[2].store(1, Relaxed);
                }
                std::hint::spin_loop();
            }
        }
    }
    let mut x = ticket;
    for _ in 0..table[0] {
        x = x.wrapping_mul(x).wrapping_add(3);
    }
    state[2].store(table[x as usize | 8], Relaxed);
    state[1].store(ticket + 1, Release);
}

#[test]
fn a_fault_ends_a_wait_whatever_counts_its_rounds() {
    fn check<const WAY: u32>(a: &Accelerator, work: u32) -> Result<()> {
        let (mut state, table) = (a.zeros(3)?, a.buffer(&[work, 1000])?);
        let call = chain::with::<WAY>(&mut state, &table, u64::MAX >> 2);
        let dispatched = a.dispatch_kernel(NDRange::groups(64, 4), call);
        assert_eq!(fault(a, dispatched).kind(), FaultKind::OutOfBounds);
        Ok(())
    }
    let all = |a: &Accelerator, work| {
        [check::<0>, check::<1>, check::<2>, check::<3>, check::<4>]
            .iter()
            .try_for_each(|it| it(a, work))
    };
    everywhere(|a| all(a, 10));
    on(compiled(), |a| all(a, 10_000_000));
    in_narrow_lanes(|a| all(a, 10_000_000));
}

#[test]
fn a_fault_ends_a_loop_whose_count_it_left_unwritten() {
    #[kernel]
    fn count(kc: &KernelContext, table: &[u64], out: &mut [u64]) {
        let (rounds, mut x) = (kc.shared::<u64>(), 1u64);
        if kc.local_id().x == 0 {
            *rounds = u64::MAX;
        }
        kc.barrier();
        if kc.local_id().x == 40 {
            *rounds = table[3];
        }
        kc.barrier();
        for _ in 0..*rounds {
            x = x.wrapping_mul(x).wrapping_add(3);
        }
        out[kc.global_id().x] = x;
    }
    crate::harness::in_groups(|a| {
        let (table, mut out) = (a.buffer(&[1])?, a.zeros(64)?);
        let dispatched = a.dispatch_kernel(NDRange::groups(1, 64), count::with(&table, &mut out));
        assert_eq!(fault(a, dispatched).kind(), FaultKind::OutOfBounds);
        Ok(())
    });
}

#[kernel]
fn look_up(kc: &KernelContext, table: &[u32], places: &[u32], out: &mut [u32]) {
    out[kc.global_id().x] = table[places[kc.global_id().x] as usize];
}

#[kernel]
fn copy(kc: &KernelContext, from: &[u32], to: &mut [u32]) {
    to[kc.global_id().x] = from[kc.global_id().x];
}

/// Counts the steps of Collatz's sequence, which never ends from zero.
#[kernel]
fn steps(kc: &KernelContext, starts: &[u32], counts: &mut [u32]) {
    let (mut n, mut count) = (starts[kc.global_id().x], 0);
    while n != 1 {
        (n, count) = (if n % 2 == 0 { n / 2 } else { 3 * n + 1 }, count + 1);
    }
    counts[kc.global_id().x] = count;
}

/// What is dispatched behind a fault may give it at once.
fn queued(dispatched: Result<()>) {
    assert!(matches!(dispatched, Ok(()) | Err(Error::Fault(_))), "{dispatched:?}");
}

#[test]
fn work_behind_a_fault_ends_and_other_work_is_intact() {
    everywhere(|a| {
        let (other, two) = (a.queue()?, NDRange::new(2));
        let (table, good, bad) = (a.buffer(&[6, 7])?, a.buffer(&[0, 1])?, a.buffer(&[9, 9])?);
        // So many earlier dispatches that can fault take the guard to its last word, and beyond.
        let earlier: &[usize] = if is_grid(a) { &[0, 70, 508, 600] } else { &[1] };
        for ([first, second, third], &earlier) in
            [[a, a, a], [&other, a, a], [a, &other, a], [a, a, &other]]
                .into_iter()
                .flat_map(|queues| earlier.iter().map(move |earlier| (queues, earlier)))
        {
            let (mut starts, mut copies, mut counts) = (a.zeros(4)?, a.zeros(4)?, a.zeros(4)?);
            for _ in 0..=earlier {
                first.dispatch_kernel(two, look_up::with(&table, &good, starts.slice_mut(2..)))?;
            }
            queued(first.dispatch_kernel(two, look_up::with(&table, &bad, starts.slice_mut(..2))));
            for part in [0..2, 2..4] {
                let (from, to) = (starts.slice(part.clone()), copies.slice_mut(part.clone()));
                queued(second.dispatch_kernel(two, copy::with(from, to)));
            }
            for part in [2..4, 0..2, 2..4] {
                let (from, to) = (copies.slice(part.clone()), counts.slice_mut(part));
                queued(third.dispatch_kernel(two, steps::with(from, to)));
            }
            assert_eq!(counts.slice(2..).to_vec()?, [8, 16]);
            assert_error(counts.get(0), &["the index is 9"]);
            [a, &other].map(Accelerator::synchronize).into_iter().for_each(queued);
        }
        Ok(())
    });
}

#[test]
fn recorded_work_behind_a_fault_ends_also_when_it_is_fused_or_replayed() {
    everywhere(|a| {
        let (table, good, two) = (a.buffer(&[6, 7])?, a.buffer(&[0, 1])?, NDRange::new(2));
        for (round, is_bad) in
            [false, false, false, true, false, true, true].into_iter().enumerate()
        {
            let places = a.buffer(&if is_bad { [9, 9] } else { [1, 0] })?;
            let [mut starts, mut counts, mut sound, mut apart] =
                [(); 4].map(|()| a.zeros(4).unwrap());
            // Ranges of two sizes keep some kernels apart.
            queued(a.compute(|cc| {
                cc.dispatch_kernel(two, look_up::with(&table, &places, &mut starts))?;
                cc.dispatch_kernel(two, look_up::with(&table, &good, &mut sound))?;
                let one = NDRange::new(1);
                cc.dispatch_kernel(one, steps::with(sound.slice(1..), &mut apart))?;
                cc.dispatch_kernel(one, steps::with(starts.slice(1..), &mut counts))
            }));
            assert_eq!(apart.get(0)?, 16, "in round {round}");
            if is_bad {
                assert_error(counts.get(0), &["the index is 9"]);
            } else {
                assert_eq!(counts.get(0)?, 8);
            }
            queued(a.synchronize());
        }
        Ok(())
    });
}

/// The first ticket faults after some work. The others wait for it, with delays that grow from `first`.
#[kernel]
fn back_off<const WAY: u32>(kc: &KernelContext, state: &[AtomicU32], table: &[u32], first: u64) {
    let (mut x, mut delay) = (kc.group_id().x as u32, first);
    let mut work = |rounds: u64| (0..rounds).for_each(|i| x = x.wrapping_mul(x) ^ i as u32);
    let is_due = || state[1].load(Acquire) != 0;
    if state[0].fetch_add(1, Relaxed) == 0 {
        work(table[0].into());
        state[1].store(table[x as usize | 8], Release);
        return;
    }
    match WAY {
        0 => {
            for doublings in 0..60 {
                if is_due() {
                    break;
                }
                (0..first << doublings).for_each(|_| std::hint::spin_loop());
            }
        }
        1 => {
            while !is_due() {
                (0..delay).for_each(|_| _ = state[2].fetch_add(1, Relaxed));
                delay = delay.saturating_mul(2);
            }
        }
        2 => {
            while !is_due() {
                work(first << 8);
            }
        }
        3 => {
            while !is_due() {
                for _ in 0..first {
                    (0..first).for_each(|_| work(first.min(1000)));
                }
            }
        }
        _ =>
        {
            #[unroll]
            for doublings in 0..60 {
                if is_due() {
                    break;
                }
                work(1 << doublings);
            }
        }
    }
    state[2].store(x, Relaxed);
}

#[test]
fn a_fault_ends_a_wait_whatever_it_does_between_looks() {
    fn check<const WAY: u32>(a: &Accelerator, first: u64) -> Result<()> {
        let (mut state, table) = (a.zeros(3)?, a.buffer(&[20_000_000])?);
        let call = back_off::with::<WAY>(&mut state, &table, first);
        let dispatched = a.dispatch_kernel(NDRange::groups(8, 1), call);
        assert_eq!(fault(a, dispatched).kind(), FaultKind::OutOfBounds);
        Ok(())
    }
    let all = |a: &Accelerator| {
        let ways = [check::<0>, check::<1>, check::<2>, check::<3>, check::<4>];
        ways.iter().try_for_each(|it| it(a, 1).and_then(|()| it(a, 1 << 40)))
    };
    on(compiled(), all);
    in_narrow_lanes(all);
}
