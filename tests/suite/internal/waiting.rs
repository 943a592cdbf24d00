// The interpreter's verdicts on divergence and deadlock, at every stage and in several orders.

use std::sync::atomic::{AtomicU32, Ordering::*};

use trilby::{FaultKind, prelude::*};
use trilby_interpreter::Order;

use crate::checker::{Verdict, Verdict::*, check, check_in, verdicts};

const DIVERGENT: Verdict = Is(FaultKind::DivergentBarrier, &["divergent barrier", "waits here"]);
const DEADLOCK: Verdict = Is(FaultKind::Deadlock, &["deadlock"]);

#[test]
fn a_skipped_barrier_is_divergent_rather_than_the_race_that_follows() {
    verdicts!(NDRange::groups(2, 4), [Clean, DIVERGENT, DIVERGENT], |kc, case, data, flags| {
        let (slots, lane) = (kc.shared::<[u32; 4]>(), kc.local_id().x);
        slots[lane] = 1;
        if case == 0 || lane != 2 {
            kc.barrier();
        } else if case == 2 {
            data[9] = 1;
            kc.barrier();
        }
        data[kc.global_id().x] = slots[(lane + 1) % 4];
    });
}

#[test]
fn a_race_on_a_condition_is_a_race_rather_than_the_divergence_that_follows() {
    let race = Is(FaultKind::Race, &["race on `left`"]);
    verdicts!(NDRange::groups(1, 4), [race], |kc, case, data, flags| {
        let left = kc.shared::<u32>();
        *left = 1;
        kc.barrier();
        while *left != 0 {
            kc.barrier();
            if kc.local_id().x == 1 {
                *left -= 1;
            }
        }
    });
}

#[test]
fn half_a_warp_at_a_shuffle_is_divergent() {
    let divergent = Is(FaultKind::DivergentWarp, &["divergent warp operation", "has returned"]);
    verdicts!(NDRange::groups(1, 64), [Clean, divergent], |kc, case, data, flags| {
        if kc.local_id().x < if case == 0 { 32 } else { 48 } {
            data[kc.local_id().x] = kc.shuffle(1, 0);
        }
    });
}

#[test]
fn spinning_on_what_nobody_changes_is_a_deadlock() {
    let named = Is(FaultKind::Deadlock, &["deadlock", "`flags[3]`"]);
    let verdicts = [named, named, named, named, DEADLOCK, DEADLOCK];
    verdicts!(NDRange::new(3), verdicts, |kc, case, data, flags| {
        let mut spins = 0;
        match case {
            0 => while flags[3].load(Acquire) == 0 {},
            1 => {
                while flags[3].load(Relaxed) == 0 {
                    spins += 1;
                }
            }
            2 => while flags[3].swap(1, Acquire) == 1 {},
            3 => {
                while flags[3].load(Relaxed) == 0 {
                    spins = (2 * spins + 1).min(4);
                    (0..spins).for_each(|_| std::hint::spin_loop());
                }
            }
            4 => {
                while flags[spins as usize].load(Relaxed) == 0 {
                    spins = (spins + 1) % 5;
                }
            }
            _ => {
                while spins != 7 {
                    spins = (spins + 2) % 8;
                }
            }
        }
        data[kc.global_id().x] = spins;
    });
}

#[test]
fn spinning_on_a_member_that_waits_at_a_barrier_is_a_deadlock() {
    let stuck = Is(FaultKind::Deadlock, &["(1, 0, 0) reads `flags[0]`", "rest of its group"]);
    verdicts!(NDRange::groups(1, 4), [Clean, stuck], |kc, case, data, flags| {
        if kc.local_id().x == 2 && case == 0 {
            flags[0].store(1, Relaxed);
        }
        while kc.local_id().x == 1 && flags[0].load(Relaxed) == 0 {}
        kc.barrier();
        flags[0].store(1, Relaxed);
    });
}

#[test]
fn groups_and_warps_that_spin_together_are_in_a_deadlock() {
    verdicts!(NDRange::groups(1, 64), [DEADLOCK; 2], |kc, case, data, flags| {
        let seen = kc.shared::<u32>();
        *seen = 0;
        kc.barrier();
        while case == 0 && *seen == 0 {
            kc.barrier();
            if kc.local_id().x == 0 {
                *seen = flags[0].load(Acquire);
            }
            kc.barrier();
        }
        while kc.local_id().x < 32 && !kc.any(flags[kc.lane_id()].load(Relaxed) == 1) {}
        kc.barrier();
    });
}

#[kernel]
fn wait_for_all(kc: &KernelContext, arrived: &[AtomicU32], steps: &[u32]) {
    arrived[0].fetch_add(steps[kc.group_id().x], AcqRel);
    while (arrived[0].load(Acquire) as usize) < kc.global_size().x {}
}

#[test]
fn waiting_for_a_group_that_has_not_started_is_a_deadlock() {
    for groups in [6, 100] {
        check(Is(FaultKind::Deadlock, &["`arrived[0]`", "not started", "ticket"]), |a| {
            let (mut arrived, steps) = (a.zeros(1)?, a.buffer(&vec![1; groups])?);
            a.dispatch_kernel(NDRange::groups(groups, 2), wait_for_all::with(&mut arrived, &steps))
        });
    }
}

#[test]
fn the_fault_of_a_group_that_others_wait_for_comes_first() {
    check(Is(FaultKind::OutOfBounds, &[]), |a| {
        let (mut arrived, steps) = (a.zeros(1)?, a.buffer(&[1; 5])?);
        a.dispatch_kernel(NDRange::groups(6, 2), wait_for_all::with(&mut arrived, &steps))
    });
}

#[test]
fn a_long_loop_is_no_deadlock() {
    const ROUNDS: u32 = 3000;
    #[device]
    fn tick(counts: &mut [u32; 2]) -> bool {
        counts[1] += 1;
        counts[1] < ROUNDS
    }
    verdicts!(NDRange::new(2), [Clean; 5], |kc, case, data, flags| {
        let (mut count, mut counts) = (0, [0; 2]);
        match case {
            // It gives up waiting.
            0 => while flags[0].load(Relaxed) == 0 && tick(&mut counts) {},
            1 => (0..ROUNDS).for_each(|_| _ = flags[0].load(Relaxed)),
            // Its stores change nothing for a long time.
            2 => {
                while flags[0].load(Relaxed) == 0 {
                    count += 1;
                    flags[0].fetch_max(count / ROUNDS, Relaxed);
                }
            }
            // The counter reaches the test only by way of other variables, a round later each.
            3 => {
                while counts[0] == 0 {
                    (counts, count) = ([counts[1], count / ROUNDS], count + 1);
                }
            }
            // It waits for a slow one that holds the first ticket.
            _ if flags[1].fetch_add(1, Relaxed) == 0 => {
                while tick(&mut counts) {}
                flags[0].store(1, Relaxed);
            }
            _ => while flags[0].load(Relaxed) == 0 {},
        }
    });
}

#[test]
fn lanes_may_wait_for_one_that_counts() {
    #[kernel]
    fn follow(kc: &KernelContext) {
        let mut count = 0;
        while kc.shuffle(count, 5) < 600 {
            count += (kc.lane_id() == 5) as u32;
        }
    }
    check_in(&[Order::Forward], Clean, |a| {
        a.dispatch_kernel(NDRange::groups(1, 32), follow::with())
    });
}
